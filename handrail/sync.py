"""A blocking twin of `Controller`, for Django, Flask and scripts."""

import asyncio
import os
import signal as signals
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
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from handrail.fsm.clock import Clock
from handrail.fsm.errors import HandrailError
from handrail.fsm.fields import check_name
from handrail.fsm.setup import MachineSource
from handrail.fsm.signals import Signal
from handrail.handlers.controller import Controller, H, checked_setup
from handrail.handlers.live.flags import Flag
from handrail.handlers.live.judging import Composer, Reader
from handrail.handlers.model.effects import Effect, Status, Step
from handrail.handlers.profile.profile import ProfileSource
from handrail.handlers.today import Today
from handrail.runtime.subscriptions import Handler

if TYPE_CHECKING:
    from handrail.handlers.review.explain import Explanation

T = TypeVar("T")

_HOSTS_SIGNALS = [
    getattr(signals, name)
    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
    if hasattr(signals, name)
]


def _host_may_cut_in() -> bool:
    """A signal handler that sent or closed would wait for ever for the commit it interrupted."""
    return threading.current_thread() is threading.main_thread() and any(
        callable(handler) and handler is not signals.default_int_handler
        for handler in map(signals.getsignal, _HOSTS_SIGNALS)
    )


def _closed() -> HandrailError:
    return HandrailError("the controller is closed")


class _Running:
    """A controller with its event loop, on a thread of their own."""

    def __init__(self, controller: Controller) -> None:
        self.controller, self.process = controller, os.getpid()
        self._loop = asyncio.new_event_loop()
        self._door = threading.RLock()
        self._stopped = False
        self.thread = threading.Thread(target=self._loop.run_forever, name="handrail", daemon=True)
        self.thread.start()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        with self._door:  # work that reached a loop that has stopped would never be answered
            if self._stopped:
                work.close()
                raise _closed()
            answer = asyncio.run_coroutine_threadsafe(work, self._loop)
        return answer.result()

    def stop(self) -> None:
        with self._door:
            self._stopped = True
        asyncio.run_coroutine_threadsafe(_let_callers_finish(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self.thread.join()
        self._loop.close()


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
        self._lock = threading.RLock()
        self._sending_here = threading.Lock()
        self._running: _Running | None = None
        self._loop_thread: threading.Thread | None = None
        self._closed = False
        self._handlers: list[tuple[str, Handler]] = []

    def open(self) -> Self:
        self._closed = False
        self._started()
        return self

    def _started(self) -> _Running:
        self._refuse_own_loop()
        with self._lock:
            running = self._running
            if self._closed:
                raise _closed()
            if running is None:
                controller = self._make()
                for event, handler in self._handlers:
                    controller.on(event)(handler)
                running = _Running(controller)
                self._loop_thread = running.thread
                try:
                    running.wait_for(controller.open())
                except BaseException:
                    running.stop()
                    raise
                self._running = running
            if running.process != os.getpid():
                # An SQLite connection that crosses a fork can corrupt the file.
                raise HandrailError("the controller was opened before a fork; open it after")
            return running

    def _refuse_own_loop(self) -> None:
        if threading.current_thread() is self._loop_thread:
            raise HandrailError(
                "an async function that a SyncController calls cannot call it back; "
                "make it a blocking function"
            )

    def close(self) -> None:
        self._refuse_own_loop()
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
        if not _host_may_cut_in() and self._sending_here.acquire(blocking=False):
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
        self._refuse_own_loop()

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
