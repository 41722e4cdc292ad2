"""Puts signals and the passing of time to the doses that they are for."""

from handrail.fsm import calendar
from handrail.fsm.api import Occasion
from handrail.fsm.signals import Signal
from handrail.fsm.subject import Instance
from handrail.handlers.daily import days
from handrail.handlers.habits import doses, records
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Withheld
from handrail.handlers.model.habit_signals import Snoozed
from handrail.handlers.model.habit_state import MINUTES_A_DAY, Dose, Habit, first_minute, wall_of
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.signals import TaskCompleted, TaskSkipped
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import DOSE_MACHINE, DUE, PUT_OFF, REMINDER, SKIPPED, TAKEN

MOST_TICKS = 12  # that one dose remembers

Pressed = TaskCompleted | TaskSkipped | Snoozed


def _tell(turn: Turn, habit: Habit, dose: Dose, occasion: Occasion) -> bool:
    """The dose stands among the subject's machines for as long as it takes to move it."""
    machines = turn.person.machines
    machines[DOSE_MACHINE] = Instance(dose.state, turn.now)
    moved = turn.program.ear[DOSE_MACHINE](turn, occasion.key, (habit, dose))
    dose.state = machines.pop(DOSE_MACHINE).state
    return moved


def _lay_out(turn: Turn, name: str, *numbers: int) -> None:
    person = turn.person
    habit, start = person.habits[name], person.preferences.day_start
    for day in numbers:
        stored = habit.doses_on(day, start)
        if (fitted := doses.of_day(person, name, day, turn.now)) != stored:
            others = [dose for dose in habit.doses if dose not in stored]
            habit.doses = sorted([*others, *fitted], key=lambda dose: dose.wall)


def keep_up(turn: Turn) -> None:
    """Has today's and tomorrow's doses ready, and forgets old ones that nothing happened to."""
    person = turn.person
    today = records.present_day(person, turn.now).day
    yesterday = first_minute(today - 1, person.preferences.day_start)
    for name, habit in person.habits.items():
        if habit.doses or habit.now.has_doses:
            _lay_out(turn, name, *range(today - (not habit.doses), today + 2))
            habit.doses = [
                dose
                for dose in habit.doses
                if dose.ticks or dose.wall >= yesterday or dose.until > turn.now - calendar.DAY
            ]
            if habit.snoozed_until >= turn.now and habit.now.has_doses:  # before it had doses
                for dose in [d for d in habit.doses if doses.time_of(person, d) <= turn.now][-1:]:
                    if dose.is_open:
                        dose.state, dose.until = PUT_OFF, habit.snoozed_until
                habit.snoozed_until = 0.0


def pass_over_the_pause(turn: Turn) -> None:
    """The person was told to see to these doses without reminders."""
    for habit in turn.person.habits.values():
        for dose in habit.doses:
            dose.since = turn.now - 0.001
            if dose.state == PUT_OFF and dose.until < turn.now:
                dose.state, dose.wait = DUE, 0.0


def let_time_pass(turn: Turn) -> None:
    person = turn.person
    keep_up(turn)
    for habit in person.habits.values():
        for dose in habit.doses if habit.now.has_doses else ():
            has_come = dose.is_open and doses.time_of(person, dose) <= turn.now
            if has_come and _tell(turn, habit, dose, on.DOSE_TIME) and dose.state == DUE:
                turn.add(Withheld, keys=[REMINDER], rule="G9")
                _tell(turn, habit, dose, on.DOSE_TIME)


def _chosen(turn: Turn, signal: Pressed) -> list[Dose] | None:
    """The doses that a signal is for. None if it is about something that has none."""
    person, name = turn.person, signal.task or ""
    if not ((terms := person.habit(name)) and terms.has_doses):
        return None
    habit, day = person.habits[name], days.day_at(person, turn.at)
    if signal.dose:
        wall, start = wall_of(signal.dose), first_minute(0, person.preferences.day_start)
        day, today = (wall - start) // MINUTES_A_DAY, days.day_at(person, turn.now)
        if not max(person.base_through, today - turn.profile.days_kept - 1) < day <= today + 1:
            return []
        _lay_out(turn, name, day)
        return [dose] if (dose := habit.dose_named(signal.dose)) else []
    _lay_out(turn, name, day - 1, day, day + 1)
    if isinstance(signal, Snoozed):
        return [dose for dose in doses.near(person, name, turn.at) if dose.is_open][:1]
    found = doses.meant(person, name, turn.at, SKIPPED if signal.type == "task_skipped" else TAKEN)
    if isinstance(signal, TaskCompleted) and found and terms.share == 1 and signal.amount:
        own = days.day_at(person, doses.time_of(person, found[0]))
        together = habit.doses_on(own, person.preferences.day_start)
        return [dose for dose in found if dose in together][: max(1, int(signal.amount))]
    return found[:1] or None


def counts_at(turn: Turn, signal: Signal) -> float:
    """Tablets that are ticked after midnight count for the evening before."""
    if isinstance(signal, TaskCompleted | TaskSkipped) and (found := _chosen(turn, signal)):
        return min(turn.at, doses.time_of(turn.person, found[0]))
    return turn.at


def press(turn: Turn, signal: Pressed) -> list[Dose] | None:
    """Moves the doses that a signal is for, and returns them as `_chosen` does."""
    found = _chosen(turn, signal)
    for dose in found or ():
        habit = turn.person.habits[signal.task or ""]
        if isinstance(signal, Snoozed):
            _tell(turn, habit, dose, on.DOSE_PUT_OFF)
        elif isinstance(signal, TaskSkipped):
            _tell(turn, habit, dose, on.DOSE_SKIPPED)
            if dose.state == SKIPPED:
                _note(dose, turn.at, None)
        elif signal.amount != 0 or habit.now.at_most is not None:  # "none" leaves it open
            share, is_new = habit.now.share, _tell(turn, habit, dose, on.DOSE_TAKEN)
            amount = share if signal.amount is None else signal.amount / len(found or ())
            # An amount that measures something, such as glasses, adds up however often it comes.
            adds = is_new or (signal.amount and not signal.dose and (not share or share > 1))
            _note(dose, turn.at, amount if adds else None)
    return found


def _note(dose: Dose, at: float, amount: float | None) -> None:
    if len(dose.ticks) >= MOST_TICKS:
        (_, earlier), dose.ticks = dose.ticks[-1], dose.ticks[:-1]
        amount = (amount or 0) + (earlier or 0) or None
    dose.ticks += ((at, amount),)


def counted_at(person: Person, settled: Dose) -> float:
    """Tomorrow's first dose counts for today if it is taken before midnight."""
    at = doses.time_of(person, settled)
    return min(settled.ticks[0][0] or at, at)


def taken_on(person: Person, name: str, day: Day) -> list[Dose]:
    taken = (dose for dose in person.habits[name].doses if dose.state == TAKEN)
    return [dose for dose in taken if days.day_at(person, counted_at(person, dose)) == day.day]


def to_take_back(person: Person, name: str, named: str | None, at: float) -> Dose | None:
    """The dose that a retraction of a task is for: the one it names, or the latest taken."""
    if named:
        return person.habits[name].dose_named(named)
    settled = [dose for dose in doses.near(person, name, at) if dose.state == TAKEN]
    return max(settled, key=lambda dose: (dose.ticks[-1][0], dose.wall), default=None)


def untick(turn: Turn, habit: Habit, dose: Dose, at: float | None = None) -> None:
    """Takes back the tick of that moment, or all of them. With none left, the dose is open."""
    times = [tick for tick, _ in dose.ticks]
    if at is not None and len(times) > 1:
        place = max((n for n, tick in enumerate(times) if tick == at), default=0)
        first, left = dose.ticks[0], [each for n, each in enumerate(dose.ticks) if n != place]
        dose.ticks = ((left[0][0], left[0][1] or first[1]), *left[1:])
    else:
        dose.ticks = ()
        _tell(turn, habit, dose, on.DOSE_UNDONE)


def unsnooze(turn: Turn, habit: Habit, at: float, minutes: float) -> None:
    for dose in habit.doses:
        if dose.state == PUT_OFF and dose.until == at + minutes * calendar.MINUTE:
            dose.until = 0.0
            _tell(turn, habit, dose, on.DOSE_UNDONE)
