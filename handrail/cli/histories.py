"""What `replay` and `demo` share: read the files, run them, and show what happened."""

import asyncio
import shutil
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from handrail.cli.database import Database
from handrail.cli.logs import warn_of_missing
from handrail.cli.options import refuse_overwriting
from handrail.cli.terminal import console, json_line, print_json, progress, warn
from handrail.fsm.calendar import utc, zone_name
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.protocol import MOST_AHEAD
from handrail.fsm.setup import MachineSource
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import Setup
from handrail.handlers.importers import Arrival, History, ReadOptions, read_history
from handrail.handlers.importers.revisions import Revision
from handrail.handlers.live.imported import revision_of
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.person import Person
from handrail.handlers.reports.audience import Audience
from handrail.handlers.terminal.timeline import Timeline
from handrail.persistence.journal import has_live_signals
from handrail.persistence.locations import store_at
from handrail.persistence.store import Transaction
from handrail.runtime.memory import MemoryRun
from handrail.runtime.replay import Replayed, replay, replay_into, stored_zones
from handrail.runtime.runtime import Runtime

TOLD_IN_FULL = 3  # with more subjects than this, each gets a strip instead


def read_files(
    files: Sequence[Path],
    options: ReadOptions,
    signals: Mapping[str, type[Signal]],
    known_zones: Mapping[str, str] | None = None,
) -> History:
    """Reads and checks everything, and says on standard error what was used."""
    with progress("Reading", None) as rows_read:
        history = read_history(
            files, options, signals=signals, known_zones=known_zones or {}, progress=rows_read
        )
    for report in history.reports:
        warn(report.summary())
        for warning in filter(None, (*report.warnings, report.caveat)):
            warn(f"warning: {report.path.name}: {warning}")
    return history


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
    audience: Audience | None = Audience.OPERATOR  # None: the person, if there is one


def run_replay(request: ReplayRequest) -> None:
    machine_files = [each for each in request.machines if isinstance(each, str)]
    for kept in (request.db, request.profile, *request.files, *machine_files):
        refuse_overwriting(kept, request.report)
    if request.report is not None:
        from handrail.handlers.reports.dashboard import template

        template()  # a missing extra is reported before anything is stored
    database = Database(request.db, request.profile, request.machines)
    given, program = database.setup, database.program
    zones = {} if database.is_new else database.read(stored_zones)
    warn_of_missing(program.absent)
    options = replace(request.options, default_timezone=program.profile.defaults.timezone)
    if request.db is not None:
        options = replace(options, now=time.time())
    history = read_files(request.files, options, program.signals, zones)
    if request.audience == Audience.PERSON and len(history.subjects) != 1:
        raise InputError(
            f"--for person needs one subject, and these files have {len(history.subjects)}"
        )
    diarist = options.subject or "me"
    revision = _revision(database, history, diarist)
    arrivals = history if revision is None else revision
    detailed = () if request.as_json else _detailed(history.subjects, request.show)
    caveat = next((report.caveat for report in history.reports if report.caveat), None)
    timeline = Timeline(detailed, program, {diarist: caveat} if caveat else {})
    on_step = None if request.as_json else timeline.add_step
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
                    timeline.add_signal(arrival.signal, arrival.at)
                if (number := next(done)) % 500 == 0:
                    show_done(number)

            def on_effect(effect: Effect) -> None:
                if request.as_json:
                    held.write(json_line(effect).encode())
                else:
                    timeline.add_effect(effect)

            if request.db is None and request.report is None:
                run = MemoryRun(program)
                replayed = replay(
                    history, run, on_effect, until=until, on_arrival=on_arrival, on_step=on_step
                )
            else:
                replayed = asyncio.run(
                    _store(request, history, revision, given, until, on_effect, on_arrival, on_step)
                )
        if left_out := len(arrivals) - replayed.signals:
            warn(f"{left_out:,} signals come after --until and were left out")
        held.seek(0)
        shutil.copyfileobj(held, sys.stdout.buffer)
    if request.as_json:
        print_json(replayed.statuses)
    elif replayed.statuses:
        timeline.print(console(), replayed)
        if any(each.coverage for each in history.reports):
            warn("Nothing was sent: that is what the coach would have said at the time.")
        if len(replayed.statuses) > TOLD_IN_FULL and not request.show:
            coached = any(status.coached for status in replayed.statuses)
            warn(f"For one subject {'day by day' if coached else 'in full'}, add --show SUBJECT.")


def _revision(database: Database, history: History, subject: str) -> Revision | None:
    if database.is_new or not any(report.coverage for report in history.reports):
        return None
    reach = database.program.profile.calendar.backfill_days
    return database.read(lambda tx: revision_of(tx, history, subject, reach))


def _detailed(subjects: Sequence[str], show: Sequence[str]) -> Sequence[str]:
    for name in set(show) - set(subjects):
        raise InputError(f"--show: no subject is named {brief(name)}; {nearest(name, subjects)}")
    return show or (subjects if len(subjects) <= TOLD_IN_FULL else ())


def _write_report(tx: Transaction, path: Path, request: ReplayRequest, history: History) -> None:
    from handrail.handlers.reports.build import build
    from handrail.handlers.reports.dashboard import render
    from handrail.handlers.reports.files import replacing

    subject = history.subjects[0] if request.audience == Audience.PERSON else None
    report = build(tx, now=time.time(), subject=subject)
    audience = request.audience or (
        Audience.OPERATOR if report["subject"] is None else Audience.PERSON
    )
    with replacing(path) as file:
        file.write(render(tx, report, audience, db=request.db))


async def _store(
    request: ReplayRequest,
    history: History,
    revision: Revision | None,
    setup: Setup,
    until: float | None,
    on_effect: Callable[[Effect], None],
    on_arrival: Callable[[Arrival], None],
    on_step: Callable[[Person, list[Effect]], None] | None,
) -> Replayed:
    interrupted, settled = threading.Event(), 0

    def arrivals() -> Iterator[Arrival]:
        nonlocal settled
        # Ctrl-C does not reach the store's thread, which would go on to commit.
        for arrival in history if revision is None else revision:
            if interrupted.is_set():
                raise InputError("interrupted")
            yield arrival
            settled += arrival.is_stored  # not reached for one that comes after --until

    def work(tx: Transaction) -> tuple[Replayed, int]:
        replayed, repeats = replay_into(
            tx,
            arrivals(),
            history.subjects,
            on_effect,
            setup=setup,
            now=time.time(),
            until=until,
            on_arrival=on_arrival,
            on_step=on_step,
        )
        if request.db is not None and replayed.ended > time.time() + MOST_AHEAD:
            # A subject's clock never runs backwards, so live signals would be dated then.
            ends = f"the replay ends in the future, on {utc(replayed.ended):%Y-%m-%d}"
            if any(has_live_signals(tx, subject) for subject in history.subjects):
                raise InputError(f"{ends}, which would stop the clock of a subject in live use")
            warn(f"warning: {ends}; these subjects' clocks stand still until then")
        return replayed, repeats + settled

    runtime = Runtime(store_at(request.db or ":memory:"), time.time)
    await runtime.store.open()
    try:
        replayed, repeats = await runtime.store.write(work)
        if request.db is not None:
            warn(f"stored {replayed.signals - repeats:,} signals; {repeats:,} were there already")
        for warning in () if revision is None else revision.warnings:
            warn(f"warning: {warning}")
        await runtime.scrub()
        if report := request.report:
            await runtime.store.read(lambda tx: _write_report(tx, report, request, history))
            warn(f"wrote {report}")
    finally:
        interrupted.set()
        await runtime.store.close()
    return replayed
