"""What `replay` and `demo` share: read the files, run them, and show what happened."""

import asyncio
import pkgutil
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from handrail.cli.database import Database
from handrail.cli.logs import warn_of_missing
from handrail.cli.options import refuse_overwriting
from handrail.cli.story import ReplayStory
from handrail.cli.terminal import console, json_line, print_json, progress, warn
from handrail.fsm.calendar import utc, zone_name
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.protocol import MOST_AHEAD
from handrail.fsm.setup import MachineSource
from handrail.persistence.journal import has_live_signals
from handrail.persistence.store import Transaction
from handrail.reading.history import Arrival, History
from handrail.reading.options import ReadOptions
from handrail.runtime.replay import MemoryRun, Replayed, replay, replay_into
from handrail.runtime.runtime import Runtime

TOLD_IN_FULL = 3  # with more subjects than this, each gets a strip instead


class Arrivals(Protocol):
    def __iter__(self) -> Iterator[Arrival]: ...
    def __len__(self) -> int: ...


@dataclass(frozen=True)
class ReplayRequest:
    files: Sequence[Path]
    options: ReadOptions
    db: str | None = None
    profile: Path | None = None
    machines: Sequence[MachineSource] = ()
    until: str | None = None
    show: Sequence[str] = ()
    as_json: bool = False
    report: Path | None = None
    audience: str | None = "operator"  # None: the person, if there is one
    no_coach: bool = False


class Replay:
    """Of machines alone. A program with formats or reports of its own has a subclass."""

    def __init__(self, request: ReplayRequest, database: Database) -> None:
        self.request, self.database, self.program = request, database, database.program
        now = None if request.db is None else time.time()
        zone = database.view.default_zone(self.program)
        self.options = replace(request.options, now=now, default_timezone=zone)

    def _read(self) -> tuple[History, Arrivals]:
        """The history, and the signals that are to be run."""
        if self.request.report is not None:
            raise InputError("--report is the coach's, and there is no coach here")
        history = self.database.view.read_files(
            self.request.files, self.options, self.program.signals
        )
        return history, history

    def _story(self, detailed: Sequence[str]) -> ReplayStory:
        return ReplayStory(detailed, self.program, self.database.view)

    async def _stored(self, runtime: Runtime) -> None:
        """Called once the history is committed."""

    def _advise(self, replayed: Replayed, how: str = "in full") -> None:
        if len(replayed.statuses) > TOLD_IN_FULL and not self.request.show:
            warn(f"For one subject {how}, add --show SUBJECT.")

    def run(self) -> None:
        request, options = self.request, self.options
        warn_of_missing(self.program.absent)
        self.history, arrivals = self._read()
        story = self._story(
            () if request.as_json else _detailed(self.history.subjects, request.show)
        )
        until = None
        if request.until is not None:
            timezone = zone_name(options.timezone or options.default_timezone)
            until = instant_from(request.until, "--until", timezone)
        # Output is held back, so that a row which turns out to be bad leaves none.
        with tempfile.SpooledTemporaryFile(max_size=32_000_000) as held:
            with progress("Replaying", len(arrivals)) as show_done:
                done = count(1)

                def on_arrival(arrival: Arrival) -> None:
                    if not arrival.is_stored:
                        story.add_signal(arrival.signal, arrival.at)
                    if (number := next(done)) % 500 == 0:
                        show_done(number)

                def write_json(effect: Any) -> None:
                    held.write(json_line(effect).encode())

                how: dict[str, Any] = {"until": until, "on_arrival": on_arrival}
                how["on_effect"] = write_json if request.as_json else story.add_effect
                how["on_step"] = None if request.as_json else story.add_step
                if request.db is None and request.report is None:
                    replayed = replay(arrivals, MemoryRun(self.program, self.database.kind), **how)
                else:
                    replayed = asyncio.run(self._store(arrivals, how))
            if left_out := len(arrivals) - replayed.signals:
                warn(f"{left_out:,} signals come after --until and were left out")
            held.seek(0)
            shutil.copyfileobj(held, sys.stdout.buffer)
        if request.as_json:
            print_json(replayed.statuses)
        elif replayed.statuses:
            story.print(console(), replayed)
            self._advise(replayed)

    async def _store(self, given: Iterable[Arrival], how: dict[str, Any]) -> Replayed:
        db, subjects, setup = self.request.db, self.history.subjects, self.database.setup
        interrupted, settled = threading.Event(), 0

        def arrivals() -> Iterator[Arrival]:
            nonlocal settled
            # Ctrl-C does not reach the store's thread, which would go on to commit.
            for arrival in given:
                if interrupted.is_set():
                    raise InputError("interrupted")
                yield arrival
                settled += arrival.is_stored  # not reached for one that comes after --until

        def work(tx: Transaction) -> tuple[Replayed, int]:
            replayed, repeats = replay_into(
                tx,
                arrivals(),
                subjects,
                kind=self.database.kind,
                setup=setup,
                now=time.time(),
                **how,
            )
            if db is not None and replayed.ended > time.time() + MOST_AHEAD:
                # A subject's clock never runs backwards, so live signals would be dated then.
                ends = f"the replay ends in the future, on {utc(replayed.ended):%Y-%m-%d}"
                if any(has_live_signals(tx, subject) for subject in subjects):
                    raise InputError(f"{ends}, which would stop the clock of a subject in live use")
                warn(f"warning: {ends}; these subjects' clocks stand still until then")
            return replayed, repeats + settled

        runtime = Runtime(self.database.kind, db or ":memory:", time.time)
        await runtime.store.open()
        try:
            replayed, repeats = await runtime.store.write(work)
            if db is not None:
                warn(
                    f"stored {replayed.signals - repeats:,} signals; {repeats:,} were there already"
                )
            await runtime.scrub()
            await self._stored(runtime)
        finally:
            interrupted.set()
            await runtime.store.close()
        return replayed


def run_replay(request: ReplayRequest) -> None:
    machine_files = [each for each in request.machines if isinstance(each, str)]
    for kept in (request.db, request.profile, *request.files, *machine_files):
        refuse_overwriting(kept, request.report)
    database = Database(request.db, request.profile, request.machines, no_coach=request.no_coach)
    pkgutil.resolve_name(database.view.replay)(request, database).run()


def _detailed(subjects: Sequence[str], show: Sequence[str]) -> Sequence[str]:
    for name in set(show) - set(subjects):
        raise InputError(f"--show: no subject is named {brief(name)}; {nearest(name, subjects)}")
    return show or (subjects if len(subjects) <= TOLD_IN_FULL else ())
