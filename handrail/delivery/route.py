"""One destination: what it wants, how an attempt is made, and when the next one is."""

import random
import time
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from handrail.fsm.errors import StoreError
from handrail.fsm.protocol import Runnable
from handrail.log import logger
from handrail.persistence import deliveries
from handrail.persistence.deliveries import Delivery
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import Ledger

LONGEST_WAIT_SECONDS = 3600.0


class Refusal(NamedTuple):
    cause: str  # stored and logged, so never another's own words, which may echo a secret
    final: bool = False  # trying again is no use
    wait: float = 0.0  # at least this long
    kept: str | None = None  # for the next attempt
    details: Mapping[str, str] = {}  # for the log


def cause_of(error: BaseException) -> str:
    """Only the type, as a rule: the message could quote a signal."""
    return str(error) if isinstance(error, StoreError) else type(error).__name__


def doubled(first: float, attempts: int) -> float:
    return first * 2.0 ** min(attempts - 1, 30)


def spread_wait(first: float, attempts: int, refusal: Refusal) -> float:
    """So that a server that comes back is not met by everything at once."""
    wait = max(doubled(first, attempts), refusal.wait)
    return min(wait, LONGEST_WAIT_SECONDS) * random.uniform(1.0, 1.2)


def retry_after(header: str) -> float:
    from email.utils import parsedate_to_datetime  # slow to import

    with suppress(ValueError, TypeError, OverflowError):
        if header.isdigit():
            return float(header)
        return parsedate_to_datetime(header).timestamp() - time.time()
    return 0.0


class Route:
    """`attempt` runs on the event loop. The other methods run within a transaction."""

    name: str
    # A route with a consumer has its rows made from the outbox, and one process serves it at a
    # time. It sleeps until the consumer exists. Any other's rows are stored by the steps.
    consumer: str | None = None
    at_once = 16
    retries_apart = False  # as many retries at once, besides the first attempts
    is_announced = True  # other processes leave its claims alone
    is_mended_by_restart = False  # so a new process tries at once what is backing off
    logged_as = ("delivery_refused", "delivery_failed")

    def warn_if_unused(self, program: Runnable, events: Collection[str]) -> None:
        """Only a warning, since another process may yet add the machine."""

    def join(self, tx: Transaction) -> None:
        """This process is about to serve it."""

    def wants(self, ledger: Ledger, effect: Any, now: float) -> bool:
        return False

    def line_of(self, effect: Any) -> str | None:
        """Of a subject's effects, those of one line are attempted in order."""
        return None

    def fresh(self, ledger: Ledger, row: Delivery, effect: Any, now: float) -> Any:
        """What is to be attempted now, or None if it is no longer wanted."""
        return ledger.archive.deliverable(ledger.tx, ledger.programs, now, effect)

    async def attempt(self, row: Delivery, effect: Any) -> Any:
        """Gives a `Refusal`, or anything else for `settle`."""

    def subject_of(self, row: Delivery) -> str:
        """The one that is locked for `settle`."""
        return row.subject

    def settle(
        self, ledger: Ledger, row: Delivery, effect: Any, outcome: Any, now: float
    ) -> float | None:
        """Stores what an attempt came to. Gives the wait before the next, if there is to be one."""
        if isinstance(outcome, Refusal):
            return self.refused(ledger.tx, row, effect, outcome, now)
        deliveries.remove(ledger.tx, row)
        return None

    def refused(
        self, tx: Transaction, row: Delivery, effect: Any, refusal: Refusal, now: float
    ) -> float | None:
        wait = None if refusal.final else self.wait_after(row.attempts + 1, effect, refusal, now)
        row = row._replace(kept=refusal.kept or row.kept)
        deliveries.note_refusal(tx, row, refusal.cause, now, wait)
        self.log(row, refusal, gave_up=wait is None)
        return wait

    def wait_after(self, attempts: int, effect: Any, refusal: Refusal, now: float) -> float | None:
        """None: give up."""
        return min(doubled(0.1, attempts), 60.0)

    def log(self, row: Delivery, refusal: Refusal, *, gave_up: bool) -> None:
        logger().warning(
            self.logged_as[gave_up],
            destination=self.name,
            subject_id=row.effect_id.partition("-")[0],
            effect_id=row.effect_id,
            attempts=row.attempts + 1,
            error=refusal.cause,
            **refusal.details,
        )

    async def close(self) -> None:
        return
