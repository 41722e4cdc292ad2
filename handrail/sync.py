"""A blocking twin of `Engine`, for Django, Flask and scripts."""

import asyncio
import os
import signal as signals
import threading
from collections.abc import (
    AsyncGenerator,
    Callable,
    Collection,
    Coroutine,
    Iterator,
    Mapping,
)
from contextlib import suppress
from datetime import datetime
from functools import cached_property, partial, wraps
from importlib import import_module
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, cast

from handrail.engine import EffectT, Engine, H, Machines, StatusT, checked_setup
from handrail.fsm.clock import Clock
from handrail.fsm.errors import HandrailError
from handrail.fsm.setup import ChangesSource
from handrail.fsm.signals import Signal
from handrail.fsm.status import Step
from handrail.runtime.kind import MACHINES, Kind

T = TypeVar("T")
P = ParamSpec("P")

_HOSTS_SIGNALS = [
    getattr(signals, name)
    for name in ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGALRM", "SIGUSR1", "SIGUSR2")
    if hasattr(signals, name)
]

# `signal.getsignal` wraps this, and takes twenty times as long.
_handler_of = import_module("_signal").getsignal


def _host_may_cut_in() -> bool:
    """A signal handler that sent or closed would wait for ever for the commit it interrupted."""
    return threading.current_thread() is threading.main_thread() and any(
        handler is not signals.default_int_handler
        for handler in filter(callable, map(_handler_of, _HOSTS_SIGNALS))
    )


class ClosedError(HandrailError):
    def __init__(self, message: str = "the engine is closed") -> None:
        super().__init__(message)


class _Running:
    """An engine with its event loop, on a thread of their own."""

    def __init__(self, engine: Engine[Any, Any]) -> None:
        self.engine, self.process = engine, os.getpid()
        self._loop = asyncio.new_event_loop()
        self._door = threading.RLock()
        self._stopped = False
        self.thread = threading.Thread(target=self._loop.run_forever, name="handrail", daemon=True)
        self.thread.start()

    def wait_for(self, work: Coroutine[Any, Any, T]) -> T:
        with self._door:  # work that reached a loop that has stopped would never be answered
            if self._stopped:
                work.close()
                raise ClosedError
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


def blocking(
    method: Callable[Concatenate[Any, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["SyncEngine[Any, Any]", P], T]:
    """The twin of one of the engine's methods, with its signature and its docstring."""

    def twin(self: "SyncEngine[Any, Any]", /, *args: P.args, **kwargs: P.kwargs) -> T:
        # By its name, since a subclass of the engine may have its own.
        return cast(T, self._call(lambda engine: getattr(engine, method.__name__)(*args, **kwargs)))

    return wraps(method)(twin)


class SyncEngine(Generic[StatusT, EffectT]):
    """Takes the arguments of `Engine`, and has its methods. Any thread may call them.

    It opens on first use, so one made at import time is safe under a server that forks.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] = "handrail.db",
        *,
        machines: Machines = None,
        params: ChangesSource | None = None,
        clock: Clock | None = None,
        run_timers: bool = True,
    ) -> None:
        self._prepare(MACHINES, db, params, machines, clock=clock, run_timers=run_timers)

    def _prepare(
        self,
        kind: Kind,
        db: str | os.PathLike[str],
        changes: ChangesSource | None,
        machines: Machines,
        **options: Any,
    ) -> None:
        setup = checked_setup(kind, db, changes, machines)  # reads the files now
        self._make = partial(kind.engine, db, setup, **options)
        self._lock = threading.RLock()
        self._sending_here = threading.Lock()
        self._running: _Running | None = None
        self._loop_thread: threading.Thread | None = None
        self._closed = False
        self._registered: list[Callable[[Engine[Any, Any]], object]] = []

    def open(self) -> Self:
        self._closed = False
        self._started()
        return self

    def _started(self) -> _Running:
        self._refuse_own_loop()
        with self._lock:
            running = self._running
            if self._closed:
                raise ClosedError
            if running is None:
                engine = self._make()
                for register in self._registered:
                    register(engine)
                running = _Running(engine)
                self._loop_thread = running.thread
                try:
                    running.wait_for(engine.open())
                except BaseException:
                    running.stop()
                    raise
                self._running = running
            if running.process != os.getpid():
                # An SQLite connection that crosses a fork can corrupt the file.
                raise HandrailError("the engine was opened before a fork; open it after")
            return running

    def _refuse_own_loop(self) -> None:
        if threading.current_thread() is self._loop_thread:
            raise HandrailError(
                "an async function that a blocking engine calls cannot call it back; "
                "make it a blocking function"
            )

    def close(self) -> None:
        self._refuse_own_loop()
        if (running := self._running) and running.process == os.getpid():
            with suppress(ClosedError):  # first, since the last jobs may call this engine
                running.wait_for(running.engine._finish_work())
        with self._lock:
            running, self._running, self._closed = self._running, None, True
        if running and running.process == os.getpid():
            try:
                with self._sending_here:
                    running.wait_for(running.engine.close())
            finally:
                running.stop()

    def __enter__(self) -> Self:
        return self.open()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _call(self, method: Callable[[Engine[StatusT, EffectT]], Coroutine[Any, Any, T]]) -> T:
        running = self._started()
        return running.wait_for(method(running.engine))

    def send(self, signal: Signal | Mapping[str, Any]) -> Step[StatusT, EffectT]:
        running = self._started()
        # One caller commits on its own thread. Those who come meanwhile share the next commit.
        if not _host_may_cut_in() and self._sending_here.acquire(blocking=False):
            try:
                if step := running.engine._send_here(signal):
                    return step
            finally:
                self._sending_here.release()
        return running.wait_for(running.engine.send(signal))

    def preview(self, signal: Signal | Mapping[str, Any]) -> Step[StatusT, EffectT]:
        return self._call(lambda engine: engine.preview(signal))

    def status(self, subject: str = "me") -> StatusT:
        return self._call(lambda engine: engine.status(subject))

    def history(
        self,
        subject: str = "me",
        *,
        kinds: Collection[str] | None = None,
        since: datetime | str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[EffectT]:
        return self._call(
            lambda c: c.history(subject, kinds=kinds, since=since, limit=limit, after=after)
        )

    def explain(self, subject: str = "me", *, at: datetime | str | None = None) -> Any:
        return self._call(lambda engine: engine.explain(subject, at=at))

    export = blocking(Engine.export)
    erase = blocking(Engine.erase)
    subjects = blocking(Engine.subjects)
    find = blocking(Engine.find)
    counts = blocking(Engine.counts)
    jobs = blocking(Engine.jobs)
    failures = blocking(Engine.failures)
    retry = blocking(Engine.retry)
    ack = blocking(Engine.ack)
    advance = blocking(Engine.advance)

    def on(
        self,
        event: str,
        *,
        concurrency: int = 1,
        machine: str | None = None,
        target: str | None = None,
    ) -> Callable[[H], H]:
        """The function is called on another thread, from the time that the engine opens."""
        return self._decorator(
            lambda e: e.on(event, concurrency=concurrency, machine=machine, target=target)
        )

    def work(self, name: str, *, concurrency: int = 16) -> Callable[[H], H]:
        return self._decorator(lambda engine: engine.work(name, concurrency=concurrency))

    def _decorator(self, of: Callable[[Engine[Any, Any]], Callable[[H], H]]) -> Callable[[H], H]:
        self._refuse_own_loop()
        of(self._unopened)

        def register(function: H) -> H:
            async def add(engine: Engine[Any, Any]) -> None:
                of(engine)(function)

            with self._lock:
                of(self._unopened)(function)
                self._registered.append(lambda engine: of(engine)(function))
                running = self._running
            if running:
                running.wait_for(add(running.engine))
            return function

        return register

    @cached_property
    def _unopened(self) -> Engine[Any, Any]:
        """Refuses a mistaken registration at once, though the real engine is made later."""
        return Engine(":memory:")

    def effects(self, consumer: str, *, follow: bool = True) -> Iterator[EffectT]:
        running = self._started()

        async def begin() -> AsyncGenerator[EffectT]:
            return cast(AsyncGenerator[EffectT], running.engine.effects(consumer, follow=follow))

        async def next_effect() -> EffectT | None:
            return await anext(stream, None)

        stream = running.wait_for(begin())
        try:
            while self._running is running and (effect := running.wait_for(next_effect())):
                yield effect
        finally:
            if self._running is running and not stream.ag_running:  # type: ignore[attr-defined]
                running.wait_for(stream.aclose())
