import asyncio
import contextlib
import json
import signal
from functools import partial
from typing import Annotated

from typer import Exit, Option

from handrail.cli import options as o
from handrail.cli.database import Database
from handrail.cli.terminal import console, listing, print_json, warn
from handrail.delivery import delivery_counts, undelivered
from handrail.delivery.destinations import Destination, load_destinations
from handrail.delivery.dispatcher import Dispatcher, discard
from handrail.engine import Engine, delivery_of, runtime_of
from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import check_name
from handrail.kinds import kind_of
from handrail.persistence import deliveries, holds
from handrail.printable import printable

PANEL = "Service"
_MOST_SHOWN = 1000


def command(
    destinations: o.Destinations = None,
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    once: Annotated[bool, Option("--once", help="Deliver what is due, then stop.")] = False,
    failed: Annotated[bool, Option("--failed", help="Only list what is undelivered.")] = False,
    retry: Annotated[bool, Option("--retry", help="First make all that failed due again.")] = False,
    discard: Annotated[
        str | None,
        Option("--discard", metavar="NAME", help="Only forget what NAME has not accepted."),
    ] = None,
    as_json: o.Json = False,
    no_coach: o.NoCoach = False,
) -> None:
    """Fire timers, and deliver effects to webhooks and phones, with no server.

    Example: handrail deliver --destinations destinations.toml --db coach.db
    """
    if failed + (discard is not None) + (retry or once) > 1:
        raise InputError("--failed and --discard each run by themselves")
    existing = partial(o.existing, db, no_coach=no_coach)
    if discard is not None:
        warn(f"{existing().look(lambda engine: _discard(engine, discard))} discarded")
        return
    if failed:
        existing().look(lambda engine: _list(engine, as_json))
        return
    if destinations is None and (once or not retry):
        raise InputError("say where to deliver with --destinations FILE")
    targets = destinations and load_destinations(destinations, kind_of(db, no_coach=no_coach))
    if retry:
        warn(f"{existing().look(_retry)} due again")
    if not targets:
        return
    database = Database(db, profile, o.machines_of(machines), no_coach=no_coach)
    if not once:
        database.run(lambda engine: _until_stopped(engine, targets), run_timers=True)
    elif not database.run(lambda engine: _once(engine, targets, as_json)):
        raise Exit(1)


async def _retry(engine: Engine) -> int:
    return await runtime_of(engine).write(deliveries.retry)


async def _discard(engine: Engine, name: str) -> int:
    check_name("--discard", name)
    if (count := await runtime_of(engine).write(lambda tx: discard(tx, name))) is None:
        raise InputError(f"no destination named {brief(name)} has been used with this database")
    return count


async def _list(engine: Engine, as_json: bool) -> None:
    rows, counts = await runtime_of(engine).read(
        lambda tx: (undelivered(tx, limit=_MOST_SHOWN), delivery_counts(tx))
    )
    await _note_holds(engine)
    if (total := sum(counts.values())) > len(rows):
        warn(f"showing {len(rows):,} of {total:,}")
    if as_json:
        print_json(rows)
    elif not rows:
        print("Nothing is undelivered.")
    else:
        table = listing(
            "state", "destination", "subject", "effect", "attempts", "last error", header="bold"
        )
        for row in rows:
            cells = row.state, row.destination, row.subject, row.effect_id, row.attempts, row.error
            table.add_row(*(printable("" if cell is None else str(cell)) for cell in cells))
        console().print(table)


async def _note_holds(engine: Engine) -> set[str]:
    """Also gives the destinations that are stopped."""
    runtime = runtime_of(engine)
    held = await runtime.read(lambda tx: holds.held(tx, runtime.now()))
    for name, (cause, until) in sorted(held.items()):
        ends = "you give --retry" if until is None else f"{utc(until):%Y-%m-%d %H:%M:%S} UTC"
        warn(f"{name} answered {cause}, so it is sent nothing until {ends}")
    return {name for name, hold in held.items() if hold.until is None}


def _note_new(dispatcher: Dispatcher) -> None:
    for name in dispatcher.new_destinations:
        warn(f"{name} is new: it gets what happens from now on")


async def _once(engine: Engine, targets: list[Destination], as_json: bool) -> bool:
    runtime = runtime_of(engine)
    async with Dispatcher(runtime, targets) as dispatcher:
        _note_new(dispatcher)
        await runtime.fire_due()
        await delivery_of(engine).idle()
        await dispatcher.idle()
        for name in dispatcher.served_elsewhere:
            warn(f"{name} is being served by another process")
    stopped = (await _note_holds(engine)).intersection(each.name for each in targets)
    counts = {"delivered": dispatcher.outcomes["delivered"], **await runtime.read(delivery_counts)}
    print(json.dumps(counts) if as_json else ", ".join(f"{n} {of}" for of, n in counts.items()))
    return not (dispatcher.outcomes["refused"] or stopped)


async def _until_stopped(engine: Engine, targets: list[Destination]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the wait
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Dispatcher(runtime_of(engine), targets) as dispatcher:
        _note_new(dispatcher)
        await _note_holds(engine)
        warn(f"delivering to {', '.join(each.name for each in targets)}; Ctrl-C stops")
        await stop.wait()
