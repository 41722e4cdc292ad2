"""The search of a machine that waits for the coach's days, or watches its state."""

from collections.abc import Iterator
from typing import Any

from handrail.checks.verifying import casts
from handrail.checks.verifying.signal_values import Probe, around
from handrail.checks.verifying.world import Move, Node, RunFault, SearchSpace
from handrail.fsm.inputs import Elapsed, Received
from handrail.handlers.model import occasions
from handrail.handlers.model.effects import Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram

_HARMLESS = ("pulse", "tick", "app_opened", "support_contacted")
_OF_IDENTITY = {"identity", "identity_status", "coherence"}
_OF_REST = {"rest", "paused", "dormant"}
# For a machine that watches one of these, what moves it.
_MOVED_BY: dict[str, list[dict[str, Any]]] = {
    "deletion_hold": [{"type": "deletion_requested"}, {"type": "deletion_confirmed"}],
    "build_not_do": [{"type": "activity", "activity": "building", "minutes": 240}],
    "practice_owed_minutes": [{"type": "activity", "activity": "building", "minutes": 240}],
    "risk": [{"type": "help_requested"}, {"type": "all_right"}],
    "voice_avoidance": [{"type": "settings", "watched_domains": ["voice"]}],
}
_MOVING_THE_REST: list[dict[str, Any]] = [
    {"type": "check_in", "mood": 1},
    {"type": "check_in", "mood": 9, "exec_function": "high"},
    {"type": "work_stress_reported"},
    {"type": "release"},
    {"type": "identity_reading", "coherence": 0},
]


class CoachSearchSpace(SearchSpace):
    program: CoachProgram

    def _watch(self) -> None:
        readers = [each for each in self.clues if each.reads("status")]
        self._status = [f for f in Status.model_fields for c in readers if c.mention(f"status.{f}")]
        awaited = {name for machine in self.machines for name in casts.awaited_by(machine)}
        self._watched = {*self._status, *(awaited - self.program.own.keys())}
        keys = {on.key for machine in self.machines for on in machine.triggers}
        self.by_day = bool(self._watched or keys & {o.key for o in occasions.PUBLIC.values()})
        self._briefed = bool(self._watched) or occasions.BRIEFING.key in keys
        self._stirring: dict[int, list[Probe]] = {}
        if self.by_day:
            self.bounds["only some of the coach's days and states were tried"] = None

    def _noises(self) -> list[str]:
        return [kind for kind in _HARMLESS if kind not in self._kinds]

    def send(self, fields: dict[str, Any]) -> Probe:
        if fields["type"] == "identity_reading" and "coherence" not in fields:
            fields.setdefault("purpose", [1.0])  # it needs one of the two
        return super().send(fields | {"day_plans": ["walk"]} if "day_plans" in fields else fields)

    def moves_from(self, node: Node) -> Iterator[Move]:
        yield from super().moves_from(node)
        if self.by_day:
            if (done := len(self.program.decode(node.stored).day.tasks)) not in self._stirring:
                self._stirring[done] = [*map(self.send, self._stirs(done))]
            yield from self._stirring[done]

    def _stirs(self, tasks_done: int) -> Iterator[dict[str, Any]]:
        """Signals that keep the days going, and move what the machines watch."""
        watched = self._watched
        yield {"type": "app_opened"}
        if watched & _OF_IDENTITY:
            bands = self.program.profile.identity
            points = [bands.critical_below, bands.warning_from, bands.healthy_above]
            points += [n for each in self.clues for n in each.numbers if "coherence" in watched]
            readings = [each for each in around(points, whole=False) if 0 <= each <= 1]
            yield from ({"type": "identity_reading", "coherence": each} for each in readings)
        if watched & _OF_REST:
            yield from ({"type": "pause"}, {"type": "resume"})
        if watched - _OF_IDENTITY - _OF_REST:
            yield {"type": "task_completed", "task": f"task_{tasks_done + 1}"}
            yield from _MOVING_THE_REST
            yield from (each for name in sorted(watched) for each in _MOVED_BY.get(name, ()))

    def _timers_of(self, state: Person) -> list[str]:
        daily = ["day_close", *["briefing"] * self._briefed]
        return self._timers + daily * (self.by_day and not state.resting)

    def _step(self, state: Person, step: Received | Elapsed) -> list[RunFault]:
        self.work += state.coached
        return super()._step(state, step)

    def _also_seen(self, state: Person, now: float, measures: dict[str, Any]) -> object:
        seen: list[object] = []
        if self._status:
            status = self.program.status(state, now)
            measures |= {f"status.{f}": getattr(status, f) for f in self._status if f != "machines"}
        if self.by_day:
            today = state.today
            seen += [state.coached and today.ends_at - now, today.heard, state.silent_days]
            seen += [state.state_in("rest")]
        if self._watched:
            seen += [{name: instance.state for name, instance in state.machines.items()}]
            seen += [state.day.odometer, state.last_mood, len(state.day.tasks), state.streak]
            seen += [state.survival_days, state.day.day % 7]
        return seen
