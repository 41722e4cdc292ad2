"""The Handler's mode. It is the first of these that holds:

caretaker       depression_collapse or identity_crisis is open
work_stress     work_stress is open
recovery_ramp   a ramp is running
weekend         the weekend window is open
director        otherwise
"""

from handrail.handlers.model.person import Person
from handrail.handlers.model.table import Definition, Edge, guard
from handrail.handlers.model.turn import Turn, emit_transition
from handrail.handlers.vocabulary import CARETAKER, DIRECTOR, RECOVERY_RAMP, WEEKEND, WORK_STRESS

CHANGE = ("change",)


def _needs_care(person: Person) -> bool:
    return "depression_collapse" in person.episodes or "identity_crisis" in person.episodes


def _unburdened(person: Person) -> bool:
    return not _needs_care(person) and "work_stress" not in person.episodes


def _circumstances(turn: Turn) -> dict[str, object]:
    person = turn.person
    return {
        "open_failure_modes": person.open_failure_modes(),
        "ramp": person.ramp.name if person.ramp else None,
        "weekend_window": bool(person.weekend),
    }


@guard("depression_collapse or identity_crisis is open", _circumstances)
def in_need(turn: Turn) -> bool:
    return _needs_care(turn.person)


@guard("work_stress is open, and no care is needed", _circumstances)
def overworked(turn: Turn) -> bool:
    return "work_stress" in turn.person.episodes and not _needs_care(turn.person)


@guard("a ramp is running, with no care needed and no work stress", _circumstances)
def recovering(turn: Turn) -> bool:
    return turn.person.ramp is not None and _unburdened(turn.person)


@guard("it is Friday {p.calendar.weekend_starts} to Monday, and nothing else holds", _circumstances)
def off_duty(turn: Turn) -> bool:
    person = turn.person
    return bool(person.weekend) and person.ramp is None and _unburdened(person)


@guard("no care needed, no work stress, no ramp, no weekend", _circumstances)
def all_clear(turn: Turn) -> bool:
    person = turn.person
    return not person.weekend and person.ramp is None and _unburdened(person)


def record_snapshot(turn: Turn) -> None:
    move = turn.move
    turn.snapshot("mode", f"{move.source} -> {move.target} ({move.trigger})")


def activate_protocol(turn: Turn) -> None:
    turn.activate_ramp()


def _write(turn: Turn, mode: str) -> None:
    turn.person.mode = mode


RECORD = (emit_transition, record_snapshot)
ACTIVATE = (*RECORD, activate_protocol)

# fmt: off
MODE = Definition("mode", (DIRECTOR, CARETAKER, WORK_STRESS, WEEKEND, RECOVERY_RAMP), [
    Edge("take_care",  (DIRECTOR, WEEKEND, RECOVERY_RAMP, WORK_STRESS),  CARETAKER,     CHANGE, in_need,    RECORD),
    Edge("stand_back", (DIRECTOR, WEEKEND, RECOVERY_RAMP, CARETAKER),    WORK_STRESS,   CHANGE, overworked, RECORD),
    Edge("ease_in",    (DIRECTOR, WEEKEND, WORK_STRESS, CARETAKER),      RECOVERY_RAMP, CHANGE, recovering, ACTIVATE),
    Edge("wind_down",  (DIRECTOR, RECOVERY_RAMP, WORK_STRESS, CARETAKER), WEEKEND,      CHANGE, off_duty,   RECORD),
    Edge("direct",     (WEEKEND, RECOVERY_RAMP, WORK_STRESS, CARETAKER), DIRECTOR,      CHANGE, all_clear,  RECORD),
], write=_write)
# fmt: on
