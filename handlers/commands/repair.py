import json
from functools import partial
from typing import Annotated, Any

import typer
from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import warn
from handrail.engine import runtime_of
from handrail.fsm.calendar import iso_time, utc
from handrail.fsm.errors import BusyError, InputError, StoreError
from handrail.fsm.fields import check_name
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.handlers.controller import Controller
from handrail.handlers.live.repair import Plan, plan, repair
from handrail.handlers.storage.rewinding import subjects_beyond
from handrail.printable import printable
from handrail.runtime.runtime import Runtime

PANEL = "Service"
WHOLLY_AHEAD = "its whole history is ahead, so check this host's clock, then name it with --subject"


def command(
    db: o.Db = o.DEFAULT_DB,
    subject: Annotated[
        str | None, Option("--subject", "-s", metavar="NAME", help="Only this subject.")
    ] = None,
    machines: o.MachineFiles = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show it, and change nothing.")] = False,
    as_json: o.Json = False,
) -> None:
    """Bring back subjects that a wrong clock or a wrong date left in the future.

    Example: handrail repair --db coach.db --dry-run
    """
    if subject is not None:
        check_name("subject", subject)

    async def work(controller: Controller) -> tuple[float, list[dict[str, Any]]]:
        runtime = runtime_of(controller)
        now = runtime.now()
        names = await runtime.read(partial(subjects_beyond, moment=now + HARMLESS_STEP_BACK))
        mend = partial(_mend, runtime, named=subject is not None, dry_run=dry_run)
        found = [await mend(name) for name in (names if subject is None else [subject])]
        return now, [each for each in found if each]

    now, found = o.existing(db, None, machines).run(work)
    if as_json:
        print(json.dumps({"now": _time(now), "dry_run": dry_run, "subjects": found}))
    else:
        print(f"The clock reads {_time(now)}.{'' if found else ' No subject is ahead of it.'}")
        for each in found:
            _tell(each, dry_run)
    if any(each["error"] for each in found):
        raise typer.Exit(1)


async def _mend(runtime: Runtime, name: str, named: bool, dry_run: bool) -> dict[str, Any] | None:
    arguments: dict[str, Any] = {"programs": runtime.programs, "name": name, "now": runtime.now()}
    planned, error = None, None
    try:
        if (planned := await runtime.read(partial(plan, **arguments))) is None:
            return None
        if planned.leap.left_at is None and not named:
            error = WHOLLY_AHEAD
        elif not dry_run:
            planned = await runtime.write(partial(repair, **arguments)) or planned
    except (InputError, StoreError) as refusal:
        if isinstance(refusal, BusyError) or (named and planned is None):
            raise
        error = str(refusal)
    return {"subject": name, **(_described(planned) if planned else {}), "error": error}


def _time(instant: float) -> str:
    return iso_time(utc(instant), "seconds")


def _described(planned: Plan) -> dict[str, Any]:
    signals = [
        {"type": entry.type, "was": _time(entry.at or 0), "at": _time(at), "guessed": guessed}
        for entry, _, at, guessed in planned.signals
    ]
    return {"stuck_at": _time(planned.stuck_at), "signals": signals}


def _tell(found: dict[str, Any], dry_run: bool) -> None:
    name = printable(found["subject"])
    if found["error"]:
        warn(f"{name} was left as it is: {printable(found['error'])}")
        return
    print(f"{'Would bring' if dry_run else 'Brought'} {name} back from {found['stuck_at']}.")
    for signal in found["signals"]:
        guess = f" (a guess; it was dated {signal['was']})" if signal["guessed"] else ""
        print(f"  {printable(signal['type'])} counts at {signal['at']}{guess}")
