"""Whether the person may be at risk of harming themselves. It outranks everything else.

It goes on during a pause, though nothing is pushed then, and no profile can turn it off.
"""

from msgspec import Struct

from handrail.fsm.api import Edge, Machine, State, Timer, say
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.machines.mode import record_snapshot
from handrail.handlers.model import occasions as on
from handrail.handlers.model.limits import RiskRule
from handrail.handlers.model.signals import AllRight
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.vocabulary import ACUTE, CLEAR, WATCHFUL

NAME, CONCERNED = "risk", "concerned"
TRIGGERS = (on.RISK_WORDS, on.HELP_ASKED)


class Risk(Struct, omit_defaults=True):
    triggered_on: int = 0  # the day of the latest trigger
    followed_up: bool = False  # the later follow-up has been sent since


Turn = CoachTurn[Risk]

ACUTE_ENDS = Timer(
    "acute_ends",
    wait=lambda turn: turn.profile.risk.acute_hours * HOUR,
    label="{p.risk.acute_hours:g} hours with no further trigger",
)
WATCH_ENDS = Timer(
    "watch_ends",
    wait=lambda turn: turn.profile.risk.watchful_days * DAY,
    label="{p.risk.watchful_days:g} days with no further trigger",
)


def start_the_clocks(turn: Turn) -> None:
    turn.data.triggered_on, turn.data.followed_up = turn.person.day.day, False
    turn.start_timer(ACUTE_ENDS)
    turn.start_timer(WATCH_ENDS)


NO_PRESSURE = RiskRule(name="G12", forbid=("pressure", "reward", "gating"))
CARE_ONLY = RiskRule(name="G12", mode="caretaker", forbid=("task", "personal"), care_only=True)

# fmt: off
RISK: Machine[Turn] = Machine(NAME, [
    CLEAR,
    State(CONCERNED, restricts=NO_PRESSURE, timers=WATCH_ENDS, states=[State(ACUTE, restricts=CARE_ONLY, timers=ACUTE_ENDS), WATCHFUL]),
], [
    Edge((CLEAR, WATCHFUL), TRIGGERS,   ACUTE,    None, (start_the_clocks, record_snapshot),       "alarm"),
    Edge(ACUTE,             TRIGGERS,   None,     None, start_the_clocks,                          "alarm_again"),
    Edge(ACUTE,             ACUTE_ENDS, WATCHFUL, None, record_snapshot,                           "ease"),
    Edge(ACUTE,             AllRight,   WATCHFUL, None, (record_snapshot, say("reply.all_right")), "all_right"),
    Edge(CONCERNED,         WATCH_ENDS, CLEAR,    None, record_snapshot,                           "stand_down"),
], data=Risk)
# fmt: on
