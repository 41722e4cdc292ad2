"""The `transitions.Machine` of a definition, which holds its states, edges and callbacks.

A move does these, in order. When edges of several regions are taken together, each stage is done
for all of them before the next.

1. the `exit` actions of the states that it leaves, from the inside out, ending timers and work;
2. the edge's `set`, the change of state with its `transition` effect, and the edge's `do`;
3. the timers, `enter` actions and work of the states that it enters, from the outside in.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import transitions

from handrail.fsm import passages
from handrail.fsm.actions import Action, given
from handrail.fsm.effects import Job, JobCancelled
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.parts import Work
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import DONE, Timer, Trigger, seconds_in
from handrail.fsm.turn import Move, Turn
from handrail.fsm.values import types_within

Callback = Callable[[Turn[Any]], object]


class Plan:
    """One edge, from one set of active states: all that can be worked out before it is taken."""

    def __init__(
        self, machine: Machine[Any], instance: Instance, source: str, edge: Edge[Any], on: Trigger
    ) -> None:
        runner, active = runner_of(machine), machine.active(instance)
        self.source, self.transition = source, runner.edges[edge, source, on]
        way = passages.Passage((), (), frozenset(), {})
        if edge.targets:
            way = passages.passage(machine, active, source, edge, instance.history)
        self.remembered = way.remembered
        self.left = [state.name for state in way.left]
        self.entered = [state.name for state in way.entered if not state.history]
        self.holders = [name for name in self.entered if machine.states[name].children]
        self.exits = [runner.states[n] for n in self.left if runner.states[n].on_exit]
        entering = (runner.states[state.name] for state in way.entered)
        self.entries = [state for state in entering if state.on_enter]
        afresh = (state for state in way.entered if state.name not in way.resumed)
        self.restarted = [t.name for state in afresh for t in state.timers if t.resumes]
        self.keys = [f"{machine.name}.{name}" for name in self.entered]
        self.keys.append(f"{machine.name}.")  # for machines whose `always` edges read its state
        self.is_plain = not instance.regions and len(machine.innermost_of(self.entered)) == 1
        ends = (machine.holder_of(n) if n else instance.state for n in (self.left, self.entered))
        self.move = Move(machine.name, *ends, edge.name or on.name)  # type: ignore[call-arg]


class Occurrence(transitions.EventData):
    """What the library hands to states and edges. The instance is its model."""

    def __init__(self, runner: "Runner", turn: Turn[Any]) -> None:
        self.machine, self.model, self.turn = runner, turn.instance, turn

    turn: Turn[Any]
    plan: Plan


class Crossing(transitions.Transition):
    """The library's own leaves one state and enters one. Here `Runner.take` does that."""

    def _change_state(self, event: Occurrence) -> None:  # type: ignore[override]
        turn, plan = event.turn, event.plan
        instance = turn.instance
        if plan.is_plain:
            instance.state, instance.since = plan.move.target, turn.now
        else:
            active = {*turn.machine.active(instance)}.difference(plan.left).union(plan.entered)
            place(turn.machine, instance, active, dict.fromkeys(plan.entered, turn.now))
        if plan.holders or instance.above:
            note_holders(turn, plan.holders, plan.left)
        if not turn.machine.silent:
            turn.add_move(plan.move)
        for key in plan.keys:
            if key in turn.program.listeners:
                turn.entered += (key,)


class Runner(transitions.Machine):
    transition_cls = Crossing

    def __init__(self, machine: Machine[Any]) -> None:
        states = [
            transitions.State(name, _entering(machine, state), _leaving(state), final=state.final)
            for name, state in machine.states.items()
        ]
        super().__init__(None, states, machine.initial, auto_transitions=False, name=machine.name)
        self.edges: dict[tuple[Edge[Any], str, Trigger], Any] = {}
        for edge in machine.edges:
            before, after = bare([edge.set] if edge.set else []), bare(edge.do)
            for source, on in ((source, on) for source in edge.sources for on in edge.on):
                trigger = f"on {on.key}"
                self.add_transition(trigger, source, edge.to, before=before, after=after)
                self.edges[edge, source, on] = self.events[trigger].transitions[source][-1]

    def callbacks(self, funcs: Iterable[Any], event_data: Any) -> None:
        for callback in funcs:  # none is given by name, and logging each would double the cost
            callback(event_data.turn)

    def take(self, plans: Sequence[Plan], turn: Turn[Any]) -> None:
        event, instance, outer = Occurrence(self, turn), turn.instance, turn.move
        for plan in reversed(plans):
            turn.move = plan.move
            if plan.remembered:
                instance.history.update(plan.remembered)
            for state in plan.exits:
                state.exit(event)
        for plan in plans:
            turn.move, event.plan = plan.move, plan
            plan.transition.execute(event)
        for plan in plans:
            turn.move = plan.move
            for timer in plan.restarted:
                instance.paused.pop(timer, None)
            for state in plan.entries:
                state.enter(event)
        turn.move = outer

    def begin(self, entered: Iterable[State[Any]], turn: Turn[Any]) -> None:
        for state in entered:
            self.states[state.name].enter(Occurrence(self, turn))


def runner_of(machine: Machine[Any]) -> Runner:
    if machine.runner is None:
        machine.runner = Runner(machine)
    runner: Runner = machine.runner
    return runner


def place(
    machine: Machine[Any], instance: Instance, active: Iterable[str], entered: dict[str, float]
) -> None:
    """Makes these the active states. Those that were not `entered` keep their times."""
    names, times = sorted(active, key=machine.order.__getitem__), instance.regions | entered
    instance.state = machine.holder_of(names)
    instance.since = times.get(instance.state, instance.since)
    below = names[names.index(instance.state) + 1 :]
    instance.regions = {name: times.get(name, instance.since) for name in below}


def note_holders(turn: Turn[Any], entered: Iterable[str], left: Sequence[str] = ()) -> None:
    """An edit of a user's machine may give one of them a timer, which counts from then."""
    if turn.machine.name in turn.program.own:
        staying = {name: at for name, at in (turn.instance.above or {}).items() if name not in left}
        turn.instance.above = staying | dict.fromkeys(entered, turn.now) or None


def bare(callbacks: Iterable[Callback]) -> list[Any]:
    return [each.run if isinstance(each, Action) else each for each in callbacks]


def _entering(machine: Machine[Any], state: State[Any]) -> list[Any]:
    callbacks: list[Any] = [
        partial(_resume if timer.resumes else Turn.start_timer, timer=timer)
        for timer in state.timers
    ]
    callbacks += bare(state.enter)
    if state.run:
        callbacks.append(partial(start_job, state=state.name, work=state.run))
    if state.final and state in machine.top:
        callbacks += [partial(_end, timer=timer) for timer in machine.root.timers]
    elif state.final:
        callbacks.append(partial(_announce_done, holders=machine.paths[state.name][-2::-1]))
    return callbacks


def _leaving(state: State[Any]) -> list[Any]:
    callbacks = bare(state.exit)
    callbacks += [partial(_pause if t.resumes else _end, timer=t) for t in state.timers]
    return [*callbacks, partial(cancel_job, state=state.name)] if state.run else callbacks


def _announce_done(turn: Turn[Any], holders: Sequence[State[Any]]) -> None:
    """The last final state to be entered completes the parallel states around it."""
    active = turn.machine.active(turn.instance)
    for number, holder in enumerate(holders):
        if (number and not holder.parallel) or not holder.is_done(active):
            return
        key = DONE.key_in(holder.name)
        turn.raised = (*(each for each in turn.raised if each != key), key)


def _end(turn: Turn[Any], timer: Timer) -> None:
    turn.instance.started.pop(timer.name, None)
    turn.stop_timer(timer)


def _pause(turn: Turn[Any], timer: Timer) -> None:
    """One that has fired stays so, unless it is what ends the state: that one starts again."""
    instance, due = turn.instance, turn.subject.timers.get(turn.machine.name + timer.key)
    if timer.name in instance.started and turn.trigger != timer.key:
        left = None if due is None else max(due - turn.now, 0)
        instance.paused[timer.name] = turn.now - instance.started[timer.name], left
    elif timer.is_fixed:
        instance.paused[timer.name] = 0, turn.seconds_of(timer)
    _end(turn, timer)


def _resume(turn: Turn[Any], timer: Timer) -> None:
    if timer.name not in turn.instance.paused:
        turn.start_timer(timer)
        return
    spent, left = turn.instance.paused.pop(timer.name)
    if left is not None:  # a fixed duration may have been changed meanwhile
        left = max((turn.seconds_of(timer) or 0) - spent, 0) if timer.is_fixed else left
        turn.start_timer(timer, turn.now + left)
    turn.instance.started[timer.name] = turn.now - spent


def start_job(turn: Turn[Any], state: str, work: Work) -> None:
    arguments = given(work.arguments, turn)
    turn.instance.worked[state] = work.name
    turn.instance.jobs[state] = turn.add(
        Job,
        work=work.name,
        machine=turn.machine.name,
        state=state,
        arguments=turn.as_json(arguments),
        retries=work.retries,
        backoff=seconds_in(work.backoff),
        timeout=seconds_in(work.timeout),
        types=[*types_within(arguments)],
    ).id


def cancel_job(turn: Turn[Any], state: str) -> None:
    turn.instance.worked.pop(state, None)
    if job := turn.instance.jobs.pop(state, None):
        turn.add(JobCancelled, job=job)
