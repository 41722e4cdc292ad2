"""What a history is made of: days, episodes, tasks and messages, with none of anyone's words."""

from typing import Any, NamedTuple

import msgspec

INSTANT = 0.001  # stored times keep milliseconds
# What shows that the person came back. Settings, and what a host measures by itself, do not.
ENGAGEMENT = (
    "check_in",
    "task_completed",
    "task_requested",
    "task_skipped",
    "journal",
    "app_opened",
    "capsule_written",
    "evidence_added",
    "rating",
    "reward_requested",
    "support_contacted",
    "help_requested",
    "all_right",
    "safety_plan",
    "keepsake_chosen",
)


class ClosedDay(msgspec.Struct, gc=False):
    """A closed day. After `day`, the fields are the columns of `days`."""

    day: int
    started_at: float
    mode: str | None
    tasks: int
    task_cap: int | None
    check_ins: int
    mood: float | None
    survival: bool
    streak_days: int
    building_minutes: float
    practice_minutes: float
    excused: bool
    excused_domains: list[str] | None
    sheltered: bool
    away: bool
    protocol: str | None
    plan_done: bool | None

    @property
    def presumed(self) -> bool:
        """A survival day only because it was silent, and came after one."""
        return self.survival and not self.check_ins and not self.tasks


class PastEpisode(NamedTuple):
    mode: str
    at: float
    day: int
    signals: dict[str, Any]
    intervention: str | None
    level: int
    engaged_at: float | None
    resolved_at: float | None
    resolution: str | None
    score: int | None

    def covers(self, moment: float) -> bool:
        return self.at - INSTANT <= moment <= (self.resolved_at or moment)


class DoneTask(msgspec.Struct, gc=False):
    at: float
    name: str
    domain: str
    level: float | None


class SentMessage(msgspec.Struct, gc=False):
    """The fields that hold no wording."""

    channel: str = ""
    keys: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    items: tuple[str, ...] = ()


decode_message = msgspec.json.Decoder(SentMessage).decode
