"""Gives the subjects of a database from before flags the flags that their past calls for.

The migration only lists the subjects. Their histories are read here with no lock held, and a
subject leaves the list in the commit that opens its flags, so a crash or a second process can
neither skip one nor repeat one.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from handrail.fsm.errors import BusyError, MachineMissingError, StoreError
from handrail.handlers.storage import flags
from handrail.log import logger
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs
from handrail.runtime.runtime import Runtime

SUBJECTS_IN_A_COMMIT = 24

Findings = Sequence[tuple[str, float]]  # each reason, and when it was last seen
Finder = Callable[[Transaction, Programs, str, float], Findings]


class EarlierFlags:
    def __init__(self, runtime: Runtime, find: Finder) -> None:
        self._runtime, self._find = runtime, find
        self._owed = False

    async def start(self) -> None:
        """A database that cannot be written can still be read, all but its flags."""
        self._lock = asyncio.Lock()
        self._owed = bool(await self._runtime.read(lambda tx: flags.owed(tx, "", 1)))
        try:
            await self._open_all()
        except StoreError as error:
            if isinstance(error, BusyError):
                raise

    async def require(self) -> None:
        """For a list of flags, which would mislead if it left these out."""
        if not self._owed:
            return
        try:
            await self._open_all()
        except StoreError as error:
            cause = "it is from before there were flags, and must be written to get them"
            raise type(error)(f"{error}; {cause} (`handrail report` can show them)") from None

    async def _open_all(self) -> None:
        runtime, after, left = self._runtime, "", 0
        async with self._lock:
            while self._owed and (page := await runtime.read(partial(self._read, after))):
                outcomes = await asyncio.gather(
                    *(
                        runtime.submit(name, partial(_open, name, found))
                        for name, found in page.items()
                        if found is not None
                    ),
                    return_exceptions=True,
                )
                for failure in (each for each in outcomes if isinstance(each, StoreError)):
                    raise failure
                after, left = next(reversed(page)), left + len(page) - outcomes.count(None)
            self._owed = False
        if left:
            logger().warning("earlier_flags_not_opened", subjects=left)

    def _read(self, after: str, tx: Transaction) -> dict[str, Findings | None]:
        """None for a damaged subject, which is tried again at the next open."""
        page: dict[str, Findings | None] = {}
        for name, through in flags.owed(tx, after, SUBJECTS_IN_A_COMMIT):
            page[name] = None
            with suppress(StoreError, ValueError, TypeError):
                page[name] = self._find(tx, self._runtime.programs, name, through)
        return page


def _open(name: str, found: Findings, ledger: Any, now: float) -> None:
    if not flags.is_owed(ledger.tx, name):
        return  # another process was first, or the subject has been erased
    if found:
        ledger.catch_up_fully(name, now)
        subject = ledger.subject(name)
        if subject and isinstance(subject.failure, MachineMissingError):
            raise subject.failure  # or the step would overtake that machine's timer
        ledger.open_earlier_flags(name, found, now)
    flags.settle(ledger.tx, name)
