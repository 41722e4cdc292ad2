"""Setting, changing and archiving a habit."""

from bisect import insort
from itertools import pairwise
from typing import Any

from handrail.fsm import calendar
from handrail.fsm.errors import SignalError
from handrail.handlers.model.habit_signals import MOST_HABITS, HabitSet
from handrail.handlers.model.habit_state import EVERY_DAY, Habit, Terms
from handrail.handlers.model.inputs import words_id
from handrail.handlers.model.person import Day, Person

MOST_TERMS = 8
_KEPT_UNLESS_GIVEN = ("essential", "domain", "minutes", "intensity", "private")
_BITS = {name: 1 << n for n, name in enumerate(Terms.__struct_fields__) if name != "inherits"}


def check_room(person: Person, signal: HabitSet) -> None:
    if not person.habit(signal.habit) and len(person.active_habits) >= MOST_HABITS:
        raise SignalError("habit", f"a person may have {MOST_HABITS} habits; archive one first")


def set_habit(person: Person, signal: HabitSet, day: Day, at: float) -> None:
    """The schedule and the amount are replaced. The rest stays as it was unless it is given, so
    that changing the days of someone's tablets cannot silently end their reminders."""
    habit = person.habits.setdefault(signal.habit, Habit([]))
    given: dict[str, Any] = {
        "archived": False,
        "weekdays": sum({1 << calendar.WEEKDAYS.index(d) for d in signal.days or ()}) or EVERY_DAY,
        "per_week": signal.per_week or 0,
        "at_least": signal.at_least,
        "at_most": signal.at_most,
        "summed_weekly": signal.per == "week",
        **{n: value for n in _KEPT_UNLESS_GIVEN if (value := getattr(signal, n)) is not None},
    }
    if signal.unit is not None or (signal.at_least is None and signal.at_most is None):
        given["unit"] = signal.unit or ""
    if signal.title:
        given["title"] = words_id(person.signals)
    if signal.remind_at is not None:
        given["remind_at"] = tuple(sorted({calendar.minutes(time) for time in signal.remind_at}))
    _add(habit, from_day=day.day, set_at=at, **given)
    archived = [name for name, each in person.habits.items() if each.now.archived]
    for name in archived[:-MOST_HABITS]:
        del person.habits[name]


def archive(person: Person, name: str, day: Day, at: float) -> None:
    _add(person.habits[name], from_day=day.day, set_at=at, archived=True)


def _add(habit: Habit, **given: Any) -> None:
    terms = Terms(**given, inherits=sum(bit for name, bit in _BITS.items() if name not in given))
    insort(habit.terms, terms, key=lambda each: each.set_at)
    _hand_down(habit)
    if len(habit.terms) > MOST_TERMS:
        dropped = habit.terms.pop(1)
        habit.terms[1].inherits &= dropped.inherits


def _hand_down(habit: Habit) -> None:
    """So a change that came late, or was taken back, reaches the terms after it."""
    for earlier, later in pairwise(habit.terms):
        for name in (name for name, bit in _BITS.items() if later.inherits & bit):
            setattr(later, name, getattr(earlier, name))


def take_back(person: Person, name: str, at: float) -> None:
    if (habit := person.habits.get(name)) is None:
        return
    made_then = [terms for terms in habit.terms if terms.set_at == at]
    first = habit.terms[0]
    habit.terms = [terms for terms in habit.terms if not made_then or terms is not made_then[-1]]
    if not habit.terms:
        del person.habits[name]
    elif habit.terms[0] is not first:
        habit.terms[0].inherits = 0  # or deleting the first name would end the reminders
    _hand_down(habit)


def forget_title(person: Person, name: str, words: int) -> None:
    """Later terms that only inherited these words go back to the title before them."""
    title = None
    for terms in person.habits[name].terms if name in person.habits else ():
        title = terms.title = title if terms.title == words else terms.title
