"""Loop's frequencies and targets, as the signals that set a person's habits."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from handrail.fsm.errors import brief
from handrail.handlers.importers.loop_files import LoopHabit
from handrail.handlers.model.habit_signals import MOST_HABITS
from handrail.handlers.vocabulary import MOOD_LOG

Fields = dict[str, object]


def habit_signals(
    habits: Sequence[LoopHabit],
    marked: Mapping[str, Sequence[datetime]],
    last_row: datetime,
    warnings: list[str],
) -> Iterator[tuple[str, Fields]]:
    """Loop does not say when a habit was made or archived, so its marks stand in for that."""
    wanted = {h.name: h for h in sorted(habits, key=lambda h: not h.archived)}
    if wanted.pop(MOOD_LOG, None):
        warnings.append(f"{MOOD_LOG} is the check-in's name, so it was not set as a habit")
    used = [h for h in wanted.values() if h.name in marked or not h.archived]
    used.sort(key=lambda habit: (habit.archived, habit.position or 0, habit.name))
    if len(used) > MOST_HABITS:
        warnings.append(f"a person may have {MOST_HABITS} habits, so the rest are plain tasks")
    for habit in used[:MOST_HABITS]:
        name, days = habit.name, marked.get(habit.name, [last_row])
        terms = _schedule(habit, warnings) if habit.target is None else _amount(habit, warnings)
        yield name, {"type": "habit_set", "at": min(days), "habit": name, "title": name, **terms}
        if habit.archived:
            at = min(max(days) + timedelta(days=1), last_row)
            yield name, {"type": "habit_archived", "at": at, "habit": name}


def _schedule(habit: LoopHabit, warnings: list[str]) -> Fields:
    if habit.times >= habit.days:
        return {}
    # Rounded down, so that someone who keeps to Loop's frequency is not asked for more.
    per_week = max(1, int(7 * habit.times / habit.days))
    if per_week * habit.days != 7 * habit.times:
        warnings.append(
            f"{brief(habit.name)} is {habit.times:g} in {habit.days:g} days in Loop, "
            f"and was set to {per_week} a week"
        )
    return {"per_week": per_week}


def _amount(habit: LoopHabit, warnings: list[str]) -> Fields:
    """Loop compares a target with the sum of its period's days, and ignores the numerator."""
    target, is_daily = habit.target or 0.0, habit.days <= 1
    if not is_daily and habit.days != 7:
        target = round(7 * target / habit.days, 3)
        warnings.append(
            f"{brief(habit.name)} is {habit.target:g} in {habit.days:g} days in Loop, "
            f"and was set to {target:g} a week"
        )
    bound = "at_most" if habit.at_most else "at_least"
    return {bound: target, "unit": habit.unit or None, "per": "day" if is_daily else "week"}
