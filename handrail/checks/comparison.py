"""One history under two programs, step for step."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from handrail.checks import extended
from handrail.checks.tally import Figures, Span, Tally, Totals, plus
from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.errors import SignalError
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.values import signal_model
from handrail.reading.history import Arrival
from handrail.runtime.kind import Kind
from handrail.runtime.replay import MemoryRun, replay

FIRST_DIFFERENCES = 3
# Ids are counted up, so every one after the first difference would differ too.
_IDS = {"id", "items", "job"}


class Difference(NamedTuple):
    """What only one side did, at one moment."""

    at: datetime
    only_a: list[Any]
    only_b: list[Any]


class Period(NamedTuple):
    """A stretch in which the two are in different states of a machine."""

    start: datetime
    end: datetime
    a: str
    b: str


@dataclass
class Parting:
    """Where the two sides part for one subject."""

    subject: str
    timezone: str = "UTC"
    moments: int = 0  # at which the effects differ
    first: list[Difference] = field(default_factory=list)
    periods: list[Period] = field(default_factory=list)  # of the program's main machine
    at_the_end: dict[str, tuple[Any, Any]] = field(default_factory=dict)  # fields of the status
    machine_periods: dict[str, list[Period]] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        def dumped(effects: list[Any]) -> list[dict[str, Any]]:
            return [effect.model_dump(mode="json") for effect in effects]

        def listed(periods: list[Period]) -> list[dict[str, str]]:
            return [
                {"from": iso_time(start), "to": iso_time(end), "a": a, "b": b}
                for start, end, a, b in periods
            ]

        return {
            "subject": self.subject,
            "moments": self.moments,
            "first_differences": [
                {"at": iso_time(at), "only_a": dumped(a), "only_b": dumped(b)}
                for at, a, b in self.first
            ],
            "periods": listed(self.periods),
            "machine_periods": {name: listed(each) for name, each in self.machine_periods.items()},
            "status": {name: {"a": a, "b": b} for name, (a, b) in self.at_the_end.items()},
        }


class Comparison(NamedTuple):
    a: Totals
    b: Totals
    partings: list[Parting]  # only of the subjects for whom something differs
    signals: int
    figures: dict[str, tuple[dict[str, float], dict[str, float]]]  # by title, to be shown
    unheard: Counter[tuple[str, str]]  # by side and type, the signals that it does not define

    def to_dict(self) -> dict[str, Any]:
        partings = [parting.to_dict() for parting in self.partings]
        return {"a": self.a.to_dict(), "b": self.b.to_dict(), "partings": partings}


def signals_of_either(a: Runnable, b: Runnable) -> dict[str, type[Signal]]:
    """What a history may hold. Each side then checks a signal by its own definition."""
    signals = a.signals | b.signals
    for name, fields in (each for machine in a.own.values() for each in machine.signals.items()):
        if name in b.signals:
            optional = {key: each._replace(optional=True) for key, each in fields.items()}
            signals[name] = signal_model(name, signals[name], *optional.items())
    return signals


def _content_of(effect: Any) -> Any:
    return effect.model_dump(exclude=_IDS)


def _unmatched(a: list[Any], b: list[Any]) -> tuple[list[Any], list[Any]]:
    # A snapshot only repeats the transition or reading beside it.
    only_a: list[Any] = []
    only_b: list[Any] = [effect for effect in b if effect.kind != "snapshot"]
    contents = [_content_of(effect) for effect in only_b]
    for effect in (effect for effect in a if effect.kind != "snapshot"):
        if (content := _content_of(effect)) in contents:
            twin = contents.index(content)
            del contents[twin], only_b[twin]
        else:
            only_a.append(effect)
    return only_a, only_b


def _periods_apart(a: list[Span], b: list[Span]) -> Iterator[Period]:
    """Each list is in order, with no gaps. Only the time that both cover counts."""
    i = j = 0
    while i < len(a) and j < len(b):
        one, other = a[i], b[j]
        start, end = max(one.start, other.start), min(one.end, other.end)
        if one.state != other.state and start < end:
            yield Period(utc(start), utc(end), one.state, other.state)
        i, j = i + (one.end == end), j + (other.end == end)


class _Pair:
    """Two runs that `replay` drives as one, so that neither's effects need be held."""

    def __init__(self, a: Runnable, b: Runnable, kind: Kind) -> None:
        self.tally = extended(Tally, a)
        self._runs = MemoryRun(a, kind), MemoryRun(b, kind)
        self.tallies: dict[str, tuple[Tally, Tally]] = {}
        self.partings: dict[str, Parting] = {}
        self.unheard: Counter[tuple[str, str]] = Counter()
        self._cancelled: set[str] = set()  # jobs
        self._last_apart: dict[str, datetime] = {}

    def state_of(self, subject: str) -> Any:
        return self._runs[0].state_of(subject)

    def next_due(self, subject: str) -> float | None:
        dues = (run.next_due(subject) for run in self._runs)
        return min((due for due in dues if due is not None), default=None)

    def advance(self, subject: str, to: float) -> list[Any]:
        self._step(subject, lambda _side, run: run.advance(subject, to))
        return []

    def receive(self, signal: Signal, now: float, at: float) -> list[Any]:
        if (subject := signal.subject) not in self.tallies:
            a, b = self._runs
            self.tallies[subject] = self.tally(now, a.program), self.tally(now, b.program)
            self.partings[subject] = Parting(subject)
        self._step(subject, lambda side, run: self._give(side, run, signal, now, at))
        return []

    def _give(self, side: str, run: MemoryRun, signal: Signal, now: float, at: float) -> list[Any]:
        """A side goes without the signals and the fields that only the other defines."""
        model = run.program.signals.get(signal.type)
        if model is None:
            self.unheard[side, signal.type] += 1
            run.begin(signal.subject, now)
            return []
        if type(signal) is not model:
            fields = signal.model_dump(include={*model.model_fields}, exclude_none=True)
            signal = run.program.parse(fields)
        return run.receive(self._for_its_own_job(signal, run), now, at)

    def _for_its_own_job(self, signal: Any, run: MemoryRun) -> Any:
        """Once the sides part their jobs have other ids, so each takes a result for its own."""
        state = run.state_of(signal.subject)
        awaited = [
            job
            for name, machine in run.program.own.items()
            if signal.type in machine.endings and state and name in state.machines
            for place, job in state.machines[name].jobs.items()
            if signal.type.rpartition(".")[0] == machine.states[place].run.name
        ]
        if not awaited or signal.job in awaited or signal.job in self._cancelled:
            return signal
        return signal.model_copy(update={"job": awaited[0]})

    def _step(self, subject: str, step: Callable[[str, MemoryRun], list[Any]]) -> None:
        effects = []
        for side, run, tally in zip("AB", self._runs, self.tallies[subject], strict=True):
            try:
                effects.append(step(side, run))
            except SignalError as error:
                raise SignalError(f"under {side}, {error.field}", error.cause) from None
            tally.add(effects[-1], run.state_of(subject))
        self._cancelled.update(each.job for each in effects[0] if each.kind == "job_cancelled")
        self._note(subject, *effects)

    def status(self, subject: str, now: float) -> Any:
        a, b = (run.status(subject, now) for run in self._runs)
        parting, (tally, _) = self.partings[subject], self.tallies[subject]
        ours, theirs = tally.ending(a), tally.ending(b)
        both = {name: (ours.get(name), theirs.get(name)) for name in ours | theirs}
        parting.at_the_end = {name: pair for name, pair in both.items() if pair[0] != pair[1]}
        parting.timezone = self._runs[0].program.zone_of(self.state_of(subject))
        return a

    def _note(self, subject: str, a: list[Any], b: list[Any]) -> None:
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
    a: Runnable,
    b: Runnable,
    kind: Kind,
    *,
    until: float | None = None,
    on_arrival: Callable[[Arrival], object] | None = None,
) -> Comparison:
    pair = _Pair(a, b, kind)
    replayed = replay(arrivals, pair, lambda _effect: None, until=until, on_arrival=on_arrival)
    ended, tally = replayed.ended, pair.tally
    totals, figures = [tally.totals(), tally.totals()], [Figures(), Figures()]
    for status in replayed.statuses:
        (ours, theirs), parting = pair.tallies[status.subject], pair.partings[status.subject]
        for side, each in enumerate((ours, theirs)):
            totals[side] += (summary := each.summary(ended))
            figures[side] = plus(figures[side], each.figures(summary, status))
        apart = {
            name: list(_periods_apart(ours.spans(name, ended), theirs.spans(name, ended)))
            for name in filter(None, (tally.main, *(name for name in a.own if name in b.own)))
        }
        parting.periods = apart.pop(tally.main or "", [])
        parting.machine_periods = {name: periods for name, periods in apart.items() if periods}
    titles = sorted(figures[0] | figures[1], key=lambda title: title == "Events")
    sides = {title: (figures[0].get(title, {}), figures[1].get(title, {})) for title in titles}
    shown = {
        title: (one, other)
        for title, (one, other) in sides.items()
        if one != other or (one and title not in tally.only_if_apart)
    }
    partings = [p for p in pair.partings.values() if p.moments or p.at_the_end or p.machine_periods]
    return Comparison(totals[0], totals[1], partings, replayed.signals, shown, pair.unheard)
