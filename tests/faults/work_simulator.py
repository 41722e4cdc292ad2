"""The simulator for jobs, sends, handlers and changes of definition, on two engines at once.

The seed chooses the signals and the faults. The engines' own timing decides where a fault lands.
"""

import asyncio
import contextlib
import random
import tempfile
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path

from handrail import GiveUp, StoreError, VirtualClock
from handrail.engine import runtime_of
from tests.faults.simulator import FaultyStore
from tests.support import MONDAY, assert_journal_rebuilds

SUBJECTS = tuple("abcdef")


def relay(version):
    """Each version renames the state that runs the job, and some change the job itself."""
    busy = f"busy_{version}"
    renamed = ", ".join(f'{n} = {{ busy_{n} = "{busy}" }}' for n in range(1, version))
    return f"""
        name = "relay"
        version = {version}
        initial = "idle"
        migrate = {{ {renamed} }}
        data = {{ next = "", carried = 0 }}
        signals = {{ go = {{ next = "label" }}, stop = {{}}, handed = {{ key = "label" }} }}
        states.idle.on.go = {{ to = "{busy}", set = {{ next = "signal.next" }} }}

        [states.{busy}]
        run.work = "carry"
        run.returns = {{ key = "label" }}
        run.retries = {1 + version // 2 % 2}
        run.backoff = "1m"
        on.stop = {{ to = "idle" }}
        on."carry.failed" = {{ to = "idle", do = {{ emit = "dropped" }} }}
        after = {{ wait = "1h", to = "idle" }}

        [states.{busy}.on."carry.done"]
        to = "idle"
        set = {{ carried = "carried + 1" }}
        do = [{{ send = "handed", to = "next", with = {{ key = "signal.key" }} }}, {{ emit = "carried" }}]
    """


class WorkSimulator:
    def __init__(self, db, seed, engine_class):
        self.db, self.seed, self.engine_class = db, seed, engine_class
        self.rng, self.clock = random.Random(seed), VirtualClock(MONDAY)
        self.engines, self.version = [None, None], 1
        self.injected, self.reached = Counter(), set()
        self.attempts = defaultdict(list)  # by job
        self.handled = defaultdict(dict)  # by subject, its events' ids as first handled
        self.folder = tempfile.TemporaryDirectory()

    @property
    def faults(self):
        return self.injected.total()

    async def run(self, rounds):
        """Raises AssertionError if a promise was broken."""
        actions = {self.send: 10, self.move_clock: 4, self.restart: 2, self.redefine: 1}
        with self.folder:
            for place in (0, 1):
                await self.start(place)
            try:
                for number in range(rounds):
                    place = self.rng.randrange(2)
                    faults = [None, "roll back", "lose the answer"]
                    self.store(place).fault = self.rng.choices(faults, [2, 1, 1])[0]
                    [action] = self.rng.choices(list(actions), list(actions.values()))
                    await (self.redefine if number == rounds // 2 else action)(place)
                for place in (0, 1):
                    await self.restart(place)
                await self.check()
            finally:
                for engine in self.engines:
                    await engine.close()

    def store(self, place):
        return runtime_of(self.engines[place]).store

    async def start(self, place):
        (path := Path(self.folder.name, "relay.toml")).write_text(relay(self.version))
        engine = self.engines[place] = self.engine_class(self.db, machines=[path], clock=self.clock)
        runtime = runtime_of(engine)
        runtime.store = FaultyStore(runtime.store, self.injected)
        engine.work("carry")(self.carry)
        engine.on(("carried", "dropped")[place], concurrency=3)(self.handle)
        await engine.open()

    async def carry(self, job):
        self.attempts[job.id].append(job.attempt)
        fate = random.Random(f"{self.seed} {len(self.attempts)} {job.attempt}")
        await asyncio.sleep(fate.choice([0, 0, 0.02]))
        if error := fate.choice([None, None, None, ConnectionError, ConnectionError, GiveUp]):
            raise error
        return {"key": job.id}

    async def handle(self, event):
        if random.Random(f"{event.id} {self.clock.now()}").random() < 0.1:
            raise ConnectionError
        self.handled[event.subject][event.id] = event.event

    async def send(self, place):
        def signal(subject):
            going = {"type": "go", "next": self.rng.choice(SUBJECTS)}
            return {"subject": subject, **(going if self.rng.random() < 0.8 else {"type": "stop"})}

        sends = [self.engines[place].send(signal(each)) for each in self.rng.sample(SUBJECTS, 3)]
        for outcome in await asyncio.gather(*sends, return_exceptions=True):
            if isinstance(outcome, Exception) and not isinstance(outcome, StoreError):
                raise outcome

    async def move_clock(self, place):
        span = timedelta(seconds=self.rng.choice([0, 70, 400, 4000]))
        if self.rng.random() < 0.3:
            self.injected["clock downtime"] += 1
            self.clock.set(span)
        with contextlib.suppress(StoreError):
            await self.engines[place].advance(span)

    async def restart(self, place):
        self.injected["restart"] += 1
        await self.send(place)
        await asyncio.sleep(self.rng.choice([0, 0.005, 0.02]))
        self.store(place).dead = self.rng.random() < 0.7  # a crash: nothing more reaches the disk
        await self.engines[place].close()
        # Its lease would take real seconds to run out. The other's goes too, as in a long stall.
        await self.store(1 - place).store.write(lambda tx: tx.execute("DELETE FROM workers"))
        await self.start(place)

    async def redefine(self, place):
        """The other engine goes on, with jobs of the old definition under way."""
        self.injected["new definition"] += 1
        self.version += 1
        await self.send(1 - place)
        await self.restart(place)

    async def check(self):
        engine = self.engines[0]
        for place in (0, 1):
            self.store(place).fault = None
        async with asyncio.timeout(60):
            await engine.advance(timedelta(hours=2))
            while await runtime_of(engine).read(is_pending):
                for each in self.engines:
                    await each.advance(timedelta(minutes=2))
        await assert_journal_rebuilds(engine)
        sent, received = defaultdict(list), defaultdict(list)
        for subject in await engine.subjects():
            history, signals = await engine.history(subject), await engine.export(subject)
            of_kind = {k: [e for e in history if e.kind == k] for k in {e.kind for e in history}}
            jobs = {job.id for job in of_kind.get("job", ())}
            cancelled = {each.job for each in of_kind.get("job_cancelled", ())}
            ended = Counter(each["job"] for each in signals if "job" in each)
            assert set(ended.values()) <= {1}, "a result was taken twice"
            assert jobs - cancelled <= ended.keys() <= jobs, "a job was lost"
            assert ended.keys() <= self.attempts.keys(), "a job ended without running"
            done = {each["job"] for each in signals if each["type"] == "carry.done"} - cancelled
            assert (await engine.status(subject)).machines["relay"].data["carried"] == len(done)
            for send in of_kind.get("send", ()):
                sent[subject, send.to].append(send.fields["key"])
            for each in (each for each in signals if each["type"] == "handed"):
                received[each["key"].partition("-")[0], subject].append(each["key"])
            events = {event.id: event.event for event in of_kind.get("event", ())}
            assert self.handled[subject] == events, "an event was not handled"
            for name in ("carried", "dropped"):
                handled = [i for i, event in self.handled[subject].items() if event == name]
                assert handled == sorted(handled), "events were handled out of order"
            self.reached.update(each["type"] for each in signals)
        by_origin = {(keys[0].partition("-")[0], to): keys for (_, to), keys in sent.items()}
        assert received == by_origin, "a send was lost, doubled or out of order"


def is_pending(tx):
    unread = "SELECT 1 FROM consumers, handrail_store WHERE position < last_position"
    return tx.execute(f"SELECT 1 FROM deliveries UNION ALL {unread}")
