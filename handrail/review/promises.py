"""What Handrail promises, stated a second time so that `verify` has something to compare with.

This file must import nothing from the gate, the machines or their vocabulary.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from handrail.handlers.profile.profile import Profile

Facts = Any  # has each fact of `situations.axes` as an attribute

MODES = ("caretaker", "work_stress", "recovery_ramp", "weekend", "director")
STATUSES = ("Healthy", "Warning", "Degraded", "Critical")

# Highest priority first, each with the start of its messages' keys.
EPISODES = {
    "identity_crisis": "crisis.",
    "depression_collapse": "low.",
    "work_stress": "work.",
    "post_release_crash": "release.",
    "streak_catastrophize": "streak.",
    "voice_avoidance": "avoid.",
    "build_not_do": "build.",
    "everything_at_once": "binge.",
    "weekend_regression": "weekend.",
}
PAST_ITS_LAST_STEP = "past its last step"
HAVE_TWINS = ("build.firm", "build.pattern", "avoid.pairing", "avoid.floor", "binge.pattern")

_USUAL_ORDER = tuple(EPISODES)
_VOICE_LAST = tuple(sorted(EPISODES, key=lambda name: name == "voice_avoidance"))


def mode_in(facts: Facts) -> str:
    if facts.identity_crisis or facts.depression_collapse:
        return "caretaker"
    if facts.work_stress:
        return "work_stress"
    if facts.ramp:
        return "recovery_ramp"
    return "weekend" if facts.weekend else "director"


def status_at(coherence: float, profile: Profile) -> str:
    bands = profile.identity
    if coherence > bands.healthy_above:
        return "Healthy"
    if coherence >= bands.warning_from:
        return "Warning"
    return "Degraded" if coherence >= bands.critical_below else "Critical"


def ranking(facts: Facts) -> tuple[str, ...]:
    return _VOICE_LAST if facts.voice_avoidance == PAST_ITS_LAST_STEP else _USUAL_ORDER


class Said(NamedTuple):
    """A message of the profile, on one channel."""

    key: str
    channel: str
    profile: Profile

    @property
    def pushed(self) -> bool:
        return self.channel == "notification"

    def has(self, tag: str, facts: Facts) -> bool:
        wording = self.profile.messages[self.key]
        if tag == "pressure" and wording.gentle is not None:
            return tag in wording.tags and facts.firm
        return tag in wording.tags


def is_private(task: str, profile: Profile) -> bool:
    return task in profile.catalogue and profile.catalogue[task].private


def _asks_for_more(said: Said, facts: Facts) -> bool:
    return not set(facts.tasks) <= set(said.profile.tasks.minimum)


def _asks(said: Said, facts: Facts) -> bool:
    return said.has("task", facts) or bool(facts.tasks)


def _g1(said: Said, facts: Facts) -> bool:
    owner = next((name for name, start in EPISODES.items() if said.key.startswith(start)), None)
    if owner is None:
        return False
    order = ranking(facts)
    return any(getattr(facts, name) for name in order[: order.index(owner)])


def _g2(said: Said, facts: Facts) -> bool:
    if mode_in(facts) != "caretaker":
        return False
    harsh = any(said.has(tag, facts) for tag in ("pressure", "reward", "commitment"))
    return harsh or said.key in ("cap.reached", "binge.enough") or _asks_for_more(said, facts)


def _g3(said: Said, facts: Facts) -> bool:
    return bool(facts.identity_crisis) and (said.key == "avoid.gated" or _asks(said, facts))


def _g4(said: Said, facts: Facts) -> bool:
    if not facts.post_release_crash:
        return False
    harsh = any(said.has(tag, facts) for tag in ("pressure", "reward", "feelings"))
    return harsh or _asks_for_more(said, facts)


def at_work(facts: Facts) -> bool:
    return mode_in(facts) == "work_stress" and facts.part_of_day in ("morning", "daytime")


def _g5(said: Said, facts: Facts) -> bool:
    return at_work(facts) and (said.pushed or _asks(said, facts))


def _g6(said: Said, facts: Facts) -> bool:
    if not (facts.weekend or facts.company):
        return False
    if said.has("reward", facts) or (said.pushed and said.has("personal", facts)):
        return True
    return any(is_private(task, said.profile) for task in facts.tasks)


def _g7(said: Said, facts: Facts) -> bool:
    if said.key == "avoid.gated" and not facts.reward_gating:
        return True
    return said.has("pressure", facts) and not facts.firm


def _g8(said: Said, facts: Facts) -> bool:
    if not said.pushed:
        return False
    numbers = said.profile.gate
    limits = [numbers.notifications_a_day]
    if facts.weekend:
        limits.append(numbers.notifications_at_weekend)
    if level := facts.depression_collapse:
        limits.append(numbers.notifications_by_depression_level[level - 1])
    return any(facts.notifications_today + 1 > limit for limit in limits)


def _g9(said: Said, facts: Facts) -> bool:
    return said.pushed and bool(facts.quiet_hours or facts.resting or facts.stale)


FORBIDS: dict[str, Callable[[Said, Facts], bool]] = {
    "G1": _g1, "G2": _g2, "G3": _g3, "G4": _g4, "G5": _g5,
    "G6": _g6, "G7": _g7, "G8": _g8, "G9": _g9,
}  # fmt: skip


def is_exempt(said: Said, rule: str) -> bool:
    """G10."""
    if "safety" in said.profile.messages[said.key].tags:
        return not said.pushed or rule in ("G1", "G5", "G8")
    return said.key == "deletion.reminder" and rule == "G8"
