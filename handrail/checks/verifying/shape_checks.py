"""Mistakes that show in the table of a user's machine, without running it."""

from collections.abc import Iterator
from typing import Any

from handrail.checks.verifying.clues import is_function
from handrail.checks.verifying.conditions import Conditions
from handrail.fsm.machine import Edge, Machine, State
from handrail.fsm.passages import entry
from handrail.fsm.protocol import Runnable
from handrail.fsm.step import Route, passage, routes_of
from handrail.fsm.triggers import DONE, Timer, Trigger, seconds_in

NEAREST = 25  # so many earlier guards are compared with each in full


class TableSurvey:
    def __init__(self, machine: Machine[Any], program: Runnable) -> None:
        self._machine, self._program = machine, program
        self._params = program.params[machine.name]
        self._conditions: dict[str, Conditions] = {}
        self._verdicts: dict[tuple[object, ...], str | None] = {}
        # A function may stop a timer or start it again, and then no order of timers is certain.
        self._timers_are_plain = not any(is_function(each) for _, each in machine.actions())
        self._open: dict[str, list[Route]] = {}  # by innermost state, the routes that can be taken
        # By edge and trigger, why it is never taken from each state. None where it can be.
        self._hidden: dict[tuple[Edge[Any], Trigger], list[str | None]] = {}
        for state in machine.leaves:
            self._survey(state)

    def hidden_edges(self) -> Iterator[str]:
        for (edge, on), causes in self._hidden.items():
            if None not in causes:
                which = f"it is never taken on {on.name}" if edge.on[1:] else "it is never taken"
                yield f"{self._machine.place_of(edge)}: {which}, because {causes[0]}"

    def reached(self) -> set[str]:
        """Older instances also arrive by migration."""
        machine = self._machine
        migrated = [state for moves in machine.migrate.values() for state in moves.values()]
        aims = {machine.root.initials, *((state,) for state in migrated if state in machine.paths)}
        reached: set[str] = set()
        while aims:
            new = {s.name for aim in aims for s in entry(machine, aim, (), {})[0]} - reached
            reached |= new
            aims = {route.edge.targets for name in new for route in self._open.get(name, ())} - {()}
            # A shallow history enters afresh a state that may have been entered only further in.
            for *above, history in (machine.paths[name] for name in reached if new):
                if history.history == "shallow":
                    aims |= {(each.name,) for each in above[-1].children if each.name in reached}
        return reached

    def unreachable(self) -> Iterator[str]:
        machine, reached = self._machine, self.reached()
        for name, (*above, _) in machine.paths.items():
            if name not in reached and all(each.name in reached for each in above):
                yield f"{machine.place_of(name)}: no path leads here from {machine.initial}"

    def dead_ends(self) -> Iterator[str]:
        """A state whose edges all stay put is none: it still works, and could not be final."""
        machine = self._machine
        for name in machine.leaves:
            *above, state = machine.paths[name]
            is_region = above and above[-1].parallel
            edges = [edge for edge in machine.edges_from(name) if edge.on != (DONE,)]
            if not (state.final or edges or is_region):
                yield f"{machine.place_of(name)}: no edge leaves it, and it is not final"

    def _survey(self, state: str) -> None:
        self._open[state] = []
        for key, (reactions, routes) in routes_of(self._machine, state).items():
            for position, route in enumerate((*routes, *reactions)):
                edge, earlier = route.edge, routes[:position] if route in routes else []
                if any(each.edge is edge for each in earlier):
                    continue  # it leaves from this state and from one that holds it
                on = route.on
                case = (edge, key, *(each.edge for each in earlier))
                if case not in self._verdicts:
                    self._verdicts[case] = self._shadow_on(edge, key, [r.edge for r in earlier])
                cause = self._verdicts[case] or self._quicker_than(on, state)
                self._hidden.setdefault((edge, on), []).append(cause)
                if cause is None:
                    self._open[state].append(route)

    def _shadow_on(self, edge: Edge[Any], key: str, earlier: list[Edge[Any]]) -> str | None:
        if key not in self._conditions:
            fields = self._program.signals[key].model_fields if key in self._program.signals else {}
            required = [name for name, field in fields.items() if field.is_required()]
            always = () if key in self._machine.raised() else required
            self._conditions[key] = Conditions(self._params, always, not self._machine.is_stand_in)
        can_hold = self._conditions[key].can_hold
        if edge.guard and not can_hold(edge.guard):
            return f"`{edge.guard.describe(self._params)}` can never hold"
        for distance, other in zip(range(len(earlier), 0, -1), earlier, strict=True):
            if other.guard is None:
                return f"{self._named(other)} is asked first, and has no guard"
            is_twin = edge.guard and edge.guard.words == other.guard.words
            if (distance <= NEAREST or is_twin) and not can_hold(edge.guard, [other.guard]):
                words = other.guard.describe(self._params)
                return f"{self._named(other)} is asked first, and `{words}` holds whenever it would"
        if len(earlier) > 1 and not can_hold(edge.guard, [other.guard for other in earlier]):
            return "the edges that are asked before it leave it no case"
        return None

    def _quicker_than(self, on: Trigger, state: str) -> str | None:
        """A timer that is sure to fire before this one, and to end it."""
        if not isinstance(on, Timer) or not self._timers_are_plain or on.resumes:
            return None
        path, slow = self._machine.paths[state], self._seconds(on)
        depth = next((n for n, each in enumerate(path) if on in each.timers), -1)
        for holder in path[: depth + 1]:
            for rival in holder.timers:
                quick = self._seconds(rival)
                # Signals can put off a silence for ever, so it is not sure to beat a wait.
                if not quick or not slow or (rival.silence is not None and on.silence is None):
                    continue
                timers = holder.timers
                wins_a_tie = on in timers and timers.index(rival) < timers.index(on)
                if (quick < slow or (quick == slow and wins_a_tie)) and (
                    edge := self._sure_way_out(rival, holder, state)
                ):
                    words = rival.words.format(p=self._params)
                    return f"{self._named(edge)} always leaves the state first, after {words}"
        return None

    def _sure_way_out(self, timer: Timer, holder: State[Any], state: str) -> Edge[Any] | None:
        machine = self._machine
        inside = [leaf for leaf in machine.leaves if holder in machine.paths[leaf]]
        for leaf in (*inside, state):  # in whichever it fires
            _, routes = routes_of(machine, leaf).get(timer.key, ([], []))
            edge = routes[0].edge if routes else None
            if not edge or edge.guard or not edge.to:
                return None
            if holder not in passage(machine, leaf, edge.to)[0]:
                return None
        return edge

    def _seconds(self, timer: Timer) -> float | None:
        return seconds_in(getattr(self._params, timer.param) if timer.param else timer.duration)

    def _named(self, edge: Edge[Any]) -> str:
        return self._machine.place_of(edge).removeprefix(f"{self._machine.name}: ")
