"""The metrics of the three lows: the crash, the collapse and the identity crisis."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from math import inf

from handrail.fsm.calendar import DAY, HOUR, MINUTE
from handrail.handlers.keepsakes.capsules import MOOD_AFTER_SPAN
from handrail.handlers.live.monthly import FOLLOWS_WITHIN_DAYS, LEAST_DAYS, PREVENTIVE
from handrail.handlers.reports import targets as t
from handrail.handlers.reports.cases import (
    BASELINE,
    MONTH,
    QUARTER,
    Cases,
    Pool,
    each_day,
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
from handrail.handlers.reports.facts import INSTANT
from handrail.handlers.reports.history import History
from handrail.handlers.reports.wording import amount, title

CRASH, COLLAPSE, CRISIS = "post_release_crash", "depression_collapse", "identity_crisis"
crash, collapse, crisis = (partial(t.metric, name) for name in (CRASH, COLLAPSE, CRISIS))

BASELINE_SESSIONS = 5
SETTLED = "from month 6"
UNPROMPTED = ("low.morning", "low.still_here", "low.keepsake", "low.support", "low.concern")
TWO_POINTS = t.limit("2 points or more", mean, lambda gain: gain >= 2)
THEIR_RIGHT = t.tracked("It is the person's right, so there is no target.")


@crash(
    "Session end to the next task",
    "minutes",
    t.falling("falling from the first 5", median, from_baseline=True),
)
def session_to_task(h: History) -> Cases:
    """Median time from each `session_ended` to the next task, counted up to 24 hours. The
    baseline is the person's first 5 sessions."""
    for number, at in enumerate(h.times["session_ended"]):
        group = BASELINE if number < BASELINE_SESSIONS else ""
        yield from wait(h, at, h.task_times, MINUTE, DAY, group)


@crash("Release to any engagement", "hours", t.limit("under 4 h", median, lambda v: v < 4))
def release_to_engagement(h: History) -> Cases:
    """Median time from each `release` to the next engagement, counted up to 7 days."""
    for at in h.times["release"]:
        yield from wait(h, at, h.engagements, HOUR, 7 * DAY)


def _mood_changes(h: History, moments: list[float]) -> Iterator[tuple[int, float]]:
    """From the signals that stand. A mood speaks only for the latest moment before it."""
    earliest, latest = MOOD_AFTER_SPAN
    for at, following in pairwise([*sorted(moments), inf]):
        before, after = bisect_right(h.moods, (at, inf)), bisect_left(h.moods, (at + earliest,))
        if before and after < len(h.moods) and h.moods[after][0] <= min(at + latest, following):
            yield h.day_of(at), round(h.moods[after][1] - h.moods[before - 1][1], 2)


@crash("Mood before minus mood after", "points", t.falling("falling", mean))
def mood_drop(h: History) -> Cases:
    """Mean of the last mood before a session's end or a release, minus the first 15 to 120
    minutes after it."""
    for day, change in _mood_changes(h, h.times["session_ended"] + h.times["release"]):
        yield day, 0 - change, ""


@crash(
    "Mood gain after a capsule",
    "points",
    t.also(TWO_POINTS, lambda _: (True, "The mood before may predate the crash itself.")),
)
def capsule_gain(h: History) -> Cases:
    """Mean of the first mood 15 to 120 minutes after a capsule is delivered, minus the last one
    before. That may be from before the session, so the crash itself can hide a gain."""
    delivered = [
        at
        for at, kind in h.rows("capsule_feedback", "at", "kind")
        if kind == "delivery" and not any(each.covers(at) for each in h.unfounded)
    ]
    return ((day, change, "") for day, change in _mood_changes(h, delivered))


@crash("Next days with a task", "share", t.limit("over 80%", mean, lambda v: v > 0.8))
def next_day_task(h: History) -> Cases:
    """Of the days with a session's end or a release, those whose next day had a task."""
    for day in sorted({h.day_of(at) for at in (*h.times["session_ended"], *h.times["release"])}):
        if h.start_of(day + 2) > h.end:
            yield day, None, ""
        else:
            yield from ((day, after.tasks > 0, "") for after in h.present_on([day + 1]))


def _never_over_one(pool: Pool) -> tuple[bool, str]:
    longest = max(pool.range[""])
    return longest <= 1, f"The longest was {amount(longest, 'days')}."


@crash(
    "Until the count restarts",
    "days",
    t.also(t.limit("0, never over 1", median, lambda v: v == 0), _never_over_one),
)
def count_restart(h: History) -> Cases:
    """Median calendar days from each `release` to the person's next other signal, counted up to
    7."""
    if releases := h.times["release"]:
        signals = sorted(at for kind, times in h.times.items() if kind != "release" for at in times)
        for at in releases:
            yield from wait_in_days(h, at, signals, 7)


@collapse(
    "First survival day to engagement after recovery", "days", t.falling("falling", median, least=2)
)
def collapse_length(h: History) -> Cases:
    """Median calendar days from a collapse's first survival day to the first engagement after it
    resolved, waiting up to 30 days for that. A case is dated when the collapse resolved."""
    for episode in h.of(COLLAPSE):
        if episode.resolved_at is None:
            yield episode.day, None, ""
            continue
        first = h.first_survival_day(episode)
        for day, more, _ in wait_in_days(h, episode.resolved_at, h.engagements, MONTH):
            yield day, None if more is None else day + more - first, ""


@collapse(
    "Episodes at level 2 or more",
    "a quarter",
    t.falling("not rising", per(QUARTER), least=QUARTER // 2, period=QUARTER, or_level=True),
)
def deep_collapses(h: History) -> Cases:
    """Collapses that reached level 2, for each 91 coached days of someone who checks in. A case is
    a day."""
    if h.times["check_in"]:
        yield from each_day(h, (each.day for each in h.of(COLLAPSE) if each.level >= 2))


@collapse("Ramp days with the plan done", "share", t.limit("over 60%", mean, lambda v: v > 0.6))
def recovery_ramp_done(h: History) -> Cases:
    """Of the days of `depression_recovery` ramps, those on which every planned task was done."""
    return ramp_days(h, "depression_recovery")


@collapse(
    "Streak after recovery, minus the one before",
    "days",
    t.limit("no shorter", median, lambda v: v >= 0, least=2),
)
def streak_after_recovery(h: History) -> Cases:
    """Median of the streak days gained from recovery to the next break, minus the streak on the
    eve of the collapse. A streak that still runs counts once it has drawn level."""
    for episode in h.of(COLLAPSE):
        eve = h.by_day.get(h.first_survival_day(episode) - 1)
        if eve is None or not eve.streak_days or episode.resolved_at is None:
            continue
        day = h.day_of(episode.resolved_at)
        kept = h.by_day[day - 1].streak_days if day - 1 in h.by_day else 0
        run = next((s for s in streaks(h) if s.broke_on is None or s.broke_on >= day), None)
        gained = 0 if run is None else run.length - (kept if run.first_day < day else 0)
        finished = run is not None and run.broke_on is not None
        yield day, gained - eve.streak_days if finished or gained >= eve.streak_days else None, ""


@collapse("Message answered fastest", "minutes", t.names_the_fastest())
def fastest_response(h: History) -> Cases:
    """For each `low.*` message that is not itself a reply, the median time to the next
    engagement, counted up to 24 hours."""
    for key in UNPROMPTED:
        for at, _ in h.said(key):
            yield from wait(h, at, h.engagements, MINUTE, DAY, key)


@collapse("Suggestions of support taken up", "share", t.tracked())
def support_taken_up(h: History) -> Cases:
    """Of `low.support` and `low.concern` messages, those followed by `support_contacted` within
    14 days."""
    for at, _ in h.said("low.support", "low.concern"):
        yield from followed(h, at, h.times["support_contacted"], at + 14 * DAY)


@crisis("Detection to the next task", "hours", t.limit("under 24 h", median, lambda v: v < 24))
def crisis_to_task(h: History) -> Cases:
    """Median time from the start of a crisis to the next task, counted up to 7 days."""
    for episode in h.of(CRISIS):
        yield from wait(h, episode.at + INSTANT, h.task_times, HOUR, 7 * DAY)


def _is_settled(pool: Pool) -> bool:
    return pool.latest[SETTLED].total() >= LEAST_DAYS


def _rare_by_month_six(pool: Pool) -> tuple[bool, str]:
    if not _is_settled(pool):
        return True, ""
    rate = round(per(MONTH)(pool.latest[SETTLED]), 9)
    return rate <= 1, f"From month 6 on: {amount(rate, 'a month')}."


@crisis(
    "Episodes",
    "a month",
    t.also(
        t.falling(
            "falling; 0–1 by month 6",
            per(MONTH),
            least=LEAST_DAYS,
            low_enough=lambda pool: float(pool.latest[SETTLED] == pool.latest[""]),
        ),
        _rare_by_month_six,
    ),
)
def crises_a_month(h: History) -> Cases:
    """Crises for each 30 coached days of someone who checks in, writes or has had one. A case is a
    day. From a person's 151st day, 1 or fewer meets the target and more misses it."""
    if not (h.times["check_in"] or h.times["journal"] or h.of(CRISIS)):
        return
    settled_from = min(h.coached, default=0) + 5 * MONTH
    for case in each_day(h, (each.day for each in h.of(CRISIS))):
        yield case
        if case[0] >= settled_from and case[0] > h.last_day - MONTH:
            yield case[0], case[1], SETTLED


@crisis("Mood gain 2 hours after the kit", "points", TWO_POINTS)
def kit_gain(h: History) -> Cases:
    """Mean of the mood nearest to 2 hours after a kit with items in it (1 to 4 hours), minus the
    last one in the 24 hours before."""
    for at, message in h.said("crisis.kit"):
        before = h.moods[bisect_left(h.moods, (at - DAY,)) : bisect_right(h.moods, (at, inf))]
        after = [
            (abs(when - at - 2 * HOUR), mood)
            for when, mood in h.moods[bisect_left(h.moods, (at + HOUR,)) :]
            if when <= at + 4 * HOUR
        ]
        if message.items and before and after:
            yield h.day_of(at), round(min(after)[1] - before[-1][1], 2), ""


@crisis("Still active afterwards", "share", THEIR_RIGHT)
def still_active(h: History) -> Cases:
    """Of crises, those with any engagement 7 to 14 days after they began."""
    for episode in h.of(CRISIS):
        came, stop = next_after(h.engagements, episode.at + 7 * DAY), episode.at + 14 * DAY
        yield episode.day, (came is not None and came <= stop) if stop <= h.end else None, ""


@crisis("Held deletions that went ahead", "share", THEIR_RIGHT)
def deletions_gone_ahead(h: History) -> Cases:
    """Of held deletions that were confirmed or withdrawn, those that were confirmed."""
    confirmed = {h.day_of(at) for at in h.times["deletion_confirmed"]}
    deleted = [at for at in h.events["evidence_deleted"] if h.day_of(at) in confirmed]
    for at, _ in h.said("deletion.held"):
        gone, kept = (next_after(e, at) or inf for e in (deleted, h.times["deletion_withdrawn"]))
        yield h.day_of(at), None if gone == kept == inf else gone <= kept, ""


@crisis("What came before", "crises", t.names_the_top(3))
def crisis_precursors(h: History) -> Cases:
    """The commonest of: the `trigger` label that the host reported, and the other failure modes
    that opened in the 7 days before a crisis."""
    for episode in h.of(CRISIS):
        before = {
            title(other.mode).lower()
            for other in h.episodes
            if 0 < episode.at - other.at <= FOLLOWS_WITHIN_DAYS * DAY
            and other.mode not in (PREVENTIVE, CRISIS)
        }
        for name in sorted({"", *before, str(episode.signals.get("trigger", "")).casefold()}):
            yield episode.day, 1, name
