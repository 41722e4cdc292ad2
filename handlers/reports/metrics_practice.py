"""The metrics of how practice goes astray: building, avoiding and bingeing."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import sqrt

from handrail.fsm.calendar import DAY, MINUTE, weekday
from handrail.handlers.live.monthly import LEAST_DAYS
from handrail.handlers.reports import targets as t
from handrail.handlers.reports.cases import (
    MONTH,
    Cases,
    Pool,
    followed,
    mean,
    median,
    per,
    streaks,
    wait,
)
from handrail.handlers.reports.facts import INSTANT, ClosedDay
from handrail.handlers.reports.history import History
from handrail.handlers.reports.wording import amount
from handrail.handlers.vocabulary import MOOD_LOG

building, avoidance, binge = (
    partial(t.metric, name) for name in ("build_not_do", "voice_avoidance", "everything_at_once")
)

INTERRUPTS = ("build.soft", "build.firm", "build.owed")
WEEKS, WATCHED, OTHERS = "weeks", "watched", "others"
PAIRED, UNPAIRED = "paired offers", "unpaired offers"
RAMPED, UNRAMPED = "streaks begun with a ramp", "other streaks"
SPREAD_DAYS = 14


def _ratio(days: list[ClosedDay]) -> float:
    practice = max(1.0, sum(day.practice_minutes for day in days))
    return round(sum(day.building_minutes for day in days) / practice, 2)


def _weeks_in_balance(pool: Pool) -> tuple[bool, str]:
    if not pool.range[WEEKS]:
        return True, "No whole week yet, so only days are judged."
    ratio = median(pool.range[WEEKS])
    return ratio < 2, f"By week: {amount(ratio, 'to 1')}."


@building(
    "Building to practice",
    "to 1",
    t.also(t.limit("under 4:1 a day, 2:1 a week", median, lambda v: v < 4), _weeks_in_balance),
)
def building_ratio(h: History) -> Cases:
    """Median of building minutes over practice minutes (taken as at least 1), for days with any
    building and for whole weeks with any. A week begins on the person's `week_starts`."""
    built = [day for day in h.present if day.building_minutes]
    yield from ((day.day, _ratio([day]), "") for day in built)
    for first in sorted({d.day - weekday(d.day - h.preferences.week_starts) for d in built}):
        if len(week := list(h.present_on(range(first, first + 7)))) == 7:
            yield first + 6, _ratio(week), WEEKS


@building("Interrupts followed by a task", "share", t.limit("over 60%", mean, lambda v: v > 0.6))
def interrupts_heeded(h: History) -> Cases:
    """Of `build.soft`, `build.firm` and `build.owed` messages, those followed by a task within 30
    minutes."""
    for at, _ in h.said(*INTERRUPTS):
        yield from followed(h, at, h.task_times, at + 30 * MINUTE)


@building(
    "Days of building with no practice", "a week", t.limit("0", per(7), lambda v: v == 0, least=7)
)
def building_only_days(h: History) -> Cases:
    """Days with over 60 minutes of building and no practice beyond the mood log, for each 7
    coached days of someone who ever builds."""
    if any(day.building_minutes for day in h.present):
        logged = h.profile.catalogue.get(MOOD_LOG)
        minutes = logged.minutes if logged else None
        log_minutes = h.profile.tasks.default_minutes if minutes is None else minutes
        for day in h.present:
            idle = day.practice_minutes <= (log_minutes if day.check_ins else 0)
            yield day.day, day.building_minutes > 60 and idle, ""


@building("Interrupt to task", "minutes", t.limit("under 15 min", median, lambda v: v < 15))
def interrupt_to_task(h: History) -> Cases:
    """Median time from each of those interrupts to the next task, counted up to 24 hours."""
    for at, _ in h.said(*INTERRUPTS):
        yield from wait(h, at, h.task_times, MINUTE, DAY)


def _watches(h: History) -> Iterator[tuple[str, range]]:
    """Each domain, with each stretch of days on which it was watched."""
    began: dict[str, int] = {}
    for day, domains in (*h.watching, (h.last_day + 1, ())):
        for domain in [name for name in began if name not in domains]:
            yield domain, range(began.pop(domain), day)
        for domain in domains:
            began.setdefault(domain, day)


def _practised(h: History, domain: str) -> list[float]:
    if domain == h.domains.get(MOOD_LOG, MOOD_LOG):
        return h.times["check_in"]
    return [task.at for task in h.tasks if task.domain == domain]


@avoidance("Longest run of days without", "days", t.limit("3 at most", max, lambda v: v <= 3))
def longest_avoidance(h: History) -> Cases:
    """The most closed days in a row without a watched domain. Excused, sheltered and paused days
    neither count nor end a run. A case is a watched day."""
    for domain, days in _watches(h):
        done, run = {h.day_of(at) for at in _practised(h, domain)}, 0
        for day in h.present_on(days):
            spared = day.excused or day.sheltered or domain in (day.excused_domains or ())
            run = 0 if day.day in done else run + (not spared)
            yield day.day, run, ""


def _taken_up(h: History, keys: tuple[str, ...], group: str = "") -> Cases:
    episodes = h.of("voice_avoidance")
    opened = [episode.at for episode in episodes]
    practised = {
        domain: _practised(h, domain) for domain in {e.signals["domain"] for e in episodes}
    }
    for at, _ in h.said(*keys):
        if index := bisect_right(opened, at + INSTANT):
            times = practised[episodes[index - 1].signals["domain"]]
            yield from followed(h, at, times, at + DAY, group)


@avoidance(
    "Interventions followed by that domain", "share", t.limit("over 70%", mean, lambda v: v > 0.7)
)
def avoidance_heeded(h: History) -> Cases:
    """Of `avoid.gentle`, `avoid.pairing` and `avoid.floor` messages, those followed by a task in
    the avoided domain within 24 hours."""
    return _taken_up(h, ("avoid.gentle", "avoid.pairing", "avoid.floor"))


@avoidance("Offer to completion, minus other domains", "minutes", t.converging(WATCHED, OTHERS))
def offer_delay_gap(h: History) -> Cases:
    """Median time from a task's latest offer to its completion within 24 hours, in watched
    domains minus in the others. The mood log is left out."""
    if not (watches := list(_watches(h))):
        return
    offers: defaultdict[str, list[float]] = defaultdict(list)
    for at, message in h.messages:
        for name in message.tasks:
            offers[name].append(at)
    answered = set()
    for task in h.tasks:
        index = bisect_right(offers[task.name], task.at)
        offered_at = offers[task.name][index - 1] if index else 0.0
        if 0 < task.at - offered_at <= DAY and (task.name, index) not in answered:
            answered.add((task.name, index))
            day = h.day_of(task.at)
            watched = any(task.domain == domain and day in days for domain, days in watches)
            yield day, round((task.at - offered_at) / MINUTE), WATCHED if watched else OTHERS


@avoidance(
    "Completion when paired with a reward", "share", t.versus("30% higher", PAIRED, UNPAIRED, 1.3)
)
def pairing_lift(h: History) -> Cases:
    """The share followed by that domain within 24 hours, of `avoid.pairing` and `avoid.gated`
    against `avoid.gentle` and `avoid.floor`. It must be 1.3 times as high."""
    yield from _taken_up(h, ("avoid.pairing", "avoid.gated"), PAIRED)
    yield from _taken_up(h, ("avoid.gentle", "avoid.floor"), UNPAIRED)


@avoidance(
    "The domain's reported level",
    "level",
    t.limit("2 within 60 days", median, lambda v: v >= 2, least=1),
)
def domain_level(h: History) -> Cases:
    """Median of the highest `level` reported in a domain's first 60 watched days. It counts once
    it reaches 2 or the days are over, and only if a level was reported."""
    for domain, days in _watches(h):
        last = days.start + 59
        levels = [
            (task.level, -day)
            for task in h.tasks
            if task.level is not None
            and task.domain == domain
            and days.start <= (day := h.day_of(task.at)) <= last
        ]
        if levels and max(levels)[0] >= 2:
            yield -max(levels)[1], max(levels)[0], ""
        elif levels and days.stop > min(last, h.last_day):
            yield min(last, h.last_day), max(levels)[0] if last in h.by_day else None, ""


@binge(
    "Days of 7+ tasks followed by a day of none",
    "a month",
    t.falling("falling", per(MONTH), least=LEAST_DAYS),
)
def binge_cycles(h: History) -> Cases:
    """Days with no task after a day of 7 or more, for each 30 coached days. A case is a day."""
    for day, after in pairwise(h.present if h.tasks else ()):
        if after.day == day.day + 1:
            yield after.day, day.tasks >= 7 and not after.tasks, ""


@binge("Ramp days within the cap", "share", t.limit("over 80%", mean, lambda v: v > 0.8))
def ramp_within_cap(h: History) -> Cases:
    """Of the days of any ramp, those with no more tasks than that day's cap."""
    return ((d.day, d.tasks <= d.task_cap, "") for d in h.days if d.protocol and d.task_cap)


@binge(
    "Streaks begun with a ramp", "days", t.versus("twice the others", RAMPED, UNRAMPED, 2, least=2)
)
def ramped_streaks(h: History) -> Cases:
    """Mean length of finished streaks whose first day was a ramp day, against the others."""
    for streak in streaks(h):
        group = RAMPED if h.by_day[streak.first_day].protocol else UNRAMPED
        yield streak.broke_on or h.last_day, streak.length if streak.broke_on else None, group


@binge("Spread of tasks a day", "tasks", t.falling("falling", mean, least=7))
def task_spread(h: History) -> Cases:
    """Mean of the sample standard deviation of tasks a day, over each 14 coached days in a row."""
    days = h.present if h.tasks else []
    total = squares = 0
    for index, day in enumerate(days):
        left = days[index - SPREAD_DAYS].tasks if index >= SPREAD_DAYS else 0
        total, squares = total + day.tasks - left, squares + day.tasks**2 - left**2
        first = index - SPREAD_DAYS + 1
        if first >= 0 and day.day - days[first].day < SPREAD_DAYS:
            variance = (SPREAD_DAYS * squares - total**2) / (SPREAD_DAYS * (SPREAD_DAYS - 1))
            yield day.day, round(sqrt(variance), 3), ""
