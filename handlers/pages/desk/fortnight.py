"""A subject's last two weeks, day by day."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple

from handrail.fsm.calendar import zone
from handrail.handlers.daily.days import day_at, day_starts_at
from handrail.handlers.live.kind import COACH
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.pages.desk.said import as_said, habit_ids, in_outline
from handrail.handlers.reports import wording
from handrail.handlers.review.concern import low_days
from handrail.handlers.review.rules import why_stopped
from handrail.handlers.storage.desk import replayed_messages
from handrail.persistence.journal import first_step_at
from handrail.persistence.outbox import newest_effects
from handrail.persistence.store import Transaction

DAYS = 14
MOST_EFFECTS = 1000

_KINDS = ("message", "withheld", "transition")
_WEEKEND = "weekend_regression"  # the mode already says so
_IN_OUTLINE = "This is the gist of an older message. Its words and language may have differed."


class Entry(NamedTuple):
    at: datetime
    kind: Literal["said", "withheld", "moved"]
    label: str
    text: str
    note: str = ""


@dataclass
class DaySeen:
    date: date
    mood: float | None = None
    tasks: int = 0
    labels: list[str] = field(default_factory=list)
    modes: list[str] = field(default_factory=list)  # in order; none if the subject is not coached
    entries: list[Entry] = field(default_factory=list)
    is_replayed: bool = False


class Fortnight(NamedTuple):
    days: list[DaySeen]  # today first
    is_cut_short: bool  # there were too many effects to go back the whole way


def fortnight_of(tx: Transaction, person: Person, program: CoachProgram, now: float) -> Fortnight:
    today = max(day_at(person, max(now, person.clock)), person.day.day)  # after a move west
    began = min([first_step_at(tx, person.subject), *(day.started_at for day in person.days[:1])])
    first = min(today, max(today - DAYS + 1, day_at(person, began)))
    start = day_starts_at(person, first)
    # As they are stored, with marks in place of the person's words, which are never loaded.
    rows = newest_effects(tx, person.origin, kinds=_KINDS, since=start, limit=MOST_EFFECTS)
    effects: list[Effect] = [COACH.archive.effect(*row) for row in rows]
    replayed = replayed_messages(tx, person.origin, effects[-1].id) if effects else ()
    if is_cut_short := len(rows) == MOST_EFFECTS:
        first = min(today, max(first, day_at(person, effects[-1].at.timestamp())))
    days = {n: DaySeen(date.fromordinal(n)) for n in range(today, first - 1, -1)}
    _add_figures(days, person, program)
    habits = habit_ids(tx, person)
    for effect in reversed(effects):
        day = days[min(today, max(first, day_at(person, effect.at.timestamp())))]
        at = effect.at.astimezone(zone(person.preferences.timezone))
        day.entries += _entries(effect, at, person, program, habits)
        day.is_replayed |= effect.id in replayed
    if person.coached:
        _add_modes(days, person, effects)
    return Fortnight(list(days.values()), is_cut_short)


def _add_modes(days: dict[int, DaySeen], person: Person, newest_first: list[Effect]) -> None:
    """Walks back from the present mode."""
    moves = deque(e for e in newest_first if e.kind == "transition" and e.machine == MODE.name)
    mode = person.mode
    for number, day in days.items():
        began = day_starts_at(person, number)
        while moves and moves[0].at.timestamp() > began:
            day.modes.insert(0, mode)
            mode = moves.popleft().source
        if not (person.resting and person.resting_since <= began):  # a rest freezes the mode
            day.modes.insert(0, mode)
        while moves and moves[0].at.timestamp() == began:
            mode = moves.popleft().source


def _add_figures(days: dict[int, DaySeen], person: Person, program: CoachProgram) -> None:
    lows = {low.date: low.reported for low in low_days(person, program.profile)}
    known = {day.day: day for day in (*person.days, person.day)}
    for number, seen in days.items():
        if day := known.get(number):
            seen.mood, seen.tasks = day.mood, len(day.tasks)
        if person.resting and number >= day_at(person, person.resting_since):
            seen.labels.append("Paused" if person.paused else "Dormant")
        elif day and (day.paused or day.away):
            seen.labels.append("Paused" if day.paused else "Dormant")
        elif day and day.excused:
            seen.labels.append("Day off")
        if seen.date in lows:
            seen.labels.append("Low day" if lows[seen.date] else "Silent, presumed low")


def _entries(
    effect: Effect, at: datetime, person: Person, program: CoachProgram, habits: dict[str, str]
) -> Iterator[Entry]:
    if effect.kind == "message":
        for section in effect.sections:
            text, note = as_said(section.masked or section.wording, habits), ""
            if section.masked is None:
                text, note = in_outline(section.key, program), _IN_OUTLINE
            yield Entry(at, "said", effect.channel.capitalize(), text, note)
    elif effect.kind == "withheld":
        why = why_stopped(effect.rule, program.profile, person, at)
        for key in effect.keys:
            yield Entry(at, "withheld", "Withheld", in_outline(key, program), why)
    elif effect.kind == "transition" and effect.machine != _WEEKEND:
        move = wording.move(effect.machine, effect.source, effect.target, program)
        yield Entry(at, "moved", "Change", move)
