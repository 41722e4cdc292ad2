"""The functions that `Controller.on` registers: each event has a durable consumer of its own."""

import asyncio
import inspect
from collections.abc import Callable
from contextlib import aclosing

from handrail.fsm.actions import Action
from handrail.fsm.effects import Event
from handrail.fsm.errors import StoreError, nearest
from handrail.log import logger
from handrail.runtime.consumers import Consumers
from handrail.runtime.runtime import Runtime

Handler = Callable[[Event], object]

PREFIX = "on:"
FIRST_RETRY_SECONDS = 0.1
LONGEST_RETRY_SECONDS = 60.0
CLOSING_SECONDS = 10.0
# Other effects are acknowledged now and then, so that a restart need not read them all again.
PASSED_OVER_AT_MOST = 1000


class Subscription:
    def __init__(self, event: str, consumers: Consumers) -> None:
        self.event, self.handlers = event, list[Handler]()
        self._consumers = consumers
        self._handling = asyncio.Lock()
        self._task: asyncio.Task[None] | None = None
        self._wait = FIRST_RETRY_SECONDS

    def start(self) -> None:
        if self._task is None:
            self._handling = asyncio.Lock()
            self._task = asyncio.create_task(self._serve(), name=f"handrail-on-{self.event}")

    async def stop(self) -> None:
        """Lets a call that has begun finish, and then handles what is left, for a while."""
        task, self._task = self._task, None
        if task is None:
            return
        try:
            async with asyncio.timeout(CLOSING_SECONDS):
                async with self._handling:
                    task.cancel()
                await asyncio.wait([task])
                await self._read(follow=False)
        except Exception as error:
            task.cancel()
            await asyncio.wait([task])
            if not isinstance(error, StoreError):  # another process may have the consumer
                self._report(error)

    async def _serve(self) -> None:
        while True:
            try:
                return await self._read(follow=True)
            except Exception as error:
                self._report(error)
            await asyncio.sleep(self._wait)
            self._wait = min(2 * self._wait, LONGEST_RETRY_SECONDS)

    async def _read(self, *, follow: bool) -> None:
        name, passed_over = PREFIX + self.event, 0
        async with aclosing(self._consumers.effects(name, follow)) as effects:
            async for effect in effects:
                passed_over += 1
                if isinstance(effect, Event) and effect.event == self.event:
                    async with self._handling:
                        await self._call(effect)
                        await self._consumers.ack(name, effect.id)
                    passed_over, self._wait = 0, FIRST_RETRY_SECONDS
                elif passed_over % PASSED_OVER_AT_MOST == 0:
                    await self._consumers.ack(name, effect.id)

    async def _call(self, event: Event) -> None:
        for handler in self.handlers:
            is_async = inspect.iscoroutinefunction(handler)
            result = handler(event) if is_async else await asyncio.to_thread(handler, event)
            if inspect.isawaitable(result):
                await result

    def _report(self, error: Exception) -> None:
        # Only the type is logged: the message could quote a signal.
        logger().warning("event_not_handled", name=self.event, error=type(error).__name__)


class Subscriptions:
    def __init__(self, runtime: Runtime, consumers: Consumers) -> None:
        self._runtime, self._consumers = runtime, consumers
        self._by_event: dict[str, Subscription] = {}

    def add(self, event: str, handler: Handler) -> None:
        subscription = self._by_event.setdefault(event, Subscription(event, self._consumers))
        subscription.handlers.append(handler)
        if self._runtime.is_open:
            self._start(subscription)

    def start(self) -> None:
        for subscription in self._by_event.values():
            self._start(subscription)

    def _start(self, subscription: Subscription) -> None:
        machines = self._runtime.program.own.values()
        actions = [action for machine in machines for _, action in machine.actions()]
        known = [
            *self._runtime.kind.events,
            *(a.target for a in actions if isinstance(a, Action) and a.kind == "emit"),
        ]
        # A function may emit anything, and another process may yet add the machine that does.
        if subscription.event not in known and all(each.definition for each in machines):
            hint = nearest(subscription.event, known)
            logger().warning("event_never_emitted", name=subscription.event, hint=hint)
        subscription.start()

    async def stop(self) -> None:
        await asyncio.gather(*(each.stop() for each in self._by_event.values()))
