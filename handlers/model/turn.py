"""The engine's turn, with what the coach's own guards and actions need besides."""

from collections.abc import Mapping
from typing import Any, TypeVar

from handrail.fsm import calendar, step
from handrail.fsm import turn as engine
from handrail.fsm.api import Machine, Occasion
from handrail.fsm.errors import brief
from handrail.handlers.model import occasions
from handrail.handlers.model.inputs import UNJUDGED, Judgement
from handrail.handlers.model.limits import Limits
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram, mode_called_for
from handrail.handlers.vocabulary import ACUTE, DIRECTOR, RECOVERY_RAMP, PartOfDay

D = TypeVar("D")
X = TypeVar("X")

HELP = "safety.resources"  # the one built-in message that a user's machine may send


class CoachTurn(engine.Turn[D]):
    program: CoachProgram
    judgement: Judgement = UNJUDGED
    late = False  # the signal belongs to a day that has closed
    replying = False  # messages answer a signal that the person just sent
    delay = 0.0  # how long after its time the running timer fired
    _episode = Episode()
    keeps_composed = False  # the capsule composed from the signal's words was wanted
    dropped_texts: tuple[int, ...] = ()
    closed_months: tuple[str, ...] = ()
    left_out: frozenset[str] = frozenset()  # users' machines that failed in this step

    def __init__(self, person: Person, program: CoachProgram, now: float) -> None:
        self.subject = self.person = person
        self.program = program
        self.profile = program.profile
        self.now = now
        self.at = now  # when the signal happened
        self.effects = []
        self.to_say = []
        self.records = {}

    @property
    def episode(self) -> Episode:
        """The running machine's, or the one that has just ended."""
        return self.person.episodes.get(self.machine.name) or self._episode

    @episode.setter
    def episode(self, episode: Episode) -> None:
        self._episode = episode

    @property
    def limits(self) -> Limits:
        return self.program.limits_of(self.person)

    def data_of(self, machine: str, kind: type[X]) -> X:
        """A machine's data, from outside its own guards and actions."""
        found = self.person.machines.get(machine)
        return self.program.machines[machine].data_of(found) if found else kind()

    def announce(self, on: Occasion | str, detail: Any = None) -> bool:
        """Tells each machine that cares, in order. Says whether any took an edge."""
        key, person, taken = on if isinstance(on, str) else on.key, self.person, False
        ears = self.program.ears_while(self.late or person.resting, *person.episodes)
        for ear in ears.get(key, ()):
            taken |= ear(self, key, detail)
        return taken

    def tell(self, machine: Machine[Any], key: str, detail: Any = None) -> bool:
        return self.program.ear[machine.name](self, key, detail)

    def settle(self) -> None:
        """Brings the mode into line, and lets machines answer one another's moves."""
        self._follow_mode()
        if self.entered:
            step.spread_entries(self, self._pass_on)

    def _pass_on(self, entry: str) -> None:
        self.announce(entry)
        self._follow_mode()

    def _follow_mode(self) -> None:
        person = self.person
        mode = person.mode
        troubled = person.episodes or person.ramp or "risk" in person.machines
        if not (troubled or person.weekend) and mode == DIRECTOR:
            return  # the usual day, and every subject that is not coached
        limits = self.program.limits_of(person)
        if mode_called_for(person, limits) != mode:
            self.announce(occasions.CHANGE)
            limits = self.program.limits_of(person)
        if limits.protect_streak:
            self._shelter_today()

    def _shelter_today(self) -> None:
        """Notes what shelters the day, so that a retraction can tell if anything still does."""
        person, tables = self.person, self.program.tables
        causes = {
            episode.rests_on
            for name, episode in person.episodes.items()
            if any(t.mode or t.protect_streak for t in tables[name][person.machines[name].state])
        }
        if person.risk == ACUTE or not causes:
            causes.add(0.0)
        person.day.sheltered = True
        if not causes.issubset(person.day.sheltered_by):
            person.day.sheltered_by = tuple(sorted(causes.union(person.day.sheltered_by)))[:8]

    def raise_flag(self, reason: str, seen_at: float | None = None) -> None:
        """Asks a human to look. Each reason has an instance of the `flag` machine to itself."""
        self.program.ear[f"flag/{reason}"](self, occasions.FLAG_RAISED.key, seen_at or self.now)

    def say(self, key: str) -> None:
        own = self.program.own
        if (
            own
            and self.machine.name in own
            and not may_say(key, own)
            and key in self.program.messages
        ):
            raise self.failure(f"the message {brief(key)} is Handrail's own")
        super().say(key)

    def pictured(self) -> dict[str, Any]:
        if self.machine.name not in self.program.own:
            return self.summary()
        return (self.summary() if self.person.coached else {}) | super().pictured()

    def activate(self, protocol: str, break_day: int | None = None) -> None:
        """Starts a ramp. A subject that is not coached has no days, so it gets the effect alone."""
        if not self.person.coached or protocol not in self.program.protocols:
            super().activate(protocol)
            return
        self.announce(occasions.RAMP_ASKED, (protocol, break_day))
        if self.person.mode == RECOVERY_RAMP:  # otherwise the mode machine says so, on entering
            self.announce(occasions.RAMP_MAY_RUN)

    def remove(self, table: str, row: str) -> None:
        self.records[table, row] = None

    def part_of_day(self, instant: float | None = None) -> PartOfDay:
        moment = self.now if instant is None else instant
        minute = calendar.minute_of(moment, self.person.preferences.timezone)
        return self.profile.calendar.part_at(minute, self.person.preferences.work_hours)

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
            "identity_status": person.identity_status,
            "risk": person.risk,
            "coherence": person.identity.coherence,
            "open_failure_modes": self.program.open_failure_modes(person),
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


Turn = CoachTurn[Any]


def may_say(key: str, own: Mapping[str, Machine[Any]]) -> bool:
    return key == HELP or any(key in machine.messages for machine in own.values())
