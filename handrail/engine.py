"""The way in for a Python program."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from datetime import datetime, timedelta
from math import inf
from typing import Any, ClassVar, Generic, Self
from weakref import WeakValueDictionary

from typing_extensions import TypeVar

from handrail.delivery.backlog import Undelivered, undelivered
from handrail.delivery.calling import check_concurrency
from handrail.delivery.events import MOVES, Events, Handler
from handrail.delivery.jobs import Jobs
from handrail.delivery.signals import Signals, sends_any
from handrail.delivery.worker import Worker
from handrail.fsm.calendar import utc
from handrail.fsm.clock import Clock, VirtualClock, instant_from, seconds_from
from handrail.fsm.effects import EngineEffect
from handrail.fsm.errors import (
    HandrailError,
    InputError,
    MachineError,
    ProfileError,
    SignalError,
    brief,
    nearest,
)
from handrail.fsm.fields import check_name
from handrail.fsm.setup import ChangesSource, MachineSource, Setup
from handrail.fsm.signals import Signal
from handrail.fsm.status import EngineStatus, Step
from handrail.persistence import deliveries
from handrail.persistence.erasure import erase_subject
from handrail.persistence.locations import database_exists
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_names
from handrail.persistence.timers import earliest_timer
from handrail.runtime import finding
from handrail.runtime.consumers import Consumers
from handrail.runtime.finding import Found
from handrail.runtime.held import Held, unknown_subject
from handrail.runtime.kind import MACHINES, Kind
from handrail.runtime.runtime import Runtime

T = TypeVar("T")
H = TypeVar("H", bound=Handler)
StatusT = TypeVar("StatusT", default=EngineStatus)
EffectT = TypeVar("EffectT", default=EngineEffect)
Machines = MachineSource | Iterable[MachineSource] | Setup | None

CLOSING_SECONDS = 10.0
_EFFECT_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8,}")


class Engine(Generic[StatusT, EffectT]):
    """Runs your machines for any number of subjects, durably.

    Args:
        db: A file path, ":memory:" or a postgresql:// URL. A missing file is created.
        machines: Files or `Machine`s. Each replaces a stored one of its name, or joins them.
        params: By machine, values in place of its params. With none, the database's own.
        clock: A `VirtualClock`, or anything that gives the time. With none, the real time.
        run_timers: Whether timers fire by themselves while it is open. A subject's own always
            fire before it is looked at or sent a signal.
    """

    _kind: ClassVar[Kind] = MACHINES
    _runtime_class: ClassVar[type[Runtime]] = Runtime

    def __init__(
        self,
        db: str | os.PathLike[str] = "handrail.db",
        *,
        machines: Machines = None,
        params: ChangesSource | None = None,
        clock: Clock | None = None,
        run_timers: bool = True,
    ) -> None:
        self._setup = checked_setup(self._kind, db, params, machines)
        self._clock = clock
        self._advanced_to = 0.0
        read_clock = seconds_from(clock)
        now = read_clock if clock is None else lambda: max(read_clock(), self._advanced_to)
        self._runtime = self._runtime_class(self._kind, db, now)
        self._runtime.minds_leaps = clock is None
        self._consumers = Consumers(self._runtime)
        self._worker = Worker(self._runtime, own_clock=clock is not None)
        self._worker.add(Signals())
        self._run_timers = run_timers and not isinstance(clock, VirtualClock)
        # A lock lasts only while it is in use, since it belongs to one event loop.
        self._locks = WeakValueDictionary[str, asyncio.Lock]()

    def _alone(self, purpose: str) -> asyncio.Lock:
        return self._locks.setdefault(purpose, asyncio.Lock())

    def _refuse_own_function(self, method: str) -> None:
        if self._worker.is_caller:
            raise HandrailError(f"{method} waits for jobs and handlers, so they cannot call it")

    async def open(self) -> Self:
        if self._worker.is_caller:  # it is open, though a `close` may be waiting for this caller
            return self
        self._runtime.require_own_loop()
        async with self._alone("opening or closing"):
            if not self._runtime.is_open:
                await self._runtime.open(self._setup, run_timers=self._run_timers)
                try:
                    await self._start()
                except BaseException:
                    await self._runtime.close()
                    raise
        return self

    async def _start(self) -> None:
        self._worker.start()

    async def _finish_work(self) -> None:
        self._refuse_own_function("close")
        await self._worker.stop(draining=0.8 * CLOSING_SECONDS, grace=0.2 * CLOSING_SECONDS)

    async def close(self) -> None:
        """Finishes accepted signals and the work that is due, and ends every `effects` loop."""
        self._refuse_own_function("close")
        self._runtime.require_own_loop()
        await (lock := self._alone("opening or closing")).acquire()
        # If the caller is cancelled it goes on, or the store would be left half closed.
        self._closing = asyncio.create_task(self._close(), name="handrail-closing")
        self._closing.add_done_callback(lambda _: lock.release())
        await asyncio.shield(self._closing)

    async def _close(self) -> None:
        await self._finish_work()
        await self._consumers.close()
        await self._runtime.close()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(self, signal: Signal | Mapping[str, Any]) -> Step[StatusT, EffectT]:
        """Decides a signal, and returns once it is committed. A bad one raises `SignalError`."""
        runtime = self._runtime
        parsed = await runtime.parse(signal)
        return await runtime.submit(parsed.subject, lambda on, now: on.send(parsed, now))

    def _send_here(self, signal: Signal | Mapping[str, Any]) -> Step[StatusT, EffectT] | None:
        """`send` for a blocking caller, on its own thread. None: it takes the usual way."""
        try:
            parsed = self._runtime.program.parse(signal)
        except SignalError:  # another process may have defined it since
            return None
        if self._needs_the_loop(parsed):
            return None
        return self._runtime.commit_here(parsed.subject, lambda on, now: on.send(parsed, now))

    def _needs_the_loop(self, signal: Signal) -> bool:
        return not self._runtime.is_open

    async def preview(self, signal: Signal | Mapping[str, Any]) -> Step[StatusT, EffectT]:
        """What `send` would return now. Nothing is stored."""
        parsed, runtime = await self._runtime.parse(signal), self._runtime
        return await runtime.read(lambda tx: runtime.ledger(tx).send(parsed, runtime.now()))

    async def status(self, subject: str = "me") -> StatusT:
        """Raises `UnknownSubjectError` for a subject that has sent nothing."""
        status: StatusT = await self._look(
            subject, lambda ledger, held, now: ledger.program.status(held.state, now)
        )
        return status

    async def _look(self, name: str, see: Callable[[Any, Held, float], T]) -> T:
        """Reads something of a subject, given a ledger, once its due timers have fired."""
        check_name("subject", name)
        runtime = self._runtime

        def look(tx: Transaction, caught_up: bool) -> tuple[T] | None:
            ledger, now = runtime.ledger(tx), runtime.now()
            if (held := ledger.subject(name)) is None:
                raise unknown_subject(name)
            if caught_up or not ledger.is_behind(held, now):
                return (see(ledger, held, now),)
            return None

        seen = await runtime.read(lambda tx: look(tx, False))
        if seen is None:
            await runtime.submit(name, lambda ledger, now: ledger.catch_up_fully(name, now))
            seen = await runtime.read(lambda tx: look(tx, True))
        assert seen is not None
        return seen[0]

    async def history(
        self,
        subject: str = "me",
        *,
        kinds: Collection[str] | None = None,
        since: datetime | str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[EffectT]:
        """A subject's effects, oldest first; with `limit`, the latest so many.

        To page forward instead, give `after` "0" and then the id of each page's last effect.
        """
        if after not in (None, "0") and not _EFFECT_ID.fullmatch(str(after)):
            raise InputError(f"after: {brief(after)} is not the id of an effect")
        archive, wanted = self._kind.archive, [kinds] if isinstance(kinds, str) else kinds
        for kind in set(wanted or ()) - set(known := archive.effect_kinds):
            raise InputError(f"kinds: unknown kind {brief(kind)}; {nearest(kind, known)}")
        if limit is not None and not 0 <= limit < 2**31:
            raise InputError("limit: must be 0 or more, and under 2,147,483,648")

        def see(ledger: Any, held: Held, _now: float) -> list[EffectT]:
            zone = ledger.program.zone_of(held.state)
            start = None if since is None else instant_from(since, "since", zone, whole_day=True)
            origin = held.state.origin
            return archive.history(
                ledger.tx, origin, kinds=wanted, since=start, limit=limit, after=after
            )

        return await self._look(subject, see)

    async def explain(self, subject: str = "me", *, at: datetime | str | None = None) -> Any:
        """Why the subject is in its state now, or was at a past moment."""
        from handrail.checks.explain import explain

        programs = self._runtime.programs
        return await self._look(
            subject, lambda ledger, held, now: explain(ledger.tx, programs, held.state, now, at)
        )

    async def export(self, subject: str = "me") -> list[dict[str, Any]]:
        """Every signal of a subject, as JSON objects that `replay` reads."""
        check_name("subject", subject)
        # Straight from the journal, so that it works on a read-only file or a damaged state.
        signals = await self._runtime.read(lambda tx: self._kind.archive.export(tx, subject))
        if not signals:
            raise unknown_subject(subject)
        return signals

    async def erase(self, subject: str) -> bool:
        """Removes everything about a subject, at once. Says whether there was anything."""
        check_name("subject", subject)
        runtime = self._runtime
        await runtime.submit(None, lambda *_: None)  # lets signals that came first land first
        if erased := await runtime.write(lambda tx: erase_subject(tx, subject)):
            runtime.recent.forget(subject)
            await runtime.scrub()
        return erased

    async def subjects(self) -> list[str]:
        return await self._runtime.read(subject_names)

    async def find(
        self,
        machine: str,
        *,
        state: str | None = None,
        older_than: timedelta | None = None,
        limit: int = 100,
        after: Found | str | None = None,
    ) -> list[Found]:
        """A machine's instances, the longest wait first. A parent state matches its children.

        For the next page, give `after` the last instance of this one, or its `cursor`.
        """
        runtime = self._runtime
        if not isinstance(older_than, timedelta | None):
            raise InputError("older_than: must be a timedelta")
        by = None if older_than is None else runtime.now() - older_than.total_seconds()

        def read(tx: Transaction) -> list[Found]:
            found = finding.own_machine(runtime.programs.current(tx), machine)
            return finding.find(tx, found, state=state, entered_by=by, limit=limit, after=after)

        return await runtime.read(read)

    async def counts(self, machine: str) -> dict[str, int]:
        """How many of a machine's instances are in each innermost state that has any."""
        current = self._runtime.programs.current
        return await self._runtime.read(
            lambda tx: finding.counts(tx, finding.own_machine(current(tx), machine))
        )

    def effects(self, consumer: str, *, follow: bool = True) -> AsyncIterator[EffectT]:
        """The effects that a named consumer has not acknowledged, and then new ones as they come.

        Delivery is at least once, and in order. With `follow=False` the loop ends once caught up.
        """
        _check_consumer(consumer)
        self._runtime.require_open()
        return self._consumers.effects(consumer, follow)

    def on(
        self,
        event: str,
        *,
        concurrency: int = 1,
        machine: str | None = None,
        target: str | None = None,
    ) -> Callable[[H], H]:
        """Registers a function, `async` or blocking, to be called with each event of this name.

        It is called at least once, and again after a wait if it raises. A subject's events come
        in order. The name "transition" hears moves, of one `machine` or to one `target` if given.
        """
        check_name("event", event)
        check_concurrency(concurrency)
        for name, given in (("machine", machine), ("target", target)):
            if given is not None:
                check_name(name, given)
                if event != MOVES:
                    raise InputError(f"{name}: only on({MOVES!r}) takes it")

        def register(handler: H) -> H:
            route = Events(event, machine, target, concurrency)
            if isinstance(earlier := self._worker.routes.get(route.name), Events):
                earlier.handlers.append(handler)
                earlier.at_once = min(earlier.at_once, concurrency)
                return handler
            route.handlers.append(handler)
            self._worker.add(route)
            return handler

        return register

    def work(self, name: str, *, concurrency: int = 16) -> Callable[[H], H]:
        """Registers the function, `async` or blocking, that states `run` under this name.

        It is given the job, with `id`, `subject`, `attempt` and the arguments, at least once.
        """
        check_name("name", name)
        check_concurrency(concurrency)

        def register(function: H) -> H:
            route = Jobs(name, function, concurrency)
            if route.name in self._worker.routes:
                raise InputError(f"name: the work {brief(name)} already has a function")
            self._worker.add(route)
            return function

        return register

    async def jobs(self, subject: str) -> list[Undelivered]:
        """A subject's jobs that have not ended."""
        check_name("subject", subject)
        return await self._runtime.read(lambda tx: undelivered(tx, subject, 10_000, only="jobs"))

    async def failures(
        self,
        subject: str | None = None,
        *,
        limit: int = 100,
        after: Undelivered | str | None = None,
    ) -> list[Undelivered]:
        """The jobs, sends, events and deliveries that have failed, or are to be tried again.

        For the next page, give `after` the last of this one, or its `cursor`.
        """
        if subject is not None:
            check_name("subject", subject)
        return await self._runtime.read(
            lambda tx: undelivered(tx, subject, limit, after, only="failures")
        )

    async def retry(self, effect_id: str) -> bool:
        """Makes one of the `failures` due now. Says whether there was one."""
        _check_effect_id(effect_id)
        found = await self._runtime.write(lambda tx: deliveries.retry(tx, effect_id))
        self._worker.wake()
        return bool(found)

    async def ack(self, consumer: str, effect_id: str) -> None:
        """Marks an effect, and all before it, as handled by a consumer."""
        _check_consumer(consumer)
        _check_effect_id(effect_id)
        await self._consumers.ack(consumer, effect_id)

    async def advance(self, to: datetime | str | timedelta) -> None:
        """Moves a virtual clock forward. Timers, jobs and handlers each run at their own time."""
        if self._clock is None:
            raise InputError("advance needs a virtual clock: give it clock=VirtualClock()")
        self._refuse_own_function("advance")
        async with self._alone("advancing"):
            await self._advance(to)

    async def _advance(self, to: datetime | str | timedelta) -> None:
        runtime, worker, now = self._runtime, self._worker, self._runtime.now()
        runtime.require_open()
        until = (utc(now) + to).timestamp() if isinstance(to, timedelta) else instant_from(to, "to")
        if isinstance(self._clock, VirtualClock):
            if until < now:
                raise InputError(f"to: is before the clock's time, {utc(now).isoformat()}")
            await runtime.fire_due()  # what fell due while the engine was closed is late
        moment = -inf
        while moment < until:
            await worker.idle()
            async with worker.between_rounds:  # nothing may start before the clock is set
                stop = await runtime.read(self._next_stop) if worker.may_have_work else inf
                moment = min(until, stop)
                await runtime.fire_due(moment)
                if isinstance(self._clock, VirtualClock):
                    self._clock.set(utc(moment))
                else:
                    self._advanced_to = max(self._advanced_to, moment)
        await worker.idle()

    def _next_stop(self, tx: Transaction) -> float:
        """Timers that cannot lead to any work are fired together."""
        worker, now = self._worker, self._runtime.now()
        may_work = worker.serves or worker.has_had_work or sends_any(self._runtime.program)
        timer = earliest_timer(tx) if may_work else None
        return min(worker.next_due(tx, now), inf if timer is None else max(timer, now))


def checked_setup(
    kind: Kind, db: str | os.PathLike[str], changes: ChangesSource | None, machines: Machines
) -> Setup:
    """Refuses mistakes at once, apart from names that the database's own machines may define."""
    setup = machines if isinstance(machines, Setup) else kind.setup.of(changes, machines)
    try:
        setup.program()
    except (ProfileError, MachineError) as error:
        if "unknown" not in str(error) or not database_exists(db):
            raise
    return setup


def _check_effect_id(effect_id: str) -> None:
    if not isinstance(effect_id, str) or not _EFFECT_ID.fullmatch(effect_id):
        raise InputError(f"effect_id: {brief(effect_id)} is not the id of an effect")


def _check_consumer(name: str) -> None:
    check_name("consumer", name)
    if name.startswith("delivery:"):
        raise InputError("consumer: names that start with 'delivery:' belong to destinations")


def runtime_of(engine: Engine[Any, Any]) -> Runtime:
    """For Handrail's own reports and service. Not part of the public interface."""
    return engine._runtime


def delivery_of(engine: Engine[Any, Any]) -> Worker:
    return engine._worker
