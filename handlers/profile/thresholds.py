"""The numeric sections of a profile. default_profile.toml says what each value means."""

from functools import cached_property
from typing import Annotated, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from handrail.fsm import fields as f
from handrail.fsm.calendar import minutes, within
from handrail.handlers.vocabulary import ExecFunction, ItemType, PartOfDay, Urgency


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    rising: ClassVar[tuple[tuple[str, ...], ...]] = ()  # groups of fields, the lowest first

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        for names in self.rising:
            if (values := [getattr(self, name) for name in names]) != sorted(values):
                raise ValueError(f"{', '.join(names)} must be in rising order")
        return self


class Defaults(Rules):
    timezone: f.Zone
    day_start: f.ClockTime
    briefing_at: f.ClockTime
    quiet_hours: f.Span
    dial: f.OneToFive


class CalendarRules(Rules):
    morning: f.ClockTime
    daytime: f.ClockTime
    evening: f.ClockTime
    night: f.ClockTime
    evening_round: f.ClockTime
    weekend_starts: f.ClockTime
    dormant_after_days: f.AtLeastOne
    dormant_after_days_in_collapse: f.AtLeastOne
    fresh_start_days: f.AtLeastOne
    backfill_days: Annotated[int, Field(ge=7, le=62)]
    rising = (("morning", "daytime", "evening", "night"),)

    @cached_property
    def parts_by_minute(self) -> tuple[PartOfDay, ...]:
        parts: list[PartOfDay] = ["night"] * 1440
        later: tuple[PartOfDay, ...] = ("morning", "daytime", "evening", "night")
        for part in later:
            start = minutes(getattr(self, part))
            parts[start:] = [part] * (1440 - start)
        return tuple(parts)

    def part_at(self, minute: int, work_hours: tuple[int, int] | None) -> PartOfDay:
        """With working hours of their own, a person's evening follows them."""
        if work_hours is None:
            return self.parts_by_minute[minute]
        if within(minute, work_hours):
            return "daytime"
        evening = minutes(self.night) - minutes(self.evening)
        return "evening" if (minute - work_hours[1]) % 1440 < evening else "night"

    def round_at(self, work_hours: tuple[int, int] | None) -> int:
        """The minute of the evening round."""
        later = work_hours[1] - minutes(self.evening) if work_hours else 0
        return (minutes(self.evening_round) + later) % 1440


class CapStep(Rules):
    from_day: f.AtLeastOne
    cap: f.AtLeastOne


class TaskRules(Rules):
    minimum: tuple[f.Name, ...]
    default_minutes: f.Minutes
    caps: tuple[CapStep, ...]
    intensity_by_exec_function: dict[ExecFunction, f.OneToFive]

    @model_validator(mode="after")
    def _check(self) -> Self:
        days = [step.from_day for step in self.caps]
        if days[:1] != [1] or days != sorted(set(days)):
            raise ValueError("caps must start with from_day = 1 and rise")
        return self


class GateRules(Rules):
    notifications_a_day: f.Count
    notifications_at_weekend: f.Count
    notifications_by_depression_level: tuple[f.Count, f.Count, f.Count]
    stale_after_minutes: f.Positive
    message_lifetime_hours: f.Positive
    safety_lifetime_hours: f.Positive
    rare_message_days: f.Count


class RiskRules(Rules):
    acute_hours: f.Positive
    watchful_days: f.Positive
    follow_up_day: f.AtLeastOne
    resources_at_mood: f.Score
    plan_label: f.Name
    when_staffed: f.Text
    when_unstaffed: f.Text

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.acute_hours >= 24 * self.watchful_days:
            raise ValueError("watchful_days must be longer than acute_hours")
        return self


class FlagRules(Rules):
    overdue_hours: dict[Urgency, f.Positive]
    low_mood: f.Score
    low_days: f.AtLeastOne
    of_days: Annotated[int, Field(ge=1, le=62)]
    concern_every_days: f.AtLeastOne
    silent_days: f.AtLeastOne
    rising = (("low_days", "of_days"),)


class ReplyRules(Rules):
    low_mood: f.Score
    help_at_mood: f.Score
    help_every_days: f.Positive
    welcome_after_days: f.Positive


class AwayRules(Rules):
    pause_on: f.AtLeastOne
    mornings: tuple[f.Count, ...]
    pause_in_collapse_on: f.AtLeastOne
    mornings_in_collapse: tuple[f.Count, ...]


class HabitRules(Rules):
    snooze_minutes: Annotated[int, Field(ge=1, le=1440)]
    most_in_a_briefing: f.AtLeastOne


class ActionLabels(Rules):
    done: f.Name
    done_unnamed: f.Name
    keep: f.Name
    let_go: f.Name
    take_out: f.Name
    take_out_item: f.Name
    all_right: f.Name
    pause: f.Name
    later: f.Name
    not_today: f.Name
    later_for: f.Name
    not_today_for: f.Name
    day_off: f.Name
    skip: f.Name
    skip_for: f.Name


class BaselineRules(Rules):
    lag_days: Annotated[int, Field(ge=0, le=62)]
    days: Annotated[int, Field(ge=2, le=3650)]
    weight: Annotated[float, Field(gt=0, le=1)]
    limit_sds: f.Positive
    least_sd: f.Amount


class KitRules(Rules):
    most_items: Annotated[int, Field(ge=1, le=100)]
    most_shown: f.AtLeastOne
    good_mood: f.Score
    good_identity_score: f.Score
    streak_milestones: tuple[f.AtLeastOne, ...]
    streak_words: f.Name
    prompt_after_days: f.Count
    questions_a_week: Annotated[int, Field(ge=0, le=7)]
    dated: f.Name
    entry: f.Name
    enough_items: f.Count
    enough_types: f.Count
    excerpt_characters: f.AtLeastOne
    labels: dict[ItemType, f.Name]


class CapsuleRules(Rules):
    prompt_at_intensity: f.OneToFive
    session_hours: f.Positive
    most_own: Annotated[int, Field(ge=1, le=100)]
    most_composed: Annotated[int, Field(ge=0, le=100)]


class EpisodeRules(Rules):
    enabled: bool
    quick_hours: f.Positive


class CrashRules(EpisodeRules):
    settle_minutes: f.Positive
    check_in_expected_minutes: f.Positive
    silence_minutes: f.Positive
    lasts_minutes: f.Positive
    timeout_hours: f.Positive
    mood_drop: f.Positive
    no_task_hours: f.Positive


class BuildRules(EpisodeRules):
    soft_minutes: f.Positive
    firm_minutes: f.Positive
    practice_minutes: f.Positive
    tasks: f.AtLeastOne
    stretch_minutes: Annotated[float, Field(ge=1, le=1440)]
    owed_every_minutes: Annotated[float, Field(ge=1, le=1440)]
    owed_minutes: f.Minutes
    pattern_days: Annotated[int, Field(ge=1, le=7)]
    pattern_minutes: f.Positive
    pattern_ratio: f.Positive
    rising = (("soft_minutes", "firm_minutes"),)


class CollapseRules(EpisodeRules):
    survival_mood: f.Score
    drained_mood: f.Score
    drained_energy: f.Score
    level_1_days: f.AtLeastOne
    level_2_days: f.AtLeastOne
    level_2_mood: f.Score
    level_3_days: f.AtLeastOne
    support_by_day: f.AtLeastOne
    after_support_days: f.Count
    daily_for_days: f.AtLeastOne
    concern_from_day: f.AtLeastOne
    concern_every_days: f.AtLeastOne
    recovery_mood: f.Score
    recovery_span_minutes: f.Positive
    timeout_days: f.AtLeastOne
    self_check_days: f.AtLeastOne
    rising = (("level_1_days", "level_2_days", "level_3_days"),)


class AvoidanceRules(EpisodeRules):
    gentle_day: f.AtLeastOne
    pairing_day: f.AtLeastOne
    floor_day: f.AtLeastOne
    floor_seconds: f.AtLeastOne
    unlisted_task: f.Name
    skips: f.AtLeastOne
    offer_left_hours: f.Positive
    rising = (("gentle_day", "pairing_day", "floor_day"),)


class BingeRules(EpisodeRules):
    tasks: f.AtLeastOne
    spread_tasks: f.AtLeastOne
    spread_domains: f.AtLeastOne
    early_tasks: f.AtLeastOne
    early_streak_days: f.Count
    usual_times: f.Amount
    pattern_cycles: f.AtLeastOne
    pattern_days: Annotated[int, Field(ge=2, le=366)]


class WeekendRules(EpisodeRules):
    discreet_a_day: f.Count
    shared_a_day: f.Count
    thin_tasks: f.Count


class StreakRules(EpisodeRules):
    long_days: f.AtLeastOne
    trend_streaks: Annotated[int, Field(ge=2, le=8)]
    mood_drop: f.Positive


class WorkRules(EpisodeRules):
    anxiety: f.Score
    energy: f.Score
    prolonged_from_day: f.AtLeastOne
    timeout_days: f.AtLeastOne


class CrisisRules(EpisodeRules):
    dial_drop: f.AtLeastOne
    dial_hours: f.Positive
    good_mood: f.Score
    fair_mood: f.Score
    same_episode_days: f.Count
    deleted_items: f.AtLeastOne
    mood_drop: f.Positive
    old_self_terms: f.AtLeastOne
    no_deadline_hours: f.Positive
    hold_hours: f.Positive
    commonest_triggers: f.Count
