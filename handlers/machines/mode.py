"""The Handler's mode. It is the first of these that holds:

caretaker       an open episode asks for it, as depression_collapse and identity_crisis do
work_stress     an open episode asks for it, as work_stress does
recovery_ramp   a ramp is running
weekend         the weekend window is open
director        otherwise
"""

from handrail.fsm.api import Edge, Guard, Machine, State
from handrail.handlers.model import occasions as on
from handrail.handlers.model.limits import ModeRule
from handrail.handlers.model.program import mode_called_for
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import (
    CARETAKER,
    DIRECTOR,
    MODES,
    RECOVERY_RAMP,
    WEEKEND,
    WORK_STRESS,
)


def _circumstances(turn: Turn) -> dict[str, object]:
    person = turn.person
    return {
        "open_failure_modes": turn.program.open_failure_modes(person),
        "ramp": person.ramp.name if person.ramp else None,
        "weekend_window": bool(person.weekend),
    }


def record_snapshot(turn: Turn) -> None:
    move = turn.move
    turn.snapshot(f"{move.source} -> {move.target} ({move.trigger})")


def activate_protocol(turn: Turn) -> None:
    turn.announce(on.RAMP_MAY_RUN)


def hold_the_ramp(turn: Turn) -> None:
    turn.announce(on.RAMP_MUST_WAIT)


def _into(mode: str, name: str, words: str) -> Edge[Turn]:
    """Any mode can follow any other."""

    def is_called_for(turn: Turn) -> bool:
        return mode_called_for(turn.person, turn.limits) == mode

    others = [each for each in MODES if each != mode]
    when = Guard(is_called_for, words, _circumstances)
    return Edge(others, on.CHANGE, mode, when, record_snapshot, name)


IN_CARE = ModeRule(
    name="G2",
    forbid=("pressure", "reward", "commitment", "cap"),
    minimum_only=True,
    protect_streak=True,
)
AT_WORK = ModeRule(name="G5", spares_working_hours=True, protect_streak=True)

# fmt: off
MODE: Machine[Turn] = Machine("mode", [
    State(DIRECTOR),
    State(CARETAKER, restricts=IN_CARE),
    State(WORK_STRESS, restricts=AT_WORK),
    State(WEEKEND),
    State(RECOVERY_RAMP, enter=activate_protocol, exit=hold_the_ramp),
], [
    _into(CARETAKER,     "take_care",  "risk or an open episode calls for care"),
    _into(WORK_STRESS,   "stand_back", "an episode of work stress is open, and no care is needed"),
    _into(RECOVERY_RAMP, "ease_in",    "a ramp is running, with no care needed and no work stress"),
    _into(WEEKEND,       "wind_down",  "it is the weekend, from {p.calendar.weekend_starts} on its eve, and nothing else holds"),
    _into(DIRECTOR,      "direct",     "no care needed, no work stress, no ramp, no weekend"),
])
# fmt: on
