"""Adding, changing and putting away a habit."""

from typing import Any

from fastapi import Response

from handrail.handlers.pages.me.visit import ThisDay, ThisVisit, home, pages, screens, typed
from handrail.handlers.today import HabitToday, Today
from handrail.service.pages import Form
from handrail.service.pages.forms import id_of, revision_of

router = screens("/habits")

_TIMES_A_DAY = {f"{n} a day": n for n in (2, 3, 4)}  # each is a daily amount with no unit


def times_a_day(terms: dict[str, Any]) -> int | None:
    is_plain = not any(map(terms.get, ("unit", "per", "days", "per_week")))
    times = terms.get("at_least")
    return int(times) if times and is_plain and times in _TIMES_A_DAY.values() else None


pages.environment.globals.update(times_a_day=times_a_day, TIMES_A_DAY=_TIMES_A_DAY)


def new_habit(form_id: str, place: int = 0) -> str:
    """Never made from the title, since ids reach the operator and titles do not."""
    return f"habit-{revision_of(form_id, place)[:12]}"


def _found(today: Today, name: str | None) -> HabitToday | None:
    return next((habit for habit in today.habits if habit.habit == name), None)


@router.get("")
async def get_habits(visit: ThisVisit, today: ThisDay) -> Response:
    return visit.show("habits", today=today)


@router.get("/edit")
async def get_habit(visit: ThisVisit, today: ThisDay, habit: str = "") -> Response:
    if found := _found(today, habit):
        return visit.show("habit", name=habit, title=found.title, terms=found.terms)
    return visit.show("habit", name="", title="", terms={})


def _terms(form: Form) -> dict[str, Any]:
    often = form.get("often", "daily")
    terms: dict[str, Any] = {
        "remind_at": sorted(set(filter(None, form.getlist("remind_at")))),
        "essential": "essential" in form,
    }
    if often in _TIMES_A_DAY:
        return terms | {"at_least": _TIMES_A_DAY[often], "unit": ""}
    if often == "days":
        terms["days"] = form.getlist("days")
    elif often != "daily":
        terms["per_week"] = often
    if amount := form.get("amount"):
        terms["at_most" if form.get("bound") == "at_most" else "at_least"] = amount
        terms |= {"unit": typed(form.get("unit")), "per": form.get("per", "day")}
    return terms


@router.post("/edit")
async def post_habit(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    title, terms, signal_id = typed(form.get("title")), _terms(form), id_of(form)
    name = form.get("habit") or new_habit(form.get("form") or signal_id)
    found, times = _found(today, name), _TIMES_A_DAY.get(form.get("often", ""))
    if await visit.sent(signal_id):
        return home("/habits", said="saved")
    if found and form.get("habit"):
        visit.require_current(form, found.title, found.terms)
    if times and terms["essential"] and len(terms["remind_at"]) not in (0, times):
        raise visit.problem("times", n=times)
    is_new = not found or found.title.casefold() != title.casefold()
    if is_new and any(habit.title.casefold() == title.casefold() for habit in today.habits):
        raise visit.problem("same_title")
    await visit.send("habit_set", id=signal_id, habit=name, title=title, **terms)
    return home("/habits", said="saved")


@router.post("/archive")
async def post_archive(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    undo = id_of(form)
    if found := _found(today, form.get("habit")):
        await visit.send_once(form, "habit_archived", id=undo, habit=found.habit)
    return home("/habits", said="archived", undo=await visit.sent(undo) and undo)
