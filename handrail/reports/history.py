"""One subject's stored past, as the metrics need it. The table of texts is never read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from itertools import pairwise
from math import inf
from operator import itemgetter
from typing import Any, NamedTuple

import msgspec

from handrail.fsm import calendar
from handrail.fsm.calendar import DAY
from handrail.handlers.model.stored import decode_state
from handrail.handlers.vocabulary import MOOD_LOG
from handrail.persistence.flags import every_flag, is_owed
from handrail.persistence.journal import signals_before
from handrail.persistence.outbox import messages_events_and_moves
from handrail.persistence.records import record_columns
from handrail.persistence.schema import RECORDS
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import load_subjects
from handrail.research.decisions import as_of
from handrail.runtime.monthly import Occurrence
from handrail.runtime.programs import Programs

SATURDAY = 5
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


class Day(msgspec.Struct, gc=False):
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
    def at_weekend(self) -> bool:
        return (self.day - 1) % 7 >= SATURDAY

    @property
    def presumed(self) -> bool:
        """A survival day only because it was silent, and came after one."""
        return self.survival and not self.check_ins and not self.tasks


class Episode(NamedTuple):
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


class Task(NamedTuple):
    at: float
    name: str
    domain: str
    level: float | None


# A user's machine may give an event or a signal a field of any name and type, so each kind is
# read for its own fields alone.


class Message(msgspec.Struct, tag_field="kind", tag="message", gc=False):
    """The fields that hold no wording."""

    channel: str = ""
    keys: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    items: tuple[str, ...] = ()


class _Transition(msgspec.Struct, tag_field="kind", tag="transition", gc=False):
    machine: str
    source: str
    target: str


class _Event(msgspec.Struct, tag_field="kind", tag="event", gc=False):
    event: str


class _CheckIn(msgspec.Struct, gc=False):
    mood: float | None = None


class _TaskCompleted(msgspec.Struct, gc=False):
    task: str = ""
    domain: str | None = None
    level: float | None = None


class _Settings(msgspec.Struct, gc=False):
    watched_domains: tuple[str, ...] | None = None


_decode_effect = msgspec.json.Decoder(Message | _Transition | _Event).decode
_decode_check_in = msgspec.json.Decoder(_CheckIn).decode
_decode_task = msgspec.json.Decoder(_TaskCompleted).decode
_decode_settings = msgspec.json.Decoder(_Settings).decode


class History:
    """Everything before `end`, oldest first. Days are date ordinals on the subject's own clock."""

    def __init__(
        self, tx: Transaction, programs: Programs, subject: str, latest: float, until: int | None
    ) -> None:
        (stored,) = load_subjects(tx, [subject])
        state = decode_state(stored.state)
        self._tx, self.subject = tx, subject
        self.program = programs.get(tx, stored.profile)
        self.profile = self.program.profile
        self.timezone, self._day_start = state.preferences.timezone, state.preferences.day_start
        self.paused_since = state.resting_since if state.paused else inf
        self.end = latest + INSTANT
        self.last_day = calendar.day_of(latest, self.timezone, self._day_start)
        self._load_days(until)
        if until is not None and until < self.last_day:
            self.last_day, self.end = until, self.start_of(until + 1)
        self._load_signals()
        self._load_effects(state.origin)
        self._load_episodes()
        self._load_decisions(in_a_trial=bool(state.trials))
        self.flags, self.owed_flags = every_flag(tx, subject), is_owed(tx, subject)
        # Not so for an agent, a job, or someone who began after the range.
        heard = state.coached and any(self.times.values())
        flagged = any(flag["opened_at"] < self.end for flag in self.flags)
        self.is_of_a_person = heard or flagged or bool(self.events["risk_language"])
        # The days that a rate of episodes is counted over. Today has no row yet.
        self.coached = {day.day for day in self.present} | {each.day for each in self.episodes}
        if state.coached and not state.resting and state.day.day <= self.last_day:
            self.coached.add(state.day.day)

    def rows(self, table: str, *columns: str) -> list[Row]:
        return list(zip(*record_columns(self._tx, table, self.subject, columns), strict=True))

    def _load_days(self, until: int | None) -> None:
        names = ("date", *Day.__struct_fields__[1:])
        dates, *columns = record_columns(self._tx, "days", self.subject, names)
        days = map(Day, map(date.toordinal, map(date.fromisoformat, dates)), *columns)
        self.days = [day for day in days if until is None or day.day <= until]
        self.by_day = {day.day: day for day in self.days}
        self._starts = [day.started_at for day in self.days]
        self.present = [day for day in self.days if not day.away]

    def _load_signals(self) -> None:
        unread = [name for name, model in self.program.signals.items() if not model.from_person]
        rows = signals_before(self._tx, self.subject, self.end, leaving_out=unread)
        self.times: defaultdict[str, list[float]] = defaultdict(list)  # by type of signal
        self.moods: list[tuple[float, float]] = []
        self.tasks: list[Task] = []
        self.watching: list[tuple[int, tuple[str, ...]]] = []  # (from this day, these domains)
        self.too_late = 0
        reach = self.profile.calendar.backfill_days
        rows.sort(key=itemgetter(0))
        for at, received_at, kind, body in rows:
            if received_at - at > DAY and self.day_of(received_at) - self.day_of(at) > reach:
                self.too_late += 1
                continue
            self.times[kind].append(at)
            if kind == "check_in":
                if (mood := _decode_check_in(body).mood) is not None:
                    self.moods.append((at, mood))
            elif kind == "task_completed":
                done = _decode_task(body)
                if done.task != MOOD_LOG:
                    domain = done.domain or self.domain_of(done.task)
                    self.tasks.append(Task(at, done.task, domain, done.level))
            elif kind == "settings":
                names = _decode_settings(body).watched_domains
                if names is not None:
                    self.watching.append((self.day_of(at), names))

    def _load_effects(self, origin: str) -> None:
        self.messages: list[tuple[float, Message]] = []
        self.moves: list[tuple[float, str, str]] = []  # of the mode machine
        self.events: defaultdict[str, list[float]] = defaultdict(list)
        self._by_key: defaultdict[str, list[int]] = defaultdict(list)
        for at, body in messages_events_and_moves(self._tx, origin, "mode", self.end):
            effect = _decode_effect(body)
            if isinstance(effect, Message):
                for key in effect.keys:
                    self._by_key[key].append(len(self.messages))
                self.messages.append((at, effect))
            elif isinstance(effect, _Event):
                self.events[effect.event].append(at)
            elif effect.machine == "mode":
                self.moves.append((at, effect.source, effect.target))

    def _load_decisions(self, in_a_trial: bool) -> None:
        names = list(RECORDS["decisions"].columns)
        rows = self.rows("decisions", *names) if in_a_trial else []
        found = (as_of(dict(zip(names, row, strict=True)), self.end) for row in rows)
        self.decisions = [row for row in found if row["at"] < self.end]

    def decisions_in(self, days: range) -> list[dict[str, Any]]:
        return [row for row in self.decisions if self.day_of(row["at"]) in days]

    def _load_episodes(self) -> None:
        self.episodes: list[Episode] = []
        for mode, at, signals, key, level, *ending in self.rows(
            "failure_mode_events",
            *("failure_mode", "detected_at", "detection_signals", "intervention_key", "level"),
            *("engaged_at", "resolved_at", "resolution_signal", "effectiveness_score"),
        ):
            _, resolved_at, resolution, _ = ending
            # The episode of a user's machine is resolved as a state, which may have any name.
            if at < self.end and (resolution != "corrected" or mode in self.program.own):
                if resolved_at is None or resolved_at > self.end:
                    ending = [None] * len(ending)
                day = self.day_of(at)
                self.episodes.append(Episode(mode, at, day, signals or {}, key, level, *ending))

    def domain_of(self, task: str) -> str:
        known = self.profile.catalogue.get(task)
        return known.domain if known else task

    def day_of(self, at: float) -> int:
        """Stored days come first, since they keep the zone that the person was in."""
        index = bisect_right(self._starts, at)
        if index and (day := self.days[index - 1].day) + 1 in self.by_day:
            return day
        return calendar.day_of(at, self.timezone, self._day_start)

    def start_of(self, day: int) -> float:
        closed = self.by_day.get(day)
        return (
            closed.started_at
            if closed
            else calendar.wall_instant(day, self._day_start, self.timezone)
        )

    def of(self, mode: str) -> list[Episode]:
        return [each for each in self.episodes if each.mode == mode]

    def said(self, *keys: str) -> list[tuple[float, Message]]:
        found = {index for key in keys for index in self._by_key[key]}
        return [self.messages[index] for index in sorted(found)]

    def days_during(self, episode: Episode) -> range:
        ended = self.end if episode.resolved_at is None else episode.resolved_at
        return range(episode.day, self.day_of(max(episode.at, ended - INSTANT)) + 1)

    def present_on(self, days: Sequence[int]) -> Iterator[Day]:
        return (day for number in days if (day := self.by_day.get(number)) and not day.away)

    @cached_property
    def follows_the_catalogue(self) -> bool:
        """False for an imported diary or habit tracker, whose owner never saw what was offered."""
        return any(task.name in self.profile.catalogue for task in self.tasks)

    @cached_property
    def saturdays(self) -> list[int]:
        """Of the weekends that are over, and of which neither day was paused or dormant."""
        pairs = pairwise(day.day for day in self.present)
        return [day for day, after in pairs if (day - 1) % 7 == SATURDAY and after == day + 1]

    @cached_property
    def occurrences(self) -> list[Occurrence]:
        return [Occurrence(e.mode, e.at, e.day, e.intervention, e.score) for e in self.episodes]

    @cached_property
    def engagements(self) -> list[float]:
        return sorted(at for kind in ENGAGEMENT for at in self.times[kind])

    @cached_property
    def task_times(self) -> list[float]:
        """Every completed task. The first check-in of a day is one."""
        check_ins, firsts, index = self.times["check_in"], [], 0
        while index < len(check_ins):
            firsts.append(at := check_ins[index])
            index = bisect_left(check_ins, self.start_of(self.day_of(at) + 1), index + 1)
        return sorted(firsts + self.times["task_completed"])
