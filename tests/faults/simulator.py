"""A seeded fault simulator: a real controller on a real store, with everything going wrong."""

import asyncio
import contextlib
import random
from collections import Counter, defaultdict
from datetime import timedelta
from itertools import pairwise

from handrail import Controller, SignalError, StoreError, VirtualClock
from handrail.controller import runtime_of
from handrail.persistence.journal import read_entries
from handrail.persistence.store import Store
from tests.support import MONDAY, assert_journal_rebuilds, random_signal

SUBJECTS = ("a", "b", "c")
CONSUMER = "pusher"


class FaultyStore(Store):
    """Fails the next write in the way that `fault` says. Once `dead`, it fails them all."""

    def __init__(self, store, injected):
        self.store, self.injected = store, injected
        self.fault = self.during_write = None
        self.dead = False

    async def write(self, work):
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
        result = await self.store.write(faulty)
        if fault == "lose the answer":
            raise StoreError("injected: committed, but the answer was lost")
        return result

    async def open(self):
        await self.store.open()

    async def close(self):
        await self.store.close()

    async def read(self, work):
        return await self.store.read(work)

    async def scrub(self, thorough):
        return await self.store.scrub(thorough)


class Simulator:
    def __init__(self, db, seed, store_type=FaultyStore):
        self.db, self.rng, self.store_type = db, random.Random(seed), store_type
        self.clock = VirtualClock(MONDAY)
        self.latest = MONDAY
        self.injected = Counter()
        self.sent = []
        self.acknowledged = {}  # signal id -> its first result
        self.delivered = []
        self.flags = {}  # flag id -> its subject, whether or not it is still open

    async def run(self, rounds):
        """Raises AssertionError if a promise was broken. Returns the journal."""
        actions = {
            self.send_together: 10,
            self.send_again: 3,
            self.move_clock: 6,
            self.consume: 2,
            self.restart: 1,
        }
        await self.start()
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

    async def start(self):
        self.coach = Controller(self.db, clock=self.clock)
        runtime = runtime_of(self.coach)
        self.store = runtime.store = self.store_type(runtime.store, self.injected)
        await self.coach.open()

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
        # Words are read on threads, whose timing no seed controls, so those signals go alone.
        wordless = [s for s in signals if not s.keys() & {"text", "note", "preview", "goal"}]
        signals = wordless if signals[0] in wordless else signals[:1]
        for signal in signals:
            subject = self.flags.get(signal.get("flag")) or self.rng.choice(SUBJECTS)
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
            # The clock may have been put back since the signal was first tried, or the flag closed.
            if refusal.field in ("at", "flag") and signal["id"] not in self.acknowledged:
                return
            raise
        self.flags |= {e.flag: e.subject for e in step.effects if hasattr(e, "flag")}
        result = ([effect.id for effect in step.effects], step.status)
        assert self.acknowledged.setdefault(signal["id"], result) == result, "a repeat differed"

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
        if self.sent:
            self.injected["duplicate"] += 1
            signal = self.rng.choice(self.sent[-20:])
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

    async def consume(self, stall=True):
        """Takes some effects, acknowledges fewer, and walks away."""
        patience = self.rng.randint(1, 60) if stall else float("inf")
        stream = self.coach.effects(CONSUMER, follow=False)
        with contextlib.suppress(StoreError):
            async with contextlib.aclosing(stream):
                async for effect in stream:
                    self.delivered.append(effect)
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
        entries = await read(lambda tx: [e for s in SUBJECTS for e in read_entries(tx, s)])
        stored = Counter(entry.signal_id for entry in entries if entry.signal_id)
        assert not self.acknowledged.keys() - stored.keys(), "an acknowledged signal is missing"
        assert set(stored.values()) == {1}, "a signal took effect twice"
        timers = await read(lambda tx: tx.execute("SELECT due_at FROM timers"))
        assert all(due is None or due > end.timestamp() for (due,) in timers), "a timer was lost"
        await assert_journal_rebuilds(self.coach)
        await self.consume(stall=False)
        first_seen = defaultdict(dict)
        for effect in self.delivered:
            first_seen[effect.subject][effect.id] = effect.kind
        for subject in await self.coach.subjects():
            owed = [e.id for e in await self.coach.history(subject) if e.kind != "message"]
            got = [name for name, kind in first_seen[subject].items() if kind != "message"]
            assert got == owed, "the consumer missed an effect, or got one out of order"
        for earlier, later in pairwise(entries):
            assert later.revision in (1, earlier.revision + 1), "the journal has a gap"
        return entries
