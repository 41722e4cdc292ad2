"""The one ramp that may be running: a few days that ask little, and then a little more."""

from typing import Literal

from handrail.fsm.api import Edge, Machine, State, guard
from handrail.fsm.effects import Protocol
from handrail.handlers.daily.plans import plan_for, store_plan
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import Ramp
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import AFTER_A_LAPSE

NONE, RUNNING = "none", "running"
READY, UNDER_WAY, STANDING_STILL = "ready", "under_way", "standing_still"
NEW_STREAK_DAYS = 3


def _ramp(turn: Turn) -> Ramp:
    assert turn.person.ramp is not None
    return turn.person.ramp


def _progress(turn: Turn) -> dict[str, object]:
    ramp = _ramp(turn)
    tasks = len(turn.person.day.tasks)
    return {"ramp": ramp.name, "day": ramp.day, "days": len(ramp.days), "tasks_today": tasks}


@guard("the new plan is at least as long as what is left of this one", _progress)
def is_no_shorter(turn: Turn) -> bool:
    ramp, (name, _) = _ramp(turn), turn.detail
    return len(plan_for(turn, name).days) >= len(ramp.days) - ramp.day + 1


@guard("it is day 1 after a broken streak, and no task was done", _progress)
def awaits_a_task(turn: Turn) -> bool:
    ramp = _ramp(turn)
    return ramp.day == 1 and ramp.name in AFTER_A_LAPSE and not turn.person.day.tasks


@guard("it has more days", _progress)
def has_more_days(turn: Turn) -> bool:
    return _ramp(turn).day < len(_ramp(turn).days)


@guard("the streak that it answers never broke", _progress)
def was_mistaken(turn: Turn) -> bool:
    return bool(turn.detail == (_ramp(turn).break_day, None))


@guard("the break that it answers came on a later day", _progress)
def answers_that_break(turn: Turn) -> bool:
    return bool(turn.detail[0] == _ramp(turn).break_day)


def take_the_plan(turn: Turn) -> None:
    person, (name, break_day) = turn.person, turn.detail
    plan = plan_for(turn, name)
    row = plan.id or store_plan(turn, name, plan.days, plan.manual)
    if plan.manual:
        plan.id = None  # it serves again, under a new row
    else:
        person.plans.pop(name, None)
    person.ramp = Ramp(name, row, plan.days, break_day)


def _report(turn: Turn, phase: Literal["activated", "advanced", "completed", "cancelled"]) -> None:
    turn.add(Protocol, protocol=_ramp(turn).name, phase=phase, day=_ramp(turn).day)


def activate_protocol(turn: Turn) -> None:
    _report(turn, "activated")
    if turn.move.source == READY:
        turn.record("recovery_protocols", _ramp(turn).id, activated_at=turn.now)


def count_the_day(turn: Turn) -> None:
    ramp = _ramp(turn)
    ramp.days_closed += 1
    ramp.days_done += turn.detail


def advance_protocol(turn: Turn) -> None:
    _ramp(turn).day += 1
    _report(turn, "advanced")


def complete_protocol(turn: Turn) -> None:
    _report(turn, "completed")
    _finish(turn, completed_at=turn.now)


def cancel_protocol(turn: Turn) -> None:
    _report(turn, "cancelled")
    _finish(turn, cancelled_at=turn.now)


def _finish(turn: Turn, **ending: float) -> None:
    person, ramp = turn.person, _ramp(turn)
    turn.record(
        "recovery_protocols",
        ramp.id,
        completion_rate=ramp.days_done / ramp.days_closed if ramp.days_closed else None,
        led_to_new_streak=person.day.kept and person.streak >= min(NEW_STREAK_DAYS, len(ramp.days)),
        **ending,
    )
    person.ramp = None


def follow_the_break(turn: Turn) -> None:
    _ramp(turn).break_day = turn.detail[1]


def recall_its_messages(turn: Turn) -> None:
    turn.person.corrected_at_id = turn.person.ids


# fmt: off
RAMP: Machine[Turn] = Machine("ramp", [
    NONE,
    State(RUNNING, states=[READY, State(UNDER_WAY, enter=activate_protocol), STANDING_STILL]),
], [
    Edge(NONE,                    on.RAMP_ASKED,     READY,          None,               take_the_plan,                          "plan"),
    Edge(RUNNING,                 on.RAMP_ASKED,     READY,          is_no_shorter,      (cancel_protocol, take_the_plan),       "replace"),
    Edge((READY, STANDING_STILL), on.RAMP_MAY_RUN,   UNDER_WAY,      None,               (),                                     "set_off"),
    Edge(UNDER_WAY,               on.RAMP_MUST_WAIT, STANDING_STILL, None,               (),                                     "stand_still"),
    Edge(UNDER_WAY,               on.DAY_ENDING,     None,           awaits_a_task,      count_the_day,                          "wait"),
    Edge(UNDER_WAY,               on.DAY_ENDING,     None,           has_more_days,      (count_the_day, advance_protocol),      "advance"),
    Edge(UNDER_WAY,               on.DAY_ENDING,     NONE,           None,               (count_the_day, complete_protocol),     "complete"),
    Edge(RUNNING,                 on.BREAK_MOVED,    NONE,           was_mistaken,       (cancel_protocol, recall_its_messages), "correct"),
    Edge(RUNNING,                 on.BREAK_MOVED,    None,           answers_that_break, follow_the_break,                       "follow"),
    Edge(RUNNING,                 on.FRESH_START,    NONE,           None,               cancel_protocol,                        "start_afresh"),
], silent=True)
# fmt: on
