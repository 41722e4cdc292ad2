"""Adding, changing and putting away a habit."""

from typing import Any

from fastapi import APIRouter, Response

from handrail.fsm.errors import SignalError
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, new_id, pages, typed
from handrail.handlers.today import HabitToday, Today
from handrail.service.pages import Form, see_other

router = APIRouter(prefix="/me/habits")

_NOT_ON_THE_FORM = ("domain", "minutes", "intensity", "private")

# Each is a daily amount with no unit, so that the morning's dose leaves the evening's reminder.
_TIMES_A_DAY = {f"{n} a day": n for n in (2, 3, 4)}


def times_a_day(terms: dict[str, Any]) -> int | None:
    is_plain = not any(map(terms.get, ("unit", "per", "days", "per_week")))
    times = terms.get("at_least")
    return int(times) if times and is_plain and times in _TIMES_A_DAY.values() else None


pages.environment.globals.update(times_a_day=times_a_day, TIMES_A_DAY=_TIMES_A_DAY)


def new_habit() -> str:
    """Never made from the title, since ids reach the operator and titles do not."""
    return f"habit-{new_id()[:8]}"


def _found(today: Today, name: str | None) -> HabitToday | None:
    return next((habit for habit in today.habits if habit.habit == name), None)


@router.get("")
async def get_habits(visit: ThisVisit) -> Response:
    return visit.show("habits", today=today) if (today := await visit.today()) else home()


def _editor(
    visit: Visit, name: str, title: str, terms: dict[str, Any], problem: str | None = None
) -> Response:
    status = 422 if problem else 200
    return visit.show("habit", status, name=name, title=title, terms=terms, problem=problem)


@router.get("/edit")
async def get_habit(visit: ThisVisit, habit: str = "") -> Response:
    if (today := await visit.today()) is None:
        return home()
    found = _found(today, habit)
    return _editor(visit, habit, found.title, found.terms) if found else _editor(visit, "", "", {})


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
async def post_habit(visit: ThisVisit, form: Form) -> Response:
    if (today := await visit.today()) is None:
        return home()
    found, title, terms = _found(today, form.get("habit")), typed(form.get("title")), _terms(form)
    kept = {key: found.terms.get(key) for key in _NOT_ON_THE_FORM} if found else {}
    name = found.habit if found else new_habit()
    try:
        await visit.send("habit_set", habit=name, title=title, **kept, **terms)
    except SignalError as error:
        problems = visit.words["problems"]
        problem = problems.get(error.field, problems["other"])
        return _editor(visit, found.habit if found else "", title, terms, problem)
    return see_other("/me/habits?said=saved")


@router.post("/archive")
async def post_archive(visit: ThisVisit, form: Form) -> Response:
    await visit.send("habit_archived", habit=form.get("habit", ""))
    return see_other("/me/habits?said=archived")
