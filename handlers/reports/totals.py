"""What episodes and days add up to: by failure mode, by month, by day and across modes."""

from collections import Counter, defaultdict
from typing import Any

from handrail.fsm.calendar import HOUR, iso_date
from handrail.handlers.joining import has_episodes
from handrail.handlers.live.monthly import (
    LEAST_DAYS,
    PREVENTIVE,
    Analysis,
    days_of_month,
    direction,
    followers,
    setbacks_in,
)
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.reports.breaks import circumstances, clusters
from handrail.handlers.reports.cases import MONTH
from handrail.handlers.reports.facts import PastEpisode
from handrail.handlers.reports.flags import periods
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics_routine import BREAK
from handrail.handlers.reports.targets import LEAST, TOO_LITTLE
from handrail.handlers.reports.wording import in_report_order
from handrail.handlers.vocabulary import MODES

TRENDS = {1: "worsening", 0: "stable", -1: "improving"}
LEAST_HEALTH_DAYS = 7
SCORE_CHANGE = 0.5


class Mean:
    __slots__ = ("count", "total")

    def __init__(self) -> None:
        self.count, self.total = 0, 0.0

    def add(self, value: float, count: int = 1) -> None:
        self.count += count
        self.total += value

    def value(self, least: int = 1) -> float | None:
        return round(self.total / self.count, 3) if self.count >= least else None


class ModeTotals:
    def __init__(self, name: str) -> None:
        self.name, self.episodes, self.open = name, 0, 0
        self.hours, self.score, self.engaged = Mean(), Mean(), Mean()
        self.latest, self.before, self.compared = 0, 0.0, False
        self.latest_score, self.score_before = Mean(), Mean()

    def add(self, episode: PastEpisode) -> None:
        self.episodes += 1
        if episode.resolved_at is None:
            self.open += 1
            return
        self.hours.add((episode.resolved_at - episode.at) / HOUR)
        self.engaged.add(episode.engaged_at is not None)
        if episode.score:
            self.score.add(episode.score)

    def compare(self, episodes: list[PastEpisode], latest: set[int], before: set[int]) -> None:
        self.compared = True
        for each in episodes:
            self.latest += each.day in latest
            self.before += (each.day in before) * len(latest) / len(before)
            if each.score and (each.day in latest or each.day in before):
                (self.latest_score if each.day in latest else self.score_before).add(each.score)

    def _trend(self) -> str:
        if self.name != PREVENTIVE:
            return TRENDS[direction(self.latest, self.before)] if self.compared else TOO_LITTLE
        now, before = self.latest_score.value(LEAST), self.score_before.value(LEAST)
        if now is None or before is None:
            return TOO_LITTLE
        return TRENDS[(before - now >= SCORE_CHANGE) - (now - before >= SCORE_CHANGE)]

    def result(self, coached_days: int) -> dict[str, Any]:
        enough = coached_days >= LEAST_DAYS
        return {
            "failure_mode": self.name,
            "episodes": self.episodes,
            "open": self.open,
            "episodes_a_month": round(self.episodes * MONTH / coached_days, 3) if enough else None,
            "mean_hours_to_resolve": self.hours.value(),
            "mean_effectiveness": self.score.value(),
            "re_engaged": self.engaged.value(),
            "trend": self._trend(),
            "episodes_latest": self.latest if self.compared else None,
            "episodes_before": round(self.before, 1) if self.compared else None,
        }


class DayTotals:
    __slots__ = ("clear", "closed", "episodes", "modes", "mood", "opened")

    def __init__(self) -> None:
        self.closed = self.clear = 0
        self.mood = Mean()
        self.modes: Counter[str] = Counter()
        self.opened: Counter[str] = Counter()
        self.episodes: Counter[str] = Counter()  # open at some time that day


def troubled_days(history: History) -> set[int]:
    setbacks = (each for each in history.episodes if each.mode != PREVENTIVE)
    return {day for each in setbacks for day in history.days_during(each)}


class ReportTotals:
    def __init__(self, program: CoachProgram, last_day: int) -> None:
        self._program = program
        self._month = days_of_month(last_day)
        self._modes = {name: ModeTotals(name) for name in in_report_order(program.rank)}
        self._days: defaultdict[int, DayTotals] = defaultdict(DayTotals)
        self._coached_days = 0
        self._follows: Counter[tuple[str, str]] = Counter()
        self._traffic: Counter[tuple[str, str]] = Counter()
        self._breaks: Counter[tuple[str, str]] = Counter()
        self._analyses = {self._month: Analysis(program.rank)}
        if last_day - self._month.start < LEAST_DAYS:  # so early, last month may say more
            self._analyses[days_of_month(self._month.start - 1)] = Analysis(program.rank)

    def add(self, h: History, days: range) -> None:
        self._coached_days += sum(day in days for day in h.coached)
        self._add_days(h, days)
        self._add_episodes(h, days)
        self._breaks.update(circumstances(h, days))
        latest, before = periods(h, MONTH)
        if min(len(latest), len(before)) >= LEAST_DAYS:
            for name, totals in self._modes.items():
                totals.compare(h.of(name), latest, before)
        for first, after in followers(h.occurrences, days):
            self._follows.update((first, then) for then in after)
        start = h.start_of(days.start) if days.start > 1 else 0
        self._traffic.update((source, target) for at, source, target in h.moves if at >= start)
        for month, analysis in self._analyses.items():
            analysis.add(h.occurrences, h.coached, month, days_of_month(month.start - 1))

    def _add_days(self, h: History, days: range) -> None:
        troubled = troubled_days(h)
        for day in h.present:
            if day.day >= days.start:
                totals = self._days[day.day]
                totals.closed += 1
                totals.clear += day.day not in troubled
                if day.mode:
                    totals.modes[day.mode] += 1
                if day.mood is not None:
                    totals.mood.add(day.mood)
        if h.last_day not in h.by_day and h.last_day in days and (mood := h.mood_on(h.last_day)):
            self._days[h.last_day].mood.add(mood)

    def _add_episodes(self, h: History, days: range) -> None:
        for episode in h.episodes:
            if episode.mode != PREVENTIVE:
                for day in h.days_during(episode):
                    if day in days and (day in h.coached or day in h.by_day):
                        self._days[day].episodes[episode.mode] += 1
            if episode.day in days:
                self._modes[episode.mode].add(episode)
                self._days[episode.day].opened[episode.mode] += 1

    def _months(self, failure_modes: list[str]) -> list[dict[str, Any]]:
        months: defaultdict[str, list[DayTotals]] = defaultdict(list)
        for day, totals in sorted(self._days.items()):
            months[iso_date(day)[:7]].append(totals)
        rows = []
        for month, days in months.items():
            mood = Mean()
            for each in days:
                mood.add(each.mood.total, each.mood.count)
            opened = {name: sum(each.opened[name] for each in days) for name in failure_modes}
            rows.append({"month": month, **_health(days), "mood": mood.value(), "episodes": opened})
        return rows

    def result(self) -> dict[str, Any]:
        modes, setbacks = self._modes, setbacks_in(self._program.rank)
        # A machine that has since lost its `coach` tables keeps the episodes that it had.
        plain = {name for name, each in self._program.own.items() if not has_episodes(each)}
        had_some = {name for day in self._days.values() for name in (*day.episodes, *day.opened)}
        shown = [name for name in modes if name not in plain - had_some]
        seen = [name for name in setbacks if modes[name].episodes]
        this_month = (self._days[day].opened for day in self._month if day in self._days)
        analysed = max(self._analyses, key=lambda month: sum(day in self._days for day in month))
        return {
            "overview": {
                "month": iso_date(self._month.start)[:7],
                **_health(list(self._days.values())),
                "episodes": sum(modes[name].episodes for name in setbacks),
                "episodes_this_month": sum(day[name] for day in this_month for name in setbacks),
                "most_common": max(seen, key=lambda name: modes[name].episodes, default=None),
            },
            "failure_modes": [modes[name].result(self._coached_days) for name in shown],
            "analysis": {
                "month": iso_date(analysed.start)[:7],
                **self._analyses[analysed].result(),
            },
            "strengthen": clusters(self._breaks, modes[BREAK].episodes),
            "months": self._months(shown),
            "follows": [
                {"first": first, "then": then, "count": count, "of": modes[first].episodes}
                for (first, then), count in sorted(self._follows.items())
            ],
            "traffic": [
                {"source": source, "target": target, "count": count}
                for (source, target), count in sorted(self._traffic.items())
            ],
            "timeline": [
                {
                    "date": iso_date(day),
                    "subjects": totals.closed,
                    "mood": totals.mood.value(),
                    "modes": {mode: totals.modes[mode] for mode in MODES if totals.modes[mode]},
                    "episodes": dict(totals.episodes),
                }
                for day, totals in sorted(self._days.items())
            ],
        }


def health(clear: int, closed: int) -> float | None:
    return round(clear / closed, 3) if closed >= LEAST_HEALTH_DAYS else None


def _health(days: list[DayTotals]) -> dict[str, Any]:
    closed, clear = sum(day.closed for day in days), sum(day.clear for day in days)
    return {"days": closed, "clear_days": clear, "health": health(clear, closed)}
