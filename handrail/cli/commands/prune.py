import asyncio
import json
from functools import partial
from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import progress, warn
from handrail.engine import runtime_of
from handrail.fsm.calendar import DAY, iso_time, utc
from handrail.handlers.controller import Controller
from handrail.persistence.erasure import request_scrub
from handrail.persistence.pruning import old_effects, remove_effects
from handrail.persistence.store import BREATH_SECONDS, WORK_SECONDS
from handrail.runtime.runtime import Runtime

PANEL = "Service"


def command(
    days: Annotated[
        int,
        Option(
            "--keep-days",
            metavar="DAYS",
            min=1,
            max=36_500,
            help="Keep the effects of this many days.",
        ),
    ],
    db: o.Db = o.DEFAULT_DB,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and remove nothing.")] = False,
    as_json: o.Json = False,
) -> None:
    """Remove old messages and other effects. Signals, transitions and events are kept.

    Example: handrail prune --keep-days 90 --db coach.db
    """

    async def prune(controller: Controller) -> tuple[float, int, int]:
        runtime = runtime_of(controller)
        before = runtime.now() - days * DAY
        return before, *await _prune(runtime, await controller.subjects(), before, dry_run)

    before, removed, awaited = o.with_controller(db, None, prune)
    if as_json:
        counts = {"removed": removed, "awaited": awaited, "dry_run": dry_run}
        print(json.dumps({"before": iso_time(utc(before), "seconds"), **counts}))
        return
    verb = "Would remove" if dry_run else "Removed"
    print(f"{verb} {removed:,} of the effects from before {utc(before):%Y-%m-%d %H:%M} UTC.")
    if awaited:
        warn(f"Kept {awaited:,} that a consumer or a destination has yet to take.")


async def _prune(
    runtime: Runtime, subjects: list[str], before: float, dry_run: bool
) -> tuple[int, int]:
    clock = asyncio.get_running_loop().time
    removed, awaited, rested_at = 0, 0, clock()
    with progress("Pruning", len(subjects)) as show_done:
        for done, subject in enumerate(subjects):
            show_done(done)
            after: str | None = ""
            while after is not None:
                find = partial(old_effects, subject=subject, before=before, after=after)
                unwanted, kept, after = await runtime.read(find)
                removed, awaited = removed + len(unwanted), awaited + kept
                if unwanted and not dry_run:
                    remove = partial(remove_effects, subject=subject, positions=unwanted)
                    await runtime.write(remove)
                    if clock() - rested_at > WORK_SECONDS:
                        await asyncio.sleep(BREATH_SECONDS)
                        rested_at = clock()
    if removed and not dry_run:
        await runtime.write(partial(request_scrub, thorough=True))
        await runtime.scrub()
    return removed, awaited
