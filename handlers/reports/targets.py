"""How a metric is declared, and the kinds of target that turn its cases into a verdict."""

import inspect
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.fsm.plurals import counted
from handrail.handlers.reports.cases import (
    BASELINE,
    MONTH,
    Cases,
    Pool,
    Statistic,
    Values,
    mean,
    median,
)
from handrail.handlers.reports.history import History
from handrail.handlers.reports.wording import amount

MET, NOT_MET, TOO_LITTLE, TRACKED = "met", "not met", "too little data", "tracked only"
LEAST = 3


class Outcome(NamedTuple):
    verdict: str
    cases: int
    value: float | str | None = None
    against: float | None = None  # the other side of a comparison
    note: str = ""


class Target(NamedTuple):
    text: str
    needs: str  # the least data that gives a verdict
    judge: Callable[[Pool, str], Outcome]  # also takes the unit
    period: int = MONTH


class Metric(NamedTuple):
    id: str
    failure_mode: str
    name: str
    unit: str
    target: Target
    definition: str
    cases: Callable[[History], Cases]

    def result(self, pool: Pool) -> dict[str, Any]:
        found = self.target.judge(pool, self.unit)
        note = found.note
        if found.verdict == TOO_LITTLE and found.cases:
            note = f"Needs {self.target.needs}. {note}".strip()
        return {
            "id": self.id,
            "failure_mode": self.failure_mode,
            "name": self.name,
            "value": round(found.value, 3) if isinstance(found.value, float) else found.value,
            "unit": self.unit,
            "against": None if found.against is None else round(found.against, 3),
            "cases": found.cases,
            "waiting": pool.waiting,
            "target": self.target.text,
            "verdict": found.verdict,
            "note": note,
        }


def metric(
    failure_mode: str, name: str, unit: str, target: Target
) -> Callable[[Callable[[History], Cases]], Metric]:
    """Declares a metric. The function's name is its id, and its docstring the definition."""

    def declare(cases: Callable[[History], Cases]) -> Metric:
        definition = " ".join((inspect.getdoc(cases) or "").split())
        return Metric(cases.__name__, failure_mode, name, unit, target, definition, cases)

    return declare


def verdict(met: bool) -> str:
    return MET if met else NOT_MET


def _of(statistic: Statistic, values: Values) -> float:
    return round(float(statistic(values)), 9)  # so that 3 of 10 is exactly 30%


def limit(
    text: str,
    statistic: Statistic,
    holds: Callable[[float], bool],
    *,
    least: int = LEAST,
    beside: str | None = None,
) -> Target:
    """A bound on the whole range. The group `beside` is shown, but not judged."""

    def judge(pool: Pool, unit: str) -> Outcome:
        values = pool.range[""]
        if values.total() < least:
            return Outcome(TOO_LITTLE, values.total())
        value = _of(statistic, values)
        outcome = Outcome(verdict(holds(value)), values.total(), value)
        if beside and pool.range[beside].total() >= least:
            other = _of(statistic, pool.range[beside])
            return outcome._replace(against=other, note=f"{amount(other, unit)} on {beside}.")
        return outcome

    return Target(text, counted(least, "case"), judge)


def also(target: Target, more: Callable[[Pool], tuple[bool, str]]) -> Target:
    """A target with a second condition, which gives whether it holds and a note."""

    def judge(pool: Pool, unit: str) -> Outcome:
        first = target.judge(pool, unit)
        if first.verdict == TOO_LITTLE:
            return first
        holds, note = more(pool)
        return first._replace(
            verdict=verdict(holds and first.verdict == MET), note=f"{first.note} {note}".strip()
        )

    return target._replace(judge=judge)


def falling(
    text: str,
    statistic: Statistic,
    *,
    least: int = LEAST,
    period: int = MONTH,
    or_level: bool = False,
    from_baseline: bool = False,
    low_enough: Callable[[Pool], float] = lambda _: 0,
) -> Target:
    """The latest period against the one before. What is at zero need not fall further."""
    earlier = "at baseline" if from_baseline else f"in the {period} days before"

    def judge(pool: Pool, unit: str) -> Outcome:
        now, everything = pool.latest[""], pool.range[""]
        before = pool.range[BASELINE] if from_baseline else pool.before[""]
        if min(now.total(), before.total()) < least:
            everything = everything + pool.range[BASELINE]
            note = f"It has {now.total():,} and {before.total():,}."
            if everything.total() >= least:
                note += f" Over the whole range: {amount(_of(statistic, everything), unit)}."
            return Outcome(TOO_LITTLE, everything.total(), note=note if everything else "")
        value, against = _of(statistic, now), _of(statistic, before)
        met = value < against or value <= low_enough(pool) or (or_level and value == against)
        note = f"Latest {period} days, against {amount(against, unit)} {earlier}."
        return Outcome(verdict(met), now.total() + before.total(), value, against, note)

    needs = f"{counted(least, 'case')} in the latest {period} days and {least} {earlier}"
    return Target(text, needs, judge, period)


def versus(text: str, first: str, second: str, times: float, *, least: int = LEAST) -> Target:
    """The mean of one group must be at least `times` that of another."""

    def judge(pool: Pool, unit: str) -> Outcome:
        ours, theirs = pool.range[first], pool.range[second]
        cases = ours.total() + theirs.total()
        if min(ours.total(), theirs.total()) < least:
            return Outcome(TOO_LITTLE, cases)
        value, against = _of(mean, ours), _of(mean, theirs)
        met = value > 0 and value >= round(times * against, 9)
        note = f"{first.capitalize()}, against {amount(against, unit)} for {second}."
        return Outcome(verdict(met), cases, value, against, note)

    return Target(text, f"{least} cases each of {first} and {second}", judge)


def converging(first: str, second: str) -> Target:
    def judge(pool: Pool, unit: str) -> Outcome:
        sides = [side[group] for side in (pool.latest, pool.before) for group in (first, second)]
        if min(side.total() for side in sides) < LEAST:
            return Outcome(TOO_LITTLE, pool.range[first].total() + pool.range[second].total())
        medians = [_of(median, side) for side in sides]
        gap, earlier = medians[0] - medians[1], medians[2] - medians[3]
        note = f"Latest {MONTH} days, against {amount(earlier, unit)} in the {MONTH} days before."
        met = abs(gap) < abs(earlier) or gap == 0
        return Outcome(verdict(met), sum(side.total() for side in sides), gap, earlier, note)

    needs = f"{LEAST} cases of each kind in each of the last two {MONTH} days"
    return Target("converging", needs, judge)


def _t_critical(freedom: int) -> float:
    """Student's t at 5%, two-sided, by its series in 1/df: within 0.004 from 3 degrees on."""
    return sum(term / freedom**n for n, term in enumerate((1.96, 2.372, 2.823, 2.556, 1.59)))


def no_gap(least: int) -> Target:
    def judge(pool: Pool, _unit: str) -> Outcome:
        gaps = pool.range[""]
        if (cases := gaps.total()) < least:
            return Outcome(TOO_LITTLE, cases)
        gap = _of(mean, gaps)
        variance = sum(n * (value - gap) ** 2 for value, n in gaps.items()) / (cases - 1)
        margin = _t_critical(cases - 1) * math.sqrt(variance / cases)
        note = f"95% interval {gap - margin:+.2f} to {gap + margin:+.2f}.".replace("-", "−")
        return Outcome(verdict(abs(gap) <= margin), cases, gap, note=note)

    return Target("no significant gap", counted(least, "case"), judge)


def names_the_fastest() -> Target:
    def judge(pool: Pool, unit: str) -> Outcome:
        groups = pool.range.items()
        ranked = sorted((median(values), key) for key, values in groups if values.total() >= LEAST)
        cases = sum(values.total() for _, values in groups)
        if not ranked:
            return Outcome(TOO_LITTLE, cases)
        note = "; ".join(f"{key} {amount(time, unit)}" for time, key in ranked)
        return Outcome(MET, cases, ranked[0][1], note=f"{note}.")

    return Target("names the fastest", f"{LEAST} cases of one message", judge)


def names_the_top(places: int) -> Target:
    """The unnamed group counts the cases, and each named one what was seen with them."""

    def judge(pool: Pool, _unit: str) -> Outcome:
        cases = pool.range[""].total()
        top = sorted((-v.total(), name) for name, v in pool.range.items() if name)[:places]
        if cases < LEAST or not top:
            return Outcome(TOO_LITTLE, cases)
        note = "; ".join(f"{name}: {-count:,}" for count, name in top)
        return Outcome(MET, cases, ", ".join(name for _, name in top), note=f"{note}.")

    return Target(f"names the top {places}", f"{LEAST} cases, one with something before it", judge)


def tracked(note: str = "") -> Target:
    def judge(pool: Pool, _unit: str) -> Outcome:
        values = pool.range[""]
        return Outcome(TRACKED, values.total(), _of(mean, values) if values else None, note=note)

    return Target(TRACKED, "1 case", judge)
