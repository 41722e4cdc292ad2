"""How often a trial finds an effect that is not there, and whether it recovers one that is.

    python benchmarks/trials.py [--trials 1000] [--coach 0]

The first table draws people from a model whose true effect is known, and uses Handrail's own
learning rule and estimators. With --coach N, the whole coach also runs N cohorts who ignore it.
"""

import argparse
from collections import defaultdict
from statistics import fmean

import numpy as np

from handrail.handlers.research.estimators import Estimate, fit
from handrail.handlers.research.sample import Observation, TrialSample
from handrail.handlers.research.thompson import learned_probability
from handrail.simulation import simulate

PEOPLE, WEEKS, AVAILABILITY = 40, 8, 0.8


def modelled(seed: int, binary: bool, effect: float, learn: bool) -> Estimate:
    """People differ, a good day carries over, and everyone drifts down as the weeks go by."""
    rng, sample, probability = np.random.default_rng(seed), TrialSample(), 0.5
    level, form = rng.normal(0, 0.6, PEOPLE), np.zeros(PEOPLE)
    for day in range(7 * WEEKS):
        if learn and day % 7 == 0:
            probability = learned_probability(sample.rows, 0.5)
        form = 0.5 * form + rng.normal(0, 0.7, PEOPLE)
        treated, usual = rng.random(PEOPLE) < probability, level + form - day / 70
        if binary:
            outcome = rng.random(PEOPLE) < 0.7 / (1 + np.exp(-usual)) * np.exp(effect * treated)
        else:
            outcome = usual + effect * treated
        sample.rows += [
            Observation(str(n), float(outcome[n]), bool(treated[n]), probability, ())
            for n in np.flatnonzero(rng.random(PEOPLE) < AVAILABILITY)
        ]
    return fit(sample).effects[0]


def coached(seed: int, learn: bool) -> Estimate:
    cohort = simulate(
        ["steady"],
        subjects=20,
        days=42,
        seed=seed,
        # The name is hashed into each draw, so that every cohort has draws of its own.
        profile={"trials": {f"t{seed}": {"message": "briefing.plan", "learn": learn}}},
        assumptions={
            "every_person": {"settings": {"research": True}},
            "people": {"steady": {"comes_if_told": 0, "shows_up": 0.6}},
        },
        record=True,
        workers=1,
        progress=False,
    )
    sample = TrialSample()
    for life in cohort.lives:
        done = defaultdict(bool)
        for signal in life.signals():
            done[signal["at"][:10]] |= signal["type"] == "task_completed"
        sample.rows += [
            Observation(life.subject, done[str(e.at.date())], e.treated, e.probability, ())
            for e in life.effects()
            if e.kind == "decision" and e.available
        ]
    return fit(sample).effects[0]


def show(label: str, truth: float, terms: list[Estimate]) -> None:
    found = fmean(not each.low <= 0 <= each.high for each in terms)
    covered = fmean(each.low <= truth <= each.high for each in terms)
    mean = fmean(each.estimate for each in terms)
    print(f"| {label} | {truth:g} | {mean:.3f} | {found:.1%} | {covered:.1%} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--coach", type=int, default=0)
    options = parser.parse_args()
    print(
        "| Outcome | Learning | True effect | Mean estimate | Found one | Interval held the truth |"
    )
    for learn in (False, True):
        word = "yes" if learn else "no"
        for binary in (False, True) if options.trials else ():
            for effect in (0, 0.2):
                terms = [modelled(seed, binary, effect, learn) for seed in range(options.trials)]
                show(f"{'0 or 1' if binary else 'a number'} | {word}", effect, terms)
        if options.coach:
            show(f"the coach | {word}", 0, [coached(n, learn) for n in range(options.coach)])


if __name__ == "__main__":
    main()
