"""What `replay`, `compare` and `demo` share: read the files, run them, and show what happened."""

import asyncio
import inspect
import pkgutil
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, wraps
from itertools import count
from pathlib import Path
from typing import Annotated, Any, Protocol

from typer import Option

from handrail.cli import options as o
from handrail.cli.database import Database
from handrail.cli.logs import warn_of_missing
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

# By the field of `ReadOptions` that each gives.
_READING = {
    "format": ("--format", "NAME", "jsonl, table, daylio or loop. Default: by content."),
    "subject": ("--subject", "NAME", "The subject of rows that name none."),
    "timezone": ("--timezone", "ZONE", "The time zone that new subjects start in."),
    "columns": ("--column", "FIELD=COLUMN", "Take a field from a column, as in mood=Q6."),
    "scales": ("--scale", "FIELD=A:B", "Map A to 1 and B to 10, as in mood=5:1."),
    "moods": ("--mood", "NAME=SCORE", "Score a mood's name, as in 'worn out=3'."),
    "watch": ("--watch", "HABIT", "Notice when this habit keeps being skipped."),
    "date_order": ("--date-order", "ORDER", "dmy, mdy or ymd, if dates could be either."),
}


def reading_files(command: Callable[..., None]) -> Callable[..., None]:
    """Puts the options for reading files in the place of a command's first argument."""

    @wraps(command)
    def run(skip_bad: bool, **given: Any) -> None:
        chosen = {name: value for name in _READING if (value := given.pop(name)) is not None}
        command(ReadOptions(**chosen, skip_bad=skip_bad), **given)

    _, *parameters = inspect.signature(command).parameters.values()
    added = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
    for name, (flag, metavar, text) in _READING.items():
        kind = list[str] if getattr(ReadOptions, name) == () else str
        option = Option(flag, metavar=metavar, help=text, rich_help_panel=o.READING)
        parameters.append(added(name, default=None, annotation=Annotated[kind | None, option]))
    parameters.append(added("skip_bad", default=False, annotation=o.SkipBad))
    vars(run)["__signature__"] = inspect.Signature(parameters)
    return run


def end_of(until: str | None, options: ReadOptions) -> float | None:
    zone = zone_name(options.timezone or options.default_timezone)
    return None if until is None else instant_from(until, "--until", zone)


def warn_of_left_out(count: int) -> None:
    if count:
        warn(f"{count:,} signals come after --until and were left out")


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
        files, signals = self.request.files, self.program.signals
        history = self.database.view.read_files(files, self.options, signals)
        return history, history

    def _story(self, detailed: Sequence[str]) -> ReplayStory:
        return ReplayStory(detailed, self.program, self.database.view)

    async def _stored(self, runtime: Runtime) -> None:
        """Called once the history is committed."""

    def _advise(self, replayed: Replayed, how: str = "in full") -> None:
        if len(replayed.statuses) > TOLD_IN_FULL and not self.request.show:
            warn(f"For one subject {how}, add --show SUBJECT.")

    def run(self) -> None:
        request = self.request
        warn_of_missing(self.program.absent)
        self.history, arrivals = self._read()
        detailed = () if request.as_json else _detailed(self.history.subjects, request.show)
        story = self._story(detailed)
        until = end_of(request.until, self.options)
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
            warn_of_left_out(len(arrivals) - replayed.signals)
            held.seek(0)
            shutil.copyfileobj(held, sys.stdout.buffer)
        if request.as_json:
            print_json(replayed.statuses)
        elif replayed.statuses:
            story.print(console(), replayed)
            self._advise(replayed)

    async def _store(self, given: Iterable[Arrival], how: dict[str, Any]) -> Replayed:
        db, subjects = self.request.db, self.history.subjects
        kind, setup = self.database.kind, self.database.setup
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
                tx, arrivals(), subjects, kind=kind, setup=setup, now=time.time(), **how
            )
            if db is not None and replayed.ended > time.time() + MOST_AHEAD:
                # A subject's clock never runs backwards, so live signals would be dated then.
                ends = f"the replay ends in the future, on {utc(replayed.ended):%Y-%m-%d}"
                if any(has_live_signals(tx, subject) for subject in subjects):
                    raise InputError(f"{ends}, which would stop the clock of a subject in live use")
                warn(f"warning: {ends}; these subjects' clocks stand still until then")
            return replayed, repeats + settled

        runtime = Runtime(kind, db or ":memory:", time.time)
        await runtime.store.open()
        try:
            replayed, repeats = await runtime.store.write(work)
            if db is not None:
                new = replayed.signals - repeats
                warn(f"stored {new:,} signals; {repeats:,} were there already")
            await runtime.scrub()
            await self._stored(runtime)
        finally:
            interrupted.set()
            await runtime.store.close()
        return replayed


def run_replay(request: ReplayRequest) -> None:
    machine_files = [each for each in request.machines if isinstance(each, str)]
    for kept in (request.db, request.profile, *request.files, *machine_files):
        o.refuse_overwriting(kept, request.report)
    database = Database(request.db, request.profile, request.machines, no_coach=request.no_coach)
    pkgutil.resolve_name(database.view.replay)(request, database).run()


def _detailed(subjects: Sequence[str], show: Sequence[str]) -> Sequence[str]:
    for name in set(show) - set(subjects):
        raise InputError(f"--show: no subject is named {brief(name)}; {nearest(name, subjects)}")
    return show or (subjects if len(subjects) <= TOLD_IN_FULL else ())
