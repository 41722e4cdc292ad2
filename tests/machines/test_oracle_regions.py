"""Random charts with regions and history behave as they do in python-statemachine.

Both read the same SCXML. Every entry, exit and transition folds its own number into `trail`, so
equal trails mean the same actions in the same order. That library does not keep states in document
order, as the standard asks, so the test puts them in order for it.

HANDRAIL_ORACLE_MACHINES sets how many charts are tried.
"""

import os
import random
from collections import Counter
from itertools import count
from xml.etree.ElementTree import Element, SubElement, tostring

from statemachine.io import load
from statemachine.orderedset import OrderedSet

from handrail.fsm.inputs import Received
from handrail.fsm.setup import Setup

MACHINES = int(os.environ.get("HANDRAIL_ORACLE_MACHINES", "30"))
EVENTS = "abcd"


def random_chart(rng):
    root = Element("scxml", xmlns="http://www.w3.org/2005/07/scxml", datamodel="python", name="m")
    SubElement(SubElement(root, "datamodel"), "data", id="trail", expr="0")
    numbers, above = count(1), {}

    def mark(element):
        fold = f"(trail * 31 + {next(numbers)}) % 1000003"
        SubElement(element, "assign", location="trail", expr=fold)

    def add(parent, path, tag):
        state = SubElement(parent, tag, id=f"s{next(numbers)}")
        above[state] = path
        for hook in ("onentry", "onexit"):
            mark(SubElement(state, hook))
        if tag == "parallel" or (len(path) < 3 and rng.random() < 0.7 - 0.1 * len(path)):
            children = [add(state, (*path, state), kind(path)) for _ in range(rng.randint(2, 3))]
            if tag == "state":
                state.set("initial", rng.choice(children).get("id"))
            if rng.random() < 0.6:
                depth = rng.choice(("shallow", "deep"))
                history = SubElement(state, "history", id=f"h{next(numbers)}", type=depth)
                SubElement(history, "transition", target=rng.choice(children).get("id"))
                above[history] = (*path, state)
        return state

    def kind(path):
        return "parallel" if len(path) < 2 and rng.random() < 0.3 else "state"

    top = [add(root, (), tag) for tag in ("parallel", "state", kind(()))]
    root.set("initial", top[0].get("id"))
    for state in (each for each in above if each.tag != "history"):
        for event in rng.sample(EVENTS, rng.randint(0, 3)):
            near = [each for each in above if above[each] == above[state]]
            inside = [each for each in above if state in above[each]]
            target = rng.choice(rng.choice((near, near, inside or near, [*above])))
            if target.get("type") == "deep" and above[target][-1] in above[state]:
                continue  # the standard would enter states that it has not left
            edge = SubElement(state, "transition", event=event)
            if rng.random() < 0.9:
                edge.set("target", target.get("id"))
                if state.tag == "state" and state in above[target] and rng.random() < 0.7:
                    edge.set("type", "internal")
            if rng.random() < 0.3:
                edge.set("cond", "trail % 2 == 0")
            if target.tag != "history":  # the library would run the action twice
                mark(edge)
    return tostring(root, encoding="unicode")


def compare(seed, path, covered):
    rng = random.Random(seed)
    path.write_text(random_chart(rng), encoding="utf-8")
    chart = load(path, trusted=True)
    for each in chart.states_map.values():
        each.document_order = int(each.id[1:])
    theirs, program = chart(), Setup.of(None, path).program()
    machine, state = program.own["m"], program.new_state("me", 0.0)
    for number in range(25):
        event = rng.choice(EVENTS)
        theirs.configuration = OrderedSet(
            sorted(theirs.configuration, key=lambda s: s.document_order)
        )
        theirs.send(event)
        turn = program.decide(state, Received(0.0, 0.0, program.parse({"type": event})))
        ours, where = state.machines["m"], f"seed {seed}, event {number}"
        assert set(machine.active(ours)) == {each.id for each in theirs.configuration}, where
        assert ours.data.trail == theirs.model.trail, where
        moves = [effect for effect in turn.effects if effect.kind == "transition"]
        covered.update(moves=len(moves), together=len(moves) > 1, remembered=bool(ours.history))
        state = program.decode(program.encode(state))


def test_random_charts_give_the_same_states_and_order_of_actions(tmp_path):
    covered = Counter()
    for seed in range(MACHINES):
        compare(seed, tmp_path / "m.scxml", covered)
    print(dict(covered))
    assert min(covered.values()) >= MACHINES / 2
