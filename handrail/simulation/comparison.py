"""One history under two profiles, step for step."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.signals import Signal
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.importers import Arrival
from handrail.runtime.memory import MemoryRun
from handrail.runtime.replay import replay
from handrail.simulation.summary import Span, Summary, Tally

FIRST_DIFFERENCES = 3
# Ids are counted up, so every one after the first difference would differ too.
_IDS = {"id", "items"}


class Difference(NamedTuple):
    """What only one profile did, at one moment."""

    at: datetime
    only_a: list[Effect]
    only_b: list[Effect]


class Period(NamedTuple):
    """A stretch in which the two are in different modes."""

    start: datetime
    end: datetime
    a: str
    b: str


@dataclass
class Parting:
    """Where the two profiles part for one subject."""

    subject: str
    timezone: str = "UTC"
    moments: int = 0  # at which the effects differ
    first: list[Difference] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)
    at_the_end: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # fields of the status

    def to_dict(self) -> dict[str, Any]:
        def dumped(effects: list[Effect]) -> list[dict[str, Any]]:
            return [effect.model_dump(mode="json") for effect in effects]

        return {
            "subject": self.subject,
            "moments": self.moments,
            "first_differences": [
                {"at": iso_time(at), "only_a": dumped(a), "only_b": dumped(b)}
                for at, a, b in self.first
            ],
            "periods": [
                {"from": iso_time(start), "to": iso_time(end), "a": a, "b": b}
                for start, end, a, b in self.periods
            ],
            "status": {name: {"a": a, "b": b} for name, (a, b) in self.at_the_end.items()},
        }


class Comparison(NamedTuple):
    a: Summary
    b: Summary
    partings: list[Parting]  # only of the subjects for whom something differs
    signals: int

    def to_dict(self) -> dict[str, Any]:
        partings = [parting.to_dict() for parting in self.partings]
        return {"a": self.a.to_dict(), "b": self.b.to_dict(), "partings": partings}


def _content_of(effect: Effect) -> dict[str, Any]:
    return effect.model_dump(exclude=_IDS)


def _unmatched(a: list[Effect], b: list[Effect]) -> tuple[list[Effect], list[Effect]]:
    # A snapshot only repeats the transition or reading beside it.
    only_a: list[Effect] = []
    only_b: list[Effect] = [effect for effect in b if effect.kind != "snapshot"]
    contents = [_content_of(effect) for effect in only_b]
    for effect in (effect for effect in a if effect.kind != "snapshot"):
        if (content := _content_of(effect)) in contents:
            twin = contents.index(content)
            del contents[twin], only_b[twin]
        else:
            only_a.append(effect)
    return only_a, only_b


def _periods_apart(a: list[Span], b: list[Span]) -> Iterator[Period]:
    """Both lists cover the same time, with no gaps."""
    i = j = 0
    while i < len(a) and j < len(b):
        one, other = a[i], b[j]
        start, end = max(one.start, other.start), min(one.end, other.end)
        if one.state != other.state:
            yield Period(utc(start), utc(end), one.state, other.state)
        i, j = i + (one.end == end), j + (other.end == end)


class _Pair:
    """Two runs that `replay` drives as one, so that neither's effects need be held."""

    def __init__(self, a: CoachProgram, b: CoachProgram) -> None:
        self._runs = MemoryRun(a), MemoryRun(b)
        self.tallies: dict[str, tuple[Tally, Tally]] = {}
        self.partings: dict[str, Parting] = {}
        self._last_apart: dict[str, datetime] = {}

    def state_of(self, subject: str) -> Person | None:
        return self._runs[0].state_of(subject)

    def next_due(self, subject: str) -> float | None:
        dues = (run.next_due(subject) for run in self._runs)
        return min((due for due in dues if due is not None), default=None)

    def advance(self, subject: str, to: float) -> list[Effect]:
        self._note(subject, *(run.advance(subject, to) for run in self._runs))
        return []

    def receive(self, signal: Signal, now: float, at: float) -> list[Effect]:
        if (subject := signal.subject) not in self.tallies:
            self.tallies[subject] = Tally(now), Tally(now)
            self.partings[subject] = Parting(subject)
        self._note(subject, *(run.receive(signal, now, at) for run in self._runs))
        return []

    def status(self, subject: str, now: float) -> Status:
        a, b = (run.status(subject, now) for run in self._runs)
        ours, theirs = a.model_dump(mode="json"), b.model_dump(mode="json")
        parting = self.partings[subject]
        parting.at_the_end = {k: (ours[k], theirs[k]) for k in ours if ours[k] != theirs[k]}
        parting.timezone = a.timezone
        return a

    def _note(self, subject: str, a: list[Effect], b: list[Effect]) -> None:
        for tally, effects in zip(self.tallies[subject], (a, b), strict=True):
            tally.add(effects)
        only_a, only_b = _unmatched(a, b)
        if not only_a and not only_b:
            return
        parting, at = self.partings[subject], (only_a or only_b)[0].at
        if self._last_apart.get(subject) != at:
            self._last_apart[subject] = at
            parting.moments += 1
            if parting.moments <= FIRST_DIFFERENCES:
                parting.first.append(Difference(at, [], []))
        if parting.moments <= FIRST_DIFFERENCES:
            parting.first[-1].only_a.extend(only_a)
            parting.first[-1].only_b.extend(only_b)


def compare(
    arrivals: Iterable[Arrival],
    a: CoachProgram,
    b: CoachProgram,
    *,
    until: float | None = None,
    on_arrival: Callable[[Arrival], object] | None = None,
) -> Comparison:
    pair = _Pair(a, b)
    replayed = replay(arrivals, pair, lambda _effect: None, until=until, on_arrival=on_arrival)
    ended, total_a, total_b = replayed.ended, Summary(), Summary()
    for subject, (ours, theirs) in pair.tallies.items():
        total_a, total_b = total_a + ours.summary(ended), total_b + theirs.summary(ended)
        apart = _periods_apart(ours.spans("mode", ended), theirs.spans("mode", ended))
        pair.partings[subject].periods = list(apart)
    partings = [each for each in pair.partings.values() if each.moments or each.at_the_end]
    return Comparison(total_a, total_b, partings, replayed.signals)
