from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from handrail.cli import options as o
from handrail.cli.terminal import console, print_json, warn
from handrail.engine import runtime_of
from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import check_name
from handrail.handlers.controller import Controller
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.delivery import Destination, Dispatcher

PANEL = "Service"
_MOST_SHOWN = 1000


def command(
    destinations: Annotated[
        Path | None,
        Option(
            "--destinations", metavar="TOML", help="A file of webhooks and phones to deliver to."
        ),
    ] = None,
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
) -> None:
    """Fire timers, and deliver effects to webhooks and phones, with no server.

    Example: handrail deliver --destinations destinations.toml --db coach.db
    """
    from handrail.cli.database import Database
    from handrail.delivery import load_destinations

    if failed + (discard is not None) + (retry or once) > 1:
        raise InputError("--failed and --discard each run by themselves")
    if discard is not None:
        warn(f"{o.with_controller(db, None, lambda c: _discard(c, discard))} discarded")
        return
    if failed:
        o.with_controller(db, None, lambda controller: _list(controller, as_json))
        return
    if destinations is None and (once or not retry):
        raise InputError("say where to deliver with --destinations FILE")
    targets = [] if destinations is None else load_destinations(destinations)
    if retry:
        warn(f"{o.with_controller(db, None, _retry)} due again")
    if not targets:
        return
    database = Database(db, profile, o.machines_of(machines))
    if not once:
        database.run(lambda controller: _until_stopped(controller, targets), run_timers=True)
    elif not database.run(lambda controller: _once(controller, targets, as_json)):
        raise Exit(1)


async def _retry(controller: Controller) -> int:
    from handrail.persistence.deliveries import retry

    runtime = runtime_of(controller)
    return await runtime.write(lambda tx: retry(tx, runtime.now()))


async def _discard(controller: Controller, name: str) -> int:
    from handrail.delivery.feed import discard

    check_name("--discard", name)
    if (count := await runtime_of(controller).write(lambda tx: discard(tx, name))) is None:
        raise InputError(f"no destination named {brief(name)} has been used with this database")
    return count


async def _list(controller: Controller, as_json: bool) -> None:
    from rich.table import Table

    from handrail.delivery import delivery_counts, undelivered

    rows, counts = await runtime_of(controller).read(
        lambda tx: (undelivered(tx, limit=_MOST_SHOWN), delivery_counts(tx))
    )
    await _note_holds(controller)
    if (total := sum(counts.values())) > len(rows):
        warn(f"showing {len(rows):,} of {total:,}")
    if as_json:
        print_json(rows)
    elif not rows:
        print("Nothing is undelivered.")
    else:
        table = Table(box=None, pad_edge=False)
        for title in ("state", "destination", "subject", "effect", "attempts", "last error"):
            table.add_column(title, overflow="fold")
        for row in rows:
            cells = (
                row.state,
                row.destination,
                row.subject,
                row.effect_id,
                row.attempts,
                row.error,
            )
            table.add_row(*(printable("" if cell is None else str(cell)) for cell in cells))
        console().print(table)


async def _note_holds(controller: Controller) -> set[str]:
    """Also gives the destinations that are stopped."""
    from handrail.delivery import destinations_held

    runtime = runtime_of(controller)
    held = await runtime.read(lambda tx: destinations_held(tx, runtime.now()))
    for name, (cause, until) in sorted(held.items()):
        ends = "you give --retry" if until is None else f"{utc(until):%Y-%m-%d %H:%M:%S} UTC"
        warn(f"{name} answered {cause}, so it is sent nothing until {ends}")
    return {name for name, hold in held.items() if hold.until is None}


def _note_new(dispatcher: "Dispatcher") -> None:
    for name in dispatcher.new_destinations:
        warn(f"{name} is new: it gets what happens from now on")


async def _once(controller: Controller, targets: list["Destination"], as_json: bool) -> bool:
    import json

    from handrail.delivery import Dispatcher, delivery_counts

    runtime = runtime_of(controller)
    async with Dispatcher(runtime, targets) as dispatcher:
        _note_new(dispatcher)
        await runtime.fire_due()
        await dispatcher.idle()
        for name in dispatcher.served_elsewhere:
            warn(f"{name} is being served by another process")
    stopped = (await _note_holds(controller)).intersection(each.name for each in targets)
    counts = {"delivered": dispatcher.outcomes["delivered"], **await runtime.read(delivery_counts)}
    print(json.dumps(counts) if as_json else ", ".join(f"{n} {of}" for of, n in counts.items()))
    return not (dispatcher.outcomes["refused"] or stopped)


async def _until_stopped(controller: Controller, targets: list["Destination"]) -> None:
    import asyncio
    import contextlib
    import signal

    from handrail.delivery import Dispatcher

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        with contextlib.suppress(NotImplementedError):  # on Windows, Ctrl-C cancels the wait
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with Dispatcher(runtime_of(controller), targets) as dispatcher:
        _note_new(dispatcher)
        await _note_holds(controller)
        warn(f"delivering to {', '.join(each.name for each in targets)}; Ctrl-C stops")
        await stop.wait()
