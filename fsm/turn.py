"""The scratch pad of one step: the state being changed, the input, and all that the step adds."""

from typing import Any, Literal, TypeVar

from handrail.fsm import calendar, effects
from handrail.fsm.inputs import UNJUDGED, Judgement
from handrail.fsm.machine import GuardReading, Move
from handrail.fsm.profile import Profile
from handrail.fsm.signals import Signal
from handrail.fsm.state import Episode, State
from handrail.fsm.vocabulary import PartOfDay

E = TypeVar("E", bound=effects.Effect)

# (table, id) -> the columns to set, or None to remove the row. Times are epoch seconds.
Records = dict[tuple[str, str], dict[str, Any] | None]


class Turn:
    # Defaults stand on the class, so that the usual step pays for none of them.
    signal: Signal | None = None
    judgement: Judgement = UNJUDGED
    late = False  # the signal belongs to a day that has closed
    replying = False  # messages answer a signal that the person just sent
    delay = 0.0  # how long after its time the running timer fired
    move = Move("", "", "", "")
    episode: Episode  # of the failure mode whose machine is running
    trace: list[GuardReading] | None = None
    keeps_composed = False  # the capsule composed from the signal's words was wanted
    dropped_texts: tuple[int, ...] = ()
    closed_months: tuple[str, ...] = ()

    def __init__(self, state: State, profile: Profile, now: float) -> None:
        self.state = state
        self.profile = profile
        self.now = now
        self.at = now  # when the signal happened
        self.effects: list[effects.Effect] = []
        self.records: Records = {}
        self.to_say: list[str] = []  # keys; they meet the gate once the machines have settled

    def new_id(self) -> str:
        state = self.state
        state.ids += 1
        return f"{state.origin}-{state.ids:08x}"

    def emit(self, kind: type[E], **fields: Any) -> E:
        at = calendar.utc(self.now)
        effect = kind(id=self.new_id(), subject=self.state.subject, at=at, **fields)
        self.effects.append(effect)
        return effect

    def record(self, table: str, row: str, /, **columns: Any) -> None:
        """Adds a row to a table, or sets some columns of one."""
        known = self.records.get((table, row))
        if known is None:
            self.records[table, row] = columns
        else:
            known.update(columns)

    def remove(self, table: str, row: str) -> None:
        self.records[table, row] = None

    def say(self, key: str) -> None:
        if key not in self.to_say:
            self.to_say.append(key)

    def part_of_day(self, instant: float | None = None) -> PartOfDay:
        moment = self.now if instant is None else instant
        minute = calendar.minute_of(moment, self.state.preferences.timezone)
        return self.profile.calendar.parts_by_minute[minute]

    def time_today(self, minute: int, days_ahead: int = 0) -> float:
        """When the subject's wall clock shows `minute` within the current day."""
        state = self.state
        preferences = state.preferences
        return calendar.instant_in_day(
            state.day.day + days_ahead, minute, preferences.timezone, preferences.day_start
        )

    def summary(self) -> dict[str, Any]:
        """The state as snapshots and episodes keep it."""
        state = self.state
        return {
            "mode": state.mode,
            "identity_status": state.identity.status,
            "coherence": state.identity.coherence,
            "open_failure_modes": state.open_failure_modes(),
            "depression_level": state.depression_level,
            "survival_days": state.survival_days,
            "streak_days": state.streak,
            "tasks_today": len(state.day.tasks),
            "mood": state.last_mood,
            "odometer": state.day.odometer,
            "exec_function": state.today.exec_function,
            "dial": state.dial,
            "protocol": state.ramp.name if state.ramp else None,
            "weekend": bool(state.weekend),
            "company": state.company,
        }

    def snapshot(self, machine: str, context: str, purpose: list[float] | None = None) -> None:
        effect = self.emit(effects.Snapshot, machine=machine, context=context)
        self.record(
            "snapshots",
            effect.id,
            at=self.now,
            machine=machine,
            context=context,
            state=self.summary(),
            purpose_vector=purpose,
        )

    def report_ramp(
        self, phase: Literal["activated", "advanced", "completed", "cancelled"]
    ) -> None:
        if ramp := self.state.ramp:
            self.emit(effects.Protocol, protocol=ramp.name, phase=phase, day=ramp.day)

    def activate_ramp(self) -> None:
        """Sets the ramp going, or going again after it stood still."""
        self.report_ramp("activated")
        ramp = self.state.ramp
        if ramp and not ramp.activated:
            ramp.activated = True
            self.record("recovery_protocols", ramp.id, activated_at=self.now)


def emit_transition(turn: Turn) -> None:
    machine, source, target, trigger = turn.move
    turn.emit(effects.Transition, machine=machine, source=source, target=target, trigger=trigger)
