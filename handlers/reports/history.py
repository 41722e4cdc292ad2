"""One subject's stored past, as the metrics need it. The table of texts is never read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from math import inf
from operator import attrgetter, itemgetter
from statistics import fmean
from typing import Any

from msgspec.json import decode

from handrail.fsm import calendar
from handrail.fsm.calendar import DAY
from handrail.handlers.live.imported import diary_caveats
from handrail.handlers.live.monthly import Occurrence
from handrail.handlers.model.stored import decode_state
from handrail.handlers.reports.facts import (
    ENGAGEMENT,
    INSTANT,
    ClosedDay,
    DoneTask,
    PastEpisode,
    SentMessage,
    decode_message,
)
from handrail.handlers.reports.retractions import take_back
from handrail.handlers.reports.weekends import ChosenWeekends
from handrail.handlers.research.decisions import as_of
from handrail.handlers.storage.flags import every_flag, is_owed
from handrail.handlers.storage.forgetting import deleted_at
from handrail.handlers.storage.reporting import (
    events_and_moves,
    messages_between,
    retracted_signals,
    signals_before,
)
from handrail.handlers.storage.schema import RECORDS
from handrail.handlers.vocabulary import ACUTE, DIRECTOR, MOOD_LOG
from handrail.persistence.records import record_columns
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import load_subjects
from handrail.runtime.programs import Programs


class History:
    """Everything before `end`, oldest first. Days are date ordinals on the subject's own clock."""

    def __init__(
        self, tx: Transaction, programs: Programs, subject: str, latest: float, until: int | None
    ) -> None:
        (stored,) = load_subjects(tx, [subject])
        state = decode_state(stored.state)
        self._tx, self._origin, self.subject = tx, state.origin, subject
        self.preferences = state.preferences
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
        self._load_effects()
        self._load_episodes()
        self.mode = self.moves[-1][2] if self.moves else DIRECTOR
        self.is_resting = state.resting and state.resting_since < self.end
        self.is_acute = state.risk == ACUTE and state.machines["risk"].since < self.end
        if retracted := retracted_signals(tx, subject):
            take_back(self, retracted)
        self.warning = diary_caveats(tx, subject).get(subject) if self.unscored else None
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

    def days_with_words_of_risk(self) -> list[int]:
        """Latest last, and without entries that the person has deleted."""
        gone = {round(at, 3) for at in deleted_at(self._tx, self.subject)}
        times = (at for at in self.events["risk_language"] if round(at, 3) not in gone)
        return sorted(set(map(self.day_of, times)))

    def rows(self, table: str, *columns: str) -> list[Row]:
        return list(zip(*record_columns(self._tx, table, self.subject, columns), strict=True))

    def _load_days(self, until: int | None) -> None:
        names = ("date", *ClosedDay.__struct_fields__[1:])
        dates, *columns = record_columns(self._tx, "days", self.subject, names)
        days = map(ClosedDay, map(date.toordinal, map(date.fromisoformat, dates)), *columns)
        self.days = [day for day in days if until is None or day.day <= until]
        self.by_day = {day.day: day for day in self.days}
        self._starts = [day.started_at for day in self.days]
        self.present = [day for day in self.days if not day.away]

    def _load_signals(self) -> None:
        unread = [name for name, model in self.program.signals.items() if not model.from_person]
        rows = signals_before(self._tx, self.subject, self.end, leaving_out=[*unread, "retracted"])
        self.times: defaultdict[str, list[float]] = defaultdict(list)  # by type of signal
        self.moods: list[tuple[float, float]] = []
        self._done: list[tuple[float, str, dict[str, str]]] = []  # with the domains of that time
        self.watching: list[tuple[int, list[str]]] = []  # (from this day, these domains)
        self.unscored: list[float] = []  # check-ins with no mood
        self.weekend = ChosenWeekends()
        self.domains = {name: task.domain for name, task in self.profile.catalogue.items()}
        self.too_late = 0
        reach = self.profile.calendar.backfill_days
        rows.sort(key=itemgetter(0))
        for at, received_at, kind, body in rows:
            if received_at - at > DAY and self.day_of(received_at) - self.day_of(at) > reach:
                self.too_late += 1
                continue
            self.times[kind].append(at)
            if kind == "check_in":
                if (mood := decode(body).get("mood")) is not None:
                    self.moods.append((at, mood))
                else:
                    self.unscored.append(at)
            elif kind == "task_completed":
                self._done.append((at, body, self.domains))
            elif kind == "habit_set":
                name = (habit := decode(body))["habit"]
                self.domains = self.domains | {name: habit.get("domain") or name}
            elif kind == "settings":
                if "watched_domains" in (chosen := decode(body)):
                    self.watching.append((self.day_of(at), chosen["watched_domains"]))
                if "weekend_days" in chosen:
                    self.weekend.choose(self.day_of(at), chosen["weekend_days"])

    def _load_effects(self) -> None:
        self.moves: list[tuple[float, str, str]] = []  # of the mode machine
        self.events: defaultdict[str, list[float]] = defaultdict(list)
        self.replayed: defaultdict[str, list[float]] = defaultdict(list)  # so nothing was sent
        for at, kind, body, live in events_and_moves(self._tx, self._origin, "mode", self.end):
            if kind == "event":
                self.events[event := decode(body)["event"]].append(at)
                if not live:
                    self.replayed[event].append(at)
            elif (move := decode(body))["machine"] == "mode":
                self.moves.append((at, move["source"], move["target"]))

    def _messages_since(self, start: float) -> list[tuple[float, SentMessage]]:
        rows = messages_between(self._tx, self.subject, self._origin, start, self.end)
        return [(at, decode_message(fields)) for at, fields in rows]

    @cached_property
    def messages(self) -> list[tuple[float, SentMessage]]:
        return self._messages_since(0)

    def _load_decisions(self, in_a_trial: bool) -> None:
        names = list(RECORDS["decisions"].columns)
        rows = self.rows("decisions", *names) if in_a_trial else []
        found = (as_of(dict(zip(names, row, strict=True)), self.end) for row in rows)
        self.decisions = [row for row in found if row["at"] < self.end]

    def decisions_in(self, days: range) -> list[dict[str, Any]]:
        return [row for row in self.decisions if self.day_of(row["at"]) in days]

    def _load_episodes(self) -> None:
        self.episodes: list[PastEpisode] = []
        self.unfounded: list[PastEpisode] = []  # they rested on something that proved untrue
        for mode, at, signals, key, level, *ending in self.rows(
            "failure_mode_events",
            *("failure_mode", "detected_at", "detection_signals", "intervention_key", "level"),
            *("engaged_at", "resolved_at", "resolution_signal", "effectiveness_score"),
        ):
            _, resolved_at, resolution, _ = ending
            if at >= self.end:
                continue
            # The episode of a user's machine is resolved as a state, which may have any name.
            is_unfounded = resolution == "corrected" and mode not in self.program.own
            if resolved_at is None or resolved_at > self.end:
                ending = [None] * len(ending)
            episode = PastEpisode(mode, at, self.day_of(at), signals or {}, key, level, *ending)
            (self.unfounded if is_unfounded else self.episodes).append(episode)
        self.episodes.sort(key=lambda each: each.at)  # an import may have added earlier ones

    @cached_property
    def tasks(self) -> list[DoneTask]:
        return [
            DoneTask(at, name, done.get("domain") or domains.get(name, name), done.get("level"))
            for at, body, domains in self._done
            if (name := (done := decode(body))["task"]) != MOOD_LOG
        ]

    def day_of(self, at: float) -> int:
        """Stored days come first, since they keep the zone that the person was in."""
        index = bisect_right(self._starts, at)
        if index and (day := self.days[index - 1].day) + 1 in self.by_day:
            return day
        return calendar.day_of(at, self.timezone, self._day_start)

    def start_of(self, day: int) -> float:
        if closed := self.by_day.get(day):
            return closed.started_at
        return calendar.instant_in_day(day, self._day_start, self.timezone, self._day_start)

    def of(self, mode: str) -> list[PastEpisode]:
        return [each for each in self.episodes if each.mode == mode]

    def said(self, *keys: str, since: float = 0) -> list[tuple[float, SentMessage]]:
        """Leaves out what an unfounded episode said."""
        wanted = frozenset(keys)
        found = self._messages_since(since) if since else self.messages
        found = [each for each in found if not wanted.isdisjoint(each[1].keys)]
        if not self.unfounded:
            return found
        return [
            (at, message)
            for at, message in found
            if not all(self._is_unfounded(key, at) for key in wanted.intersection(message.keys))
        ]

    def _is_unfounded(self, key: str, at: float) -> bool:
        return any(e.mode == self.program.lines[key].owner and e.covers(at) for e in self.unfounded)

    def mood_on(self, day: int) -> float | None:
        """The day's mean. The last day has one before it has closed."""
        if closed := self.by_day.get(day):
            return closed.mood
        if day != self.last_day:
            return None
        today = self.moods[bisect_left(self.moods, (self.start_of(day),)) :]
        return fmean(mood for _, mood in today) if today else None

    def done_on(self, days: range) -> set[str]:
        """The names of the tasks, the mood log among them."""
        start, stop = self.start_of(days.start), self.start_of(days.stop)
        first, last = (bisect_left(self.tasks, at, key=attrgetter("at")) for at in (start, stop))
        done, check_ins = {task.name for task in self.tasks[first:last]}, self.times["check_in"]
        checked_in = bisect_left(check_ins, start) < bisect_left(check_ins, stop)
        return done | {MOOD_LOG} if checked_in else done

    def days_during(self, episode: PastEpisode) -> range:
        ended = self.end if episode.resolved_at is None else episode.resolved_at
        return range(episode.day, self.day_of(max(episode.at, ended - INSTANT)) + 1)

    def first_survival_day(self, collapse: PastEpisode) -> int:
        day = collapse.day
        while (earlier := self.by_day.get(day - 1)) and earlier.survival:
            day -= 1
        return day

    def present_on(self, days: Sequence[int]) -> Iterator[ClosedDay]:
        return (day for number in days if (day := self.by_day.get(number)) and not day.away)

    @cached_property
    def follows_the_catalogue(self) -> bool:
        """False for an imported diary or habit tracker, whose owner never saw what was offered."""
        return any(task.name in self.profile.catalogue for task in self.tasks)

    @cached_property
    def weekends(self) -> list[range]:
        """Those that are over, and of which no day was paused or dormant."""
        return list(self.weekend.wholly_in({day.day for day in self.present}))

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
