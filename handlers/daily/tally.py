"""Adds closed days up: the streak, the run of survival days and the baseline watch.

It is a fold, so a late signal is handled by changing its day and adding the days up again.
"""

import math

from handrail.handlers.model.person import Day, Tally
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.thresholds import BaselineRules, CollapseRules

PAST_STREAKS_KEPT = 8


def add_day(tally: Tally, day: Day, profile: Profile) -> bool:
    """Adds a closed day, and says whether it was a survival day."""
    counts = not day.away and not (day.paused and not day.tasks)
    survival = counts and _is_survival(day, tally, profile.depression_collapse)
    if day.ends_run or (counts and not survival):
        tally.run = tally.run_moods = 0
        tally.run_mood_sum = 0.0
    if survival:
        tally.run += 1
        tally.run_mood_sum += day.mood_sum
        tally.run_moods += day.moods
        tally.steady_days = 0
    elif day.tasks and not day.away:
        tally.steady_days += 1
    _add_to_streak(tally, day, survival)
    if day.moods and not day.away:
        _watch_baseline(tally, day.mood_sum / day.moods, profile.baseline)
    return survival


def _is_survival(day: Day, before: Tally, rules: CollapseRules) -> bool:
    if not day.check_ins and not day.tasks:
        return before.run > 0 and not day.ends_run and not day.unseen
    if day.odometer == "survival":
        return True
    if not day.moods:
        return False
    mood = round(day.mood_sum / day.moods, 9)
    drained = day.energies > 0 and round(day.energy_sum / day.energies, 9) <= rules.drained_energy
    return mood <= rules.survival_mood or (drained and mood <= rules.drained_mood)


def _add_to_streak(tally: Tally, day: Day, survival: bool) -> None:
    tally.days_practised += bool(day.tasks)
    if day.kept:
        tally.streak += 1
        tally.frozen = False
    elif survival or day.excused or day.sheltered or day.paused or day.cut_short or day.away:
        tally.frozen = tally.streak > 0
    elif tally.streak:
        tally.breaks += 1
        tally.past_streaks = (*tally.past_streaks, (day.day, tally.streak))[-PAST_STREAKS_KEPT:]
        tally.streak = 0
        tally.frozen = False


def _watch_baseline(tally: Tally, mood: float, rules: BaselineRules) -> None:
    if tally.baseline_days < rules.days:
        tally.baseline_days += 1
        tally.baseline_sum += mood
        tally.baseline_squares += mood * mood
        tally.mood_average = tally.baseline_sum / tally.baseline_days
        return
    tally.mood_average += rules.weight * (mood - tally.mood_average)
    mean, limit = baseline(tally, rules)
    if tally.below_baseline:
        tally.below_baseline = tally.mood_average < mean
    elif tally.mood_average < limit:
        tally.below_baseline = True
        tally.baseline_shifts += 1


def baseline(tally: Tally, rules: BaselineRules) -> tuple[float, float]:
    """The person's own mean mood, and the control limit below it."""
    days = tally.baseline_days
    mean = tally.baseline_sum / days
    variance = max(0.0, tally.baseline_squares - days * mean * mean) / (days - 1)
    spread = max(math.sqrt(variance), rules.least_sd)
    return mean, mean - rules.limit_sds * spread * math.sqrt(rules.weight / (2 - rules.weight))
