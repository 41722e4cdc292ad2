"""A machine's edges in words: those that were taken, and those that could be."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic_core import to_json

from handrail.checks.explanation import Possible, Taken
from handrail.diagrams.counts import could_make
from handrail.fsm.actions import words_of
from handrail.fsm.effects import Transition
from handrail.fsm.machine import Edge, Machine
from handrail.fsm.passages import passage
from handrail.fsm.protocol import Runnable
from handrail.fsm.subject import Subject
from handrail.fsm.triggers import ALWAYS, DONE, Heard, Timer, Trigger
from handrail.fsm.turn import GuardReading, Move, Turn

OTHERWISE = "otherwise"


def occasion_in_words(trigger: Trigger, params: object) -> str:
    """`params` are those of the machine that waits for it."""
    words = "any step" if trigger is ALWAYS else trigger.words.format(p=params)
    if isinstance(trigger, Heard):
        return f"{'an' if words[0].lower() in 'aeiou' else 'a'} {words} signal"
    return words


def occasions_of(edge: Edge[Any], params: object) -> list[str]:
    who = f"{' or '.join(edge.sources)} "
    return [*dict.fromkeys(who * (on is DONE) + occasion_in_words(on, params) for on in edge.on)]


def condition_of(edge: Edge[Any], params: object) -> str:
    """The guard in words. An edge with none is taken whenever its occasion comes."""
    return edge.guard.describe(params) if edge.guard else " or ".join(occasions_of(edge, params))


def running_timers(state: Subject, machine: Machine[Any]) -> dict[Timer, float]:
    """When each is due, soonest first."""
    timers = machine.timers_of(instance) if (instance := state.machines.get(machine.name)) else []
    due = {t: state.timers[key] for t in timers if (key := machine.name + t.key) in state.timers}
    return dict(sorted(due.items(), key=lambda pair: pair[1]))


def plain_values(values: Mapping[str, object] | None) -> dict[str, Any] | None:
    """As JSON has them. A user's function may give anything, and None is what cannot be shown."""
    try:
        return json.loads(to_json(values, fallback=str, inf_nan_mode="null"))  # type: ignore[no-any-return]
    except ValueError:
        return None


def move_of(effect: Transition) -> Move:
    return Move(effect.machine, effect.source, effect.target, effect.trigger)


def taken(move: Transition, program: Runnable, saw: Mapping[str, Any] | None = None) -> Taken:
    """A stored move names no edge, so each is given that could have made it."""
    machine, params = program.machines[move.machine], program.params[move.machine]
    made = move_of(move)
    edges = [
        e for e in machine.edges if any(could_make(machine, e, s, made[1:]) for s in e.sources)
    ]
    if saw == {}:
        edges = [edge for edge in edges if edge.guard is None] or edges
    words = "; or ".join(dict.fromkeys(condition_of(edge, params) for edge in edges))
    if not edges and move.trigger == "migrate":
        words, saw = "a new version of the machine", {}
    return Taken(
        **made._asdict(),
        at=move.at,
        guard=words or move.trigger,  # a newer version may have dropped the edge
        values={} if edges and not any(edge.guard for edge in edges) else plain_values(saw),
    )


def seen(move: Transition, program: Runnable, reading: GuardReading | None) -> Taken:
    """A move that was decided again. An edge with no guard gives no reading."""
    if reading is None:
        return taken(move, program, {})
    values = plain_values(reading.saw) or {}
    return Taken(**move_of(move)._asdict(), at=move.at, guard=reading.guard, values=values)


def possible(turn: Turn[Any]) -> Iterator[tuple[Edge[Any], Possible]]:
    """The edges of the turn's machine, in the order in which they are asked."""
    machine, instance, params = turn.machine, turn.instance, turn.params
    own, running = machine.name in turn.program.own, running_timers(turn.subject, machine)
    active, told = machine.active(instance), set()
    for state in machine.states_of(instance):
        asked: set[str] = set()
        for source, edge in machine.edges_along(state):
            keys = {DONE.key_in(source) if on is DONE else on.key for on in edge.on}
            is_fallback = edge.guard is None and keys <= asked and not machine.settles
            asked |= keys
            has_fired = own and all(isinstance(on, Timer) and on not in running for on in edge.on)
            if has_fired or (source, edge) in told:
                continue
            told.add((source, edge))
            way = passage(machine, active, source, edge, instance.history) if edge.to else None
            entered = [each.name for each in way.entered if not each.history] if way else []
            values = plain_values(edge.guard.values_in(turn)) if edge.guard else {}
            found = Possible(
                machine=machine.name,
                source=state,
                target=machine.holder_of(entered) if entered else state,
                trigger=edge.name or edge.on[0].name,
                guard=OTHERWISE if is_fallback else condition_of(edge, params),
                values=values and {k: v for k, v in values.items() if not k.startswith("signal.")},
                asked_on=occasions_of(edge, params),
                stays=edge.to is None,
                does=[words_of(each) for each in (edge.set, *edge.do) if each and own],
            )
            yield edge, found
