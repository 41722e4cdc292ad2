"""One day of History, and mending it."""

from datetime import date, datetime, timedelta
from typing import Annotated, NamedTuple

from fastapi import Depends, Response

from handrail.fsm.calendar import utc
from handrail.handlers.habits import doses
from handrail.handlers.keepsakes.evidence import OWN_IDS
from handrail.handlers.model.effects import Step
from handrail.handlers.pages.me.mending import A_MOMENT, Mend, mend_id
from handrail.handlers.pages.me.own import state_of
from handrail.handlers.pages.me.past import Entry, LivedDay
from handrail.handlers.pages.me.today import tick_of
from handrail.handlers.pages.me.visit import (
    ThisDay,
    ThisVisit,
    Visit,
    face_of,
    home,
    offers_help,
    screens,
)
from handrail.handlers.today import DoseToday, HabitToday, Today
from handrail.handlers.vocabulary import MISSED, MOOD_LOG, SKIPPED, TAKEN
from handrail.service.pages import Form
from handrail.service.refusals import Refusal

router = screens("/day/{day}")

FIRST_DAY = date(1971, 1, 1)


class Opened(NamedTuple):
    visit: Visit
    today: Today
    lived: LivedDay
    at: datetime | None  # for what is added to it
    mend: Mend

    def entry(self, form: Form) -> Entry | None:
        return next((each for each in self.lived.entries if each.key == form.get("entry")), None)

    async def again(self, said: str = "", step: Step | None = None) -> Response:
        await self.mend.finish()
        return home("" if offers_help(step) else f"/day/{self.lived.date}", said=said)


async def _opened(visit: ThisVisit, today: ThisDay, day: date) -> Opened:
    if not FIRST_DAY <= day <= today.date:
        raise Refusal(404, "unknown_route", "that day has not come yet")
    (lived,), middle = await visit.past(lambda past: (past.days(day, day), past.middle_of(day)))
    while any(int(each.signal.at) == middle.timestamp() for each in lived.entries):
        middle += timedelta(seconds=1)  # so that each has a key of its own
    at = None if day == today.date else min(middle, utc(visit.runtime.now()))
    return Opened(visit, today, lived, at, Mend(visit, today, day))


ThisOne = Annotated[Opened, Depends(_opened)]


async def _habits(opened: Opened) -> list[HabitToday]:
    """Their present habits, as that day had them."""
    visit, today, lived, _, mend = opened
    runtime = visit.runtime
    person, now = await runtime.read(lambda tx: state_of(tx, visit.subject)), runtime.now()

    def on_that_day(habit: HabitToday) -> HabitToday:
        name, day, is_essential = habit.habit, lived.date.toordinal(), habit.terms["essential"]
        ticks = [tick for tick in lived.ticks if tick.fields["task"] == name]
        amounts = [tick.fields["amount"] for tick in ticks if "amount" in tick.fields]
        states: dict[str, str] = {}
        if is_essential and mend.counts and name in person.habits:
            kept, found = person.habits[name], doses.of_day(person, name, day, now)
            states = {each.name: doses.state_of(person, kept, each, now) for each in found}
        elif is_essential and not mend.counts and all("dose" in tick.fields for tick in ticks):
            states = dict.fromkeys(habit.terms["remind_at"], MISSED)
            for tick in sorted(ticks, key=lambda tick: tick.type == "task_completed"):
                states[tick.fields["dose"][-5:]] = SKIPPED if tick.type == "task_skipped" else TAKEN
        least = 0 if "per" in habit.terms or not amounts else habit.terms.get("at_least", 0)
        that_day = {
            "done": name in lived.tasks and sum(amounts) >= least,
            "amount": sum(amounts) if amounts else None,
            "week": None,
            "doses": [DoseToday(dose=dose, state=state) for dose, state in sorted(states.items())],
        }
        return habit.model_copy(update=that_day)

    return today.habits if lived.date == today.date else [*map(on_that_day, today.habits)]


@router.get("")
async def get_day(opened: ThisOne) -> Response:
    visit, today, lived, *_ = opened
    titles, begun = await visit.past(lambda past: past.habits(lived.date))
    begun |= {tick.fields["task"] for tick in lived.ticks}
    profile, habits = visit.profile, await _habits(opened)
    others = {
        task: titles.get(task) or profile.title_for(visit.words.language, task)
        for task in lived.tasks
        if task not in (MOOD_LOG, *(habit.habit for habit in habits))
    }
    return visit.show(
        "day",
        lived=lived,
        habits=[habit for habit in habits if habit.habit in begun],
        newer=[habit for habit in habits if habit.habit not in begun],
        others=others,
        earlier=lived.date > FIRST_DAY and lived.date - timedelta(1),
        later=lived.date < today.date and lived.date + timedelta(1),
    )


@router.post("/tick")
async def post_tick(opened: ThisOne, form: Form) -> Response:
    visit, today, lived, at, mend = opened
    kind, fields = tick_of(visit, today, lived.date, form)
    task, dose = fields["task"], fields.get("dose")
    ticks = [tick for tick in lived.ticks if tick.fields["task"] == task]
    ticks = [tick for tick in ticks if dose in (None, tick.fields.get("dose"))]
    if kind == "retracted" and not (dose and mend.counts):
        for tick in ticks:
            await mend.take_back(tick)
    elif fields["amount"] or all(tick.type != kind for tick in ticks):
        await visit.send_once(form, kind, id=mend_id(form), at=at, **fields)
    return await opened.again()


async def _replace(opened: Opened, form: Form, old: Entry, words: str, **more: int) -> Step | None:
    """The new one goes first, so that nothing is lost if the second step fails."""
    visit, signal, today = opened.visit, old.signal, opened.today
    fields = {**signal.fields, "note" if signal.type == "check_in" else "text": words or None}
    fields |= {"at": utc(signal.at + A_MOMENT), "keep": None, **more}
    if fields.get("context") == "crisis":  # mending an entry is no call for help
        del fields["context"]
    kept = {each.text_id for each in (await visit.own(today)).keepsakes if each.text_id}
    step = await visit.send_once(form, signal.type, id=mend_id(form), **fields)
    await opened.mend.take_back(signal)
    if step and signal.text_id in kept:
        (lived,) = await visit.past(lambda past: past.days(old.date, old.date))
        for new in (each.signal for each in lived.entries if each.signal.name == mend_id(form)):
            item = f"{OWN_IDS}journal-{(new.text_id or 0) // 2}"
            await visit.send("keepsake_chosen", item=item, keep=True)
    return step


@router.post("/mood")
async def post_mood(opened: ThisOne, form: Form) -> Response:
    visit, entry, step = opened.visit, opened.entry(form), None
    mood = visit.face_in(form)
    if entry is None:  # another tab may have added one since
        entry = next((e for e in opened.lived.entries if e.signal.type == "check_in"), None)
    if entry is None:
        step = await visit.send_once(form, "check_in", id=mend_id(form), at=opened.at, mood=mood)
    elif entry.mood is None or face_of(entry.mood) != face_of(mood):
        visit.require_current(form, entry.mood)
        step = await _replace(opened, form, entry, entry.words, mood=mood)
    return await opened.again("saved", step)


@router.post("/note")
async def post_note(opened: ThisOne, form: Form) -> Response:
    visit, entry, step = opened.visit, opened.entry(form), None
    text = visit.text_in(form)
    if await visit.sent(mend_id(form)):
        return await opened.again("written")
    if entry is None:  # if it was deleted meanwhile, these words are saved all the same
        step = await visit.send_once(form, "journal", id=mend_id(form), at=opened.at, text=text)
    elif text != entry.words:
        visit.require_same_words(form, entry.words)
        step = await _replace(opened, form, entry, text)
    return await opened.again("written", step)


@router.post("/delete")
async def post_deletion(opened: ThisOne, form: Form) -> Response:
    visit, entry, only_words = opened.visit, opened.entry(form), "only" in form
    if entry and (entry.words or not only_words) and not await visit.sent(mend_id(form)):
        visit.require_current(form, entry.words)
        if only_words and entry.signal.type == "check_in" and entry.signal.fields:
            await _replace(opened, form, entry, "")
        else:
            await opened.mend.take_back(entry.signal)
    return await opened.again("deleted" if only_words else "gone")
