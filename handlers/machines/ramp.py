"""Recovery protocols: stored plans, and the one ramp that may be running."""

from msgspec.structs import asdict

from handrail.handlers.model.person import Plan, PlanDay, Ramp
from handrail.handlers.model.signals import RecoveryPlanned
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import MOOD_LOG, RECOVERY_RAMP, RampName

# Day 1 of these lasts until the person has done something.
PATIENT = frozenset({"streak_break", "post_binge"})
NEW_STREAK_DAYS = 3


def store_plan(turn: Turn, protocol: str, days: tuple[PlanDay, ...], manual: bool = False) -> str:
    row = turn.new_id()
    turn.record(
        "recovery_protocols",
        row,
        protocol_type=protocol,
        day_plans=[{"day": number, **asdict(day)} for number, day in enumerate(days, 1)],
        generated_at=turn.now,
        generated_by="manual" if manual else "handler",
    )
    return row


def _handlers_days(turn: Turn, name: RampName) -> tuple[PlanDay, ...]:
    days = turn.profile.ramps[name]
    return tuple(PlanDay(d.cap, d.tasks, d.extra, d.intensity, d.note) for d in days)


def plan_ahead(turn: Turn) -> None:
    """Has the plan for a broken streak ready before it is needed."""
    person = turn.person
    long_streak = person.streak >= turn.profile.streak_catastrophize.long_days
    if long_streak and "streak_break" not in person.plans:
        days = _handlers_days(turn, "streak_break")
        person.plans["streak_break"] = Plan(store_plan(turn, "streak_break", days), days)


def plan_manually(turn: Turn, signal: RecoveryPlanned) -> None:
    days = []
    for day in signal.day_plans:
        # A check-in counts as a task, and must not use up the room of a planned one.
        cap = day.cap or len({*day.tasks, MOOD_LOG})
        tasks = tuple(dict.fromkeys(day.tasks)) or (MOOD_LOG,)
        days.append(PlanDay(cap, tasks, extra=0 if day.tasks else cap - 1))
    row = store_plan(turn, signal.protocol, tuple(days), manual=True)
    turn.person.plans[signal.protocol] = Plan(row, tuple(days), manual=True)


def start(turn: Turn, name: RampName, break_day: int | None = None) -> None:
    person = turn.person
    plan = person.plans.get(name) or Plan(None, _handlers_days(turn, name))
    running = person.ramp
    if running and len(running.days) - running.day + 1 > len(plan.days):
        return
    cancel(turn)
    row = plan.id or store_plan(turn, name, plan.days, plan.manual)
    if plan.manual:
        plan.id = None  # it serves again, under a new row
    else:
        person.plans.pop(name, None)
    person.ramp = Ramp(name, row, plan.days, break_day)
    if person.mode == RECOVERY_RAMP:
        # Otherwise the mode machine activates it, on entering.
        turn.activate_ramp()


def cancel(turn: Turn) -> None:
    if ramp := turn.person.ramp:
        turn.report_ramp("cancelled")
        _finish(turn, ramp, cancelled_at=turn.now)


def close_day(turn: Turn) -> bool | None:
    """Moves the ramp on a day. Says whether the day's plan was done, if it had one."""
    person = turn.person
    ramp = person.ramp
    if ramp is None or person.mode != RECOVERY_RAMP:
        return None
    done = person.day.tasks
    plan_done = bool(done) and all(task in done for task in ramp.days[ramp.day - 1].tasks)
    ramp.days_closed += 1
    ramp.days_done += plan_done
    if ramp.day == 1 and ramp.name in PATIENT and not done:
        return plan_done
    if ramp.day < len(ramp.days):
        ramp.day += 1
        turn.report_ramp("advanced")
    else:
        turn.report_ramp("completed")
        _finish(turn, ramp, completed_at=turn.now)
    return plan_done


def _finish(turn: Turn, ramp: Ramp, **ending: float) -> None:
    person = turn.person
    turn.record(
        "recovery_protocols",
        ramp.id,
        completion_rate=ramp.days_done / ramp.days_closed if ramp.days_closed else None,
        led_to_new_streak=person.day.kept and person.streak >= min(NEW_STREAK_DAYS, len(ramp.days)),
        **ending,
    )
    person.ramp = None
