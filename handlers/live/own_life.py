"""What a person may read of their own beyond today: keepsakes, the safety plan, and past days."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from statistics import fmean
from typing import NamedTuple

from handrail.fsm.calendar import DAY, day_of, wall_instant
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage import own_history
from handrail.handlers.storage.texts import load_texts
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects


class Keepsake(NamedTuple):
    item: str
    type: str
    words: str
    streak: int


class TimeOff(NamedTuple):
    first: date
    last: date
    signal_id: str | None  # None: it was sent without one, and cannot be taken back by name


class Own(NamedTuple):
    mood: float | None  # today's latest
    time_off: list[TimeOff]  # that has yet to end
    safety_plan: str
    keepsakes: list[Keepsake]


class Entry(NamedTuple):
    words: str
    signal_id: str | None  # of a journal entry; a note cannot be taken back without its mood


@dataclass
class LivedDay:
    date: date
    protected: bool = False
    moods: list[float] = field(default_factory=list)
    tasks: set[str] = field(default_factory=set)
    entries: list[Entry] = field(default_factory=list)

    @property
    def mood(self) -> float | None:
        return fmean(self.moods) if self.moods else None


def state_of(tx: Transaction, subject: str) -> Person | None:
    return next((decode_state(row.state) for row in load_subjects(tx, [subject])), None)


def _calendar_of(person: Person) -> Callable[[float], date]:
    chosen = person.preferences
    return lambda at: date.fromordinal(day_of(at, chosen.timezone, chosen.day_start))


def own(tx: Transaction, subject: str, today: date) -> Own:
    if (person := state_of(tx, subject)) is None:
        return Own(None, [], "", [])
    kit, capsules, plan = person.keepsakes.kit, person.keepsakes.capsules, person.safety_plan
    wanted = [each.text for each in (*kit, *capsules, plan) if each and each.text]
    texts = load_texts(tx, subject, wanted)
    keepsakes = [Keepsake(c.id, "capsule", texts.get(c.text, ""), 0) for c in capsules]
    keepsakes += [Keepsake(k.id, k.type, texts.get(k.text or 0, ""), k.streak) for k in kit]
    date_of = _calendar_of(person)

    def signal_at(at: float) -> str | None:
        found = own_history.logged(tx, subject, ("day_excused",), at, at + 1e-4)
        return found[-1].signal_id if found else None

    return Own(
        next((mood for at, mood in reversed(person.moods) if date_of(at) == today), None),
        [
            TimeOff(date.fromordinal(off.first), date.fromordinal(off.last), signal_at(off.set_at))
            for off in person.time_off
            if off.last >= today.toordinal() and not off.domain
        ],
        texts.get(plan.text or 0, "") if plan else "",
        keepsakes[::-1],
    )


def lived_days(
    tx: Transaction, subject: str, first: date, last: date
) -> tuple[list[LivedDay], date]:
    """Each day of a span, and the date of the person's earliest signal."""
    dates = map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1))
    days = {each: LivedDay(each) for each in dates}
    if (person := state_of(tx, subject)) is None:
        return list(days.values()), first
    date_of = _calendar_of(person)
    start, end = (wall_instant(each.toordinal(), 0, "UTC") for each in (first, last))
    kinds = ("check_in", "task_completed", "journal")
    signals = own_history.logged(tx, subject, kinds, start - 2 * DAY, end + 3 * DAY)
    texts = load_texts(tx, subject, [each.text_id for each in signals if each.text_id])
    for each in signals:
        if (day := days.get(date_of(each.at))) is None:
            continue
        if each.mood is not None:
            day.moods.append(each.mood)
        if each.task:
            day.tasks.add(each.task)
        if words := texts.get(each.text_id or 0):
            day.entries.append(Entry(words, each.signal_id if each.type == "journal" else None))
    for iso in own_history.protected_dates(tx, subject, first.isoformat(), last.isoformat()):
        days[date.fromisoformat(iso)].protected = True
    began = own_history.first_logged(tx, subject)
    return list(days.values()), first if began is None else date_of(began)
