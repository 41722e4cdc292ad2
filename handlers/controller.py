"""The way in for a Python program."""

import asyncio
import os
import re
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any, Self, TypeVar
from weakref import WeakValueDictionary

from handrail.fsm.calendar import utc
from handrail.fsm.clock import Clock, VirtualClock, instant_from, seconds_from
from handrail.fsm.errors import (
    InputError,
    MachineError,
    ProfileError,
    SignalError,
    brief,
    nearest,
)
from handrail.fsm.fields import check_name
from handrail.fsm.setup import MachineSource
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import Setup
from handrail.handlers.live import flags, today
from handrail.handlers.live.flags import Flag
from handrail.handlers.live.judging import NOT_READ, Composer, Judge, Judged, Reader
from handrail.handlers.live.upgrade import EarlierFlags, Findings
from handrail.handlers.model.effects import EFFECT_KINDS, Effect, Status, Step
from handrail.handlers.model.person import Preferences
from handrail.handlers.profile.profile import Profile, ProfileSource
from handrail.handlers.status import status_of
from handrail.handlers.today import Today
from handrail.persistence.erasure import erase_subject
from handrail.persistence.locations import database_exists, store_at
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import subject_names
from handrail.runtime import journal, outbox, sending
from handrail.runtime.consumers import Consumers
from handrail.runtime.ledger import Ledger, Subject, UnreadError, unknown_subject
from handrail.runtime.programs import Programs
from handrail.runtime.runtime import Runtime
from handrail.runtime.subscriptions import Handler, Subscriptions

if TYPE_CHECKING:
    from handrail.handlers.review.explain import Explanation

T = TypeVar("T")
H = TypeVar("H", bound=Handler)

_EFFECT_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8,}")


class Controller:
    """Runs the machines for any number of subjects, durably.

    Args:
        db: A file path, ":memory:" or a postgresql:// URL. A missing file is created.
        profile: A TOML file or a mapping, laid over the default. With none, the database's own.
        machines: TOML files or `Machine`s. Each replaces a stored one of its name, or joins them.
        clock: A `VirtualClock`, or anything that gives the time. With none, the real time.
        reader: Reads text for risk and doubt, in place of the profile's reader.
        composer: Writes a time capsule from a piece of evidence, or returns None.
        run_timers: Whether timers fire by themselves while it is open. A subject's own always
            fire before it is looked at or sent a signal.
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
        self._setup = checked_setup(db, profile, machines)
        self._clock = clock
        self._advanced_to = 0.0
        read_clock = seconds_from(clock)
        now = read_clock if clock is None else lambda: max(read_clock(), self._advanced_to)
        self._runtime = Runtime(store_at(db), now)
        self._consumers = Consumers(self._runtime)
        self._judge = Judge(reader, composer)
        self._subscriptions = Subscriptions(self._runtime, self._consumers)
        self._earlier_flags = EarlierFlags(self._runtime, _red_flags)
        if profile is not None and reader is None:
            with suppress(ProfileError, MachineError):  # those wait for the database's machines
                self._judge.built_in_reader(
                    self._setup.program().profile
                )  # refuses a missing extra
        self._run_timers = run_timers and not isinstance(clock, VirtualClock)
        self._reading: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def open(self) -> Self:
        if not self._runtime.is_open:
            await self._runtime.open(self._setup, run_timers=self._run_timers)
            try:
                await self._earlier_flags.start()
            except BaseException:
                await self._runtime.close()
                raise
            self._subscriptions.start()
        return self

    async def close(self) -> None:
        """Finishes the signals that were accepted, and ends every `effects` loop."""
        for lock in list(self._reading.values()):
            async with lock:
                pass
        await self._earlier_flags.stop()
        await self._subscriptions.stop()
        await self._consumers.close()
        await self._runtime.close()

    async def __aenter__(self) -> Self:
        return await self.open()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def send(self, signal: Signal | Mapping[str, Any]) -> Step:
        """Decides a signal, and returns once it is committed. A bad one raises `SignalError`."""
        parsed = await self._runtime.parse(signal)
        subject, submit = parsed.subject, self._runtime.submit
        if not parsed.own_words and subject not in self._reading:
            return await self._submit(parsed, NOT_READ)
        # Words take a while to read; the lock keeps the subject's later signals behind them.
        async with self._reading.setdefault(subject, asyncio.Lock()):
            while True:
                judged = NOT_READ
                if parsed.own_words:
                    found = await submit(subject, lambda ledger, _: _settings(ledger, parsed))
                    judged = await self._judge.live(parsed, *found) if found else NOT_READ
                try:
                    return await self._submit(parsed, judged)
                except UnreadError:
                    continue

    def _send_here(self, signal: Signal | Mapping[str, Any]) -> Step | None:
        """`send` for a blocking caller, on its own thread. None: it takes the usual way."""
        runtime = self._runtime
        try:
            parsed = runtime.program.parse(signal)
        except SignalError:
            return None  # another process may have defined it since
        if parsed.own_words or parsed.subject in self._reading or not runtime.is_open:
            return None
        return runtime.commit_here(
            parsed.subject, lambda ledger, now: sending.send(ledger, parsed, NOT_READ, now)
        )

    def _submit(self, signal: Signal, judged: Judged) -> asyncio.Future[Step]:
        return self._runtime.submit(
            signal.subject, lambda ledger, now: sending.send(ledger, signal, judged, now)
        )

    async def preview(self, signal: Signal | Mapping[str, Any]) -> Step:
        """What `send` would return now. Nothing is stored."""
        parsed, runtime = await self._runtime.parse(signal), self._runtime

        def ledger(tx: Transaction) -> Ledger:
            return Ledger(tx, runtime.programs)

        while True:
            found = await runtime.read(lambda tx: _settings(ledger(tx), parsed))
            judged = await self._judge.live(parsed, *found) if found else NOT_READ
            try:
                return await runtime.read(
                    lambda tx: sending.send(ledger(tx), parsed, judged, runtime.now())  # noqa: B023
                )
            except UnreadError:
                continue

    async def status(self, subject: str = "me") -> Status:
        """Raises `UnknownSubjectError` for a subject that has sent nothing."""
        return await self._look(
            subject, lambda ledger, found, now: status_of(found.state, ledger.program, now)
        )

    async def today(self, subject: str = "me") -> Today:
        """All that a screen for the person's day needs, in one call."""
        return await self._look(
            subject,
            lambda ledger, found, now: today.read(ledger.tx, found.state, ledger.program, now),
        )

    async def _look(self, name: str, see: Callable[[Ledger, Subject, float], T]) -> T:
        """Reads something of a subject, once its due timers have fired."""
        check_name("subject", name)
        runtime = self._runtime

        def look(tx: Transaction, caught_up: bool) -> tuple[T] | None:
            ledger, now = Ledger(tx, runtime.programs), runtime.now()
            if (found := ledger.subject(name)) is None:
                raise unknown_subject(name)
            return (
                (see(ledger, found, now),)
                if caught_up or not ledger.is_behind(found, now)
                else None
            )

        seen = await runtime.read(lambda tx: look(tx, False))
        if seen is None:
            await runtime.submit(name, lambda ledger, now: ledger.catch_up(name, now))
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
    ) -> list[Effect]:
        """A subject's effects, oldest first; with `limit`, the latest so many."""
        wanted = [kinds] if isinstance(kinds, str) else kinds
        for kind in set(wanted or ()) - set(EFFECT_KINDS):
            raise InputError(f"kinds: unknown kind {brief(kind)}; {nearest(kind, EFFECT_KINDS)}")
        if limit is not None and not 0 <= limit < 2**31:
            raise InputError("limit: must be 0 or more, and under 2,147,483,648")

        def see(ledger: Ledger, found: Subject, _now: float) -> list[Effect]:
            zone = found.state.preferences.timezone
            start = None if since is None else instant_from(since, "since", zone, whole_day=True)
            origin = found.state.origin
            return outbox.history(ledger.tx, origin, kinds=wanted, since=start, limit=limit)

        return await self._look(subject, see)

    async def explain(
        self, subject: str = "me", *, at: datetime | str | None = None
    ) -> "Explanation":
        """Why the subject is in its mode now, or was at a past moment."""
        from handrail.handlers.review.explain import explain

        profiles = self._runtime.programs
        return await self._look(
            subject, lambda ledger, found, now: explain(ledger.tx, profiles, found.state, now, at)
        )

    async def export(self, subject: str = "me") -> list[dict[str, Any]]:
        """Every signal of a subject, words included, as JSON objects that `replay` reads."""
        check_name("subject", subject)
        # Straight from the journal, so that it works on a read-only file or a damaged state.
        signals = await self._runtime.read(lambda tx: journal.export(tx, subject))
        if not signals:
            raise unknown_subject(subject)
        return signals

    async def erase(self, subject: str) -> bool:
        """Removes everything about a subject, at once. Says whether there was anything."""
        check_name("subject", subject)
        runtime = self._runtime
        async with self._reading.setdefault(subject, asyncio.Lock()):
            await runtime.submit(None, lambda *_: None)  # lets signals that came first land first
            erased = await runtime.write(lambda tx: erase_subject(tx, subject))
        if erased:
            runtime.states.forget(subject)
            await runtime.scrub()
        return erased

    async def subjects(self) -> list[str]:
        return await self._runtime.read(subject_names)

    async def flags(self, subject: str | None = None) -> list[Flag]:
        """Everybody's open flags, or one subject's: most urgent first, and then the newest."""
        await self._earlier_flags.require()
        if subject is None:
            await self._runtime.lookout.before_timers()
            return await self._runtime.read(lambda tx: flags.listed(tx, None))
        return await self._look(subject, lambda ledger, *_: flags.listed(ledger.tx, subject))

    def effects(self, consumer: str, *, follow: bool = True) -> AsyncIterator[Effect]:
        """The effects that a named consumer has not acknowledged, and then new ones as they come.

        Delivery is at least once, and in order. A message that has expired or been overtaken is
        left out. With `follow=False` the loop ends when it has caught up.
        """
        _check_consumer(consumer)
        self._runtime.require_open()
        return self._consumers.effects(consumer, follow)

    def on(self, event: str) -> Callable[[H], H]:
        """Registers a function, `async` or blocking, to be called with each event of this name.

        Calls come in order, at least once, while the controller is open. An event is acknowledged
        when the function returns. If it raises, it is called again after a wait that grows.
        """
        check_name("event", event)

        def register(handler: H) -> H:
            self._subscriptions.add(event, handler)
            return handler

        return register

    async def ack(self, consumer: str, effect_id: str) -> None:
        """Marks an effect, and all before it, as handled by a consumer."""
        _check_consumer(consumer)
        if not isinstance(effect_id, str) or not _EFFECT_ID.fullmatch(effect_id):
            raise InputError(f"effect_id: {brief(effect_id)} is not the id of an effect")
        await self._consumers.ack(consumer, effect_id)

    async def advance(self, to: datetime | str | timedelta) -> None:
        """Moves a virtual clock forward, firing each timer at its own time."""
        if self._clock is None:
            raise InputError("advance needs a virtual clock: Controller(clock=VirtualClock())")
        runtime, now = self._runtime, self._runtime.now()
        until = (utc(now) + to).timestamp() if isinstance(to, timedelta) else instant_from(to, "to")
        if isinstance(self._clock, VirtualClock):
            if until < now:
                raise InputError(f"to: is before the clock's time, {utc(now).isoformat()}")
            await runtime.fire_due()  # what fell due while the controller was closed is late
            await runtime.fire_due(until)
            self._clock.set(utc(until))
        else:
            await runtime.fire_due(until)
            self._advanced_to = max(self._advanced_to, until)


def checked_setup(
    db: str | os.PathLike[str],
    profile: ProfileSource | None,
    machines: Iterable[MachineSource] | None,
) -> Setup:
    """Refuses mistakes at once, apart from names that the database's own machines may define."""
    setup = Setup.of(profile, machines)
    try:
        setup.program()
    except (ProfileError, MachineError) as error:
        if "unknown" not in str(error) or not database_exists(db):
            raise
    return setup


def _check_consumer(name: str) -> None:
    check_name("consumer", name)
    if name.startswith("delivery:"):
        raise InputError("consumer: names that start with 'delivery:' belong to destinations")


def _settings(ledger: Ledger, signal: Signal) -> tuple[Preferences, Profile] | None:
    """What reading a signal's words needs. None for a repeat, which is not read twice."""
    found = ledger.subject(signal.subject)
    if found is None:
        return Preferences(), ledger.profile
    if sending.repeat_of(ledger, signal, found.state):
        return None
    return found.state.preferences, ledger.profile


def _red_flags(tx: Transaction, programs: Programs, subject: str, through: float) -> Findings:
    from handrail.handlers.reports.flags import earlier_findings
    from handrail.handlers.reports.history import History

    return earlier_findings(History(tx, programs, subject, through, None))


def runtime_of(controller: Controller) -> Runtime:
    """For Handrail's own reports and service. Not part of the public interface."""
    return controller._runtime
