"""Effects and statuses in words, for a terminal."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from rich.table import Table
from rich.text import Text

from handrail.cli.terminal import MODE_STYLES, STATUS_STYLES
from handrail.fsm.calendar import DAY, HOUR, MINUTE, wall_time
from handrail.fsm.effects import Event
from handrail.fsm.signals import Signal
from handrail.handlers.model import habit_signals as own
from handrail.handlers.model.effects import Effect, IdentityResult, MachineStatus, Status
from handrail.handlers.model.trial_state import Decision
from handrail.handlers.vocabulary import FAILURE_MODES, TAKEN_BACK
from handrail.printable import printable

_STYLES = MODE_STYLES | STATUS_STYLES
_EVENTS = {
    "identity_critical": "identity is critical",
    "possible_harm": "the programme may be doing harm",
    "risk_language": "an entry spoke of suicide or self-harm",
    "baseline_shift": "mood has sunk below this person's own baseline",
    "evidence_deleted": "evidence was deleted",
    "goal_changed": "the goal was changed while the run was not Healthy",
}
_URGENCIES = {"now": "now", "today": "today", "week": "this week"}


@dataclass(frozen=True)
class Told:
    """A signal that belongs in the story, though it may have no effect to show for it."""

    at: datetime
    label: str
    text: Text
    kind: Literal["signal"] = "signal"


Entry = Effect | Told


def state_name(name: str) -> Text:
    return Text(name, style=f"bold {_STYLES.get(name, '')}")


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def values_in_words(values: Mapping[str, object]) -> str:
    """As FIELD=VALUE. Text is in quotes, so that "007" is not taken for a number."""

    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.12g}"
        return json.dumps(value, ensure_ascii=False, default=str)

    return printable(", ".join(f"{name}={shown(value)}" for name, value in values.items()))


def length_in_words(*, seconds: float = 0.0, days: float = 0.0) -> str:
    seconds += days * DAY
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if seconds >= unit:
            return f"{seconds / unit:,.1f} {name}"
    return f"{seconds:.1f} seconds"


def is_notable(effect: Effect) -> bool:
    """Whether an effect belongs in the story, or is routine or said by another."""
    match effect.kind:
        case "transition":
            return effect.machine not in FAILURE_MODES
        case "episode":
            return effect.failure_mode != "weekend_regression"
        case "message":
            routine = ("briefing.", "cap.", "weekend.")
            return not all(key.startswith(routine) for key in effect.keys)
        case "protocol":
            return effect.phase != "advanced"
        case "withheld":
            return effect.rule != "G9" and not effect.keys[0].startswith("weekend.")
        case "answer":
            return not effect.allowed
        case "decision":
            return effect.available
    return effect.kind in ("event", "suggestion")


def terms_in_words(terms: Mapping[str, Any]) -> str:
    """A habit's schedule and amount, from the fields of `habit_set`."""
    parts = []
    if days := terms.get("days"):
        parts.append("on " + ", ".join(day[:3].title() for day in days))
    elif times := terms.get("per_week"):
        parts.append("once a week" if times == 1 else f"{times} times a week")
    for bound in ("at_least", "at_most"):
        if (amount := terms.get(bound)) is not None:
            measure = f"{amount:,.12g} {terms.get('unit') or ''}".strip()
            parts.append(f"{bound.replace('_', ' ')} {measure} a {terms.get('per') or 'day'}")
    parts = parts or ["daily"]
    if reminders := terms.get("remind_at"):
        parts.append(f"reminder at {', '.join(reminders)}")
    return one_line("; ".join([*parts, *(["essential"] if terms.get("essential") else [])]))


def describe_signal(signal: Signal) -> tuple[str, Text] | None:
    """None for one that is routine."""
    match signal:
        case own.HabitSet():
            terms = terms_in_words(signal.model_dump(mode="json"))
            return "habit", Text(f"{one_line(signal.habit)} is set: {terms}")
        case own.HabitArchived():
            return "habit", Text(f"{one_line(signal.habit)} is archived")
        case own.Snoozed():
            what = f"the reminder for {one_line(signal.task)}" if signal.task else "the briefing"
            return "snoozes", Text(f"{what}, for {signal.minutes:g} minutes")
        case own.Retracted(task=str(task)):
            return "takes back", Text(f"that day's tick for {one_line(task)}")
        case own.Retracted(id=str(name)) if name.startswith(TAKEN_BACK):
            return "takes back", Text("an entry that the later export has edited or removed")
        case own.Retracted():
            return "takes back", Text(one_line(f"the signal {signal.signal or 'before this one'}"))
        case own.DayExcused() if signal.reason or signal.first or signal.until:
            days = f"{signal.first or 'this day'}" + (f" to {signal.until}" if signal.until else "")
            domain = f" for {one_line(signal.domain)}" if signal.domain else ""
            return "excuses", Text(days + domain + (f" ({signal.reason})" if signal.reason else ""))
    return None


def _decision_in_words(decision: Decision) -> Text:
    outcome = "the person was not available, so nothing was drawn"
    if decision.available:
        drawn = "drawn to send" if decision.treated else "drawn not to send"
        outcome = f"{drawn} (the chance of sending was {decision.probability:.0%})"
    return Text(f"{one_line(decision.trial)}: {outcome}", "dim")


def describe(effect: Entry) -> tuple[str, Text]:
    """A short label, and what happened."""
    match effect.kind:
        case "signal":
            return effect.label, effect.text
        case "decision":
            return "trial", _decision_in_words(effect)
        case "transition":
            move = Text.assemble((effect.source, "dim"), " → ", state_name(effect.target))
            if effect.machine in ("mode", "identity"):
                return effect.machine, move
            move = Text(f"{effect.machine}: ") + move
            if effect.machine in FAILURE_MODES:
                return "phase", move
            return "machine", move.append(f" ({one_line(effect.trigger)})", "dim")
        case "episode":
            ending = {"opened": "", "escalated": f" to level {effect.level}"}
            how = ending.get(effect.phase, f" ({effect.resolution})")
            return "episode", Text.assemble((effect.failure_mode, "bold"), f" {effect.phase}{how}")
        case "protocol":
            return "protocol", Text(f"{effect.protocol} {effect.phase}, day {effect.day}")
        case "message":
            words = printable(effect.text).replace("\n\n", "\n")
            return "replies" if effect.channel == "reply" else "notifies", Text(words, "italic")
        case "withheld":
            return "holds back", Text(f"{', '.join(effect.keys)} (rule {effect.rule})", "dim")
        case "answer":
            return "allows" if effect.allowed else "declines", Text(effect.reason)
        case "snapshot":
            return "snapshot", Text(one_line(effect.context), "dim")
        case "suggestion":
            return "suggests", Text.assemble(
                (effect.action.value, "bold"), f": {printable(effect.description)}"
            )
    return _describe_finding(effect)


def _flag_in_words(event: Event) -> Text:
    flag = event.model_dump()
    asked = f"a human should look {_URGENCIES[flag['urgency']]}"
    what = asked if event.event == "flag_opened" else "nobody has taken it"
    return Text.assemble(
        (event.event, "bold red"), f": {flag['reason']}; {what} ", (f"({flag['flag']})", "dim")
    )


def _describe_finding(effect: Event | IdentityResult) -> tuple[str, Text]:
    if isinstance(effect, Event) and effect.event in _EVENTS:
        return "event", Text.assemble((effect.event, "bold red"), f": {_EVENTS[effect.event]}")
    if isinstance(effect, Event) and effect.event in ("agent_looping", "agent_silent"):
        reason = effect.model_dump()["reason"]
        return "event", Text.assemble((effect.event, "bold red"), f": {reason}")
    if isinstance(effect, Event) and effect.event in ("flag_opened", "flag_overdue"):
        return "event", _flag_in_words(effect)
    if isinstance(effect, Event):
        fields = values_in_words(effect.model_extra or {})
        return "event", Text.assemble((effect.event, "bold"), fields and f": {fields}")
    detection = effect.detection
    actions = ", ".join(action.action for action in effect.actions) or "nothing to do"
    return "reading", Text(f"coherence {detection.identity_coherence:.4g}: {actions}", "dim")


def local_time(moment: datetime, timezone: str) -> str:
    return f"{wall_time(moment, timezone)} ({timezone})"


def streak_in_words(status: Status) -> str:
    days = f"{status.streak_days} day{'' if status.streak_days == 1 else 's'}"
    return f"{days}, paused" if status.streak_frozen else days


def identity_in_words(status: Status) -> Text:
    coherence = "" if status.coherence is None else f" (coherence {status.coherence:.4g})"
    return Text.assemble(state_name(status.identity_status.value), coherence)


def _coaching_rows(status: Status) -> dict[str, Text | str | None]:
    resting = " (paused)" if status.paused else " (dormant)" if status.dormant else ""
    cap = "" if status.task_cap is None else f" of at most {status.task_cap}"
    level = f"level {status.depression_level}, " if status.depression_level else ""
    return {
        "mode": state_name(status.mode) + Text(resting, "not bold default"),
        "risk": "" if status.risk == "clear" else Text(status.risk, "bold red"),
        "identity": identity_in_words(status),
        "episodes": ", ".join(status.open_failure_modes),
        "low days": f"{level}{status.survival_days} in a row"
        if level or status.survival_days
        else "",
        "ramp": status.protocol and f"{status.protocol}, day {status.protocol_day}",
        "streak": streak_in_words(status),
        "tasks today": f"{status.tasks_today}{cap}",
        "on offer": ", ".join(status.offered_tasks),
        "practice owed": f"{status.practice_owed_minutes:g} minutes"
        if status.practice_owed_minutes
        else "",
    }


def _other_rows(status: Status) -> dict[str, Text | str | None]:
    """For a subject that is not coached."""
    return {
        "paused": "yes" if status.paused else "",
        "identity": "" if status.coherence is None else identity_in_words(status),
    }


def _machine_in_words(found: MachineStatus, timezone: str) -> Text:
    since, data = f" since {local_time(found.since, timezone)}", values_in_words(found.data)
    return Text.assemble(state_name(found.state), since, data and f"\n{data}")


def status_table(status: Status, *, with_help: bool = True) -> Table:
    zone = status.timezone
    rows = [
        ("subject", status.subject),
        *(_coaching_rows(status) if status.coached else _other_rows(status)).items(),
        *((name, _machine_in_words(found, zone)) for name, found in status.machines.items()),
        ("next timer", local_time(status.next_timer, zone) if status.next_timer else ""),
        ("help", "\n".join(status.help_resources) if with_help and status.coached else ""),
    ]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        if value:
            table.add_row(label, Text(printable(value)) if isinstance(value, str) else value)
    return table
