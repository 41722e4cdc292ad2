"""What a database keeps of a Python machine: its shape, and none of its code.

A process that was not given the machine builds a stand-in from this. It can check signals, draw
the machine and keep to its restrictions, but it cannot run it.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NoReturn

import msgspec
from pydantic_core import to_jsonable_python

from handrail.fsm.actions import Action, Guard, raise_, words_of
from handrail.fsm.errors import MachineMissingError
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.parts import ANYWHERE, Work
from handrail.fsm.triggers import Inner, Occasion, Timer, TriggerLike
from handrail.fsm.turn import Turn
from handrail.fsm.values import FieldSpec, Type, declared


def missing(name: str) -> MachineMissingError:
    cause = "is written in Python, and this process was not given it, or has an older version"
    return MachineMissingError(name, f"{cause}; pass it with machines= or as --machine module:name")


def _unavailable(turn: Turn[Any]) -> NoReturn:
    raise missing(turn.machine.name)


def shape_of(machine: Machine[Any]) -> dict[str, Any]:
    """Any machine as a database keeps it: its file's table, or else its outline."""
    if machine.definition is None:
        return {"outline": machine.outline or outline_of(machine)}
    return {"table": to_jsonable_python(machine.definition)}


def outline_of(machine: Machine[Any]) -> dict[str, Any]:
    outline = {
        "name": machine.name,
        "version": machine.version,
        "initial": _one_or_all(machine.root.initials),
        "params": {name: declared(value) for name, value in machine.params.items()},
        "data": msgspec.to_builtins(machine.data()) if machine.data else None,
        "signals": {
            name: {key: _spec(field) for key, field in fields.items()}
            for name, fields in machine.signals.items()
        },
        "messages": machine.messages,
        "protocols": machine.protocols,
        "outranks": machine.outranks,
        "migrate": machine.migrate,
        "promises": [promise.words for promise in machine.promises],
        "settles": machine.settles,
        "silent": machine.silent,
        **_if_any(subjects=machine.subjects, migrate_data=[*machine.migrate_data]),
        "states": [_state_outline(state) for state in machine.top],
        "edges": [
            {
                "source": ANYWHERE if edge.anywhere else edge.sources,
                "on": [on.key for on in edge.on],
                "to": _one_or_all(edge.targets),
                "when": edge.guard and edge.guard.words,
                "do": [*map(words_of, edge.do)],
                "name": edge.name,
                "set": edge.set and words_of(edge.set),
                **_if_any(reenter=edge.reenter),
            }
            for edge in machine.edges
        ],
    }
    plain: dict[str, Any] = to_jsonable_python(outline)
    return plain


def _if_any(**parts: object) -> dict[str, object]:
    """What is not used is left out, so that an outline changes only when its machine does."""
    return {key: part for key, part in parts.items() if part}


def _one_or_all(names: tuple[str, ...]) -> object:
    return names if len(names) > 1 else next(iter(names), None)


def _work_outline(work: Work) -> dict[str, Any]:
    times = {"backoff": _written(work.backoff), "timeout": _written(work.timeout)}
    return vars(work) | times | {"arguments": dict.fromkeys(work.arguments)}


def _written(duration: object) -> object:
    if isinstance(duration, timedelta):
        return f"{duration.total_seconds():.6f}s"
    return None if callable(duration) else duration


def _spec(field: Type) -> FieldSpec:
    if field.labels:
        return "label?" if field.optional else field.labels
    return field.kind + "?" * field.optional


def _state_outline(state: State[Any]) -> dict[str, Any]:
    return {
        "name": state.name,
        "enter": [*map(words_of, state.enter)],
        "exit": [*map(words_of, state.exit)],
        "timers": [_timer_outline(timer) for timer in state.timers],
        "states": [_state_outline(child) for child in state.states],
        "initial": _one_or_all(state.initials),
        "final": state.final,
        "restricts": state.restricts,
        **_if_any(parallel=state.parallel, history=state.history, to=state.to),
        **_if_any(run=state.run and _work_outline(state.run)),
    }


def _timer_outline(timer: Timer) -> dict[str, Any]:
    return {
        "name": timer.name,
        "kind": "at" if timer.at else "wait" if timer.silence is None else "silence",
        "duration": _written(timer.duration),
        "label": timer.words,
        **_if_any(resumes=timer.resumes),
    }


def stand_in(outline: Mapping[str, Any], occasions: Mapping[str, Occasion]) -> Machine[Any]:
    triggers: dict[str, TriggerLike] = {each.key: each for each in (*occasions.values(), *Inner)}

    def actions(words: list[str]) -> list[Callable[[Any], object]]:
        verbs = (each.partition("raise ") for each in words)
        return [
            Action(_unavailable, before + verb + name) if before else raise_(name)
            for before, verb, name in verbs
        ]

    def state(kept: Mapping[str, Any]) -> State[Any]:
        timers = [
            Timer(
                each["name"],
                label=each["label"],
                resumes=each.get("resumes", False),
                **{each["kind"]: each["duration"] or _unavailable},
            )
            for each in kept["timers"]
        ]
        triggers.update({timer.key: timer for timer in timers})
        parts = {
            "enter": actions(kept["enter"]),
            "exit": actions(kept["exit"]),
            "timers": timers,
            "run": kept.get("run") and Work(**kept["run"]),
            "states": [*map(state, kept["states"])],
        }
        return State(**{**kept, **parts})

    states = [*map(state, outline["states"])]
    awaited = dict.fromkeys(key for each in outline["edges"] for key in each["on"])
    of_no_state = [Timer(key[1:]) for key in awaited if key[0] == ":" and key not in triggers]
    triggers |= {timer.key: timer for timer in of_no_state}

    def edge(kept: Mapping[str, Any]) -> Edge[Any]:
        parts = {
            "on": [triggers.get(key, key) for key in kept["on"]],
            "when": kept["when"] and Guard(_unavailable, kept["when"]),
            "do": actions(kept["do"]),
            "set": kept["set"] and Action(_unavailable, kept["set"], "set"),
        }
        return Edge(**{**kept, **parts})

    parts = {
        "states": states,
        "timers": of_no_state,
        "edges": [*map(edge, outline["edges"])],
        "migrate": {int(version): moves for version, moves in outline["migrate"].items()},
        "promises": [Guard(_unavailable, words) for words in outline["promises"]],
        "migrate_data": dict.fromkeys(outline.get("migrate_data", ()), _unavailable),
        "data": None,  # its instances' values are kept as they are
    }
    machine: Machine[Any] = Machine(**{**outline, **parts})
    machine.outline, machine.is_stand_in = outline, True
    return machine
