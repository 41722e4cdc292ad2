"""The Handler's mode. It is the first of these that holds:

caretaker       depression_collapse or identity_crisis is open
work_stress     work_stress is open
recovery_ramp   a ramp is running
weekend         the weekend window is open
director        otherwise
"""

from handrail.fsm.machine import Definition, Edge, guard
from handrail.fsm.state import State
from handrail.fsm.turn import Turn, emit_transition
from handrail.fsm.vocabulary import CARETAKER, DIRECTOR, RECOVERY_RAMP, WEEKEND, WORK_STRESS

CHANGE = ("change",)


def _needs_care(state: State) -> bool:
    return "depression_collapse" in state.episodes or "identity_crisis" in state.episodes


def _unburdened(state: State) -> bool:
    return not _needs_care(state) and "work_stress" not in state.episodes


def _circumstances(turn: Turn) -> dict[str, object]:
    state = turn.state
    return {
        "open_failure_modes": state.open_failure_modes(),
        "ramp": state.ramp.name if state.ramp else None,
        "weekend_window": bool(state.weekend),
    }


@guard("depression_collapse or identity_crisis is open", _circumstances)
def in_need(turn: Turn) -> bool:
    return _needs_care(turn.state)


@guard("work_stress is open, and no care is needed", _circumstances)
def overworked(turn: Turn) -> bool:
    return "work_stress" in turn.state.episodes and not _needs_care(turn.state)


@guard("a ramp is running, with no care needed and no work stress", _circumstances)
def recovering(turn: Turn) -> bool:
    return turn.state.ramp is not None and _unburdened(turn.state)


@guard("it is Friday {p.calendar.weekend_starts} to Monday, and nothing else holds", _circumstances)
def off_duty(turn: Turn) -> bool:
    state = turn.state
    return bool(state.weekend) and state.ramp is None and _unburdened(state)


@guard("no care needed, no work stress, no ramp, no weekend", _circumstances)
def all_clear(turn: Turn) -> bool:
    state = turn.state
    return not state.weekend and state.ramp is None and _unburdened(state)


def record_snapshot(turn: Turn) -> None:
    move = turn.move
    turn.snapshot("mode", f"{move.source} -> {move.target} ({move.trigger})")


def activate_protocol(turn: Turn) -> None:
    turn.activate_ramp()


def _write(turn: Turn, mode: str) -> None:
    turn.state.mode = mode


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
