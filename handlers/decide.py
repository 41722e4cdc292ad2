"""The pure step: from a state, an input and a program to a new state and what to do.

Nothing here reads a clock, does I/O or uses chance, so live use, replay, simulation, dry runs and
explanations all share it.
"""

from collections.abc import Mapping
from typing import Any

from msgspec import convert
from msgspec.structs import asdict

from handrail.fsm import own
from handrail.fsm.calendar import DAY, utc
from handrail.fsm.errors import MachineFailedError, MachineMissingError, SignalError
from handrail.fsm.inputs import Elapsed, Received
from handrail.fsm.protocol import HARMLESS_STEP_BACK, MOST_AHEAD, new_origin
from handrail.fsm.signals import Signal
from handrail.fsm.step import run
from handrail.fsm.subject import Instance
from handrail.fsm.turn import GuardReading
from handrail.handlers import intake, own_machines
from handrail.handlers.daily import preferences, time_off, timers
from handrail.handlers.habits import changes
from handrail.handlers.identity import agents
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.machines.rest import pause_ends_at
from handrail.handlers.model import signals as s
from handrail.handlers.model.effects import Status
from handrail.handlers.model.habit_signals import DayExcused, HabitSet
from handrail.handlers.model.inputs import UNJUDGED, Flagged, Input
from handrail.handlers.model.occasions import TURNED_OFF
from handrail.handlers.model.person import STATE_VERSION, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import CoachTurn, Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.speaker import speak
from handrail.handlers.status import status_of
from handrail.handlers.vocabulary import ACUTE, DELETED, NOT_READ_FOR_RISK

_NOBODY = frozenset[str]()
_THE_COACHS = s.SIGNAL_TYPES.keys() - {"tick"}
THE_PERSONS_RIGHTS = frozenset(
    {"pause", "settings", "deletion_requested", "deletion_confirmed", "deletion_withdrawn"}
    | {"help_requested", "safety_plan", "keepsake_chosen", "retracted"}
    | {"flag_taken", "flag_closed", "flag_noted"}
)


class RunnableCoach(CoachProgram):
    """The coach as the runtime knows any program."""

    encode = staticmethod(encode_state)
    next_due = staticmethod(timers.next_due)

    def new_state(self, subject: str, now: float) -> Person:
        return _with_defaults(Person(subject, new_origin(subject, now), now), self.profile)

    def decode(self, stored: bytes) -> Person:
        person = decode_state(stored)
        return _with_defaults(person, self.profile) if person.bare else person

    def decide(self, state: Person, step: Input, trace: list[GuardReading] | None = None) -> Turn:
        return decide(state, step, self, trace)

    def status(self, state: Person, now: float) -> Status:
        return status_of(state, self, now)

    def admit(self, state: Person, signal: Signal, at: float) -> None:
        if self.turned_off:
            super().admit(state, signal, at)
        check(state, signal, at)

    def follows_changes(self, state: Person) -> bool:
        return not state.bare or super().follows_changes(state)

    def zone_of(self, state: Person, signal: Signal | None = None) -> str:
        if isinstance(signal, s.Settings) and signal.timezone and not state.coached:
            return signal.timezone
        return state.preferences.timezone


def _with_defaults(person: Person, profile: Profile) -> Person:
    person.dial = profile.defaults.dial
    preferences.take_defaults(person.preferences, profile)
    return person


def new_state(subject: str, now: float, profile: Profile) -> Person:
    """Of someone whom the coach has met."""
    person = Person(subject, new_origin(subject, now), now, version=STATE_VERSION)
    return _with_defaults(person, profile)


def is_ahead(person: Person, now: float) -> bool:
    """Whether a subject's own clock, which never runs backwards, is well ahead of the host's."""
    return person.clock > now + HARMLESS_STEP_BACK


def on_own_clock(signal: Signal, person: Person, at: float, now: float) -> float:
    """For a subject that is days ahead, a signal is as old as the host says, and not too late."""
    if person.clock - now < DAY or at > now + MOST_AHEAD or isinstance(signal, DayExcused):
        return at
    return person.clock - max(0.0, now - at)


def carry_on(
    person: Person,
    program: CoachProgram,
    origin: str,
    ids: int,
    flags: Mapping[str, str],
    own: Mapping[str, Any] | None = None,
) -> None:
    """Fits a state from before a leap of the clock to what others have seen since.

    No id is used twice, and the open flags are these, by reason. The users' machines in `own`
    are as they were given there, each with its timers.
    """
    turn: Turn = CoachTurn(person, program, person.clock)
    for reason in sorted(flags.keys() - person.flags.keys()):
        turn.raise_flag(reason)
    for reason in person.flags.keys() - flags.keys():
        machine = f"flag/{reason}"
        del person.machines[machine]
        person.timers = {k: v for k, v in person.timers.items() if k.partition(":")[0] != machine}
    for name, (instance, due) in (own or {}).items():
        person.machines[name] = convert(instance, Instance)
        person.timers = {
            k: v for k, v in person.timers.items() if k.partition(":")[0] != name
        } | due
    person.origin, person.ids, person.flags = origin, max(ids, person.ids), dict(flags)


def check(person: Person, signal: Signal, at: float) -> None:
    """Refuses a signal that is sound by itself but does not fit this subject."""
    if not signal.from_person:
        agents.check(person, signal)
    elif signal.type not in ("deletion_requested", "pause", "habit_set", "day_excused"):
        return
    elif isinstance(signal, HabitSet):
        changes.check_room(person, signal)
    elif isinstance(signal, DayExcused):
        time_off.check(person, signal, at)
    elif isinstance(signal, s.DeletionRequested):
        deletion.check_room(person, signal)
    elif isinstance(signal, s.Pause):
        until = pause_ends_at(person, signal)
        if until is not None and until <= at:
            raise SignalError("until", "is not later than the start of the pause")


def decide(
    person: Person, step: Input, program: CoachProgram, trace: list[GuardReading] | None = None
) -> Turn:
    """Decides a step, changing `person`. If this raises, the caller must discard them.

    Timers that are due must have had their own step first.
    """
    if not program.own:
        return _decide(person, step, program, trace, _NOBODY)
    if isinstance(step, Received) and (field := step.signal.text_field) and step.signal.own_words:
        # The words may be deleted later, and the step must come out the same without them.
        step = step._replace(signal=step.signal.model_copy(update={field: DELETED}))
    if not must_go_through(person, step):
        return _decide(person, step, program, trace, _NOBODY)
    before, failures = encode_state(person), dict[str, str]()
    while True:
        try:
            turn = _decide(person, step, program, trace, frozenset(failures))
            break
        except MachineFailedError as failure:
            can_wait = isinstance(failure, MachineMissingError) and not isinstance(step, Received)
            if can_wait or failure.field not in program.own.keys() - failures.keys():
                raise
            failures[failure.field] = failure.cause
            _restore(person, before, program)
    for machine, cause in failures.items():
        turn.emit("machine_failed", machine=machine, cause=cause)
    return turn


def must_go_through(person: Person, step: Input) -> bool:
    """A user's machine that fails refuses its step, unless that would fail the person.

    These steps are taken without it instead.
    """
    if isinstance(step, Received):
        signal, judgement = step.signal, step.judgement or UNJUDGED
        in_crisis = isinstance(signal, s.CheckIn) and signal.context == "crisis"
        troubled = judgement.risk or judgement.distress or in_crisis or person.risk == ACUTE
        return troubled or signal.type in THE_PERSONS_RIGHTS
    return person.coached


def _restore(person: Person, stored: bytes, program: CoachProgram) -> None:
    for name, value in asdict(program.decode(stored)).items():
        setattr(person, name, value)


def _decide(
    person: Person,
    step: Input,
    program: CoachProgram,
    trace: list[GuardReading] | None,
    left_out: frozenset[str],
) -> Turn:
    turn: Turn = CoachTurn(person, program, max(step.now, person.clock))
    if trace is not None or left_out:
        turn.trace, turn.left_out = trace, left_out
    if isinstance(step, Received):
        if person.bare and step.signal.type in _THE_COACHS:
            _with_defaults(person, program.profile).version = STATE_VERSION
        person.clock = turn.now
        turn.at = min(step.at, turn.now)
        turn.signal, turn.judgement = step.signal, step.judgement or UNJUDGED
        if step.signal.type in NOT_READ_FOR_RISK:
            turn.judgement = UNJUDGED
        if isinstance(step.signal, s.Pause) and is_ahead(person, step.now):
            _pause_all_the_same(turn, step.signal, step.now)
        intake.receive(turn, turn.signal)
    elif isinstance(step, Elapsed):
        timers.fire_due(turn, step.punctual, step.most, step.through)
    elif isinstance(step, Flagged):
        for reason, seen_at in step.found:
            turn.raise_flag(reason, seen_at)
    else:
        _follow_program(turn)
    if person.bare and any(each.kind in ("message", "withheld") for each in turn.effects):
        person.version = STATE_VERSION  # the gate must remember what a user's machine has said
    person.clock = turn.now
    return turn


def _pause_all_the_same(turn: Turn, pause: s.Pause, now: float) -> None:
    """A pause that is not over by the host's clock holds, however far ahead the subject is."""
    until = pause_ends_at(turn.person, pause)
    if until is None or until > now:
        turn.at = turn.now
    if until is not None and now < until <= turn.now:
        turn.signal = pause.model_copy(update={"until": utc(turn.now + until - now)})


def _follow_program(turn: Turn) -> None:
    person, program = turn.person, turn.program
    person.clock = turn.now
    preferences.take_defaults(person.preferences, turn.profile)
    person.pending = {key: each for key, each in person.pending.items() if key in program.lines}
    own.refit(turn)
    if turn.entered:
        turn.settle()
    own_machines.follow_episodes(turn)
    for name in [name for name in person.episodes if name in program.turned_off]:
        run(program.machines[name], turn, TURNED_OFF.key)
    if person.coached:
        preferences.follow_clock(turn)
        turn.settle()
        speak(turn)
        timers.schedule_follow_ups(turn)
        if not program.absent:  # otherwise they get a step of their own, which may have to wait
            timers.fire_due(turn, punctual=True)
