"""Works through the backlog: many subjects at once, and each subject's effects one at a time."""

import asyncio
import contextlib
import math
import time
import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import Self

from handrail.delivery import backlog, feed, paging
from handrail.delivery.attempt import Refusal, Sender, next_attempt
from handrail.delivery.destinations import Destination, Pager, Webhook
from handrail.fsm.errors import BusyError, StoreError
from handrail.handlers.model.effects import Effect
from handrail.log import logger
from handrail.persistence import deliveries, holds
from handrail.persistence.deliveries import Head, Queue
from handrail.persistence.store import Transaction
from handrail.runtime import archive
from handrail.runtime.consumers import LEASE_SECONDS
from handrail.runtime.runtime import POLL_SECONDS, Runtime

# For each destination: this many first attempts at once, and apart from them as many retries.
AT_ONCE = 8
# A subject gives up its place after this many effects, so that a long queue starves nobody.
MOST_IN_A_TURN = 20
GRACE_SECONDS = 5.0
# Lets a burst of effects be queued in one commit.
_REST_SECONDS = 0.01


def _sender(destination: Destination) -> Sender:
    url = destination.url.get_secret_value()
    if isinstance(destination, Webhook):
        from handrail.delivery.webhook import WebhookSender

        secrets = [secret.get_secret_value() for secret in destination.secret]
        return WebhookSender(url, secrets, destination.timeout_seconds)
    from handrail.delivery.notification import NotificationSender

    return NotificationSender(url, destination.title, destination.text_of)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, StoreError) else type(error).__name__


class Dispatcher:
    """Delivers in the background while it is entered, inside an open controller.

    Any number may run on one database. A destination is served by one of them at a time.
    """

    def __init__(self, runtime: Runtime, destinations: Iterable[Destination]) -> None:
        self._runtime = runtime
        self._destinations = {each.name: each for each in destinations}
        self._reader = uuid.uuid4().hex
        self._positions: dict[str, int] = {}  # of the destinations that are leased
        self._leased_at = -math.inf
        self._turns: dict[Queue, tuple[deliveries.State, asyncio.Task[None]]] = {}
        # When each last asked for a hold. An attempt that was read before then is not made.
        self._held_at: dict[str, float] = {}
        self._idlers: list[asyncio.Future[None]] = []
        self.new_destinations: list[str] = []
        self.outcomes: Counter[str] = Counter()  # delivered, dropped and refused

    async def __aenter__(self) -> Self:
        # Before returning, so that a new destination misses nothing that is sent from here on.
        register = partial(feed.register, names=self._destinations)
        self.new_destinations = await self._runtime.write(register)
        self._senders = {name: _sender(each) for name, each in self._destinations.items()}
        self._stopping, self._wake = False, asyncio.Event()
        self._loop = asyncio.create_task(self._run(), name="handrail-delivery")
        return self

    async def __aexit__(self, *_: object) -> None:
        """Gives the attempts under way a moment to end. One that is cut short is made again."""
        self._stopping = True
        self._wake.set()
        tasks = [self._loop, *(task for _, task in self._turns.values())]
        try:
            await asyncio.wait(tasks, timeout=GRACE_SECONDS)
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            for sender in self._senders.values():
                await sender.close()
            with contextlib.suppress(StoreError):
                drop = partial(feed.drop_leases, names=self._destinations, reader=self._reader)
                await self._runtime.store.write(drop)

    @property
    def served_elsewhere(self) -> list[str]:
        """The destinations that another dispatcher has."""
        return [name for name in self._destinations if name not in self._positions]

    async def idle(self) -> None:
        """Returns once everything that is due at its destinations has had an attempt."""
        self._idlers.append(idler := asyncio.get_running_loop().create_future())
        self._wake.set()
        await idler

    async def _run(self) -> None:
        failing = False
        while not self._stopping and self._runtime.is_open:
            self._wake.clear()
            idlers, error = list(self._idlers), None
            try:
                quiet = await self._round()
            except Exception as raised:
                if not failing:
                    logger().warning("delivery_delayed", error=_cause(raised))
                quiet, error = True, raised
            failing = error is not None
            for idler in idlers if quiet else ():
                self._idlers.remove(idler)
                if not idler.done():
                    idler.set_exception(error) if error else idler.set_result(None)
            await self._rest()
        for idler in self._idlers:
            idler.cancel()

    async def _rest(self) -> None:
        wakers = [
            asyncio.create_task(c) for c in (self._wake.wait(), self._runtime.effects_added())
        ]
        try:
            await asyncio.wait(wakers, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for waker in wakers:
                waker.cancel()
        await asyncio.sleep(_REST_SECONDS)

    async def _round(self) -> bool:
        """Says whether there was nothing to do."""
        runtime, began = self._runtime, time.monotonic()
        if began - self._leased_at >= LEASE_SECONDS / 3:
            take = partial(feed.take_leases, names=self._destinations, reader=self._reader)
            self._positions, self._leased_at = await runtime.write(take), began
        if not self._positions:
            return not self._turns
        fed, busy = await self._feed(), bool(self._turns)
        due = await runtime.read(partial(self._due, set(self._positions)))
        running = Counter((queue.destination, state) for queue, (state, _) in self._turns.items())
        for queue, state in due:
            has_room = running[queue.destination, state] < AT_ONCE
            if has_room and queue not in self._turns and not self._stopping:
                running[queue.destination, state] += 1
                self._turns[queue] = (state, asyncio.create_task(self._take_turn(queue)))
        return not (fed or busy or due)

    def _due(self, names: set[str], tx: Transaction) -> list[tuple[Queue, deliveries.State]]:
        now = self._runtime.now()
        return deliveries.due(tx, names.difference(holds.held(tx, now)), now, 3 * AT_ONCE)

    async def _feed(self) -> bool:
        runtime, after = self._runtime, min(self._positions.values())
        mine = {name: self._destinations[name] for name in self._positions}
        batch = await runtime.read(lambda tx: feed.read(tx, mine, after, runtime.now()))
        if batch.through <= after:
            return False
        await runtime.write(lambda tx: feed.store(tx, batch, self._reader, runtime.now()))
        self._positions = {name: max(at, batch.through) for name, at in self._positions.items()}
        self._wake.set()
        return True

    def _may_send(self, queue: Queue, read_at: float) -> bool:
        if read_at <= self._held_at.get(queue.destination, -math.inf):
            return False
        leased = time.monotonic() - self._leased_at < LEASE_SECONDS
        return leased and queue.destination in self._positions and not self._stopping

    async def _take_turn(self, queue: Queue) -> None:
        try:
            for _ in range(MOST_IN_A_TURN):
                if not await self._attempt(queue):
                    break
        except Exception as error:
            logger().warning("delivery_delayed", error=_cause(error))
            await asyncio.sleep(POLL_SECONDS)
        finally:
            del self._turns[queue]
            self._wake.set()

    async def _attempt(self, queue: Queue) -> bool:
        """Tries the first of a queue, if it is due. Says whether to go on to the next."""
        runtime, destination = self._runtime, self._destinations[queue.destination]
        read_at = time.monotonic()
        found = await runtime.read(partial(self._first_due, queue))
        if found is None or not self._may_send(queue, read_at):
            return False
        head, effect = found
        if isinstance(effect, Refusal):
            await self._refused(queue, head, effect, give_up_at=0.0)
            return False
        # Asked again, since the file may have given this name to another person meanwhile.
        if effect is None or not destination.wants(effect):
            outcome, settle = "dropped", backlog.drop
        elif refusal := await self._send(queue, effect):
            give_up_at = effect.at.timestamp() + destination.give_up_after_hours * 3600
            await self._refused(queue, head, refusal, give_up_at)
            return False
        else:
            outcome, settle = "delivered", deliveries.remove
        self.outcomes[outcome] += 1
        await self._record(queue, lambda tx, now: settle(tx, queue, head.position, now))
        return True

    def _first_due(
        self, queue: Queue, tx: Transaction
    ) -> tuple[Head, Effect | Refusal | None] | None:
        now, head = self._runtime.now(), deliveries.head(tx, queue)
        if head is None or (head.due_at or now) > now or queue.destination in holds.held(tx, now):
            return None
        try:
            effect = archive.read_one(tx, self._runtime.programs, now, head.position)
        except StoreError as damage:
            return head, Refusal(str(damage))
        if effect and isinstance(self._destinations[queue.destination], Pager):
            return head, paging.page_for(tx, effect, now)
        return head, effect

    async def _send(self, queue: Queue, effect: Effect) -> Refusal | None:
        try:
            return await self._senders[queue.destination].send(effect)
        except Exception as error:
            return Refusal(_cause(error))

    async def _refused(self, queue: Queue, head: Head, refusal: Refusal, give_up_at: float) -> None:
        attempts, refused_at = head.attempts + 1, self._runtime.now()
        again_at = next_attempt(refusal, attempts, refused_at, give_up_at)
        self.outcomes["refused"] += 1
        logger().warning(
            "delivery_failed" if again_at is None else "delivery_refused",
            destination=queue.destination,
            position=head.position,
            attempts=attempts,
            error=refusal.cause,
        )
        if hold := refusal.hold(refused_at):
            await self._hold(queue.destination, hold)
        await self._record(
            queue,
            lambda tx, now: deliveries.note_refusal(tx, queue, head, refusal.cause, again_at, now),
        )

    async def _hold(self, name: str, hold: holds.Hold) -> None:
        if hold.until is None:
            logger().error("destination_stopped", destination=name, error=hold.cause)
        self._held_at[name] = math.inf
        try:
            await self._runtime.write(lambda tx: holds.put(tx, name, hold))
        finally:
            self._held_at[name] = time.monotonic()

    async def _record(self, queue: Queue, change: Callable[[Transaction, float], None]) -> None:
        """Keeps at it, since an outcome that is lost means sending the effect again."""
        runtime = self._runtime
        with contextlib.suppress(StoreError):
            # Shares a commit with the steps, though it cannot if the subject's state is damaged.
            return await runtime.submit(queue.subject, lambda ledger, now: change(ledger.tx, now))
        while True:
            try:
                return await runtime.write(lambda tx: change(tx, runtime.now()))
            except BusyError:
                await asyncio.sleep(POLL_SECONDS)
