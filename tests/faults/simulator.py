"""A seeded fault simulator: a real controller on a real store, with everything going wrong."""

import asyncio
import contextlib
import random
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

from handrail import BusyError, Controller, SignalError, StoreError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.live.repair import repair
from handrail.handlers.storage.schema import TABLES
from handrail.handlers.vocabulary import EVENTS
from handrail.persistence.journal import read_entries
from handrail.persistence.store import Store
from tests.faults.signals import other_signal
from tests.support import MONDAY, assert_journal_rebuilds, random_signal

SUBJECTS = ("a", "b", "c")
CONSUMER = "simulated"
EXAMPLES = Path(__file__).parents[2] / "examples" / "machines"
MACHINES = [EXAMPLES / "parcel.toml", EXAMPLES / "short_nights.toml"]


class FaultyStore(Store):
    """Fails the next write in the way that `fault` says. Once `dead`, it fails them all."""

    def __init__(self, store, injected):
        self.store, self.injected = store, injected
        self.fault = self.during_write = None
        self.dead = False
        self.read_only_for = 0  # writes

    async def write(self, work, hopeful=False):
        if self.read_only_for:
            self.read_only_for -= 1
            self.injected["read-only"] += 1
            raise BusyError("injected: the server is read-only")
        fault, self.fault = "roll back" if self.dead else self.fault, None
        during, self.during_write = self.during_write, None
        loop = asyncio.get_running_loop()

        def faulty(tx):
            result = work(tx)
            if during:
                loop.call_soon_threadsafe(during)
            if fault == "roll back":
                raise StoreError("injected: the commit failed")
            return result

        if fault:
            self.injected[fault] += 1
        result = await self.store.write(faulty, hopeful)
        if fault == "lose the answer":
            raise StoreError("injected: committed, but the answer was lost")
        return result

    def stored_kind(self):
        return self.store.stored_kind()

    async def open(self):
        await self.store.open()

    async def close(self):
        await self.store.close()

    async def read(self, work):
        return await self.store.read(work)

    async def scrub(self, erasure):
        return await self.store.scrub(erasure)


def coachs_part(status):
    """A user's machine keeps what it did while the clock was ahead."""
    return status.model_dump(exclude={"machines": {"parcel"}, "next_timer": True})


def is_the_parcels(effect):
    if effect.kind == "event":
        return effect.event not in EVENTS
    return getattr(effect, "machine", None) == "parcel"


class Simulator:
    def __init__(self, db, seed, store_type=FaultyStore, subjects=SUBJECTS, start=MONDAY):
        """With other `subjects`, the store has them already, from an earlier release."""
        self.subjects = subjects
        self.db, self.rng, self.store_type = db, random.Random(seed), store_type
        self.clock = VirtualClock(start)
        self.latest = start
        self.injected = Counter()
        self.sent = []
        self.acknowledged = {}  # signal id -> its first result
        self.delivered = []
        self.flags = {}  # flag id -> its subject, whether or not it is still open
        self.named = {}  # effect id -> the effect, through every restore and repair
        self.reached = set()  # the machines that moved, the events, and the messages' keys
        self.repeatable_from = 0  # a repair gives earlier signals new results
        self.backup = None
        self.spared = set()  # the ids of what a user's machine did while the clock was ahead

    @property
    def faults(self):
        return self.injected.total() - self.injected["clock on time"]

    async def run(self, rounds):
        """Raises AssertionError if a promise was broken. Returns the journal."""
        actions = {
            self.send_together: 10,
            self.send_again: 3,
            self.move_clock: 6,
            self.consume: 2,
            self.restart: 1,
            self.wrong_clock: 1,
            self.back_up_or_restore: 1,
            self.fail_over: 0.5,
        }
        await self.start(faulty=self.subjects != SUBJECTS)
        try:
            for _ in range(rounds):
                faults = [None, "roll back", "lose the answer"]
                self.store.fault = self.rng.choices(faults, [8, 1, 1])[0]
                await self.rng.choices(list(actions), list(actions.values()))[0]()
            self.store.fault = None
            await self.restart()
            return await self.check()
        finally:
            await self.coach.close()

    async def start(self, faulty=False):
        self.coach = Controller(self.db, clock=self.clock, machines=MACHINES)
        runtime = runtime_of(self.coach)
        self.store = runtime.store = self.store_type(runtime.store, self.injected)
        self.store.fault = self.rng.choice(["roll back", "lose the answer"]) if faulty else None
        try:
            await self.coach.open()
        except StoreError:
            if not faulty:
                raise
            await self.start()

    async def restart(self):
        self.injected["restart"] += 1
        sends = self.begin_sends(self.new_signals())
        await asyncio.sleep(0)
        self.store.dead = self.rng.random() < 0.5  # a crash: nothing more reaches the disk
        await self.coach.close()
        await asyncio.wait(sends)
        await self.start()

    def new_signals(self):
        flags = sorted(self.flags)[-3:]
        signals = [random_signal(self.rng, self.rng.random() < 0.3, flags) for _ in range(6)]
        earlier = [each for each in self.sent[-30:] if each["subject"] in self.subjects]
        signals = [
            other_signal(self.rng, earlier) if self.rng.random() < 0.3 else s for s in signals
        ]
        # Words are read on threads, whose timing no seed controls, so those signals go alone.
        wordless = [
            s for s in signals if not s.keys() & {"text", "note", "preview", "goal", "title"}
        ]
        signals = wordless if signals[0] in wordless else signals[:1]
        for signal in signals:
            subject = self.flags.get(signal.get("flag")) or signal.get("subject")
            subject = subject or self.rng.choice(self.subjects)
            signal.update(subject=subject, id=f"signal-{len(self.sent)}")
            if self.rng.random() < 0.15:
                self.injected["late signal"] += 1
                hours = self.rng.choice([1, 30, 200, 400])
                signal["at"] = (self.clock.now() - timedelta(hours=hours)).isoformat()
            self.sent.append(signal)
        return signals

    def begin_sends(self, signals):
        return [asyncio.create_task(self.send(signal)) for signal in signals]

    async def send(self, signal):
        try:
            step = await self.coach.send(signal)
        except StoreError:
            return
        except SignalError as refusal:
            # The clock may have been put back since it was first tried, or the flag closed or raised.
            if refusal.field in ("at", "flag", "times") and signal["id"] not in self.acknowledged:
                return
            raise
        self.note(step.effects)
        self.flags |= {e.flag: e.subject for e in step.effects if hasattr(e, "flag")}
        result = ([effect.id for effect in step.effects], step.status)
        assert self.acknowledged.setdefault(signal["id"], result) == result, "a repeat differed"

    def note(self, effects):
        for effect in effects:
            names = (getattr(effect, field, None) for field in ("machine", "event"))
            self.reached.update(name for name in names if isinstance(name, str))
            self.reached.update(effect.keys if effect.kind == "message" else ())
            # A message's words may be deleted, and its sections overtaken.
            seen = (effect.subject, effect.at) if effect.kind == "message" else effect
            assert self.named.setdefault(effect.id, seen) == seen, (
                f"two effects: {self.named[effect.id]!r} {seen!r}"
            )

    async def send_together(self):
        sends = self.begin_sends(self.new_signals())
        when, victim = self.rng.choice([None, None, "queued", "mid-commit"]), self.rng.choice(sends)
        if when and len(sends) > 1:
            self.injected[f"cancel {when}"] += 1
            if when == "queued":
                await asyncio.sleep(0)
                victim.cancel()
            else:
                self.store.during_write = victim.cancel
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, Exception):
                raise outcome

    async def send_again(self):
        if recent := self.sent[self.repeatable_from :][-20:]:
            self.injected["duplicate"] += 1
            signal = self.rng.choice(recent)
            await asyncio.gather(self.send(signal), self.send(signal))

    async def move_clock(self):
        how = self.rng.choices(["on time", "downtime", "backwards"], [5, 2, 1])[0]
        self.injected[f"clock {how}"] += 1
        span = timedelta(minutes=self.rng.choice([1, 40, 400, 1500, 5000]))
        if how == "on time":
            with contextlib.suppress(StoreError):
                await self.coach.advance(span)
            self.latest = max(self.latest, self.clock.now() + span)
        else:
            self.clock.set(span if how == "downtime" else -span)
        self.latest = max(self.latest, self.clock.now())

    async def wrong_clock(self):
        """The clock leaps ahead and comes back, with only timers firing or with signals too."""
        with_signals = self.rng.random() < 0.4
        self.injected["wrong clock, signals" if with_signals else "wrong clock, timers"] += 1
        runtime = runtime_of(self.coach)
        self.clock.set(self.latest)
        await self.until_stored(runtime.fire_due)
        names = await self.known()
        before = [await self.coach.status(name) for name in names]
        self.clock.set(timedelta(days=self.rng.choice([1, 20, 365])))
        self.store.fault = self.rng.choice([None, "roll back", "lose the answer"])
        with contextlib.suppress(StoreError):
            await runtime.fire_due()
        if with_signals:
            await self.send_together()
        self.clock.set(self.latest)
        if with_signals:
            await self.send_together()
        if self.rng.random() < 0.3:
            await self.coach.close()
            await self.start()
            runtime = runtime_of(self.coach)
        self.store.fault = self.rng.choice([None, "roll back", "lose the answer"])
        await self.until_stored(runtime.fire_due)
        if with_signals:
            self.repeatable_from = len(self.sent)
            for name in await self.known():
                await self.until_stored(
                    runtime.write, lambda tx, n=name: repair(tx, runtime.programs, n, runtime.now())
                )
        elif self.subjects == SUBJECTS:  # an earlier release's steps may come out differently
            after = [await self.until_stored(self.coach.status, name) for name in names]
            assert [*map(coachs_part, after)] == [*map(coachs_part, before)], "a leap left a trace"
        for name in names:
            history = await self.until_stored(self.coach.history, name)
            ahead = [e for e in history if e.at > self.latest]
            assert all(map(is_the_parcels, ahead)), "an effect was left in the future"
            self.spared.update(e.id for e in ahead)

    async def known(self):
        return [name for name in await self.coach.subjects() if name in self.subjects]

    async def until_stored(self, call, *arguments):
        for _ in range(10):
            with contextlib.suppress(StoreError):
                return await call(*arguments)
        return await call(*arguments)

    async def back_up_or_restore(self):
        """Copies every row, or puts the copy back. What came after it is lost, but not its ids."""

        def copy(tx):
            return {
                n: tx.execute(f"SELECT {','.join(t.columns)} FROM {n}") for n, t in TABLES.items()
            }

        def put_back(tx):
            for name, table in TABLES.items():
                tx.execute(f"DELETE FROM {name}")
                tx.insert(name, list(table.columns), rows[name])

        if self.backup is None:
            rows = await self.store.read(copy)
            self.backup = rows, dict(self.acknowledged), list(self.delivered)
            return
        self.injected["restore"] += 1
        (rows, self.acknowledged, self.delivered), self.backup = self.backup, None
        self.repeatable_from = len(self.sent)
        await self.store.store.write(put_back)
        await self.coach.close()
        await self.start()

    async def fail_over(self):
        self.store.read_only_for = self.rng.randint(1, 5)
        await self.send_together()

    async def consume(self, stall=True):
        """Takes some effects, acknowledges fewer, and walks away."""
        patience = self.rng.randint(1, 60) if stall else float("inf")
        stream = self.coach.effects(CONSUMER, follow=False)
        with contextlib.suppress(StoreError):
            async with contextlib.aclosing(stream):
                async for effect in stream:
                    self.delivered.append(effect)
                    self.note([effect])
                    if self.rng.random() < 0.1:
                        await self.coach.ack(CONSUMER, effect.id)
                    if (patience := patience - 1) == 0:
                        self.injected["stalled consumer"] += 1
                        break
        # A lease that a failed write left behind would take real seconds to run out.
        await self.store.store.write(lambda tx: tx.execute("UPDATE consumers SET reader = NULL"))

    async def check(self):
        end = self.latest + timedelta(days=2)
        await self.coach.advance(end)
        read = runtime_of(self.coach).read
        entries = await read(lambda tx: [e for s in self.subjects for e in read_entries(tx, s)])
        stored = Counter(e.signal_id for e in entries if (e.signal_id or "").startswith("signal-"))
        assert not self.acknowledged.keys() - stored.keys(), "an acknowledged signal is missing"
        assert set(stored.values()) == {1}, "a signal took effect twice"
        timers = await read(lambda tx: tx.execute("SELECT due_at FROM timers"))
        assert all(due is None or due > end.timestamp() for (due,) in timers), "a timer was lost"
        if self.subjects == SUBJECTS:
            await assert_journal_rebuilds(self.coach, self.spared)
        await self.consume(stall=False)
        first_seen = defaultdict(dict)
        for effect in self.delivered:
            first_seen[effect.subject][effect.id] = effect.kind
        live = {i for (i,) in await read(lambda tx: tx.execute("SELECT id FROM outbox WHERE live"))}
        for subject in await self.known():
            history = await self.coach.history(subject)
            self.note(history)
            owed = [e.id for e in history if e.kind != "message" and e.id in live]
            got = [i for i, kind in first_seen[subject].items() if kind != "message" and i in live]
            opened = {e.flag for e in history if getattr(e, "event", "") == "flag_opened"}
            listed = {flag.flag for flag in await self.coach.flags(subject)}
            assert self.subjects != SUBJECTS or listed <= opened, "a flag was never announced"
            assert got == owed, f"missed, or out of order: {sorted(set(got) ^ set(owed))}"
        for earlier, later in pairwise(entries):
            assert later.revision in (1, earlier.revision + 1), "the journal has a gap"
        return entries
