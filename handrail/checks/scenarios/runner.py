"""Plays a scenario against an engine on a virtual clock."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from handrail.checks import extended
from handrail.checks.promises import data_of
from handrail.checks.scenarios import steps as s
from handrail.checks.scenarios.conditions import filled_in, value_at
from handrail.checks.scenarios.promises import PromiseWatch, stuck_timer
from handrail.checks.scenarios.verdicts import Record, matches, shortfall
from handrail.fsm.calendar import utc, zone
from handrail.fsm.clock import VirtualClock
from handrail.fsm.errors import SignalError
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import Setup
from handrail.persistence.outbox import position_of
from handrail.persistence.store import Transaction
from handrail.runtime.kind import MACHINES

T = TypeVar("T")


@dataclass(frozen=True)
class Failure:
    """An expectation that was not met, or a step that was refused."""

    line: int
    at: datetime
    expected: str
    actual: list[str]


async def run_scenario(scenario: s.Scenario, db: str | None = None) -> list[Failure]:
    """Its failures: none if it passed. It runs in a throwaway database, or in an empty `db`."""
    run = extended(Playthrough, scenario.program)
    if db or not any(isinstance(step.action, s.Restart) for step in scenario.steps):
        return await run(scenario, db or ":memory:").play()
    with tempfile.TemporaryDirectory() as folder:
        return await run(scenario, f"{folder}/scenario.db").play()


@lru_cache(maxsize=4)
def _shared_setup(program: Runnable) -> Setup:
    """A setup builds its program once, and the scenarios of a file mostly have the same one."""
    return extended(Setup, program).of(program)


class Playthrough:
    kind = MACHINES

    def __init__(self, scenario: s.Scenario, db: str) -> None:
        self._scenario, self._db = scenario, db
        self._clock = VirtualClock(utc(scenario.start))
        self._engine = self._new_engine(_shared_setup(scenario.program))
        self._promises = PromiseWatch(scenario.program, self.kind.archive)
        self._refused: set[str] = set()  # the ids of sends
        self._saved: dict[str, str] = {}
        self._effects: list[Record] = []  # all that have been read
        self._last_read: dict[str, str] = {}  # by subject, an effect's id
        self._recent: list[Record] = []  # the effects that expectations see
        self._looked = False  # whether an expectation has seen them
        self._moved = False  # whether there may be more

    def _new_engine(self, setup: Setup) -> Any:
        return self.kind.engine(self._db, setup, clock=self._clock)

    async def _read(self, work: Callable[[Transaction], T]) -> T:
        return await self._engine._runtime.read(work)  # type: ignore[no-any-return]

    async def play(self) -> list[Failure]:
        failures: dict[int, Failure] = {}
        await self._engine.open()
        try:
            for step in self._scenario.steps:
                try:
                    actual, go_on = await self._take(step), True
                except SignalError as error:
                    waited = isinstance(step.action, s.Advance | s.Restart)
                    what = "a timer" if waited else "the signal"
                    actual, go_on = [f"{what} was refused: {error}"], False
                if actual:
                    at = self._clock.now().astimezone(zone(step.timezone))
                    # A line in a repeat is reported for the first round in which it fails.
                    failures.setdefault(step.line, Failure(step.line, at, step.text, actual))
                    go_on = go_on and not getattr(step.action, "save_as", None)
                if not go_on:
                    break
        finally:
            await self._engine.close()
        return list(failures.values())

    async def _take(self, step: s.StoryStep) -> list[str]:
        """Takes a step, and says what was found if it was not as expected."""
        action = step.action
        if isinstance(action, s.Expect):
            return await self._check(action, step.timezone)
        if isinstance(action, s.ExpectPromisesKept):
            return await self._read(lambda tx: self._promises.broken(tx, step.timezone))
        if self._looked:
            self._recent, self._looked = [], False
        self._moved = True
        if not isinstance(action, s.ExpectRefusal):
            await self._act(action)
            return []
        try:
            await self._act(action.step)
        except SignalError as error:
            return [] if error.field == action.field else [f"it was refused for {error}"]
        return ["it was accepted"]

    async def _act(self, action: s.Action) -> None:
        engine = self._engine
        match action:
            case s.Advance(to):
                await self._advance(to)
            case s.Restart(at):
                await engine.close()
                self._clock.set(utc(at))
                afresh = self.kind.setup.of(self._scenario.program)
                self._engine = await self._new_engine(afresh).open()
                await self._advance(at)
            case s.SendSignals(signals):
                sends = [engine.send(each) for each in [await self._signal(one) for one in signals]]
                for outcome in await asyncio.gather(*sends, return_exceptions=True):
                    if isinstance(outcome, BaseException):
                        raise outcome
                if self._scenario.program.own:
                    await self._engine.advance(timedelta(0))
                    await self._check_sends()
            case s.Do(act):
                await act(engine)
            case s.FromHere():
                await self._gather_effects()
                self._recent = []

    async def _advance(self, to: float) -> None:
        await self._engine.advance(utc(to))
        if (program := self._scenario.program).own:
            failure = await self._read(lambda tx: stuck_timer(tx, program, to))
            if failure:
                raise failure
            await self._check_sends()

    async def _check_sends(self) -> None:
        """What a machine sends is refused later, and only an operator would hear of it."""
        for each in await self._engine.failures():
            if each.kind == "send" and each.effect_id not in self._refused:
                self._refused.add(each.effect_id)
                raise SignalError("send", f"one from {each.subject} failed: {each.error}")

    async def _signal(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The ending of a job is for the latest of that work, which `job` may pick by its state."""
        signal = {name: filled_in(value, self._saved) for name, value in given.items()}
        if any(signal["type"] in each.endings for each in self._scenario.program.own.values()):
            work, state = signal["type"].rpartition(".")[0], signal.get("job")
            await self._gather_effects()
            self._moved = True
            jobs = [
                each["id"]
                for each in self._effects
                if each["kind"] == "job" and state in (None, each["state"])
                if (each["subject"], each["work"]) == (signal["subject"], work)
            ]
            if not jobs:
                raise SignalError("job", f"no state has run {work} for this subject")
            signal["job"] = jobs[-1]
        return signal

    async def _check(self, expect: s.Expect, timezone: str) -> list[str]:
        first = expect.patterns[0]
        if first.sort != "effect":
            records = await self._records(first, first.subject(self._scenario.subject))
        elif expect.overall:  # read again, since words that it quoted may have been deleted
            records = await self._effects_after({})
        else:
            await self._gather_effects()
            records, self._looked = self._recent, True
        actual = shortfall(expect, records, self._saved, timezone)
        if expect.save_as and not actual:
            kept = value_at(matches(first, records, self._saved)[0], first.keeps)
            if not isinstance(kept, str):
                return [f"it matched, but has no {first.keeps[0]} for `as` to keep"]
            self._saved[expect.save_as] = kept
        return actual

    async def _records(self, pattern: s.Pattern, subject: str) -> list[Record]:
        if subject not in await self._engine.subjects():
            return []
        status, name = await self._engine.status(subject), pattern.name
        if pattern.sort == "status":
            return [dict(status) | status.model_dump()]
        found = status.machines.get(name)
        if found is None:
            return []
        machine = self._scenario.program.own[name]
        active = dict.fromkeys(each.name for leaf in found.states for each in machine.paths[leaf])
        data = data_of(machine, found.data)
        return [data | dict(found) | {"data": data, "states": [*active], "subject": subject}]

    async def _effects_after(self, last_read: Mapping[str, str]) -> list[Record]:
        """Of every subject, as they happened."""
        subjects = await self._engine.subjects()
        told = [await self._engine.history(each, after=last_read.get(each)) for each in subjects]
        effects = [effect.model_dump() for history in told for effect in history]
        if subjects[1:]:
            await self._read(lambda tx: effects.sort(key=lambda e: position_of(tx, e["id"]) or 0))
        return sorted(effects, key=itemgetter("at"))

    async def _gather_effects(self) -> None:
        new = await self._effects_after(self._last_read) if self._moved else []
        self._last_read |= {
            each["subject"]: each["id"] for each in sorted(new, key=itemgetter("id"))
        }
        self._effects += new
        self._recent += new
        self._moved = False
