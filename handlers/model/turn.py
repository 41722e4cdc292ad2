"""The scratch pad of one step: the state being changed, the input, and all that the step adds."""

from typing import Any, Literal, TypeVar

from handrail.fsm import calendar
from handrail.fsm.effects import Protocol, Snapshot, Transition
from handrail.fsm.signals import Signal
from handrail.handlers.model import effects
from handrail.handlers.model.inputs import UNJUDGED, Judgement
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.table import GuardReading, Move
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import PartOfDay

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

    def __init__(self, person: Person, profile: Profile, now: float) -> None:
        self.person = person
        self.profile = profile
        self.now = now
        self.at = now  # when the signal happened
        self.effects: list[effects.Effect] = []
        self.records: Records = {}
        self.to_say: list[str] = []  # keys; they meet the gate once the machines have settled

    def new_id(self) -> str:
        person = self.person
        person.ids += 1
        return f"{person.origin}-{person.ids:08x}"

    def emit(self, kind: type[E], **fields: Any) -> E:
        at = calendar.utc(self.now)
        effect = kind(id=self.new_id(), subject=self.person.subject, at=at, **fields)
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
        minute = calendar.minute_of(moment, self.person.preferences.timezone)
        return self.profile.calendar.parts_by_minute[minute]

    def time_today(self, minute: int, days_ahead: int = 0) -> float:
        """When the subject's wall clock shows `minute` within the current day."""
        person = self.person
        preferences = person.preferences
        return calendar.instant_in_day(
            person.day.day + days_ahead, minute, preferences.timezone, preferences.day_start
        )

    def summary(self) -> dict[str, Any]:
        """The state as snapshots and episodes keep it."""
        person = self.person
        return {
            "mode": person.mode,
            "identity_status": person.identity.status,
            "coherence": person.identity.coherence,
            "open_failure_modes": person.open_failure_modes(),
            "depression_level": person.depression_level,
            "survival_days": person.survival_days,
            "streak_days": person.streak,
            "tasks_today": len(person.day.tasks),
            "mood": person.last_mood,
            "odometer": person.day.odometer,
            "exec_function": person.today.exec_function,
            "dial": person.dial,
            "protocol": person.ramp.name if person.ramp else None,
            "weekend": bool(person.weekend),
            "company": person.company,
        }

    def snapshot(self, machine: str, context: str, purpose: list[float] | None = None) -> None:
        effect = self.emit(Snapshot, machine=machine, context=context)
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
        if ramp := self.person.ramp:
            self.emit(Protocol, protocol=ramp.name, phase=phase, day=ramp.day)

    def activate_ramp(self) -> None:
        """Sets the ramp going, or going again after it stood still."""
        self.report_ramp("activated")
        ramp = self.person.ramp
        if ramp and not ramp.activated:
            ramp.activated = True
            self.record("recovery_protocols", ramp.id, activated_at=self.now)


def emit_transition(turn: Turn) -> None:
    machine, source, target, trigger = turn.move
    turn.emit(Transition, machine=machine, source=source, target=target, trigger=trigger)
