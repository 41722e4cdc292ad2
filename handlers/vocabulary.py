"""The names that the machines, the gate and the records share."""

from enum import StrEnum
from typing import Final, Literal

DIRECTOR: Final = "director"
CARETAKER: Final = "caretaker"
WORK_STRESS: Final = "work_stress"
WEEKEND: Final = "weekend"
RECOVERY_RAMP: Final = "recovery_ramp"
MODES = (DIRECTOR, CARETAKER, WORK_STRESS, WEEKEND, RECOVERY_RAMP)

RISKS = CLEAR, ACUTE, WATCHFUL = "clear", "acute", "watchful"
AWAKE, PAUSED, DORMANT = "awake", "paused", "dormant"
DOSE_MACHINE: Final = "habit_dose"  # a host may have a machine named "dose"
DUE, REMINDED, PUT_OFF = "due", "reminded", "put_off"  # an open dose
TAKEN, SKIPPED, MISSED = "taken", "skipped", "missed"

# Highest priority first. Each has a file of the same name in handlers/failure_modes.
FAILURE_MODES = (
    "identity_crisis",
    "depression_collapse",
    "work_stress",
    "post_release_crash",
    "streak_catastrophize",
    "voice_avoidance",
    "build_not_do",
    "everything_at_once",
    "weekend_regression",
)

# The events that Handrail itself emits. A user's machine chooses other names.
EVENTS = (
    "identity_critical",
    "possible_harm",
    "risk_language",
    "baseline_shift",
    "evidence_deleted",
    "machine_failed",
    "flag_opened",
    "flag_overdue",
    "goal_changed",
    "agent_looping",
    "agent_silent",
)

Urgency = Literal["now", "today", "week"]
# Why a flag asks a human to look, and how soon.
URGENCY: dict[str, Urgency] = {
    "risk_language": "now",
    "asked_for_help": "now",
    "deep_collapse": "today",
    "long_low": "today",
    "went_silent": "today",
    "baseline_shift": "week",
    "possible_harm": "week",
    # Only a report finds these. They become flags when a database from before flags is opened.
    "long_survival": "today",
    "collapses_more_frequent": "week",
    "crises_more_frequent": "week",
    "deletion_request": "week",
    "crashes_no_better": "week",
}

MOOD_LOG: Final = "mood_log"
# A safety plan speaks of the worst because that is what it is for, and a habit may name it too.
NOT_READ_FOR_RISK = ("safety_plan", "habit_set")
HELP_LINE: Final = "safety.line"
REMINDER: Final = "habit.reminder"
# What a collapse shelters days by. It rests on no one signal, but on the days themselves.
BY_COLLAPSE: Final = -1.0

ExecFunction = Literal["high", "medium", "low", "depleted"]
# They follow a lapse and not a hard time, so they limit the catalogue and leave habits alone.
AFTER_A_LAPSE = ("streak_break", "post_binge")
RampName = Literal["streak_break", "post_binge", "depression_recovery", "work_stress_recovery"]
ItemType = Literal[
    "journal_entry",
    "photo",
    "voice_recording",
    "therapist_quote",
    "peak_moment",
    "commitment",
    "milestone",
]
CapsuleType = Literal[
    "post_release",
    "identity_crisis",
    "streak_break",
    "depression",
    "motivation_letter",
    "peak_moment_capture",
]

Tag = Literal["pressure", "reward", "commitment", "personal", "task", "feelings", "safety"]
Channel = Literal["reply", "notification"]
PartOfDay = Literal["morning", "daytime", "evening", "night"]
WORKING_HOURS = frozenset({"morning", "daytime"})

# Marks where a person's own words go in a message, until it is shown.
QUOTE: Final = "\ufffc"
# The same for a habit's title, with the id of its words between the two.
TITLE_OPENS, TITLE_CLOSES = "\ufff9", "\ufffb"
DELETED: Final = "[deleted]"
TAKEN_BACK: Final = "edited-"  # starts the id of a retraction that an import made


class IdentityStatus(StrEnum):
    """How coherent a subject's identity is, best first."""

    HEALTHY = "Healthy"
    WARNING = "Warning"
    DEGRADED = "Degraded"
    CRITICAL = "Critical"


STATUSES = tuple(status.value for status in IdentityStatus)
