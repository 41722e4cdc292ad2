"""The Today screen, and what its buttons do."""

from datetime import UTC, date, datetime, timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from fastapi import APIRouter, Response

from handrail.fsm import calendar
from handrail.fsm.errors import SignalError
from handrail.handlers.model.effects import Message, MessageAction, Step
from handrail.handlers.pages.me.settings import welcome
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, new_id, refused, typed
from handrail.handlers.storage.own_history import signal_ids_with
from handrail.handlers.today import Today
from handrail.handlers.vocabulary import MOOD_LOG
from handrail.service.pages import Form, see_other
from handrail.service.refusals import Refusal

router = APIRouter(prefix="/me")


class Card(NamedTuple):
    message: Message
    buttons: list[tuple[int, str]]  # each action's place in the message, and its label


def _press_id(message: Message, place: int) -> str:
    return f"{message.id}:{place}"


def _about(action: MessageAction) -> object:
    return action.signal.get("task") or action.signal.get("item")


def _card(message: Message, today: Today, pressed: set[str]) -> Card:
    actions = list(enumerate(message.actions))
    settled = {_about(action) for n, action in actions if _press_id(message, n) in pressed}
    settled |= {task.task for task in today.done}

    def is_of_use(action: MessageAction) -> bool:
        match action.signal["type"]:
            case "task_completed" | "check_in":
                return False  # the screen has a place of its own for each
            case "all_right":
                return today.status.risk == "acute"
        return _about(action) not in settled

    return Card(message, [(n, action.label) for n, action in actions if is_of_use(action)])


async def _cards(visit: Visit, today: Today) -> list[Card]:
    ids = [_press_id(each, n) for each in today.messages for n in range(len(each.actions))]
    pressed = await visit.worker.runtime.read(lambda tx: signal_ids_with(tx, visit.subject, ids))
    return [_card(message, today, pressed) for message in reversed(today.messages)]


def _day_ends(today: Today) -> float:
    zone, start = today.settings["timezone"], calendar.minutes(today.settings["day_start"])
    return calendar.instant_in_day(today.date.toordinal() + 1, start, zone, start)


@router.get("")
async def get_today(visit: ThisVisit) -> Response:
    if (today := await visit.today()) is None:
        return await welcome(visit)
    visit_id = f"opened-{today.date}"
    if not await visit.worker.runtime.read(
        lambda tx: signal_ids_with(tx, visit.subject, [visit_id])
    ):
        await visit.send("app_opened", id=visit_id)
        today = await visit.today() or today
    own, status = await visit.own(today), today.status
    low_mood = (await visit.worker.program()).profile.replies.low_mood
    habits = {habit.habit for habit in today.habits}
    tasks = {task.task: task for task in (*today.offers, *today.done)}
    return visit.show(
        "today",
        today=today,
        own=own,
        cards=await _cards(visit, today),
        tasks=[task for name, task in tasks.items() if name not in habits and name != MOOD_LOG],
        is_low=status.risk == "acute"
        or status.depression_level > 0
        or (own.mood or 10) <= low_mood,
        day_ends=_day_ends(today),
    )


async def send_once(visit: Visit, form: Form, kind: str, **fields: object) -> Step | None:
    """Sends what may have waited on a phone, under the time and the id that it got there."""
    if form.get("owner", visit.owner) != visit.owner:
        raise Refusal(409, "other_person", "this was saved while somebody else was signed in")
    at = None
    if made := form.get("at"):
        try:  # a phone's clock may be fast
            at = min(datetime.fromisoformat(made), datetime.now(UTC))
        except (ValueError, TypeError):
            raise SignalError("at", "expected a time with its offset") from None
    try:
        return await visit.send(kind, **{"id": form.get("id"), "at": at, **fields})
    except SignalError as error:
        if error.field == "id" and at:  # the first try arrived, though its answer did not
            return None
        raise


def _saved(said: str, signal_id: str) -> Response:
    return see_other(f"/me?{urlencode({'said': said, 'undo': signal_id})}")


@router.post("/mood")
async def post_mood(visit: ThisVisit, form: Form) -> Response:
    signal_id = form.get("id") or new_id()
    await send_once(visit, form, "check_in", id=signal_id, mood=form.get("mood", ""))
    return _saved("mood", signal_id)


@router.post("/tick")
async def post_tick(visit: ThisVisit, form: Form) -> Response:
    task = form.get("task", "")
    if form.get("done") == "no":
        await send_once(visit, form, "retracted", task=task)
        return home()
    signal_id, amount = form.get("id") or new_id(), form.get("amount") or None
    await send_once(visit, form, "task_completed", id=signal_id, task=task, amount=amount)
    return _saved("saved", signal_id) if amount else home()


@router.post("/write")
async def post_writing(visit: ThisVisit, form: Form) -> Response:
    if not (text := typed(form.get("text"))):
        return home()
    signal_id = form.get("id") or new_id()
    await visit.send("journal", id=signal_id, text=text, keep=True if "keep" in form else None)
    return _saved("written", signal_id)


@router.post("/undo")
async def post_undo(visit: ThisVisit, form: Form) -> Response:
    step = await visit.send("retracted", signal=form.get("signal", ""))
    return see_other(f"/me?said={'not_undone' if refused(step) else 'undone'}")


@router.post("/answer")
async def post_answer(visit: ThisVisit, form: Form) -> Response:
    """Only a button that one of the person's own messages has can be pressed."""
    today = await visit.today()
    for message in today.messages if today else ():
        for place, action in enumerate(message.actions):
            if (press := _press_id(message, place)) == form.get("press"):
                await visit.send(action.signal["type"], **{**action.signal, "id": press})
                return see_other("/me?said=answered")
    return see_other("/me?said=stale")


@router.post("/back")
async def post_back(visit: ThisVisit, form: Form) -> Response:
    """Ends time off early. The days that it has already covered stay covered."""
    if (today := await visit.today()) is None:
        return home()
    for off in (await visit.own(today)).time_off:
        if off.signal_id and off.signal_id == form.get("signal"):
            yesterday: date = today.date - timedelta(1)
            if off.first <= yesterday:
                span = {"from": off.first.isoformat(), "until": yesterday.isoformat()}
                await visit.send("day_excused", **span)
            if refused(await visit.send("retracted", signal=off.signal_id)):
                return see_other("/me?said=stays_rest")
    return see_other("/me?said=back")
