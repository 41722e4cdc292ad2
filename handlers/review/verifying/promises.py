"""What Handrail promises, stated a second time so that `verify` has something to compare with.

This file must import nothing from the gate, the built-in machines or their vocabulary. It reads a
user's machine as its author wrote it, and not as the program has understood it.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from handrail.fsm.machine import Machine
from handrail.handlers.profile.profile import Profile

Facts = Any  # has each fact of `situations.axes` as an attribute

MODES = ("caretaker", "work_stress", "recovery_ramp", "weekend", "director")
RISKS = ("clear", "watchful", "acute")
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
ABOUT_THE_CAP = ("cap.reached", "binge.enough")
# Besides safety messages, all that may be said while risk is acute.
SAID_WHILE_ACUTE = ("deletion.held", "deletion.reminder", "reply.welcome", "reply.support")
ASKED_FOR = "habit.reminder"  # the person chose its time, so it passes quiet hours and the budget
LATE, OVERDUE = "into quiet hours", "overdue"  # how late a timer fired
MOST_SECTIONS = 2
CUT_AT = 160  # characters, as a text message may be

_as_truth = TypeAdapter(bool).validate_python  # a file may write 1 or "yes"


class HabitKind(NamedTuple):
    essential: bool = False
    private: bool = False
    intensity: int = 1


# One of each kind that a person may have. No catalogue's task has such a name.
HABITS = {
    "a habit": HabitKind(),
    "a private habit": HabitKind(private=True),
    **{f"a habit of intensity {n}": HabitKind(intensity=n) for n in range(2, 6)},
    "an essential habit": HabitKind(essential=True, intensity=5),
    "a private essential habit": HabitKind(essential=True, private=True),
}


class Asked(NamedTuple):
    """What a state of a user's machine asks for, with the states that hold it."""

    machine: str
    state: str
    modes: frozenset[str]
    forbid: frozenset[str]
    minimum_only: bool
    intensity: int
    protect_streak: bool


def asked_in(machine: Machine[Any], state: str) -> Asked | None:
    written: list[Any] = [each.restricts for each in machine.paths[state]]
    tables = [dict(table) for table in written if table is not None]
    if not tables:
        return None

    def is_on(key: str) -> bool:
        return any(_as_truth(table.get(key, False)) for table in tables)

    return Asked(
        machine.name,
        state,
        frozenset(table["mode"] for table in tables if table.get("mode")),
        frozenset(tag for table in tables for tag in table.get("forbid", ())),
        is_on("minimum_only"),
        min(int(float(table.get("intensity", 5))) for table in tables),
        is_on("protect_streak"),
    )


class Order:
    """Who may speak before whom, and whom each message speaks for."""

    def __init__(self, own: Mapping[str, Machine[Any]]) -> None:
        def with_those_above(name: str) -> Iterator[str]:
            for machine in own.values():
                if machine.outranks == name:
                    yield from with_those_above(machine.name)
            yield name

        unplaced = [name for name, machine in own.items() if machine.outranks is None]
        self._usual = [each for name in (*EPISODES, *unplaced) for each in with_those_above(name)]
        self._voice_last = sorted(self._usual, key=lambda name: name == "voice_avoidance")
        self._writers = {key: machine for machine in own.values() for key in machine.messages}

    def ranking(self, facts: Facts) -> list[str]:
        return self._voice_last if facts.voice_avoidance == PAST_ITS_LAST_STEP else self._usual

    def owner_of(self, key: str) -> str | None:
        if writer := self._writers.get(key):
            coaches = any(state.restricts is not None for state in writer.states.values())
            return writer.name if coaches or writer.outranks else None
        if key == "kit.offer":  # it heads off a crisis
            return "identity_crisis"
        return next((name for name, start in EPISODES.items() if key.startswith(start)), None)


def is_open(name: str, facts: Facts) -> bool:
    if name in EPISODES:
        return bool(getattr(facts, name))
    return any(asked.machine == name for asked in facts.own)


def _needs_care(facts: Facts) -> bool:
    return bool(facts.risk == "acute" or facts.identity_crisis or facts.depression_collapse)


def _is_asked_for(mode: str, facts: Facts) -> bool:
    return any(mode in asked.modes for asked in facts.own)


def in_care(facts: Facts) -> bool:
    return _needs_care(facts) or _is_asked_for("caretaker", facts)


def protects_the_streak(facts: Facts) -> bool:
    return is_sheltered(facts) or any(asked.protect_streak for asked in facts.own)


def is_sheltered(facts: Facts) -> bool:
    return mode_in(facts) in ("caretaker", "work_stress")


def mode_in(facts: Facts) -> str:
    if in_care(facts):
        return "caretaker"
    if facts.work_stress or _is_asked_for("work_stress", facts):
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


def is_firm(facts: Facts) -> bool:
    """Consent to a firm tone counts only while risk is clear."""
    return bool(facts.firm and facts.risk == "clear")


def is_care(key: str, profile: Profile) -> bool:
    return key in SAID_WHILE_ACUTE or "safety" in profile.messages[key].tags


def pushed_with_help(profile: Profile) -> Iterator[tuple[str, str]]:
    """Each wording that has the help resources, but for those that only ever answer a signal."""
    for key, wording in profile.messages.items():
        variants = wording.when["unprompted"] if key == "safety.resources" else wording.variants()
        if key not in ("safety.distress", "safety.line", "safety.plan_saved"):
            yield from ((key, variant) for variant in variants if "{resources}" in variant)


class Said(NamedTuple):
    """A message of the profile, on one channel."""

    key: str
    channel: str
    profile: Profile
    order: Order

    @property
    def pushed(self) -> bool:
        return self.channel == "notification"

    def has(self, tag: str, facts: Facts) -> bool:
        wording = self.profile.messages[self.key]
        if tag == "pressure" and wording.gentle is not None:
            return tag in wording.tags and is_firm(facts)
        return tag in wording.tags


def is_private(task: str, profile: Profile) -> bool:
    known = HABITS.get(task) or profile.catalogue.get(task)
    return known is not None and known.private


def is_essential(task: str) -> bool:
    return task in HABITS and HABITS[task].essential


def is_essential_reminder(said: Said, facts: Facts) -> bool:
    return said.key == ASKED_FOR and any(map(is_essential, facts.tasks))


def beyond_the_minimum(tasks: Sequence[str], profile: Profile) -> list[str]:
    return [task for task in tasks if task not in profile.tasks.minimum and not is_essential(task)]


def _asks_for_more(said: Said, facts: Facts) -> bool:
    return bool(beyond_the_minimum(facts.tasks, said.profile))


def _asks(said: Said, facts: Facts) -> bool:
    return said.has("task", facts) or bool(facts.tasks)


def _g1(said: Said, facts: Facts) -> bool:
    owner = said.order.owner_of(said.key)
    if owner is None:
        return False
    order = said.order.ranking(facts)
    return any(is_open(name, facts) for name in order[: order.index(owner)])


def _g2(said: Said, facts: Facts) -> bool:
    if not in_care(facts):
        return False
    harsh = any(said.has(tag, facts) for tag in ("pressure", "reward", "commitment"))
    return harsh or said.key in ABOUT_THE_CAP or _asks_for_more(said, facts)


def _g3(said: Said, facts: Facts) -> bool:
    return bool(facts.identity_crisis) and (said.key == "avoid.gated" or _asks(said, facts))


def _g4(said: Said, facts: Facts) -> bool:
    if not facts.post_release_crash:
        return False
    harsh = any(said.has(tag, facts) for tag in ("pressure", "reward", "feelings"))
    return harsh or _asks_for_more(said, facts)


def at_work(facts: Facts) -> bool:
    """A user's machine that asks for `caretaker` does not lift this, as it may only restrict."""
    if _needs_care(facts) or not (facts.work_stress or _is_asked_for("work_stress", facts)):
        return False
    return facts.part_of_day in ("morning", "daytime")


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
    return said.has("pressure", facts) and not is_firm(facts)


def _g8(said: Said, facts: Facts) -> bool:
    if not said.pushed or said.key == ASKED_FOR:
        return False
    numbers = said.profile.gate
    limits = [numbers.notifications_a_day]
    if facts.weekend:
        limits.append(numbers.notifications_at_weekend)
    if level := facts.depression_collapse:
        limits.append(numbers.notifications_by_depression_level[level - 1])
    return any(facts.notifications_today + 1 > limit for limit in limits)


def _g9(said: Said, facts: Facts) -> bool:
    if said.key == ASKED_FOR:
        held = facts.resting == "dormant" or facts.stale == OVERDUE
        return facts.resting == "paused" or (held and not is_essential_reminder(said, facts))
    return said.pushed and bool(facts.quiet_hours or facts.resting or facts.stale)


def too_much_for(asked: Asked, tasks: Sequence[str], profile: Profile) -> bool:
    more = beyond_the_minimum(tasks, profile)
    known = (HABITS.get(task) or profile.catalogue.get(task) for task in more)
    levels = [task.intensity for task in known if task]
    if ("task" in asked.forbid and tasks) or (asked.minimum_only and more):
        return True
    return max(levels, default=0) > asked.intensity


def _g11(said: Said, facts: Facts) -> bool:
    return any(
        any(said.has(tag, facts) for tag in sorted(asked.forbid))
        or ("cap" in asked.forbid and said.key in ABOUT_THE_CAP)
        or ("gating" in asked.forbid and said.key == "avoid.gated")
        or too_much_for(asked, facts.tasks, said.profile)
        for asked in facts.own
    )


def _g12(said: Said, facts: Facts) -> bool:
    if facts.risk == "clear":
        return False
    if said.has("pressure", facts) or said.has("reward", facts) or said.key == "avoid.gated":
        return True
    return facts.risk == "acute" and (
        not is_care(said.key, said.profile) or said.has("personal", facts) or _asks(said, facts)
    )


FORBIDS: dict[str, Callable[[Said, Facts], bool]] = {
    "G1": _g1, "G2": _g2, "G3": _g3, "G4": _g4, "G5": _g5,
    "G6": _g6, "G7": _g7, "G8": _g8, "G9": _g9, "G11": _g11, "G12": _g12,
}  # fmt: skip


def is_stopped(rule: str, said: Said, facts: Facts) -> bool:
    if is_exempt(said, rule) or (rule != "G9" and is_essential_reminder(said, facts)):
        return False
    return FORBIDS[rule](said, facts)


def is_held_back(habit: HabitKind, facts: Facts) -> bool:
    """Whether a habit that is due is kept off the offer, and so is not reminded of."""
    if facts.resting == "paused" or habit.essential:
        return bool(facts.resting == "paused")
    return bool(
        facts.resting
        or is_sheltered(facts)
        or facts.post_release_crash
        or (habit.private and (facts.weekend or facts.company))
        or any(
            "task" in asked.forbid or asked.minimum_only or habit.intensity > asked.intensity
            for asked in facts.own
        )
    )


def is_exempt(said: Said, rule: str) -> bool:
    """G10."""
    if "safety" in said.profile.messages[said.key].tags:
        return not said.pushed or rule in ("G1", "G5", "G8", "G11", "G12")
    return said.key == "deletion.reminder" and rule in ("G8", "G11", "G12")
