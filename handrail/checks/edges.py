"""Reading a machine as it stands for a subject: its timers, its ways out, and what they see."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_json

from handrail.fsm.actions import words_of
from handrail.fsm.machine import Edge, Machine
from handrail.fsm.step import new_instance
from handrail.fsm.triggers import Timer
from handrail.handlers.machines.identity import IDENTITY, Reading
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.occasions import FRESH_START
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.explanation import Possible
from handrail.handlers.review.wording import condition_of, occasions_of

OTHERWISE = "otherwise"


def background_of(state: Person, program: CoachProgram) -> list[Machine[Any]]:
    """The built-in machines with no place of their own, once they have left their initial state."""
    elsewhere = {MODE.name, IDENTITY.name, *program.rank, *program.own}
    return [
        machine
        for name, machine in program.machines.items()
        if name not in elsewhere and state.state_in(name) not in (None, machine.leaves[0])
    ]


def running_timers(state: Person, machine: Machine[Any]) -> dict[Timer, float]:
    """When each is due, soonest first."""
    timers = machine.timers_in(state.state_in(machine.name) or "")
    due = {t: state.timers[key] for t in timers if (key := machine.name + t.key) in state.timers}
    return dict(sorted(due.items(), key=lambda pair: pair[1]))


def plain_values(values: Mapping[str, object] | None) -> dict[str, Any] | None:
    """As JSON has them. A user's function may give anything, and None is what cannot be shown."""
    try:
        plain: dict[str, Any] | None = json.loads(
            to_json(values, fallback=str, inf_nan_mode="null")
        )
    except ValueError:
        return None
    return plain


def scratch(state: Person, program: CoachProgram, now: float, machine: Machine[Any]) -> Turn:
    """A turn of one machine, with no signal, on a copy of the state."""
    turn = Turn(decode_state(encode_state(state)), program, now)
    person = turn.person
    turn.machine = machine
    turn.instance = person.machines.setdefault(machine.name, new_instance(machine, now))
    machine.data_of(turn.instance)
    turn.episode = person.episodes.get(machine.name) or Episode()
    if machine is IDENTITY and person.identity.coherence is not None:
        turn.detail = Reading(person.identity.coherence)
    return turn


def ways_out(machine: Machine[Any], source: str) -> list[Edge[Any]]:
    """A fresh start ends everything, so it is told once, with the rest that leads to it."""
    return [edge for edge in machine.edges_from(source) if edge.to and FRESH_START not in edge.on]


def _worth_showing(turn: Turn) -> list[Edge[Any]]:
    machine, edges = turn.machine, turn.machine.edges_from(turn.state)
    if machine.name in turn.program.own:
        running = running_timers(turn.person, machine)
        # A timer that has fired does not come again.
        return [e for e in edges if any(on in running or not isinstance(on, Timer) for on in e.on)]
    moving = ways_out(machine, turn.state)
    if not machine.silent:
        return moving
    # An edge with no guard makes sense only after those that are asked before it.
    fallbacks = {on for edge in moving if edge.guard is None for on in edge.on}
    return [edge for edge in edges if edge in moving or fallbacks.intersection(edge.on)]


def possible(turn: Turn) -> Iterator[Possible]:
    """The edges of the turn's machine, in the order in which they are asked."""
    machine, params = turn.machine, turn.params
    own, asked = machine.name in turn.program.own, set[str]()
    for edge in _worth_showing(turn):
        keys = {on.key for on in edge.on}
        is_fallback = edge.guard is None and keys <= asked and not machine.settles
        asked |= keys
        values = plain_values(edge.guard.values_in(turn)) if edge.guard else {}
        actions = [each for each in (edge.set, *edge.do) if each and own]
        yield Possible(
            machine=machine.name,
            source=turn.state,
            target=machine.innermost(edge.to) if edge.to else turn.state,
            trigger=edge.name or edge.on[0].name,
            guard=OTHERWISE if is_fallback else condition_of(edge, params),
            values=values and {k: v for k, v in values.items() if not k.startswith("signal.")},
            asked_on=occasions_of(edge, params),
            stays=edge.to is None,
            does=[words_of(each) for each in actions],
        )
