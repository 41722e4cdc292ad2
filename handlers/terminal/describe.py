"""The coach's effects and statuses in words, for a terminal."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from rich.table import Table
from rich.text import Text

from handrail.cli import describe as general
from handrail.cli.describe import one_line
from handrail.fsm.effects import Event
from handrail.fsm.plurals import counted
from handrail.fsm.signals import Signal
from handrail.handlers.model import habit_signals as own
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.trial_state import Decision
from handrail.handlers.vocabulary import FAILURE_MODES, TAKEN_BACK
from handrail.printable import printable

MODE_STYLES = {
    "director": "green",
    "caretaker": "magenta",
    "work_stress": "yellow",
    "weekend": "cyan",
    "recovery_ramp": "blue",
}
STATUS_STYLES = {"Healthy": "green", "Warning": "yellow", "Degraded": "red", "Critical": "bold red"}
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
    return effect.kind in ("event", "suggestion", "job", "job_cancelled", "send")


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
        case "transition" if effect.machine in ("mode", "identity", *FAILURE_MODES):
            move = Text.assemble((effect.source, "dim"), " → ", state_name(effect.target))
            if effect.machine in FAILURE_MODES:
                return "phase", Text(f"{effect.machine}: ") + move
            return effect.machine, move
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
        case "suggestion":
            return "suggests", Text.assemble(
                (effect.action.value, "bold"), f": {printable(effect.description)}"
            )
        case "identity":
            actions = ", ".join(action.action for action in effect.actions) or "nothing to do"
            coherence = effect.detection.identity_coherence
            return "reading", Text(f"coherence {coherence:.4g}: {actions}", "dim")
        case "event" if effect.event in ("flag_opened", "flag_overdue"):
            return "event", _flag_in_words(effect)
        case "event" if effect.event in (*_EVENTS, "agent_looping", "agent_silent"):
            reason = _EVENTS.get(effect.event) or effect.model_dump()["reason"]
            return "event", Text.assemble((effect.event, "bold red"), f": {reason}")
    return general.describe(effect)


def _flag_in_words(event: Event) -> Text:
    flag = event.model_dump()
    asked = f"a human should look {_URGENCIES[flag['urgency']]}"
    what = asked if event.event == "flag_opened" else "nobody has taken it"
    return Text.assemble(
        (event.event, "bold red"), f": {flag['reason']}; {what} ", (f"({flag['flag']})", "dim")
    )


def streak_in_words(status: Status) -> str:
    days = counted(status.streak_days, "day")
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


def status_table(status: Status, *, with_help: bool = True) -> Table:
    rows = [
        ("subject", status.subject),
        *(_coaching_rows(status) if status.coached else _other_rows(status)).items(),
        *general.machine_rows(status, status.timezone),
        ("help", "\n".join(status.help_resources) if with_help and status.coached else ""),
    ]
    return general.table_of(rows)
