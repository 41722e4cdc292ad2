"""The Today screen, and what its buttons do."""

from datetime import date, time
from typing import Any, NamedTuple

from fastapi import Response

from handrail.fsm import calendar
from handrail.handlers.model.effects import Message, MessageAction
from handrail.handlers.pages.me.mending import A_MOMENT
from handrail.handlers.pages.me.settings import welcome
from handrail.handlers.pages.me.visit import (
    ThisDay,
    ThisVisit,
    Visit,
    home,
    instant_on,
    screens,
)
from handrail.handlers.storage.own_history import named_by
from handrail.handlers.today import Today
from handrail.handlers.vocabulary import MOOD_LOG, REMINDER, SKIPPED, TAKEN
from handrail.service.pages import Form
from handrail.service.pages.forms import id_of, require_current, was_refused
from handrail.service.refusals import Refusal

router = screens()

CORRECTS_WITHIN = 10 * calendar.MINUTE  # a second mood as soon as this replaces the first
MESSAGES_SEARCHED = 100  # for a notification's button
_REPLACED_BY = "replaced-by-"  # begins the id of that retraction
_PRESSES = {"yes": "task_completed", "skip": "task_skipped", "no": "retracted"}


class Card(NamedTuple):
    message: Message
    buttons: list[tuple[str, str]]  # each one's id, and its label
    is_help: bool
    is_medicine: bool


def _presses(message: Message) -> dict[str, MessageAction]:
    return {f"{message.id}:{place}": action for place, action in enumerate(message.actions)}


def _about(action: MessageAction) -> tuple[object, object]:
    return action.signal.get("task") or action.signal.get("item"), action.signal.get("dose")


def _card(message: Message, today: Today, pressed: set[str]) -> Card:
    actions = _presses(message)
    doses = {(habit.habit, d.dose): d.state for habit in today.habits for d in habit.doses}
    settled = {_about(action) for press, action in actions.items() if press in pressed}
    settled |= {(task.task, None) for task in today.done}
    settled |= {dose for dose, state in doses.items() if state in (TAKEN, SKIPPED)}

    def is_of_use(action: MessageAction) -> bool:
        if action.signal["type"] == "all_right":
            return today.status.risk == "acute"
        has_its_place = action.signal["type"] in ("task_completed", "check_in")
        return _about(action) not in settled and ("dose" in action.signal or not has_its_place)

    buttons = [(press, action.label) for press, action in actions.items() if is_of_use(action)]
    essential = {habit.habit for habit in today.habits if habit.terms["essential"]}
    is_medicine = REMINDER in message.keys and not essential.isdisjoint(message.tasks)
    is_help = "safety" in message.tags and message.keys != ["safety.plan_saved"]
    return Card(message, buttons, is_help, is_medicine)


@router.get("")
async def get_today(visit: ThisVisit) -> Response:
    if (today := await visit.today()) is None:
        return await welcome(visit)
    # A tab that was left open is not somebody showing up.
    opened = f"opened-{today.date}"
    if "x-unasked" not in visit.request.headers and not await visit.sent(opened):
        await visit.send("app_opened", id=opened)
        today = await visit.today() or today
    own, status = await visit.own(today), today.status
    low_mood = visit.profile.replies.low_mood
    habits = {habit.habit for habit in today.habits}
    tasks = {task.task: task for task in (*today.offers, *today.done)}
    pressed = await visit.sent(*(press for each in today.messages for press in _presses(each)))
    return visit.show(
        "today",
        today=today,
        own=own,
        cards=[_card(message, today, pressed) for message in reversed(today.messages)],
        tasks=[task for name, task in tasks.items() if name not in habits and name != MOOD_LOG],
        is_low=status.risk == "acute"
        or status.depression_level > 0
        or (own.mood or 10) <= low_mood,
    )


@router.post("/mood")
async def post_mood(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    undo, mood, day = id_of(form), visit.face_in(form), await visit.day_made(form, today)
    at = (visit.made_at(form) or calendar.utc(visit.runtime.now())).timestamp()
    (lived,) = await visit.past(lambda past: past.days(day, day))
    moods = (each.signal for each in lived.entries if each.signal.type == "check_in")
    recent = [each for each in moods if at - CORRECTS_WITHIN <= each.at < at + 1]
    if not await visit.sent(undo):
        for slip in recent[-1:]:
            if slip.fields.keys() == {"mood"} and not slip.text_id:
                name = _REPLACED_BY + undo
                await visit.send_once(form, "retracted", id=name, at=None, signal=slip.name)
        await visit.send_once(form, "check_in", id=undo, mood=mood)
    return home(said="mood", undo=undo)


def tick_of(visit: Visit, today: Today, day: date, form: Form) -> tuple[str, dict[str, Any]]:
    """The signal for a habit's button. A dose goes by its time, within the day that is meant."""
    fields = {"task": form.get("task", ""), "amount": form.get("amount") or None}
    try:
        if dose := form.get("dose"):
            wall = instant_on(today, day.toordinal(), f"{time.fromisoformat(dose):%H:%M}", "UTC")
            fields["dose"] = f"{calendar.utc(wall):%Y-%m-%dT%H:%M}"
        kind = _PRESSES[form.get("done", "yes")]
    except (KeyError, ValueError):
        raise visit.problem("other") from None
    return kind, fields if kind == "task_completed" else fields | {"amount": None}


def _pressed(today: Today, form: Form) -> set[tuple[str, str, str | None]]:
    """What another tab has done already. An amount always adds."""
    kinds, habits = {TAKEN: "task_completed", SKIPPED: "task_skipped"}, today.habits
    done = {task.task for task in today.done} - {h.habit for h in habits if not h.done}
    doses = {(kinds.get(d.state, ""), h.habit, d.dose) for h in habits for d in h.doses}
    return set() if form.get("amount") else {*doses, *((kinds[TAKEN], t, None) for t in done)}


@router.post("/tick")
async def post_tick(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    day, signal_id = await visit.day_made(form, today), id_of(form)
    kind, fields = tick_of(visit, today, day, form)
    if not await visit.sent(signal_id):
        require_current(form, day, visit.words["problems"]["new_day"])
    if day != today.date or (kind, fields["task"], fields.get("dose")) not in _pressed(today, form):
        step = await visit.send_once(form, kind, id=signal_id, **fields)
        if kind != "retracted" and was_refused(step):
            raise visit.problem("not_counted")
    return home(said="saved", undo=signal_id) if fields["amount"] else home()


@router.post("/write")
async def post_writing(visit: ThisVisit, _: ThisDay, form: Form) -> Response:
    text, undo, keep = visit.text_in(form), id_of(form), "keep" in form or None
    step = await visit.send_once(form, "journal", id=undo, text=text, keep=keep)
    return home(said="not_kept" if was_refused(step) else "written", undo=undo)


@router.post("/undo")
async def post_undo(visit: ThisVisit, _: ThisDay, form: Form) -> Response:
    signal_id = form.get("undo", "")
    step = await visit.send_once(form, "retracted", id=f"undo-{signal_id}", signal=signal_id)
    slip = await visit.runtime.read(
        lambda tx: named_by(tx, visit.subject, _REPLACED_BY + signal_id)
    )
    if slip and not was_refused(step):  # the mood that this one replaced comes back
        at = calendar.utc(slip.at + A_MOMENT)
        await visit.send_once(form, "check_in", id=f"before-{signal_id}", at=at, **slip.fields)
    screen = "/habits" if form.get("screen") == "habits" else ""
    return home(screen, said="not_undone" if was_refused(step) else "undone")


@router.post("/answer")
async def post_answer(visit: ThisVisit, today: ThisDay, form: Form) -> Response:
    """Only a button of one of the person's own messages. A dose's outlive their message."""
    press, current = form.get("press", ""), {message.id for message in today.messages}
    sent = await visit.controller.history(visit.subject, kinds=["message"], limit=MESSAGES_SEARCHED)
    for message in sent:
        if isinstance(message, Message) and (action := _presses(message).get(press)):
            kind = action.signal["type"]
            if message.id in current or "dose" in action.signal or await visit.sent(press):
                step = await visit.send_once(form, kind, **{**action.signal, "id": press})
                if not was_refused(step):
                    return home(said="rest_day" if kind == "day_excused" else "answered")
    raise Refusal(409, "stale", visit.words["problems"]["old_message"])
