"""One person's history, as their own page tells it: no targets, no verdicts, no empty figures."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from handrail.fsm.calendar import WEEKDAYS, iso_date
from handrail.handlers.profile.words import PageWords
from handrail.handlers.reports.build import Report
from handrail.handlers.reports.facts import ENGAGEMENT
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics_lows import COLLAPSE
from handrail.handlers.reports.need import WEEK
from handrail.handlers.reports.targets import LEAST, MET
from handrail.handlers.reports.wording import plain

GOOD_MOOD = 7
DIP = 0.5  # points below what was usual


class LowStretch(NamedTuple):
    """Very low days. It tells only of days with an entry, though the coach presumes more."""

    first: str
    last: str
    days: int
    lifted: str | None


class Month(NamedTuple):
    month: str
    days: int  # with an entry
    mood: float | None
    done: int


def _stretches(h: History, days: range, moods: dict[int, float]) -> Iterator[LowStretch]:
    limit = h.profile.depression_collapse.survival_mood

    def is_low(day: int) -> bool:
        closed = h.by_day.get(day)
        return closed.survival and not closed.presumed if closed else moods.get(day, 10) <= limit

    for episode in reversed(h.of(COLLAPSE)):
        span = range(h.first_survival_day(episode), h.days_during(episode).stop)
        low = [day for day in span if day in days and is_low(day)]
        if len(low) > 1:  # one bad day and then silence is a collapse only to the coach
            better = (iso_date(day) for day in moods if day > low[-1] and moods[day] > limit)
            yield LowStretch(iso_date(low[0]), iso_date(low[-1]), len(low), next(better, None))


def _changes(h: History, flags: dict[str, Any], w: PageWords) -> Iterator[tuple[str, str]]:
    for name, text in w["changes"].items():
        if name in flags and name != "baseline_shift":
            yield text, flags[name]["date"]
    moods = [(day, mood) for day in sorted({*h.by_day, h.last_day}) if (mood := h.mood_on(day))]
    for found in flags.get("baseline_shift", {}).get("dates", ()):
        at = bisect_right(moods, found, key=lambda each: iso_date(each[0]))
        usual = fmean([mood for _, mood in moods[: max(1, at - WEEK)]] or [0]) - DIP
        # One awful day can move the coach's average, and is no dip.
        if sum(mood < usual for _, mood in moods[max(0, at - WEEK) : at + WEEK]) >= LEAST:
            weeks = (moods[start : start + WEEK] for start in range(at, len(moods) - WEEK + 1))
            back = next((week for week in weeks if fmean(m for _, m in week) >= usual), None)
            ended = back and w["stretches"]["back"].format(date=w.date(iso_date(back[-1][0])))
            yield f"{w['changes']['baseline_shift']} {ended or ''}", found


def _times(h: History, days: range, w: PageWords) -> Iterator[str]:
    """What happened, how often, and when last."""
    for name in (*w["times"], *h.program.own):
        if seen := [each.day for each in h.of(name) if each.day in days]:
            what = w["times"].get(name, plain(name))
            last = w.date(iso_date(seen[-1]))
            yield w.count(w["patterns"]["times"], len(seen), what=what, date=last)


def _months(entries: set[int], moods: dict[int, float], done: Counter[int]) -> Iterator[Month]:
    months = defaultdict(list)
    for day in sorted(entries, reverse=True):
        months[iso_date(day)[:7]].append(day)
    for month, days in months.items():
        known = [moods[day] for day in days if day in moods]
        yield Month(month, len(days), fmean(known) if known else None, sum(done[d] for d in days))


def _weekdays(moods: dict[int, float], week_starts: int) -> list[tuple[str, float]]:
    """The mean mood on each day of the week, once every one has been seen a few times."""
    by_name = defaultdict(list)
    for day in sorted(moods, key=lambda day: (day - 1 - week_starts) % 7):
        by_name[WEEKDAYS[(day - 1) % 7]].append(moods[day])
    means = [(name, fmean(each)) for name, each in by_name.items() if len(each) >= LEAST]
    return means if len(means) == 7 else []


def _patterns(report: Report, w: PageWords) -> Iterator[str]:
    """The metrics that have a value, and that are about the person and not about the coach."""
    found = {each["id"]: each for each in report["metrics"] if each["value"] is not None}
    say = w["patterns"]
    if gap := found.get("weekend_mood_gap"):
        differs = say["weekend_higher" if gap["value"] > 0 else "weekend_lower"]
        yield say["weekend_same"] if gap["verdict"] == MET else w.count(differs, abs(gap["value"]))
    if tasks := found.get("weekend_tasks"):
        yield w.count(say["weekend_things"], tasks["value"], weekday=w.number(tasks["against"]))
    if back := found.get("break_to_task"):
        yield w.count(say["back"], round(back["value"]) + 1)


def _without_deleted(risk: dict[str, Any] | None, h: History) -> dict[str, Any] | None:
    """The operator's flag stays, but the person is not reminded of an entry that they deleted."""
    standing = set(map(iso_date, h.days_with_words_of_risk())) if risk else set()
    dates = [date for date in risk["dates"] if date in standing] if risk else []
    return risk | {"date": dates[-1], "dates": dates} if risk and dates else None


def story_of(h: History, days: range, report: Report, w: PageWords) -> dict[str, Any]:
    (person,), flags = report["subjects"], {flag["flag"]: flag for flag in report["red_flags"]}
    logged = (at for kind in ENGAGEMENT if kind != "app_opened" for at in h.times[kind])
    entries = {day for at in logged if (day := h.day_of(at)) in days}
    moods = {day: mood for day in sorted(entries) if (mood := h.mood_on(day))}
    done = Counter(day for task in h.tasks if (day := h.day_of(task.at)) in days)
    stretches = list(_stretches(h, days, moods))
    is_still_low = COLLAPSE in person["open_failure_modes"]
    return {
        "person": person,
        "risk": _without_deleted(flags.get("risk_language"), h),
        "is_low": is_still_low or person["low_mood"] or "asked_for_help" in person["open_flags"],
        "entries": len(entries),
        "moods": len(moods),
        "mean_mood": fmean(moods.values()) if len(moods) >= LEAST else None,
        "good_mood": GOOD_MOOD,
        "good_days": sum(mood >= GOOD_MOOD for mood in moods.values()),
        "done": done.total(),
        "days_with_something_done": len(done),
        "stretches": stretches,
        "changes": list(_changes(h, flags, w)),
        "weekdays": _weekdays(moods, h.preferences.week_starts),
        "patterns": [*_patterns(report, w), *_times(h, days, w)],
        "months": list(_months(entries, moods, done)),
    }
