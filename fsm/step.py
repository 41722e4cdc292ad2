"""Running a machine: choosing an edge, and having `transitions` take it.

A move does these, in order:

1. the `exit` actions of the states that it leaves, from the inside out, ending their timers;
2. the edge's `set`;
3. the change of state, and the `transition` effect;
4. the edge's `do`;
5. the timers and `enter` actions of the states that it enters, from the outside in.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import transitions

from handrail.fsm.actions import Action
from handrail.fsm.effects import Transition
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import Trigger
from handrail.fsm.turn import GuardReading, Move, Turn

MOST_ENTRIES_IN_A_STEP = 200

Callback = Callable[[Turn[Any]], object]


def passage(
    machine: Machine[Any], source: str, to: str
) -> tuple[Sequence[State[Any]], Sequence[State[Any]]]:
    """The states left and the states entered. `to` is entered even if it is active already."""
    here, there = machine.paths[source], machine.paths[machine.innermost(to)]
    kept = 0
    while kept < len(here) and here[kept] is there[kept] and here[kept].name != to:
        kept += 1
    return here[kept:][::-1], there[kept:]


def _entering(states: Sequence[State[Any]]) -> list[Callback]:
    callbacks: list[Callback] = []
    for state in states:
        callbacks += [partial(Turn.start_timer, timer=timer) for timer in state.timers]
        callbacks += state.enter
    return callbacks


def _leaving(states: Sequence[State[Any]]) -> list[Callback]:
    callbacks: list[Callback] = []
    for state in states:
        callbacks += state.exit
        callbacks += [partial(Turn.stop_timer, timer=timer) for timer in state.timers]
    return callbacks


class Route:
    """One edge, from one innermost state, on one trigger."""

    def __init__(self, machine: Machine[Any], source: str, edge: Edge[Any], on: Trigger) -> None:
        self.machine, self.edge = machine, edge
        self.holds = edge.guard.holds if edge.guard else _always
        self.target = machine.innermost(edge.to) if edge.to else None
        self.move = Move(machine.name, source, self.target or source, edge.name or on.name)

    @cached_property
    def _trigger(self) -> Callable[[Instance, Turn[Any]], object]:
        """The instance is the model that `transitions` moves, so threads share nothing."""
        edge, (_, source, target, _) = self.edge, self.move
        changes: list[Callback] = [edge.set] if edge.set else []
        if edge.to is None:  # no state changes, so there are only actions to call
            actions = _in_turn([*changes, *edge.do])
            return lambda _, turn: actions(turn)
        left, entered = passage(self.machine, source, edge.to)
        before = _leaving(left) + changes
        after: list[Callback] = [partial(_arrive, entered=entered), *edge.do, *_entering(entered)]
        runner = transitions.Machine(
            None, list({source, target}), initial=source, auto_transitions=False
        )
        runner.add_transition("take", source, target, None, None, _bare(before), _bare(after))
        take: Callable[[Instance, Turn[Any]], object] = runner.events["take"].trigger
        return take

    def take(self, turn: Turn[Any]) -> bool:
        outer, turn.move = turn.move, self.move
        self._trigger(turn.instance, turn)
        turn.move = outer
        return True

    def traced(self, turn: Turn[Any]) -> bool:
        held = self.holds(turn)
        if (guard := self.edge.guard) and turn.trace is not None:
            words = guard.describe(turn.params)
            turn.trace.append(GuardReading(self.move, words, bool(held), guard.values_in(turn)))
        return held


def _always(_turn: object) -> bool:
    return True


def _bare(callbacks: Sequence[Callback]) -> list[Any]:
    return [each.run if isinstance(each, Action) else each for each in callbacks]


def _in_turn(callbacks: Sequence[Callback]) -> Callback:
    bare = _bare(callbacks)

    def call_each(turn: Turn[Any]) -> None:
        for callback in bare:
            callback(turn)

    return call_each


def _arrive(turn: Turn[Any], entered: Sequence[State[Any]]) -> None:
    machine, source, target, trigger = turn.move
    turn.instance.since = turn.now
    if not turn.machine.silent:
        turn.add(Transition, machine=machine, source=source, target=target, trigger=trigger)
    for state in entered:
        if (key := f"{machine}.{state.name}") in turn.program.listeners:
            turn.entered += (key,)


# By trigger: the reactions, which only a machine that `settles` has, and the other edges.
Routes = dict[str, tuple[list[Route], list[Route]]]


def routes_of(machine: Machine[Any], state: str) -> Routes:
    routes: Routes | None = machine.routes.get(state)
    if routes is None:
        routes = {}
        for edge in machine.edges_from(state):
            for on in edge.on:
                reactions, others = routes.setdefault(on.key, ([], []))
                reacts = machine.settles and edge.to is None
                (reactions if reacts else others).append(Route(machine, state, edge, on))
        machine.routes[state] = routes
    return routes


def run(
    machine: Machine[Any], turn: Turn[Any], trigger: str, detail: Any = None, may_move: bool = True
) -> bool:
    """Puts a trigger to a machine, starting it if need be. Says whether an edge was taken.

    An action may run another machine, so the turn is left as it was found.
    """
    instance = turn.subject.machines.get(machine.name) or _start(machine, turn)
    state, taken = instance.state, False
    routes = (machine.routes.get(state) or routes_of(machine, state)).get(trigger)
    if routes is None:
        return False
    if type(instance.data) is not machine.data:
        machine.data_of(instance)
    outer = turn.machine, turn.instance, turn.trigger, turn.detail
    turn.machine, turn.instance, turn.trigger, turn.detail = machine, instance, trigger, detail
    reactions, others = routes
    for route in reactions:
        if route.holds(turn) if turn.trace is None else route.traced(turn):
            taken = route.take(turn)
    moves = 0
    while may_move:
        for route in others:
            if route.holds(turn) if turn.trace is None else route.traced(turn):
                taken = route.take(turn)
                break
        else:
            break
        if not machine.settles or instance.state == machine.innermost(machine.initial):
            break
        if (moves := moves + 1) > len(machine.paths):
            raise turn.failure("it keeps moving on one trigger, and never settles")
        _, others = routes_of(machine, instance.state).get(trigger) or ([], [])
    turn.machine, turn.instance, turn.trigger, turn.detail = outer
    return taken


def new_instance(machine: Machine[Any], now: float) -> Instance:
    data = machine.data() if machine.data else None
    return Instance(machine.innermost(machine.initial), now, data, machine.version)


def _start(machine: Machine[Any], turn: Turn[Any]) -> Instance:
    instance = turn.subject.machines[machine.name] = new_instance(machine, turn.now)
    with turn.within(machine):
        for callback in _entering(machine.paths[instance.state]):
            callback(turn)
    return instance


def spread_entries(turn: Turn[Any], tell: Callable[[str], object]) -> None:
    """Gives `tell` each entry into a state that a machine waits for, and those that follow."""
    for _ in range(MOST_ENTRIES_IN_A_STEP):
        if not turn.entered:
            return
        key, turn.entered = turn.entered[0], turn.entered[1:]
        tell(key)
    listener = turn.program.listeners[key][-1].name
    raise MachineFailedError(listener, f"machines keep moving on {key}, and never settle")


def break_silence(machine: Machine[Any], turn: Turn[Any]) -> None:
    """A signal has come, so the silences that a machine waits for count from now."""
    if instance := turn.subject.machines.get(machine.name):
        with turn.within(machine):
            for timer in machine.timers_in(instance.state):
                if timer.silence is not None:
                    machine.data_of(instance)
                    turn.start_timer(timer)
