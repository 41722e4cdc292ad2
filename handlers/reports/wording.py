"""Names and numbers as an operator reads them, in the report and on the desk."""

from collections.abc import Collection
from datetime import date
from typing import Any

from handrail.fsm.plurals import counted
from handrail.handlers.model.program import CoachProgram

# In the order of the report: a title, and what the failure mode is. Others go by their names.
DESCRIBED = {
    "post_release_crash": ("Post-release crash", "The low after a session or a release."),
    "build_not_do": ("Building, not doing", "Tinkering with the system in place of practice."),
    "depression_collapse": ("Collapse", "Several very low days in a row."),
    "voice_avoidance": ("Avoidance", "One watched domain keeps being skipped."),
    "everything_at_once": ("Everything at once", "A binge of tasks, which can precede burnout."),
    "weekend_regression": ("Weekend", "Preventive: it opens every weekend, and is no setback."),
    "streak_catastrophize": ("Broken streak", "A broken streak can feel like losing everything."),
    "work_stress": ("Work stress", "Functioning, with nothing to spare."),
    "identity_crisis": ("Identity crisis", "Doubt about the whole undertaking."),
}
MODES = {
    "director": "Ordinary coaching.",
    "caretaker": "The coach asks for almost nothing, and puts on no pressure.",
    "work_stress": "The coach keeps out of the working day.",
    "weekend": "The coach is light and discreet.",
    "recovery_ramp": "The coach is building back up, a day at a time.",
}
_OWN = "Your own machine. Each stay in its states with a coach table is an unscored episode."

_NO_SCORE = {
    "open_flags": "while a flag is open",
    "low_mood": "while mood is low or falling",
    "distressed": "just after words of distress",
}
_SUFFIXES = {"minutes": " min", "hours": " h", "to 1": ":1", "level": ""}
_SINGULARS = {"days": "day", "points": "point", "tasks": "task"}


def title(failure_mode: str) -> str:
    return DESCRIBED[failure_mode][0] if failure_mode in DESCRIBED else failure_mode


def plain(name: str) -> str:
    return name.replace("_", " ").capitalize()


def machine_title(name: str, program: CoachProgram) -> str:
    return title(name) if name in DESCRIBED or name in program.own else plain(name)


def move(machine: str, source: str, target: str, program: CoachProgram) -> str:
    named = machine_title(machine, program)
    if machine in DESCRIBED and "closed" in (source, target):
        return f"{named} {'began' if source == 'closed' else 'ended'}."
    if machine not in program.own:
        source, target = plain(source).lower(), plain(target).lower()
    return f"{named} went from {source} to {target}."


def description(failure_mode: str) -> str:
    return DESCRIBED[failure_mode][1] if failure_mode in DESCRIBED else _OWN


def in_report_order(failure_modes: Collection[str]) -> list[str]:
    described = [name for name in DESCRIBED if name in failure_modes]
    return described + [name for name in failure_modes if name not in DESCRIBED]


def number(value: float) -> str:
    """One decimal, or two where one would show something as nothing."""
    places = 0 if abs(value) >= 100 else 2 if abs(value) < 1 else 1
    text = f"{round(value, places) + 0:,.{places}f}"
    return (text.rstrip("0").rstrip(".") if places else text).replace("-", "−")


def amount(value: float | str | None, unit: str) -> str:
    if value is None:
        return "–"
    if isinstance(value, str):
        return value
    if unit == "share":
        return f"{value:.0%}" if value >= 0.01 or not value else "under 1%"
    if unit == "minutes" and abs(value) >= 180:
        return amount(value / 60, "hours")
    text = number(value)
    return text + _SUFFIXES.get(unit, f" {_SINGULARS.get(unit, unit) if text == '1' else unit}")


def mood_of(person: dict[str, Any]) -> str:
    fall = f", down from {number(person['fell_from'])}" if person["fell_from"] else ""
    return number(person["latest_mood"]) + fall


def why_no_score(person: dict[str, Any]) -> str | None:
    """Someone who has just fallen, or who wrote of suicide and vanished, has had no episode."""
    return next((why for key, why in _NO_SCORE.items() if person[key]), None)


def duration(hours: float | None) -> str:
    if hours is not None and hours >= 48:
        return amount(hours / 24, "days")
    return amount(hours, "hours")


def long_date(iso_date: str) -> str:
    day = date.fromisoformat(iso_date)
    return f"{day.day} {day:%b %Y}"


def month_name(month: str) -> str:
    return f"{date.fromisoformat(f'{month}-01'):%b %Y}"


def _moves(moving: dict[str, Any]) -> str:
    earlier = {"month_before": "the month before", "first_half": "in the month's first half"}
    return "; ".join(
        f"{title(name)} ({move['episodes']:,}, against {number(move['before'])} "
        f"{earlier.get(move['against'], 'before')})"
        for name, move in moving.items()
    )


def findings(analysis: dict[str, Any]) -> list[tuple[str, str]]:
    """Those of the monthly analysis's five results that it found."""
    effective = (
        f"{title(name)}: {best['intervention']} ({number(best['mean_score'])} of 5, "
        f"{counted(best['episodes'], 'episode')})"
        for name, best in analysis["most_effective"].items()
    )
    pairs = (
        f"{title(pair['then'])} after {title(pair['first']).lower()} "
        f"({pair['count']:,} of {pair['of']:,})"
        for pair in analysis["follows"][:3]
    )
    found = {
        "Most frequent": title(analysis["most_frequent"] or ""),
        "Rising": _moves(analysis["rising"]),
        "Falling": _moves(analysis["falling"]),
        "Tends to follow": "; ".join(pairs),
        "Went best after": "; ".join(effective),
    }
    return [(heading, text) for heading, text in found.items() if text]
