"""Running a machine: choosing the edges that a trigger takes, until nothing more follows."""

from collections.abc import Callable, Sequence
from typing import Any

from handrail.fsm import passages
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.moving import Plan, bare, note_holders, place, runner_of
from handrail.fsm.subject import Instance, Subject
from handrail.fsm.triggers import ALWAYS, DONE, Trigger
from handrail.fsm.turn import GuardReading, Move, Turn

MOST_MOVES_IN_A_STEP = 200
MOST_PLANS_KEPT = 256  # for one route; regions and histories combine without bound


def passage(
    machine: Machine[Any], source: str, to: str
) -> tuple[Sequence[State[Any]], Sequence[State[Any]]]:
    """The states left and entered by a plain edge, while other regions are as they start."""
    active = [state.name for state in passages.entry(machine, [source], (), {})[0]]
    return passages.passage(machine, active, source, Edge(source, (), to), {})[:2]


class Route:
    """One edge, as one innermost state is asked for it, on one trigger."""

    def __init__(
        self, machine: Machine[Any], state: str, source: str, edge: Edge[Any], on: Trigger
    ) -> None:
        self.machine, self.source, self.edge, self.on = machine, source, edge, on
        self.holds = edge.guard.holds if edge.guard else _always
        self.target = machine.innermost(edge.to) if edge.to else None
        self.move = Move(machine.name, state, self.target or state, edge.name or on.name)
        self.actions = bare([*([edge.set] if edge.set else []), *edge.do])
        self._plans: dict[object, Plan] = {}

    def plan(self, instance: Instance) -> Plan:
        key = None
        if instance.regions or instance.history:
            key = (*instance.regions, *instance.history.items())
        if (plan := self._plans.get(key)) is None:
            if len(self._plans) >= MOST_PLANS_KEPT:
                self._plans = {}
            plan = self._plans[key] = Plan(self.machine, instance, self.source, self.edge, self.on)
        return plan

    def take(self, turn: Turn[Any]) -> bool:
        if self.target:
            plan = self.plan(turn.instance)
            (self.machine.runner or runner_of(self.machine)).take((plan,), turn)
            return True
        outer, turn.move = turn.move, self.move  # nothing moves, so there are only actions to call
        for action in self.actions:
            action(turn)
        turn.move = outer
        return True

    def traced(self, turn: Turn[Any]) -> bool:
        held = self.holds(turn)
        if (guard := self.edge.guard) and turn.trace is not None:
            move = self.plan(turn.instance).move if self.target else self.move
            words = guard.describe(turn.params)
            turn.trace.append(GuardReading(move, words, bool(held), guard.values_in(turn)))
        return held


def _always(_turn: object) -> bool:
    return True


# By trigger: the reactions, which only a machine that `settles` has, and the other edges.
Routes = dict[str, tuple[list[Route], list[Route]]]
_NO_ROUTES: tuple[list[Route], list[Route]] = ([], [])


def routes_of(machine: Machine[Any], state: str) -> Routes:
    routes: Routes | None = machine.routes.get(state)
    if routes is None:
        routes = {}
        for source, edge in machine.edges_along(state):
            for on in edge.on:
                key = DONE.key_in(source) if on is DONE else on.key
                reactions, others = routes.setdefault(key, ([], []))
                reacts = machine.settles and edge.to is None
                (reactions if reacts else others).append(Route(machine, state, source, edge, on))
        machine.routes[state] = routes
    return routes


def has_edge(machine: Machine[Any], instance: Instance, trigger: str) -> bool:
    return any(trigger in routes_of(machine, state) for state in machine.states_of(instance))


def would_run(machine: Machine[Any], subject: Subject, trigger: str) -> bool:
    """Whether the trigger could make it call a guard or an action."""
    if instance := subject.machines.get(machine.name):
        return has_edge(machine, instance, trigger) or has_edge(machine, instance, ALWAYS.key)
    return trigger not in machine.endings and trigger[-1] != "." and machine.is_for(subject.subject)


def run(
    machine: Machine[Any], turn: Turn[Any], trigger: str, detail: Any = None, may_move: bool = True
) -> bool:
    """Puts a trigger to a machine, starting it if need be. Says whether an edge was taken.

    An action may run another machine, so the turn is left as it was found.
    """
    instance = turn.subject.machines.get(machine.name) or _start(machine, turn, trigger)
    if instance is None:
        return False
    state, taken = instance.state, False
    routes = (machine.routes.get(state) or routes_of(machine, state)).get(trigger)
    if routes is None and (machine.is_plain or machine.has_finished(instance)):
        return False
    if type(instance.data) is not machine.data:
        machine.data_of(instance)
    outer = turn.machine, turn.instance, turn.trigger, turn.detail
    turn.machine, turn.instance, turn.trigger, turn.detail = machine, instance, trigger, detail
    reactions, others = routes or _NO_ROUTES
    for route in reactions:
        if route.holds(turn) if turn.trace is None else route.traced(turn):
            taken = route.take(turn)
    if not machine.is_plain:
        taken |= _end_job(turn) if trigger in machine.endings else _take_edges(turn)
        taken |= _follow_on(turn)
    moves = 0
    while may_move and machine.is_plain:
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
        _, others = routes_of(machine, instance.state).get(trigger) or _NO_ROUTES
    if turn.raised:
        _follow_on(turn)
    turn.machine, turn.instance, turn.trigger, turn.detail = outer
    return taken


def _take_edges(turn: Turn[Any], passed_over: Callable[[str], bool] | None = None) -> bool:
    """Each innermost state offers its first edge that holds, and those that agree are taken."""
    machine, instance = turn.machine, turn.instance
    asked: dict[tuple[Edge[Any], str], bool] = {}
    plans: list[Plan] = []
    for state in machine.states_of(instance):
        for route in routes_of(machine, state).get(turn.trigger, _NO_ROUTES)[1]:
            if (key := (route.edge, route.source)) not in asked:
                asked[key] = not (passed_over and passed_over(route.source)) and route.traced(turn)
                if asked[key]:
                    plans = _agreeing(machine, plans, route.plan(instance))
            if asked[key]:
                break
    if plans:
        runner_of(machine).take(plans, turn)
    return bool(plans)


def _agreeing(machine: Machine[Any], plans: list[Plan], new: Plan) -> list[Plan]:
    """Of two edges that leave the same state, the inner one wins, and otherwise the earlier."""
    rivals = [plan for plan in plans if not {*plan.left}.isdisjoint(new.left)]
    holders = [state.name for state in machine.paths[new.source][:-1]]
    if any(rival.source not in holders for rival in rivals):
        return plans
    return [*(plan for plan in plans if plan not in rivals), new]


def _follow_on(turn: Turn[Any]) -> bool:
    """Takes `always` edges, and what the machine has raised, until neither is left."""
    signal, taken = turn.signal, False
    for _ in range(MOST_MOVES_IN_A_STEP):
        turn.trigger = ALWAYS.key
        if turn.machine.has_always and _take_edges(turn):
            taken = True
        elif turn.raised:
            turn.trigger, turn.raised = turn.raised[0], turn.raised[1:]
            if not turn.trigger.startswith(DONE.key_in("")):
                turn.signal = None
            taken |= _take_edges(turn)
        else:
            turn.signal = signal
            return taken
    cause = "its `always`, `done` or raised edges go round and round"
    raise turn.failure(f"it never settles: {cause}, by way of {turn.instance.state}")


def _end_job(turn: Turn[Any]) -> bool:
    """An ending counts once, and only while its job is awaited.

    A failure that takes no edge leaves the job awaited, so that it can be tried again.
    """
    machine, jobs = turn.machine, turn.instance.jobs
    owner = next((state for state, job in jobs.items() if job == turn.signal.job), None)
    work = machine.states[owner].run if owner else None
    if not owner or not work or turn.trigger not in (work.done, work.failed):
        return False
    del jobs[owner]

    def is_for_another_job(source: str) -> bool:
        running = [s.name for s in machine.paths[source] if s.run and s.run.name == work.name]
        return running[-1:] not in ([], [owner])

    if not (taken := _take_edges(turn, is_for_another_job)) and turn.trigger == work.failed:
        jobs[owner] = turn.signal.job
    return taken


def new_instance(machine: Machine[Any], now: float) -> Instance:
    instance = Instance("", now, machine.data() if machine.data else None, machine.version)
    starting = [state.name for state in _starting(machine) if not state.history]
    if machine.is_plain:
        instance.state = starting[-1]
    else:
        place(machine, instance, starting, {})
    return instance


def _starting(machine: Machine[Any]) -> Sequence[State[Any]]:
    if not machine.starting:
        machine.starting = passages.entry(machine, (), (), {})[0]
    return machine.starting


def _start(machine: Machine[Any], turn: Turn[Any], trigger: str) -> Instance | None:
    if not would_run(machine, turn.subject, trigger):
        return None
    instance = turn.subject.machines[machine.name] = new_instance(machine, turn.now)
    with turn.within(machine):
        note_holders(turn, (state.name for state in _starting(machine) if state.children))
        runner_of(machine).begin(_starting(machine), turn)
        if machine.has_always or turn.raised:
            _follow_on(turn)
    return instance


def spread_entries(turn: Turn[Any], tell: Callable[[str], object]) -> None:
    """Gives `tell` each entry into a state that a machine waits for, and those that follow."""
    for _ in range(MOST_MOVES_IN_A_STEP):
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
            for timer in machine.timers_of(instance):
                if timer.silence is not None:
                    machine.data_of(instance)
                    turn.start_timer(timer)
