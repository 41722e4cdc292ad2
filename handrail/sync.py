"""A blocking twin of `Controller`, for Django, Flask and scripts."""

import asyncio
import os
import threading
from collections.abc import (
    AsyncGenerator,
    Callable,
    Collection,
    Coroutine,
    Iterable,
    Iterator,
    Mapping,
)
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self, TypeVar, cast

from handrail.controller import Controller, H, checked_setup
from handrail.fsm.clock import Clock
from handrail.fsm.errors import HandrailError
from handrail.fsm.fields import check_name
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import MachineSource
from handrail.handlers.model.effects import Effect, Status, Step
from handrail.handlers.profile.profile import ProfileSource
from handrail.handlers.today import Today
from handrail.runtime.flags import Flag
from handrail.runtime.judging import Composer, Reader
from handrail.runtime.subscriptions import Handler

if TYPE_CHECKING:
    from handrail.review.explain import Explanation

T = TypeVar("T")


class _Running(NamedTuple):
    controller: Controller
    loop: asyncio.AbstractEventLoop
    thread: threading.Thread
    process: int

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self.loop).result()

    def stop(self) -> None:
        self.wait_for(_let_callers_finish())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()


async def _let_callers_finish() -> None:
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        await asyncio.wait(others)
    await asyncio.get_running_loop().shutdown_asyncgens()


class SyncController:
    """Takes the arguments of `Controller`, and has its methods. Any thread may call them.

    It opens on first use, so one made at import time is safe under a server that forks.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] = "handrail.db",
        *,
        profile: ProfileSource | None = None,
        machines: Iterable[MachineSource] | None = None,
        clock: Clock | None = None,
        reader: Reader | None = None,
        composer: Composer | None = None,
        run_timers: bool = True,
    ) -> None:
        setup = checked_setup(db, profile, machines)
        self._make = partial(
            Controller,
            db,
            profile=cast(Any, setup),  # with its files read now, and not at first use
            clock=clock,
            reader=reader,
            composer=composer,
            run_timers=run_timers,
        )
        self._lock = threading.Lock()
        self._sending_here = threading.Lock()
        self._running: _Running | None = None
        self._closed = False
        self._handlers: list[tuple[str, Handler]] = []

    def open(self) -> Self:
        self._closed = False
        self._started()
        return self

    def _started(self) -> _Running:
        with self._lock:
            if self._closed:
                raise HandrailError("the controller is closed")
            if self._running is None:
                controller, loop = self._make(), asyncio.new_event_loop()
                for event, handler in self._handlers:
                    controller.on(event)(handler)
                thread = threading.Thread(target=loop.run_forever, name="handrail", daemon=True)
                thread.start()
                running = _Running(controller, loop, thread, os.getpid())
                try:
                    running.wait_for(controller.open())
                except BaseException:
                    running.stop()
                    raise
                self._running = running
            if self._running.process != os.getpid():
                # An SQLite connection that crosses a fork can corrupt the file.
                raise HandrailError("the controller was opened before a fork; open it after")
            return self._running

    def close(self) -> None:
        with self._lock:
            running, self._running, self._closed = self._running, None, True
        if running and running.process == os.getpid():
            try:
                with self._sending_here:
                    running.wait_for(running.controller.close())
            finally:
                running.stop()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Callable[[Controller], Coroutine[Any, Any, T]]) -> T:
        running = self._started()
        return running.wait_for(method(running.controller))

    def send(self, signal: Signal | Mapping[str, Any]) -> Step:
        running = self._started()
        # One caller commits on its own thread. Those who come meanwhile share the next commit.
        if self._sending_here.acquire(blocking=False):
            try:
                if step := running.controller._send_here(signal):
                    return step
            finally:
                self._sending_here.release()
        return running.wait_for(running.controller.send(signal))

    def preview(self, signal: Signal | Mapping[str, Any]) -> Step:
        return self._call(lambda controller: controller.preview(signal))

    def status(self, subject: str = "me") -> Status:
        return self._call(lambda controller: controller.status(subject))

    def today(self, subject: str = "me") -> Today:
        return self._call(lambda controller: controller.today(subject))

    def history(
        self,
        subject: str = "me",
        *,
        kinds: Collection[str] | None = None,
        since: datetime | str | None = None,
        limit: int | None = None,
    ) -> list[Effect]:
        return self._call(lambda c: c.history(subject, kinds=kinds, since=since, limit=limit))

    def explain(self, subject: str = "me", *, at: datetime | str | None = None) -> "Explanation":
        return self._call(lambda controller: controller.explain(subject, at=at))

    def export(self, subject: str = "me") -> list[dict[str, Any]]:
        return self._call(lambda controller: controller.export(subject))

    def erase(self, subject: str) -> bool:
        return self._call(lambda controller: controller.erase(subject))

    def subjects(self) -> list[str]:
        return self._call(lambda controller: controller.subjects())

    def flags(self, subject: str | None = None) -> list[Flag]:
        return self._call(lambda controller: controller.flags(subject))

    def on(self, event: str) -> Callable[[H], H]:
        """The function is called on another thread, from the time that the controller opens."""
        check_name("event", event)

        def register(handler: H) -> H:
            async def add(controller: Controller) -> None:
                controller.on(event)(handler)

            with self._lock:
                self._handlers.append((event, handler))
                running = self._running
            if running:
                running.wait_for(add(running.controller))
            return handler

        return register

    def ack(self, consumer: str, effect_id: str) -> None:
        self._call(lambda controller: controller.ack(consumer, effect_id))

    def advance(self, to: datetime | str | timedelta) -> None:
        self._call(lambda controller: controller.advance(to))

    def effects(self, consumer: str, *, follow: bool = True) -> Iterator[Effect]:
        running = self._started()
        stream = cast(AsyncGenerator[Effect], running.controller.effects(consumer, follow=follow))

        async def next_effect() -> Effect | None:
            return await anext(stream, None)

        try:
            while self._running is running and (effect := running.wait_for(next_effect())):
                yield effect
        finally:
            if self._running is running and not stream.ag_running:  # type: ignore[attr-defined]
                running.wait_for(stream.aclose())
