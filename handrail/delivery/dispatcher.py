"""Serves the operator's destinations."""

from collections.abc import Iterable
from typing import Any, Self

from handrail.delivery.destinations import Destination
from handrail.delivery.route import LONGEST_WAIT_SECONDS, Refusal, Route, spread_wait
from handrail.delivery.worker import Worker
from handrail.log import logger
from handrail.persistence import consumers, deliveries, holds
from handrail.persistence.deliveries import Delivery
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import Ledger
from handrail.runtime.runtime import Runtime

PREFIX = "delivery:"
FIRST_WAIT_SECONDS = 5.0
# Even an effect that is old by its first attempt outlasts a brief fault.
FEWEST_ATTEMPTS = 5
GRACE_SECONDS = 5.0


class Outward(Route):
    at_once = 8
    retries_apart = True

    def __init__(self, destination: Destination) -> None:
        self.name, self.consumer = destination.name, PREFIX + destination.name
        self._destination, self._sender = destination, destination.sender()

    def wants(self, ledger: Ledger, effect: Any, now: float) -> bool:
        """Whether it still fits is left to its attempt: a damaged subject then fails alone."""
        return self._destination.wants(effect) and not ledger.archive.has_expired(effect, now)

    def fresh(self, ledger: Ledger, row: Delivery, effect: Any, now: float) -> Any:
        # Asked again, since the file may have given this name to another person meanwhile.
        effect = self._destination.wants(effect) and super().fresh(ledger, row, effect, now)
        return effect and self._destination.as_sent(ledger.tx, effect, now)

    async def attempt(self, row: Delivery, effect: Any) -> Refusal | None:
        return await self._sender.send(effect)

    def refused(
        self, tx: Transaction, row: Delivery, effect: Any, refusal: Refusal, now: float
    ) -> float | None:
        if refusal.final:
            logger().error("destination_stopped", destination=self.name, error=refusal.cause)
        if refusal.final or refusal.wait > 0:
            until = None if refusal.final else now + min(refusal.wait, LONGEST_WAIT_SECONDS)
            holds.put(tx, self.name, holds.Hold(refusal.cause, until))
        return super().refused(tx, row, effect, refusal, now)

    def wait_after(self, attempts: int, effect: Any, refusal: Refusal, now: float) -> float | None:
        is_old = now >= effect.at.timestamp() + self._destination.give_up_after_hours * 3600
        if is_old and attempts >= FEWEST_ATTEMPTS:
            return None
        return spread_wait(FIRST_WAIT_SECONDS, attempts, refusal)

    async def close(self) -> None:
        await self._sender.close()


class Dispatcher(Worker):
    """Delivers in the background while it is entered, inside an open engine."""

    def __init__(self, runtime: Runtime, destinations: Iterable[Destination]) -> None:
        super().__init__(runtime)
        for each in destinations:
            self.add(Outward(each))

    async def __aenter__(self) -> Self:
        # Before returning, so that a new destination misses nothing that is sent from here on.
        self.new_destinations = await self._runtime.write(
            lambda tx: [n for n in sorted(self.routes) if consumers.start_at_end(tx, PREFIX + n)]
        )
        self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop(draining=0, grace=GRACE_SECONDS)

    @property
    def served_elsewhere(self) -> list[str]:
        return [name for name in self.routes if name not in self.feeds]


def discard(tx: Transaction, name: str) -> int | None:
    """Forgets all that a destination or a handler has not taken, and says how much.

    None: there is no such name.
    """
    tx.lock_all()
    if not consumers.skip_to_end(tx, name if name.startswith(deliveries.ON) else PREFIX + name):
        return None
    return deliveries.remove_all(tx, name)
