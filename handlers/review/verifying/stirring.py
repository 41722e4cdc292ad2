"""Built-in signals that the search sends besides those which a machine hears itself."""

from collections.abc import Collection, Iterable
from datetime import date
from typing import Any

from handrail.checks.verifying.clues import Clues
from handrail.checks.verifying.signal_values import Send, around
from handrail.handlers.model.program import CoachProgram

# A run starts when a scenario does.
START_DAY, START_MINUTE = date(2025, 1, 6).toordinal(), 9 * 60

_OF_IDENTITY = {"identity", "identity_status", "coherence"}
_OF_REST = {"rest", "paused", "dormant"}
# For a machine that watches one of these, what moves it.
_MOVED_BY: dict[str, list[dict[str, Any]]] = {
    "deletion_hold": [{"type": "deletion_requested"}, {"type": "deletion_confirmed"}],
    "build_not_do": [{"type": "activity", "activity": "building", "minutes": 240}],
    "practice_owed_minutes": [{"type": "activity", "activity": "building", "minutes": 240}],
    "risk": [{"type": "help_requested"}, {"type": "all_right"}],
    "voice_avoidance": [{"type": "settings", "watched_domains": ["voice"]}],
}
_MOVING_THE_REST: list[dict[str, Any]] = [
    {"type": "check_in", "mood": 1},
    {"type": "check_in", "mood": 9, "exec_function": "high"},
    {"type": "work_stress_reported"},
    {"type": "release"},
    {"type": "identity_reading", "coherence": 0},
]


def a_noise(heard: Collection[str]) -> str:
    """The type of a signal that the machines have no edge for."""
    harmless = ("pulse", "identity_reading", "app_opened", "support_contacted")
    return next((kind for kind in harmless if kind not in heard), harmless[0])


def stirring(
    watched: set[str], tasks_done: int, clues: Iterable[Clues], program: CoachProgram
) -> list[Send]:
    """Signals that keep the days going, and move the machines and status fields in `watched`."""
    signals: list[dict[str, Any]] = [{"type": "app_opened"}]
    if watched & _OF_IDENTITY:
        bands = program.profile.identity
        points = [bands.critical_below, bands.warning_from, bands.healthy_above]
        points += [n for each in clues for n in each.numbers if "coherence" in watched]
        readings = [each for each in around(points, whole=False) if 0 <= each <= 1]
        signals += [{"type": "identity_reading", "coherence": each} for each in readings]
    if watched & _OF_REST:
        signals += [{"type": "pause"}, {"type": "resume"}]
    if watched - _OF_IDENTITY - _OF_REST:
        signals += [{"type": "task_completed", "task": f"task_{tasks_done + 1}"}, *_MOVING_THE_REST]
        signals += [each for name in sorted(watched) for each in _MOVED_BY.get(name, ())]
    return [Send(fields, program.parse(fields)) for fields in signals]
