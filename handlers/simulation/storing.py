"""Putting a simulated cohort in a database, by replaying its signals."""

import json
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from handrail.fsm.errors import InputError
from handrail.handlers.assembly import Setup
from handrail.handlers.importers import Arrival
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.reports.build import build
from handrail.handlers.reports.files import replacing
from handrail.handlers.reports.reading import read
from handrail.handlers.simulation.running import Plan
from handrail.handlers.simulation.summary import CAVEAT
from handrail.persistence.store import Transaction
from handrail.runtime.replay import Replayed, replay_into
from handrail.runtime.runtime import Runtime

_CLASH = "the database holds another history of {} (another seed, end, profile or assumptions?)"


def _arrivals(
    lines: IO[bytes], program: CoachProgram, show_done: Callable[[int], None]
) -> Iterator[Arrival]:
    lines.seek(0)
    done = 0
    for line in lines:
        signal = program.parse(json.loads(line))
        assert signal.at is not None
        at = signal.at.timestamp()
        yield Arrival(at, at, signal, _CLASH.format(signal.subject))
        if signal.type == "tick":  # each subject's last
            done += 1
            show_done(done)


async def store_cohort(
    db: str, plan: Plan, signal_lines: IO[bytes], show_done: Callable[[int], None]
) -> tuple[int, int]:
    """All of it or none. Says how many signals were new, and how many were there already."""

    abandoned = threading.Event()

    def on_arrival(_arrival: Arrival) -> None:
        # The work is on the store's thread, which Ctrl-C does not reach.
        if abandoned.is_set():
            raise InputError("interrupted; nothing was stored")

    def work(tx: Transaction) -> tuple[Replayed, int]:
        subjects = [subject for subject, _ in plan.cast()]
        arrivals = _arrivals(signal_lines, plan.program, show_done)
        return replay_into(
            tx,
            arrivals,
            subjects,
            lambda _effect: None,
            kind=COACH,
            setup=Setup.of(plan.parcel.program),
            now=time.time(),
            on_arrival=on_arrival,
        )

    runtime = Runtime(COACH, db, time.time)
    await runtime.store.open()
    try:
        replayed, repeats = await runtime.store.write(work)
        await runtime.scrub()
    finally:
        abandoned.set()
        await runtime.store.close()
    return replayed.signals - repeats, repeats


def write_report(db: str, plan: Plan, path: Path) -> None:
    from handrail.handlers.reports.dashboard import render  # it needs an extra

    page = read(db, lambda tx: render(tx, build(tx, now=plan.dates.ends_at)))
    # The page gets passed around, and must not be taken for real people's results.
    with replacing(path) as file:
        file.write(page.replace("</header>", f"<p><strong>{CAVEAT}</strong></p></header>", 1))
