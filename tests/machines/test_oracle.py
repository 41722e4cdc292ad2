"""Random machines behave as they do in Sismic, a statechart interpreter that shares no code with us.

Sismic chooses the edge, decides which states are left and entered, orders the actions, keeps the
time since each state was entered, and evaluates the expressions as Python. `Oracle` translates
two things, because Handrail differs on purpose:

- An edge from a parent to a state inside it does not leave the parent. In Sismic it would. So the
  parent's edge is only chosen there, and the move is then made from the active innermost state.
- A timer goes off once for each entry. Sismic's `after` stays true, so a timer is marked as spent.

HANDRAIL_ORACLE_MACHINES sets how many machines are tried, and `pytest -s` prints what they covered.
"""

import os
import random
from collections import Counter
from datetime import datetime, timedelta
from itertools import count
from types import SimpleNamespace

from sismic.interpreter import Interpreter
from sismic.model import BasicState, CompoundState, Statechart, Transition

from handrail import Controller, VirtualClock

MACHINES = int(os.environ.get("HANDRAIL_ORACLE_MACHINES", "60"))
SIGNALS_FOR_EACH = 40
START = datetime.fromisoformat("2025-01-06T09:00Z")
MINUTE = timedelta(minutes=1)

DATA = {"x": 0, "y": 1, "flag": False}
SIGNALS = {name: {"n": "integer", "colour": ["red", "blue"]} for name in ("a", "b", "c")}
GUARDS = ["x < y", "x % 2 == 0", "flag", "not flag or y > 3", "1 <= x < 5 and y != 2"]
SIGNAL_GUARDS = ["signal.n > x", "signal.n in [1, 2, 3]", "signal.colour == 'red' and not flag"]
# Several of these give another result unless every right side is read first.
SETS = [{"x": "(x + 1) % 7"}, {"x": "y", "y": "x"}, {"flag": "not flag", "y": "abs(x - y)"}]
SIGNAL_SETS = [{"x": "signal.n", "y": "max(x, 2)"}, {"flag": "signal.colour == 'blue'"}]


def random_machine(rng):
    """As a TOML file would give it. Each action emits a tag of its own, and the data."""
    tables, tags, levels = {}, count(), rng.randint(1, 4)

    def holder(level):
        states = {}
        for _ in range(rng.randint(2 if level == 1 else 1, 3)):
            name = f"s{next(tags)}"
            nests = level < levels and rng.random() < 0.6
            states[name] = tables[name] = holder(level + 1) if nests else {}
        return {"initial": rng.choice(list(states)), "states": states}

    def actions():
        shown = {name: name for name in DATA}
        return [{"emit": f"e{next(tags)}", "with": shown} for _ in range(rng.choice((0, 1, 1, 2)))]

    def edge(source, guards, sets):
        found = {"do": actions()}
        if rng.random() < 0.6:
            found["if"] = rng.choice(guards)
        if rng.random() < 0.6:
            found["set"] = rng.choice(sets)
        if rng.random() < 0.8:
            found["to"] = source if rng.random() < 0.1 else rng.choice(list(tables))
        return found

    top = holder(1)
    for name, table in tables.items():
        table["enter"], table["exit"] = actions(), actions()
        table["on"] = {
            signal: [
                edge(name, GUARDS + SIGNAL_GUARDS, SETS + SIGNAL_SETS)
                for _ in range(rng.randint(1, 3))
            ]
            for signal in SIGNALS
            if rng.random() < 0.6
        }
        table["after"] = [
            {"wait": f"{rng.randint(1, 6)}m", **edge(name, GUARDS, SETS)}
            for _ in range(rng.choice((0, 0, 1, 1, 2)))
        ]
    return {"name": "subject_of_test", "data": DATA, "signals": SIGNALS, **top}


def emitting(actions):
    return [f"log(['event', {action['emit']!r}, x, y, flag])" for action in actions]


class Oracle:
    """The same machine in Sismic. Its clock counts minutes."""

    def __init__(self, machine, covered):
        self.log, self.covered, self.kinds = [], covered, {}
        self.waits, self.entered_at = {}, {}
        self.chart, self.numbers = Statechart("oracle"), count(1)
        self.chart.add_state(CompoundState("root", machine["initial"]), None)
        for name, table in list(self.add_states(machine, "root")):
            for signal, edges in table["on"].items():
                for position, edge in enumerate(edges):
                    self.add_edge(name, edge, signal, edge.get("if"), -position)
            for position, edge in enumerate(table["after"]):
                self.add_timer(name, position, edge)
        context = {**DATA, "log": self.note, "spent": set(), "inward": None}
        self.run = Interpreter(self.chart, initial_context=context)

    def add_states(self, holder, parent):
        for name, table in holder.get("states", {}).items():
            timers = {(name, position) for position in range(len(table["after"]))}
            code = {
                "on_entry": "\n".join(
                    [f"spent.difference_update({[*timers]})", *emitting(table["enter"])]
                ),
                "on_exit": "\n".join(emitting(table["exit"])),
            }
            nests = "states" in table
            state = (
                CompoundState(name, table["initial"], **code) if nests else BasicState(name, **code)
            )
            self.chart.add_state(state, parent)
            yield name, table
            yield from self.add_states(table, name)

    def add_timer(self, source, position, edge):
        timer = (source, position)
        self.waits[timer] = int(edge["wait"].removesuffix("m"))
        due = f"after({self.waits[timer]}) and {timer} not in spent"
        guard, spend = f"{due} and ({edge.get('if', True)})", f"spent.add({timer})"
        self.add_edge(source, edge, None, guard, -2 * position, spend)
        self.add(source, None, None, due, [spend], -2 * position - 1)

    def add_edge(self, source, edge, signal, guard, priority, first="pass"):
        to, changes = edge.get("to"), edge.get("set")
        action = [f"{', '.join(changes)} = {', '.join(changes.values())}"] if changes else []
        action += ["log(['transition'])"] * bool(to) + emitting(edge["do"])
        inside = self.chart.descendants_for(source)
        if to in inside:
            number = next(self.numbers)
            chosen = self.add(source, None, signal, guard, [first, f"inward = {number}"], priority)
            for leaf in self.chart.leaf_for(inside):
                self.add(leaf, to, None, f"inward == {number}", ["inward = None", *action], 1)
        else:
            chosen = self.add(source, to, signal, guard, [first, *action], priority)
        kinds = {
            "by a timer": signal is None,
            "not the first in its list": priority < 0,
            "with no `to`": to is None,
            "to its own state": to == source,
            "on a parent": bool(inside),
            "from a parent to a state inside it": to in inside,
            "to a parent": bool(to and self.chart.children_for(to)),
            "to a state that holds its own": to in self.chart.ancestors_for(source),
            "at the fourth level": len(self.chart.ancestors_for(source)) == 4,
        }
        self.kinds[id(chosen)] = ["edges taken", *(kind for kind in kinds if kinds[kind])]

    def add(self, source, target, event, guard, action, priority):
        transition = Transition(source, target, event, guard, "\n".join(action), priority)
        self.chart.add_transition(transition)
        return transition

    def note(self, entry):
        self.log.append([int(self.run.time), *entry])

    @property
    def state(self):
        return self.run.configuration[-1]

    @property
    def data(self):
        return {name: self.run.context[name] for name in DATA}

    @property
    def next_timer(self):
        """A timer that outlived its state would find no edge, and so would show only here."""
        active, spent = self.run.configuration, self.run.context["spent"]
        due = [
            START + (self.entered_at[state] + wait) * MINUTE
            for (state, position), wait in self.waits.items()
            if state in active and (state, position) not in spent
        ]
        return min(due, default=None)

    def settle(self):
        while True:
            before, noted = self.run.configuration, len(self.log)
            if (step := self.run.execute_once()) is None:
                return
            self.entered_at.update(dict.fromkeys(step.entered_states, step.time))
            if step.event and not step.transitions:
                self.note(["answer", "no_edge"])
            for taken in step.transitions:
                self.covered.update(self.kinds.get(id(taken), ()))
            for entry in self.log[noted:]:
                if entry[1] == "transition":
                    entry.extend([before[-1], self.state])
                    self.covered["moves"] += 1

    def send(self, signal):
        self.run.context["signal"] = SimpleNamespace(**signal)
        self.run.queue(signal["type"])
        self.settle()

    def wait(self, minutes):
        for _ in range(minutes):
            self.run.clock.time += 1
            self.settle()


def as_logged(effect):
    shown = {"event": ("event", *DATA), "transition": ("source", "target"), "answer": ("code",)}
    fields = [getattr(effect, name) for name in shown[effect.kind]]
    return [(effect.at - START) / MINUTE, effect.kind, *fields]


async def compare(seed, covered):
    rng = random.Random(seed)
    machine = random_machine(rng)
    oracle = Oracle(machine, covered)
    async with Controller(":memory:", machines=[machine], clock=VirtualClock(START)) as coach:
        for number in range(SIGNALS_FOR_EACH):
            colour = rng.choice(("red", "blue"))
            signal = {"type": rng.choice(list(SIGNALS)), "n": rng.randrange(7), "colour": colour}
            oracle.send(signal)
            status = (await coach.send(signal)).status
            if minutes := rng.choice((0, 0, 1, 2, 7)):
                oracle.wait(minutes)
                await coach.advance(minutes * MINUTE)
                status = await coach.status()
            ours = status.machines[machine["name"]]
            where = f"seed {seed}, signal {number}"
            assert (ours.state, ours.data) == (oracle.state, oracle.data), where
            assert status.next_timer == oracle.next_timer, where
        assert list(map(as_logged, await coach.history())) == oracle.log, f"seed {seed}"
    covered.update(machines=1, effects=len(oracle.log))


async def test_random_machines_give_the_same_states_data_and_order_of_actions():
    covered = Counter()
    for seed in range(MACHINES):
        await compare(seed, covered)
    print(dict(covered))
    assert len(covered) == 13, "some kind of edge was never taken"
    assert min(covered.values()) >= MACHINES
