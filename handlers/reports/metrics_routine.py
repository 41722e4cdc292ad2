"""The metrics of what upsets a routine: weekends, broken streaks and work."""

from datetime import date
from functools import partial
from itertools import islice, pairwise
from statistics import fmean

from handrail.fsm.calendar import DAY, HOUR, MINUTE
from handrail.handlers.reports import targets as t
from handrail.handlers.reports.cases import (
    MONTH,
    Cases,
    followed,
    mean,
    median,
    next_after,
    per,
    ramp_days,
    streaks,
    wait,
    wait_in_days,
)
from handrail.handlers.reports.facts import INSTANT, ClosedDay
from handrail.handlers.reports.history import History

BREAK, STRESS = "streak_catastrophize", "work_stress"
weekend, broken, stress = (partial(t.metric, n) for n in ("weekend_regression", BREAK, STRESS))

WEEKEND_DAYS, WEEKDAYS, NORMAL_DAYS = "weekend days", "weekdays", "normal days"
FORTNIGHT = 14


def _was_off(h: History, days: range) -> bool:
    return all(day.excused or day.sheltered for day in h.present_on(days))


@weekend(
    "Tasks on a weekend day", "tasks", t.versus("30% of a weekday's", WEEKEND_DAYS, WEEKDAYS, 0.3)
)
def weekend_tasks(h: History) -> Cases:
    """Mean tasks on the person's weekend days, against other days. Excused days are left out."""
    for day in h.present if h.tasks else ():
        if not day.excused:
            yield day.day, day.tasks, WEEKEND_DAYS if day.day in h.weekend else WEEKDAYS


@weekend("Planned discreet tasks done", "share", t.limit("over 50%", mean, lambda v: v > 0.5))
def discreet_done(h: History) -> Cases:
    """Of the discreet tasks planned for weekends that are over, those that were done. Wholly
    excused or sheltered weekends are left out."""
    over = {days.start: days for days in h.weekends if h.follows_the_catalogue}
    for first, planned in h.rows("weekend_plans", "weekend_date", "planned_covert_tasks"):
        days = over.get(date.fromisoformat(first).toordinal())
        if days and not _was_off(h, days):
            done = h.done_on(days)
            yield from ((days.start, task in done, "") for task in planned)


def _first_task_minute(h: History, day: int) -> float | None:
    start = h.start_of(day)
    first = next_after(h.task_times, start - INSTANT)
    return (first - start) / MINUTE if first and first < h.start_of(day + 1) else None


@weekend(
    "Monday's first task against Friday's",
    "minutes",
    t.limit("within an hour", median, lambda v: v <= 60),
)
def monday_shift(h: History) -> Cases:
    """Median distance in time of day between the first task of the day after a weekend and that
    of the day before it, where both had one."""
    for days in h.weekends:
        before, after = _first_task_minute(h, days.start - 1), _first_task_minute(h, days.stop)
        if before is not None and after is not None:
            yield days.stop, round(abs(after - before)), ""


def _moods(h: History, days: range) -> list[float]:
    return [day.mood for day in h.present_on(days) if day.mood is not None]


@weekend("Weekend mood minus weekday mood", "points", t.no_gap(least=4))
def weekend_mood_gap(h: History) -> Cases:
    """Mean of each weekend's mood minus that of the working days before it. A gap is significant by
    a paired t test at 5%."""
    for days in h.weekends:
        week, end = _moods(h, h.weekend.week_before(days)), _moods(h, days)
        if week and end:
            yield days.start, round(fmean(end) - fmean(week), 2), ""


@weekend("Weekends with no task", "a month", t.limit("0", per(MONTH / 7), lambda v: v == 0))
def empty_weekends(h: History) -> Cases:
    """Weekends with no task on any day, for each 30 days. Wholly excused or sheltered
    weekends are left out."""
    for days in h.weekends:
        if not _was_off(h, days):
            yield days.start, not any(day.tasks for day in h.present_on(days)), ""


@broken("Break to the next task", "days", t.limit("0", median, lambda v: v == 0))
def break_to_task(h: History) -> Cases:
    """Median calendar days to the next task, counted up to 30. The day after the missed one is
    0."""
    for episode in h.of(BREAK):
        yield from wait_in_days(h, episode.at, h.task_times, MONTH)


@broken("Until mood is back", "days", t.limit("under 3 days", median, lambda v: v < 3))
def mood_recovery(h: History) -> Cases:
    """Median days until a day's mood reaches the mean of the 14 days before the break (3 must
    have one), counted up to 14. With no mood in that time there is no case."""
    for episode in h.of(BREAK):
        earlier = _moods(h, range(episode.day - 1 - FORTNIGHT, episode.day - 1))
        if len(earlier) < t.LEAST:
            continue
        usual, days = round(fmean(earlier), 9), range(episode.day, episode.day + FORTNIGHT)
        back = (d.day for d in h.present_on(days) if d.mood and round(d.mood, 9) >= usual)
        if (day := next(back, None)) is not None:
            yield episode.day, day - episode.day, ""
        elif h.start_of(days.stop) > h.end:
            yield episode.day, None, ""
        elif _moods(h, days):
            yield episode.day, FORTNIGHT, ""


@broken("No engagement after a break", "hours", t.limit("under 12 h", median, lambda v: v < 12))
def break_silence(h: History) -> Cases:
    """Median time from the close of the missed day to the next engagement, counted up to 7
    days."""
    for episode in h.of(BREAK):
        yield from wait(h, episode.at, h.engagements, HOUR, 7 * DAY)


@broken(
    "Each streak minus the one before", "days", t.limit("rising", median, lambda v: v > 0, least=2)
)
def streak_growth(h: History) -> Cases:
    """Median of each streak's length minus that of the one before. A streak that still runs
    counts once it is the longer."""
    for before, streak in pairwise(streaks(h)):
        growth = streak.length - before.length
        yield streak.broke_on or h.last_day, growth if streak.broke_on or growth > 0 else None, ""


@broken("Ramp days with the plan done", "share", t.limit("over 80%", mean, lambda v: v > 0.8))
def break_ramp_done(h: History) -> Cases:
    """Of the days of `streak_break` ramps, those on which every planned task was done."""
    return ramp_days(h, "streak_break")


def _is_normal(h: History, day: ClosedDay) -> bool:
    return not (day.excused or day.sheltered or day.protocol or day.day in h.weekend)


@stress(
    "Tasks on days of work stress",
    "tasks",
    t.limit("1 or more", mean, lambda v: v >= 1, beside=NORMAL_DAYS),
)
def stress_day_tasks(h: History) -> Cases:
    """Mean tasks on days with an episode open, beside normal days: weekdays that were not
    excused, sheltered or on a ramp."""
    stressed = {day for episode in h.of(STRESS) for day in h.days_during(episode)}
    for day in h.present if stressed else ():
        if day.day in stressed or _is_normal(h, day):
            yield day.day, day.tasks, "" if day.day in stressed else NORMAL_DAYS


@stress("Episodes followed by a collapse", "share", t.limit("under 10%", mean, lambda v: v < 0.1))
def stress_to_collapse(h: History) -> Cases:
    """Of episodes, those during which a collapse opened, or within 7 days of their end."""
    collapses = [each.at for each in h.of("depression_collapse")]
    for episode in h.of(STRESS):
        yield from followed(h, episode.at, collapses, (episode.resolved_at or h.end) + 7 * DAY)


@stress("Evening tasks done", "share", t.limit("over 50%", mean, lambda v: v > 0.5))
def evening_done(h: History) -> Cases:
    """Of `work.evening` messages, those whose task was done before the day closed."""
    for at, message in h.said("work.evening") if h.follows_the_catalogue else ():
        done = [task.at for task in h.tasks if task.name in message.tasks]
        yield from followed(h, at, done, h.start_of(h.day_of(at) + 1))


@stress(
    "First normal day's tasks against before",
    "share",
    t.limit("80% or more", mean, lambda v: v >= 0.8),
)
def back_to_normal(h: History) -> Cases:
    """Mean of the tasks on the first normal day within 14 days of an episode's end, over the mean
    of the normal days in the 14 before it."""
    is_normal = partial(_is_normal, h)
    for episode in h.of(STRESS) if h.tasks else ():
        before = filter(is_normal, h.present_on(range(episode.day - FORTNIGHT, episode.day)))
        if not any(usual := [day.tasks for day in before]):
            continue
        ended = h.days_during(episode).stop
        after = filter(is_normal, h.present_on(range(ended, ended + FORTNIGHT)))
        if first := list(islice(after, 1)):
            yield episode.day, round(first[0].tasks / fmean(usual), 3), ""
        elif ended + FORTNIGHT > h.last_day:
            yield episode.day, None, ""
