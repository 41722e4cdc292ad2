"""Random edits of a running machine are refused with their cure, or lose and repeat nothing.

The test knows which timer is which. Handrail sees only the files.
"""

import os
import random
import re
from collections import Counter
from copy import deepcopy
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count

from handrail import Engine, MachineError, VirtualClock

MACHINES = int(os.environ.get("HANDRAIL_EDITED_MACHINES", "25"))
CURES = r"under \[migrate\.|under \[migrate_data\.|give each of its timers a name|raise its version"
CURES += r"|migrate\.\d+\.\w+: unknown state"  # an earlier migration now leads nowhere


@dataclass
class Plan:
    """A machine that waits in one state, beside another region or not."""

    parallel: bool
    state: str = "s0"
    datum: str = "d0"
    scale: int = 1
    version: int = 1
    timers: dict = field(default_factory=dict)  # by the test's own number
    migrate: dict = field(default_factory=dict)
    migrate_data: dict = field(default_factory=dict)

    def table(self):
        state = {"after": [*self.timers.values()], "on": {"put": {"set": {self.datum: "signal.n"}}}}
        region = {"initial": self.state, "states": {self.state: state}}
        both = {"parallel": True, "states": {"idle": {}, "region": region}}
        return deepcopy(
            {"name": "m", "version": self.version, "initial": "top", "data": {self.datum: 0}}
            | {"signals": {"put": {"n": "integer"}}, "migrate": self.migrate}
            | {"migrate_data": self.migrate_data}
            | {"states": {"top": both if self.parallel else region}}
        )


class Editor:
    def __init__(self, rng):
        self.rng, self.numbers = rng, count(1)
        self.minutes = iter(rng.sample(range(1, 300), 100))

    def add(self, plan):
        number = next(self.numbers)
        event = self.rng.choice(("fee", f"e{number}"))
        plan.timers[number] = {"wait": f"{next(self.minutes)}m", "do": {"emit": event}}
        if self.rng.random() < 0.3:
            plan.timers[number]["name"] = f"t{number}"

    def remove(self, plan):
        if len(plan.timers) > 1:
            del plan.timers[self.rng.choice([*plan.timers])]

    def retime(self, plan):
        for timer in self.rng.sample([*plan.timers.values()], min(len(plan.timers), 2)):
            timer["wait"] = f"{next(self.minutes)}m"

    def redo(self, plan):
        self.rng.choice([*plan.timers.values()])["do"] = {"emit": f"e{next(self.numbers)}"}

    def name(self, plan):
        for number, timer in plan.timers.items():
            timer["name"] = f"t{number}"

    def reorder(self, plan):
        plan.timers = dict(self.rng.sample([*plan.timers.items()], len(plan.timers)))

    def rename_state(self, plan):
        old, plan.state = plan.state, f"s{next(self.numbers)}"
        if self.rng.random() < 0.7:
            plan.migrate[str(plan.version)] = {old: plan.state}
            plan.version += 1

    def change_data(self, plan):
        old, plan.datum = plan.datum, f"d{next(self.numbers)}"
        plan.version, plan.scale = plan.version + 1, plan.scale * 2
        if self.rng.random() < 0.7:
            moved = {"set": {plan.datum: f"old.{old} * 2"}, "drop": [old]}
            plan.migrate_data[str(plan.version - 1)] = moved


EDITS = ("add", "remove", "retime", "redo", "name", "reorder", "rename_state", "change_data")


async def edit_and_run(seed, database, outcomes):
    rng, clock = random.Random(seed), VirtualClock("2025-01-06T09:00Z")
    editor, plan, earlier = Editor(rng), Plan(parallel=rng.random() < 0.5), []
    for _ in range(3):
        editor.add(plan)
    began, fired, minute = {}, {}, 0

    async def run(engine, minutes):
        nonlocal minute
        subject = f"i{len(began)}"
        await engine.send({"subject": subject, "type": "put", "n": 7 * plan.scale})
        began[subject], fired[subject], minute = minute, {}, minute + minutes
        await engine.advance(timedelta(minutes=minutes))
        for subject, start in began.items():
            for number, timer in plan.timers.items():
                if start + int(timer["wait"][:-1]) <= minute:
                    fired[subject].setdefault(number, timer["do"]["emit"])
            events = [e.event for e in await engine.history(subject) if e.kind == "event"]
            assert Counter(events) == Counter(fired[subject].values()), (seed, subject)
            found = (await engine.status(subject)).machines["m"]
            assert (found.states[-1], found.data) == (plan.state, {plan.datum: 7 * plan.scale})

    async with Engine(database, machines=[plan.table()], clock=clock) as engine:
        await run(engine, rng.randrange(150))
    for last in (False,) * 5 + (True,):
        edit, edited = rng.choice((*EDITS, "stale")), deepcopy(plan)
        if edit == "stale":
            edited = rng.choice(earlier or [plan])
        else:
            getattr(editor, edit)(edited)
            if rng.random() < 0.5:
                editor.reorder(edited)
        try:
            await (engine := Engine(database, machines=[edited.table()], clock=clock)).open()
            assert edit != "stale" or edited.table() == plan.table(), seed
            earlier, plan = [*earlier, plan], edited
            outcomes[edit, "taken"] += 1
        except MachineError as refused:
            cured = all(re.search(CURES, line) for line in refused.mistakes)
            assert cured, (seed, refused.mistakes)
            await (engine := Engine(database, clock=clock)).open()
            goes_back = str(edited.table()) in (str(each.table()) for each in earlier)
            outcomes["stale" if goes_back else edit, "refused"] += 1
        try:
            await run(engine, 300 if last else rng.randrange(60))
        finally:
            await engine.close()


async def test_an_edit_is_refused_with_its_cure_or_loses_and_repeats_nothing(tmp_path):
    outcomes = Counter()
    for seed in range(MACHINES):
        await edit_and_run(seed, tmp_path / f"{seed}.db", outcomes)
    print(sorted(outcomes.items()))
    assert all(outcomes[edit, "taken"] for edit in EDITS)
    assert all(outcomes[edit, "refused"] for edit in ("stale", "rename_state", "change_data"))
    assert not any(outcomes[edit, "refused"] for edit in ("add", "remove", "reorder", "name"))
