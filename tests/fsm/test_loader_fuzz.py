"""A damaged definition is refused in plain words, or it loads, runs and can be stored."""

import json
import math
import os
import random
import tomllib
from contextlib import suppress
from copy import deepcopy
from datetime import date

import msgspec

from handrail.fsm.errors import MachineError, MachineFailedError
from tests.fsm.support import APPROVAL, FLARE, Run, program_of, timer_keys

ROUNDS = int(os.environ.get("HANDRAIL_FUZZ_ROUNDS", "400"))
TABLES = [tomllib.loads(APPROVAL), tomllib.loads(FLARE)]
ODD_VALUES = [0, 1, -1, 0.5, 1e308, 2**53, 10**5000, math.nan, True, None, date.min, b"x", "", " "]
ODD_VALUES += ["{", "\0", "\ud800", "\x1b[2J", "a.b", "x" * 300, [], [[]], [{}], [1, "a"], {}]
ODD_KEYS = [1, None, "", "0", "1", "a.b", "é", "\ud800", "state", "self", "class", "model_x", "id"]
NUMBERS = ["flares", "worst", "signal.pain", "signal.mood", "status.streak", "0", "2", "-0.5"]
NUMBERS += ["1e308", "9007199254740992"]
OTHERS = ["where", "seen", "steps", "warned", "state", "status.troubles", "'calm'", "[1]", "true"]
NUMBER_FORMS = [f"({{}} {sign} {{}})" for sign in ("+", "-", "*", "/", "//", "%", "**")]
NUMBER_FORMS += ["-{}", "abs({})", "min({}, {})", "max({}, {})"]
TESTS = ["{} < {}", "{} == {}", "{} != {} >= {}", "{} in steps", "{} not in {}"]


def slots(holder):
    for key, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        yield holder, key
        if isinstance(value, dict | list):
            yield from slots(value)


def damage(rng, tables):
    every = [slot for table in tables for slot in slots(table)]
    (holder, key), (donor, other) = rng.choice(every), rng.choice(every)
    match rng.randrange(5):
        case 0:
            del holder[key]
        case 1:
            holder[key] = deepcopy(rng.choice(ODD_VALUES))
        case 2 if isinstance(holder, dict):
            holder[rng.choice([other, rng.choice(ODD_KEYS)])] = holder.pop(key)
        case 3 if isinstance(holder, dict):
            holder[other] = deepcopy(donor[other])
        case _:
            holder[key] = deepcopy(donor[other])


def number(rng, depth=3):
    """Now and then it is not one."""
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(OTHERS if rng.random() < 0.04 else NUMBERS)
    return rng.choice(NUMBER_FORMS).format(number(rng, depth - 1), number(rng, depth - 1))


def condition(rng):
    first, second = (rng.choice(TESTS).format(*(number(rng, 2) for _ in "abc")) for _ in "ab")
    return rng.choice([first, first, f"not {first}", f"{first} or {second}"])


def field_value(rng, found):
    usual = {"number": [0.0, -2.5, 8.0, 60.0, 1e308], "integer": [0, 2**53], "bool": [True, False]}
    return rng.choice(found.labels or usual.get(found.kind, ["", "knee"]))


def exercise(rng, program):
    run, machines = Run(program), program.machines.values()
    timers = (key for machine in program.machines.values() for key in timer_keys(machine))
    keys = sorted({*program.listeners, *timers})
    for key in rng.choices(keys, k=12) if keys else ():
        with suppress(MachineFailedError):
            if key in program.signals:
                fields = {k: v for m in machines for k, v in m.signals.get(key, {}).items()}
                turn = run.send(key, **{k: field_value(rng, v) for k, v in fields.items()})
            else:
                turn = run.put(key)
            json.dumps([each.model_dump(exclude={"at"}) for each in turn.effects], allow_nan=False)
    for name, instance in run.subject.machines.items():
        if data_class := program.machines[name].data:
            stored = msgspec.json.encode(instance.data)
            assert msgspec.json.decode(stored, type=data_class) == instance.data


def loads(rng, tables):
    try:
        program = program_of(*tables)
    except MachineError as refused:
        assert all(line.isprintable() and len(line) < 2000 for line in refused.mistakes)
        return False
    definitions = [machine.definition for machine in program.machines.values()]
    stored = json.dumps(definitions, allow_nan=False, ensure_ascii=False, sort_keys=True).encode()
    assert json.loads(stored) == definitions == tables
    exercise(rng, program_of(*json.loads(stored)))
    return True


def test_damaged_definitions():
    loaded = 0
    for seed in range(ROUNDS):
        rng, tables = random.Random(seed), deepcopy(TABLES)
        for _ in range(rng.choice([1, 1, 2, 5])):
            damage(rng, tables)
        loaded += loads(rng, tables)
    assert ROUNDS / 40 < loaded < ROUNDS / 2


def test_random_expressions():
    loaded = 0
    for seed in range(ROUNDS // 2):
        rng, tables = random.Random(seed), deepcopy(TABLES)
        event = {"emit": "seen", "with": {"value": number(rng)}}
        changes = {rng.choice(["worst", "worst", "flares"]): number(rng)}
        edges = [{"if": condition(rng), "do": event}, {"set": changes}]
        tables[1]["states"]["calm"]["on"] = {"check_in": edges}
        loaded += loads(rng, tables)
    assert ROUNDS / 20 < loaded < ROUNDS / 2
