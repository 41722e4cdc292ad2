"""The words that a run has used, and how familiar they make its recent steps."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import repeat
from typing import NamedTuple

from handrail.handlers.agents.words import StepWords
from handrail.handlers.machines.agent_run import Run
from handrail.handlers.profile.agent_rules import FULL_WEIGHT, AgentRules

# A past with fewer words than this is expected to explain less of a step, in proportion.
AMPLE_PAST, LEAST_EXPECTED = 200, 0.3
# Nothing is judged until the past has this many steps, or this many words.
FEWEST_STEPS, FEWEST_WORDS = 2, 40
# Counts as a familiar word, so that a handful of words is never proof of drift.
BENEFIT_OF_THE_DOUBT = 0.3 * FULL_WEIGHT

Fetch = Callable[[Sequence[int]], Mapping[int, StepWords]]


class Familiarity(NamedTuple):
    overall: float
    of_each: tuple[float, ...]  # the recent steps, oldest first


class Recollection:
    """It follows a `Run`, and can always be made again from the words that the run names."""

    def __init__(self, goal: set[str]) -> None:
        self._goal = goal
        self._past = dict.fromkeys(goal, 0)  # word -> the latest signal that had it
        self._span = (0, 0)  # the first and last signals in it
        self._latest: dict[int, StepWords] = {}

    def follow(self, run: Run, fetch: Fetch) -> list[StepWords]:
        """Catches up with the run, and gives its latest steps."""
        first, last = self._span
        joining = run.past[-1:] if run.past[-2:-1] == [last] else [n for n in run.past if n > last]
        known = self._latest
        if missing := [n for n in (*joining, *run.latest) if n not in known]:
            known.update(fetch(missing))
        for number in joining:
            self._past.update(zip(known[number].own | known[number].result, repeat(number)))
        if run.past:
            if run.past[0] != first:
                kept = {word: n for word, n in self._past.items() if n >= run.past[0]}
                self._past = dict.fromkeys(self._goal, 0) | kept
            self._span = (run.past[0], run.past[-1])
        self._latest = {number: known[number] for number in run.latest}
        return list(self._latest.values())

    def note(self, number: int, step: StepWords) -> None:
        """Saves fetching a step that the run is about to take."""
        self._latest[number] = step

    def familiarity(self, run: Run, steps: Sequence[StepWords], rules: AgentRules) -> Familiarity:
        """Of the last few `steps`. The oddest is left out, so that one alone raises no alarm."""
        past = self._past.keys()
        too_early = len(run.past) < FEWEST_STEPS and len(past) < FEWEST_WORDS
        if too_early or len(steps) < rules.recent_steps:
            return Familiarity(1.0, ())
        weights, recent = rules.weights, steps[-rules.recent_steps :]
        known = [_weight(past & step.own, weights) for step in recent]
        whole = [_weight(step.own, weights) for step in recent]
        all_known, all_words = sum(known) + BENEFIT_OF_THE_DOUBT, sum(whole)
        expected = min(1.0, max(LEAST_EXPECTED, len(past) / AMPLE_PAST))
        overall = max(
            (all_known - k) / ((all_words - w) * expected + BENEFIT_OF_THE_DOUBT)
            for k, w in zip(known, whole, strict=True)
        )
        of_each = tuple(k * 100 // w / 100 if w else 1.0 for k, w in zip(known, whole, strict=True))
        return Familiarity(round(min(1.0, overall), 4), of_each)

    def novelty(self, step: StepWords, before: Sequence[StepWords]) -> float:
        """The share of a step's words that neither the past nor the steps just before it had."""
        new = step.own.difference(self._past)
        for each in before:
            new = new - each.own - each.result
        return round(len(new) / len(step.own), 2) if step.own else 0.0


def _weight(words: Collection[str], weights: Mapping[str, int]) -> int:
    """In whole numbers, so that the order of a set cannot change the sum."""
    if not weights:
        return FULL_WEIGHT * len(words)
    return sum(map(weights.get, words, repeat(FULL_WEIGHT)))
