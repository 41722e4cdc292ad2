"""What the desk shows of one subject's instances."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from handrail.fsm import step
from handrail.fsm.calendar import utc
from handrail.fsm.machine import Machine
from handrail.fsm.protocol import Runnable
from handrail.fsm.status import MachineStatus
from handrail.fsm.subject import Subject
from handrail.fsm.triggers import Timer
from handrail.fsm.values import Type, visible_fields
from handrail.persistence.journal import Entry
from handrail.service.site import this_site


class Seen(NamedTuple):
    name: str
    status: MachineStatus
    has_finished: bool
    ways_on: list[str]  # the edges that it could take, in words
    timers: list[tuple[float, str]]  # when each is due, and its words


def seen_in(state: Subject, program: Runnable) -> list[Seen]:
    return [
        _seen(program.own[name], status, state, program)
        for name, status in program.machine_statuses(state).items()
    ]


def _seen(machine: Machine[Any], status: MachineStatus, state: Subject, program: Runnable) -> Seen:
    instance, params = state.machines[machine.name], program.params[machine.name]
    ways: dict[str, None] = {}
    leads: dict[Timer, list[str]] = {}
    for edge in (edge for active in status.states for edge in machine.edges_from(active)):
        to = f" to {' and '.join(edge.targets)}" if edge.targets else ""
        guard = f" if {edge.guard.describe(params)}" if edge.guard else ""
        for on in edge.on:
            if isinstance(on, Timer):
                leads.setdefault(on, []).append(f"moves{to}{guard}" if to else f"acts{guard}")
            else:
                what = f"moves it{to}" if to else "is handled with no move"
                ways[f"{on.words.format(p=params)} {what}{guard}"] = None
    timers = [
        (due, f"{timer.words.format(p=params)}, then it {', or '.join(dict.fromkeys(ends))}")
        for timer, ends in leads.items()
        if (due := state.timers.get(machine.name + timer.key)) is not None
    ]
    return Seen(machine.name, status, machine.has_finished(instance), [*ways], sorted(timers))


def signals_for(state: Subject, program: Runnable) -> dict[str, dict[str, Type]]:
    """Those that a started machine has an edge for, with their fields. Jobs send their own ends."""
    built_in = this_site().built_in_signals
    return {
        kind: visible_fields(model)
        for kind, model in program.signals.items()
        if kind not in built_in
        and any(
            kind not in machine.endings and step.has_edge(machine, state.machines[name], kind)
            for name, machine in program.own.items()
            if name in state.machines and name not in program.turned_off
        )
    }


def interleaved(entries: Sequence[Entry], effects: Sequence[Any]) -> Iterator[tuple[float, Any]]:
    """Signals and effects by time. Within one instant, a signal comes just before its move."""
    left = list(effects)
    for entry in entries:
        moment = utc(entry.received_at)
        now = (n for n, each in enumerate(left) if each.at == moment)
        moves = (n for n in now if getattr(left[n], "trigger", None) == entry.type)
        first = next(moves, sum(each.at < moment for each in left))
        yield from ((each.at.timestamp(), each) for each in left[:first])
        del left[:first]
        fields = {
            key: value
            for key, value in json.loads(entry.body or "{}").items()
            if key != "job" or "." not in entry.type
        }
        yield entry.received_at, {"kind": "signal", "type": entry.type, "fields": fields}
        if left and getattr(left[0], "trigger", None) == entry.type and left[0].at == moment:
            yield entry.received_at, left.pop(0)
    yield from ((each.at.timestamp(), each) for each in left)
