import asyncio
import json
import math
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, TypeVar

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import progress, warn
from handrail.engine import Engine, runtime_of
from handrail.fsm.calendar import DAY, iso_time, utc
from handrail.fsm.errors import InputError
from handrail.fsm.subject import Subject
from handrail.persistence.erasure import erase_subject, request_scrub
from handrail.persistence.pruning import EFFECTS_AT_ONCE, is_awaited, old_effects, remove_effects
from handrail.persistence.store import BREATH_SECONDS, WORK_SECONDS, Transaction, chunks
from handrail.runtime.runtime import Runtime

T = TypeVar("T")

PANEL = "Service"
SUBJECTS_AT_ONCE = 100


def _days(flag: str, least: int, text: str) -> Any:
    return Option(flag, metavar="DAYS", min=least, max=36_500, help=text)


def command(
    days: Annotated[
        int | None, _days("--keep-days", 1, "Remove older effects, but no transition or event.")
    ] = None,
    finished_days: Annotated[
        int | None, _days("--finished-days", 0, "Erase subjects that finished so long ago.")
    ] = None,
    db: o.Db = o.DEFAULT_DB,
    dry_run: Annotated[bool, Option("--dry-run", help="Count, and remove nothing.")] = False,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Remove old messages and other effects, or the subjects whose machines have all finished.

    Example: handrail prune --keep-days 90 --finished-days 365 --db orders.db
    """
    if days is None and finished_days is None:
        raise InputError("give --keep-days, --finished-days, or both")
    totals: dict[str, object] = {}

    def tell(what: str, before: float, removed: int, awaited: int) -> None:
        if not as_json:
            verb = "Would remove" if dry_run else "Removed"
            print(f"{verb} {removed:,} of the {what} before {utc(before):%Y-%m-%d %H:%M} UTC.")
        if awaited:
            warn(f"Kept {awaited:,} that a consumer or a destination has yet to take.")

    async def prune(engine: Engine) -> None:
        runtime = runtime_of(engine)
        pruner = _Pruner(runtime, dry_run)
        if finished_days is not None:
            before = runtime.now() - finished_days * DAY
            removed, awaited = await pruner.finished(await engine.subjects(), before)
            totals.update(subjects_removed=removed, subjects_awaited=awaited)
            tell("subjects, which finished", before, removed, awaited)
        if days is not None:
            before = runtime.now() - days * DAY
            removed, awaited = await pruner.effects(await engine.subjects(), before)
            totals.update(before=iso_time(utc(before), "seconds"), removed=removed, awaited=awaited)
            tell("effects from", before, removed, awaited)
        if pruner.has_written:
            await runtime.write(partial(request_scrub, thorough=True))
            await runtime.store.shrink()
            await runtime.scrub()

    o.existing(db, no_coach=no_coach).run(prune)
    if as_json:
        print(json.dumps({**totals, "dry_run": dry_run}))


def _last_move(state: Subject) -> float:
    moves = (at for each in state.machines.values() for at in (each.since, *each.regions.values()))
    return max(moves, default=math.inf)


class _Pruner:
    """Each method says how many it removed, and how many it kept because they are awaited."""

    def __init__(self, runtime: Runtime, dry_run: bool) -> None:
        self._runtime, self._dry_run = runtime, dry_run
        self._clock = asyncio.get_running_loop().time
        self._rested_at, self.has_written = self._clock(), False

    async def _write(self, work: Callable[[Transaction], T]) -> T:
        if self._clock() - self._rested_at > WORK_SECONDS:
            await asyncio.sleep(BREATH_SECONDS)
            self._rested_at = self._clock()
        self.has_written = True
        return await self._runtime.write(work)

    async def effects(self, subjects: list[str], before: float) -> tuple[int, int]:
        waiting = deque((subject, "") for subject in subjects)  # each with the id to go on from

        def look(tx: Transaction) -> tuple[dict[str, list[int]], int]:
            unwanted, kept, room = dict[str, list[int]](), 0, EFFECTS_AT_ONCE
            while waiting and room > 0 and len(unwanted) < SUBJECTS_AT_ONCE:
                subject, after = waiting.popleft()
                found = old_effects(tx, subject, before, after)
                kept, room = kept + found.awaited, room - 1 - len(found.unwanted) - found.awaited
                if found.unwanted:
                    unwanted[subject] = found.unwanted
                if found.last_id:  # it was a full stretch, and so the last of this batch
                    waiting.appendleft((subject, found.last_id))
            return unwanted, kept

        def remove(unwanted: dict[str, list[int]], tx: Transaction) -> None:
            tx.lock_subjects(unwanted)
            for subject, positions in unwanted.items():
                remove_effects(tx, subject, positions)

        removed, awaited = 0, 0
        with progress("Pruning", len(subjects)) as show_done:
            while waiting:
                unwanted, kept = await self._runtime.read(look)
                removed, awaited = removed + sum(map(len, unwanted.values())), awaited + kept
                if unwanted and not self._dry_run:
                    await self._write(partial(remove, unwanted))
                show_done(len(subjects) - len(waiting))
        return removed, awaited

    async def finished(self, subjects: list[str], before: float) -> tuple[int, int]:
        def look(names: list[str], tx: Transaction) -> dict[str, bool]:
            """For each that has finished, whether something of it is awaited."""
            ledger = self._runtime.ledger(tx)
            ledger.load(names)
            return {
                name: is_awaited(tx, name)
                for name in names
                if (held := ledger.subject(name))
                and _last_move(held.state) <= before
                and not ledger.program.follows_changes(held.state)  # as whoever is coached does
            }

        def erase(names: list[str], tx: Transaction) -> int:
            tx.lock_subjects(names)  # and they are looked at again, as a signal may have come
            return sum(
                erase_subject(tx, name) for name, kept in look(names, tx).items() if not kept
            )

        removed, awaited = 0, 0
        for some in chunks(subjects, SUBJECTS_AT_ONCE):
            found = await self._runtime.read(partial(look, list(some)))
            free = [name for name, kept in found.items() if not kept]
            awaited += len(found) - len(free)
            is_real = free and not self._dry_run
            removed += await self._write(partial(erase, free)) if is_real else len(free)
        return removed, awaited
