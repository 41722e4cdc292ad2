"""Adds closed days up: the streak, the run of survival days and the baseline watch.

It is a fold, so a late signal is handled by changing its day and adding the days up again.
"""

import math
from copy import copy

from handrail.fsm.calendar import MINUTE
from handrail.handlers.model.person import Day, Person, Tally
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.thresholds import BaselineRules, CollapseRules

PAST_STREAKS_KEPT = 8
USUAL_CARRY, USUAL_CARRY_DAYS, MOST_CARRY = 0.3, 8, 0.6


def add_day(tally: Tally, day: Day, profile: Profile) -> bool:
    """Adds a closed day, and says whether it was a survival day."""
    rules, in_care = profile.depression_collapse, tally.level > 0
    ends_run = day.ends_run or (in_care and lifts(tally, day, rules))
    counts = not day.away and not (day.paused and not day.tasks)
    survival = counts and _is_survival(day, tally.run > 0 and not ends_run, rules)
    if ends_run or (counts and not survival):
        tally.run = tally.run_moods = 0
        tally.run_mood_sum = 0.0
    if survival:
        tally.run += 1
        tally.run_mood_sum += day.mood_sum
        tally.run_moods += day.moods
        tally.steady_days, tally.low_on = 0, day.day
    elif day.tasks and not day.away:
        tally.steady_days += 1
    _add_to_streak(tally, day, survival, in_care)
    if in_care or tally.run:
        _follow_level(tally, day, ends_run, rules)
    if day.moods and not day.away:
        _watch_baseline(tally, day.mood_sum / day.moods, profile.baseline)
    return survival


def lifts(tally: Tally, day: Day, rules: CollapseRules) -> bool:
    """Follows the row of good moods through a day, and says whether it grew long enough."""
    for mark in day.marks:
        at = day.started_at + mark
        tally.good_since = (tally.good_since or at) if mark > 0 else 0.0
        if mark > 0 and at - tally.good_since >= rules.recovery_span_minutes * MINUTE:
            return True
    return False


def _follow_level(tally: Tally, day: Day, ends_run: bool, rules: CollapseRules) -> None:
    if ends_run or tally.steady_days >= rules.timeout_days or not rules.enabled:
        tally.level, tally.good_since = 0, 0.0
    if tally.run >= rules.level_1_days and rules.enabled and not day.paused:
        mood = round(tally.run_mood_sum / tally.run_moods, 9) if tally.run_moods else math.inf
        very_low = tally.run >= rules.level_2_days and mood <= rules.level_2_mood
        tally.level = max(tally.level, 3 if tally.run >= rules.level_3_days else 1 + very_low)


def level_due(person: Person, profile: Profile) -> int:
    """The level of collapse that the days call for, with today's moods so far."""
    tally, day = person.tally, person.day
    if not tally.level or day.ends_run or lifts(copy(tally), day, profile.depression_collapse):
        return 0
    return tally.level


def _is_survival(day: Day, in_a_run: bool, rules: CollapseRules) -> bool:
    if not day.check_ins and not day.tasks:
        return in_a_run and not day.unseen
    if day.odometer == "survival":
        return True
    if not day.moods:
        return False
    mood = round(day.mood_sum / day.moods, 9)
    drained = day.energies > 0 and round(day.energy_sum / day.energies, 9) <= rules.drained_energy
    # Having no energy is what being ill is like, and says nothing of despair.
    return mood <= rules.survival_mood or (
        drained and not day.excused and mood <= rules.drained_mood
    )


def _add_to_streak(tally: Tally, day: Day, survival: bool, in_care: bool) -> None:
    """`in_care`: a collapse covered the day, or would have if its signals had come in time."""
    tally.days_practised += bool(day.tasks)
    spared = day.excused or day.sheltered or day.paused or day.cut_short or day.away
    day.protected = survival or in_care or spared
    if day.kept or (in_care and day.visited):
        tally.streak += 1
        tally.frozen = False
    elif day.protected:
        tally.frozen = tally.streak > 0
    elif tally.streak and not day.free:
        tally.breaks += 1
        tally.past_streaks = (*tally.past_streaks, (day.day, tally.streak))[-PAST_STREAKS_KEPT:]
        tally.streak = 0
        tally.frozen = False


def _watch_baseline(tally: Tally, mood: float, rules: BaselineRules) -> None:
    if tally.baseline_days < rules.days:
        _add_to_baseline(tally, mood)
        tally.mood_average = tally.baseline_sum / tally.baseline_days
        return
    tally.mood_average += rules.weight * (mood - tally.mood_average)
    waiting = (*tally.baseline_waiting, mood)
    old_enough = max(0, len(waiting) - rules.lag_days)
    tally.baseline_waiting = waiting[old_enough:]
    for earlier in () if tally.below_baseline else waiting[:old_enough]:
        _add_to_baseline(tally, earlier)
    mean, limit = baseline(tally, rules)
    if tally.below_baseline:
        tally.below_baseline = tally.mood_average < mean
    elif tally.mood_average < limit:
        tally.below_baseline = True
        tally.baseline_shifts += 1


def _add_to_baseline(tally: Tally, mood: float) -> None:
    tally.baseline_days += 1
    tally.baseline_sum += mood
    tally.baseline_squares += mood * mood
    if tally.baseline_last is not None:
        tally.baseline_steps += 1
        tally.baseline_step_squares += (mood - tally.baseline_last) ** 2
    tally.baseline_last = mood


def baseline(tally: Tally, rules: BaselineRules) -> tuple[float, float]:
    """The person's own mean mood, and the control limit below it.

    Moods carry over from day to day, so their average wanders more than chance alone would make
    it, and the baseline is itself an estimate. The limit allows for both.
    """
    days, steps, weight = tally.baseline_days, tally.baseline_steps, rules.weight
    mean = tally.baseline_sum / days
    variance = max(0.0, tally.baseline_squares - days * mean * mean) / (days - 1)
    # The lag-one correlation, by von Neumann's ratio, drawn towards the usual while days are few.
    seen = steps - tally.baseline_step_squares / (2 * variance) if variance else 0.0
    carry = (seen + USUAL_CARRY * USUAL_CARRY_DAYS) / (steps + USUAL_CARRY_DAYS)
    carry = min(MOST_CARRY, max(0.0, carry))
    lasting = carry * (1 - weight)
    of_average = weight / (2 - weight) * (1 + lasting) / (1 - lasting)
    of_baseline = (1 + carry) / (1 - carry) / days
    spread = max(math.sqrt(variance), rules.least_sd)
    return mean, mean - rules.limit_sds * spread * math.sqrt(of_average + of_baseline)
