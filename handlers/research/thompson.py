"""Thompson sampling, pooled over people: treat as often as treating is likely to be better."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from math import sqrt
from statistics import NormalDist, pvariance
from typing import Any

from handrail.fsm.calendar import DAY
from handrail.fsm.setup import Changes
from handrail.handlers.assembly import Setup
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.trial_rules import LEAST_LEARNED, MOST_LEARNED
from handrail.handlers.research.decisions import Row, by_trial, sample_of
from handrail.handlers.research.sample import Observation

WEEK = 7 * DAY
_A_MONDAY = 4 * DAY
FEWEST_IN_AN_ARM = 10
PRIOR_SPREAD = 0.25  # of the effect, in standard deviations of the outcome; its mean is 0


def week_of(instant: float) -> float:
    """When the week began: on Monday, at midnight UTC."""
    return instant - (instant - _A_MONDAY) % WEEK


def learned_probability(rows: Sequence[Observation], start: float) -> float:
    """The posterior probability that treating raises the outcome, within the bounds."""
    arms = [[row for row in rows if row.treated is arm] for arm in (False, True)]
    if min(map(len, arms)) < FEWEST_IN_AN_ARM:
        return start
    difference, by_row, by_person = 0.0, 0.0, defaultdict[str, float](float)
    for sign, arm in zip((-1, 1), arms, strict=True):
        # Weighted, or a week with another probability would be mistaken for an effect.
        weights = [1 / (row.probability if row.treated else 1 - row.probability) for row in arm]
        total = sum(weights)
        mean = sum(w * row.outcome for w, row in zip(weights, arm, strict=True)) / total
        difference += sign * mean
        for weight, row in zip(weights, arm, strict=True):
            pull = sign * weight * (row.outcome - mean) / total
            by_row += pull**2
            by_person[row.subject] += pull
    # With few people the clustered variance alone can be near 0 by chance.
    variance = max(by_row, sum(pull**2 for pull in by_person.values()), 1e-12)
    prior = PRIOR_SPREAD**2 * pvariance([float(row.outcome) for row in rows])
    chance = NormalDist().cdf(difference * sqrt(prior / (prior + variance) / variance))
    return round(min(MOST_LEARNED, max(LEAST_LEARNED, chance)), 3)


def updates_due(program: CoachProgram, now: float) -> list[str]:
    return [
        name
        for name, trial in program.profile.trials.items()
        if trial.learn and not (trial.learned and trial.learned[-1][0] >= week_of(now))
    ]


def updates(program: CoachProgram, decisions: Iterable[Row], now: float) -> dict[str, list[Any]]:
    """The `learned` of each trial that is due, with this week's probability added."""
    rows, schedules = by_trial(decisions), {}
    for name in updates_due(program, now):
        trial = program.profile.trials[name]
        design = (trial.message, trial.vary, trial.outcome)
        own = [r for r in rows.get(name, ()) if (r["message"], r["vary"], r["measure"]) == design]
        probability = learned_probability(sample_of(own).rows, trial.probability)
        schedules[name] = [*map(list, trial.learned), [now, probability]]
    return schedules


def with_learned(program: CoachProgram, schedules: Mapping[str, Sequence[Any]]) -> CoachProgram:
    if not schedules:
        return program
    trials = dict(program.changes["trials"])
    trials |= {name: {**trials[name], "learned": each} for name, each in schedules.items()}
    return Setup(Changes("profile", {**program.changes, "trials": trials})).program(program)


def keeping_learned(program: CoachProgram, stored: CoachProgram) -> CoachProgram:
    """A host's file knows nothing of what was learned, and opening it again must not undo that."""
    schedules = {
        name: stored.changes["trials"][name]["learned"]
        for name, was in stored.profile.trials.items()
        if was.learned
        and program.profile.trials.get(name) == was.model_copy(update={"learned": ()})
    }
    return with_learned(program, schedules)
