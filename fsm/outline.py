"""What a database keeps of a Python machine: its shape, and none of its code.

A process that was not given the machine builds a stand-in from this. It can check signals, draw
the machine and keep to its restrictions, but it cannot run it.
"""

from collections.abc import Callable, Mapping
from datetime import timedelta
from typing import Any, NoReturn

import msgspec
from pydantic_core import to_jsonable_python

from handrail.fsm.actions import Action, Guard, words_of
from handrail.fsm.errors import MachineMissingError
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.triggers import Occasion, Timer, TriggerLike
from handrail.fsm.turn import Turn
from handrail.fsm.values import FieldSpec, Type


def missing(name: str) -> MachineMissingError:
    cause = "is written in Python, and this process was not given it; pass it with machines= or as"
    return MachineMissingError(name, f"{cause} --machine module:name")


def _unavailable(turn: Turn[Any]) -> NoReturn:
    raise missing(turn.machine.name)


def outline_of(machine: Machine[Any]) -> dict[str, Any]:
    outline = {
        "name": machine.name,
        "version": machine.version,
        "initial": machine.initial,
        "params": machine.params,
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
        "states": [_state_outline(state) for state in machine.top],
        "edges": [
            {
                "source": edge.sources,
                "on": [on.key for on in edge.on],
                "to": edge.to,
                "when": edge.guard and edge.guard.words,
                "do": [*map(words_of, edge.do)],
                "name": edge.name,
                "set": edge.set and words_of(edge.set),
            }
            for edge in machine.edges
        ],
    }
    plain: dict[str, Any] = to_jsonable_python(outline)
    return plain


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
        "initial": state.initial,
        "final": state.final,
        "restricts": state.restricts,
    }


def _timer_outline(timer: Timer) -> dict[str, Any]:
    duration = timer.duration
    if isinstance(duration, timedelta):
        duration = f"{duration.total_seconds():.6f}s"
    return {
        "name": timer.name,
        "kind": "wait" if timer.silence is None else "silence",
        "duration": None if callable(duration) else duration,
        "label": timer.words,
    }


def stand_in(outline: Mapping[str, Any], occasions: Mapping[str, Occasion]) -> Machine[Any]:
    triggers: dict[str, TriggerLike] = {each.key: each for each in occasions.values()}

    def actions(words: list[str]) -> list[Callable[[Any], object]]:
        return [Action(_unavailable, each) for each in words]

    def state(kept: Mapping[str, Any]) -> State[Any]:
        timers = [
            Timer(
                each["name"],
                label=each["label"],
                **{each["kind"]: each["duration"] or _unavailable},
            )
            for each in kept["timers"]
        ]
        triggers.update({timer.key: timer for timer in timers})
        parts = {
            "enter": actions(kept["enter"]),
            "exit": actions(kept["exit"]),
            "timers": timers,
            "states": [*map(state, kept["states"])],
        }
        return State(**{**kept, **parts})

    def edge(kept: Mapping[str, Any]) -> Edge[Any]:
        parts = {
            "on": [triggers.get(key, key) for key in kept["on"]],
            "when": kept["when"] and Guard(_unavailable, kept["when"]),
            "do": actions(kept["do"]),
            "set": kept["set"] and Action(_unavailable, kept["set"], "set"),
        }
        return Edge(**{**kept, **parts})

    parts = {
        "states": [*map(state, outline["states"])],
        "edges": [*map(edge, outline["edges"])],
        "migrate": {int(version): moves for version, moves in outline["migrate"].items()},
        "promises": [Guard(_unavailable, words) for words in outline["promises"]],
        "data": None,  # its instances' values are kept as they are
    }
    machine: Machine[Any] = Machine(**{**outline, **parts})
    machine.outline, machine.is_stand_in = outline, True
    return machine
