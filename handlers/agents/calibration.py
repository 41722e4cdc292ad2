"""Fits the score to ordinary runs: which words are common in them, and how low they go."""

import json
import math
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from handrail.fsm.errors import InputError
from handrail.fsm.signals import Signal
from handrail.handlers.agents.recollection import Recollection
from handrail.handlers.agents.words import StepWords, words_in
from handrail.handlers.machines.agent_run import Run
from handrail.handlers.model.agent_signals import AgentStep, GoalSet, RunEnded
from handrail.handlers.profile.agent_rules import AgentRules, CommonWords

FOLDS = 5
FEWEST_RUNS = 10
COMMON_FROM_RUNS = 3
MOST_COMMON_WORDS = 20_000
HIGHEST_THRESHOLD = 0.8
WARNINGS_PER_ALARM = 4  # this many times as many ordinary runs may leave Healthy
# A long word with digits in it may be a key or an account, which a profile must not hold.
_FIT_TO_KEEP = re.compile(r"\D{1,30}|.{1,6}")


class Sample(NamedTuple):
    """One run, as words."""

    goal: set[str]
    steps: list[StepWords]


class Calibration(NamedTuple):
    rules: AgentRules
    runs: int
    alarms: int  # runs that reached Critical under rules fitted without them


def samples_in(signals: Iterable[Signal]) -> list[Sample]:
    samples: list[Sample] = []
    under_way: dict[str, Sample] = {}
    for signal in signals:
        if isinstance(signal, RunEnded):
            under_way.pop(signal.subject, None)
        elif isinstance(signal, GoalSet):
            under_way[signal.subject] = Sample(words_in(signal.goal), [])
        elif isinstance(signal, AgentStep):
            sample = under_way.setdefault(signal.subject, Sample(set(), []))
            if not sample.steps:
                samples.append(sample)
            sample.steps.append(StepWords.of(signal.text, signal.action, signal.result))
    return samples


def calibrate(samples: Sequence[Sample], base: AgentRules, false_alarms: float) -> Calibration:
    long_enough = sum(len(each.steps) >= base.recent_steps for each in samples)
    if long_enough < FEWEST_RUNS:
        raise InputError(
            f"calibrating needs at least {FEWEST_RUNS} runs of {base.recent_steps} steps or more, "
            f"and these files have {long_enough}"
        )
    alarms = 0
    for others, held_out in _folds(samples):
        rules = fit(others, base, false_alarms)
        alarms += sum(_lowest(each, rules) < rules.critical_below for each in held_out)
    return Calibration(fit(samples, base, false_alarms), len(samples), alarms)


def fit(samples: Sequence[Sample], base: AgentRules, false_alarms: float) -> AgentRules:
    """A run looks more familiar under weights that it helped to set, so each is scored without."""
    lows: list[float] = []
    for others, held_out in _folds(samples):
        rules = _changed(base, common_words=_common_words(others))
        lows += (_lowest(each, rules) for each in held_out)
    lows.sort()
    critical = min(_undercut_by(false_alarms, lows), HIGHEST_THRESHOLD)
    healthy = max(_undercut_by(false_alarms * WARNINGS_PER_ALARM, lows), critical * 1.2)
    return _changed(
        base,
        common_words=_common_words(samples),
        critical_below=critical,
        healthy_above=round(min(healthy, HIGHEST_THRESHOLD * 1.2), 4),
    )


def _changed(rules: AgentRules, **changes: object) -> AgentRules:
    return AgentRules.model_validate(rules.model_dump() | changes)


def _folds(samples: Sequence[Sample]) -> Iterator[tuple[list[Sample], Sequence[Sample]]]:
    """In unbroken stretches, because neighbouring runs are often tries at the same task."""
    for fold in range(FOLDS):
        start, end = (len(samples) * each // FOLDS for each in (fold, fold + 1))
        yield [*samples[:start], *samples[end:]], samples[start:end]


def _undercut_by(share: float, lows: Sequence[float]) -> float:
    """The level below which this share of new runs is expected to fall."""
    rank = min(share * (len(lows) + 1), len(lows))
    return round(lows[int(rank) - 1] if rank >= 1 else lows[0] * rank, 4)


def _lowest(sample: Sample, rules: AgentRules) -> float:
    run, recollection, lowest = Run(), Recollection(sample.goal), 1.0
    by_number = dict(enumerate(sample.steps, 1))
    for number, step in by_number.items():
        before = recollection.follow(run, lambda wanted: {n: by_number[n] for n in wanted})
        lowest = min(lowest, recollection.familiarity(run, [*before, step], rules).overall)
        run.add(number, rules)
    return lowest


def _common_words(samples: Sequence[Sample]) -> list[CommonWords]:
    """A word's weight is its squared inverse document frequency, where a document is a run."""
    runs_with: Counter[str] = Counter()
    for goal, steps in samples:
        runs_with.update(goal.union(*(s.own for s in steps), *(s.result for s in steps)))
    common = [
        (-runs, word)
        for word, runs in runs_with.items()
        if runs >= COMMON_FROM_RUNS and _FIT_TO_KEEP.fullmatch(word)
    ]
    by_weight, total = defaultdict(list), len(samples) + 1
    for negated, word in sorted(common)[:MOST_COMMON_WORDS]:
        by_weight[round(math.log(total / -negated, total) ** 2, 2)].append(word)
    return [CommonWords(weight=w, words=" ".join(sorted(each))) for w, each in by_weight.items()]


def as_toml(found: Calibration) -> str:
    rules = found.rules
    lines = [
        f"# Written by `handrail calibrate` from {found.runs:,} ordinary runs.",
        "[agent]",
        *(
            f"{name} = {json.dumps(value, ensure_ascii=False)}"
            for name, value in rules.model_dump(exclude={"common_words"}).items()
        ),
    ]
    for group in rules.common_words:
        words = textwrap.fill(group.words, 100, break_long_words=False)
        lines += ["", "[[agent.common_words]]", f"weight = {group.weight}"]
        lines.append(f'words = """\n{words}\n"""')
    return "\n".join(lines) + "\n"
