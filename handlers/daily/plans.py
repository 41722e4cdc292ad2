"""The plans that ramps follow: the profile's, made ready in advance, or the person's own."""

from msgspec.structs import asdict

from handrail.handlers.model.person import Plan, PlanDay
from handrail.handlers.model.signals import RecoveryPlanned
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import MOOD_LOG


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


def _handlers_days(turn: Turn, name: str) -> tuple[PlanDay, ...]:
    days = turn.profile.ramps[name]
    return tuple(PlanDay(d.cap, d.tasks, d.extra, d.intensity, d.note) for d in days)


def plan_for(turn: Turn, name: str) -> Plan:
    return turn.person.plans.get(name) or Plan(None, _handlers_days(turn, name))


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
