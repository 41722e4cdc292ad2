"""Day 0 is a Monday. Each expected figure is worked out from the signals above it."""

from statistics import fmean, stdev

import pytest


def test_a_week_of_building(story):
    story.send(range(3), "12:00", "activity", activity="building", minutes=130)
    for day, time in enumerate(["12:10", "12:20", "12:50"]):
        story.task(day, time, minutes=13)
    story.mood(3, 6)  # one minute of practice, which is only the mood log
    story.send(3, "12:00", "activity", activity="building", minutes=70)
    story.task(range(4, 7), "12:00", minutes=30)
    story.end(7)
    assert story["building_ratio"] == (10, 4, "not met")  # of 10, 10, 10 and 70
    assert story.metric("building_ratio")["note"] == f"By week: {460 / 130:.1f}:1."
    assert story["interrupts_heeded"] == (round(2 / 3, 3), 3, "met")
    assert story["interrupt_to_task"] == (20, 3, "not met")
    assert story["building_only_days"] == (1, 7, "not met")


@pytest.mark.parametrize(("minutes", "verdict"), [(15, "met"), (30, "not met")])
def test_building_must_also_be_in_balance_by_the_week(story, minutes, verdict):
    story.send(range(7), "12:00", "activity", activity="building", minutes=minutes)
    story.task(range(7), "13:00", minutes=10)
    story.end(7)
    assert story["building_ratio"] == (minutes / 10, 7, verdict)


def test_avoidance_and_what_ends_it(story):
    story.send(0, "08:30", "settings", watched_domains=["posture"])
    story.task(range(31), "10:00")
    # Three gaps end on the day of avoid.gentle, and four on the day of avoid.pairing, two days
    # later. Day 19 is a Saturday, when that is withheld.
    story.task([0, 3, 6, 9, 14, 19], "12:00", "posture", level=1)
    story.task([24, 29], "12:00", "posture", level=2)
    story.end(31, "09:00")
    assert story["longest_avoidance"] == (4, 31, "not met")
    assert story["avoidance_heeded"] == (6 / 10, 10, "not met")
    assert story["pairing_lift"] == (3 / 3, 10, "met")
    assert story.metric("pairing_lift")["against"] == round(3 / 7, 3)
    assert story["domain_level"] == (2, 1, "met")
    story.look(until=story.date(20))
    assert story["domain_level"] == (None, 0, "too little data")  # there is still time


def test_excused_and_unwatched_days_are_not_avoidance(story):
    story.send(0, "08:30", "settings", watched_domains=["posture"])
    story.task(range(12), "10:00")
    story.send([1, 2], "11:00", "day_excused", domain="posture")
    story.send(5, "08:30", "settings", watched_domains=[])
    story.end(11)
    assert story["longest_avoidance"] == (3, 5, "met")  # days 0, 3 and 4


def test_a_level_that_stays_low_for_sixty_days(story):
    story.send(0, "08:30", "settings", watched_domains=["posture"])
    story.task(range(60), "12:00", "posture", level=1)
    story.task(60, "12:00", "posture", level=3)
    story.end(60)
    assert story["domain_level"] == (1, 1, "not met")


def test_the_watched_domain_catches_up_with_the_others(story):
    story.small_catalogue()
    story.send(0, "07:00", "settings", watched_domains=["posture"])
    story.task(range(60), "09:00")  # an hour after the briefing offers it
    story.task(range(30), "12:00", "posture")
    story.task(range(30, 60), "10:00", "posture")
    story.end(59)
    assert story["offer_delay_gap"][::2] == (120 - 60, "met")
    assert story.metric("offer_delay_gap")["against"] == 240 - 60


def test_binges(story):
    tasks = [2] * 60
    for day in (5, 15, 40):
        tasks[day : day + 2] = [7, 0]
    for day, count in enumerate(tasks):
        story.tasks(day, count)
    story.end(60, until=story.date(59))
    assert story["binge_cycles"] == (1, 59, "met")  # day 0 follows no day
    assert story.metric("binge_cycles")["against"] == round(2 / 29 * 30, 3)
    assert story["ramp_within_cap"] == (12 / 15, 15, "not met")  # each ramp begins with a cap of 1
    spread = {day: stdev(tasks[day - 13 : day + 1]) for day in range(13, 60)}
    latest, before = (fmean(spread[day] for day in days) for days in (range(30, 60), range(13, 30)))
    assert story["task_spread"] == (pytest.approx(latest, abs=0.001), 47, "met")
    assert story.metric("task_spread")["against"] == pytest.approx(before, abs=0.001)


def test_a_mood_diary_is_not_judged_on_tasks_that_it_cannot_report(story):
    story.mood(range(60), 6)
    story.end(59)
    for name in (
        "binge_cycles",
        "task_spread",
        "discreet_done",
        "weekend_tasks",
        "building_only_days",
    ):
        assert story[name] == (None, 0, "too little data")


def test_a_habit_tracker_is_not_credited_with_moods_that_it_cannot_report(story):
    story.tasks(range(182), 1)
    story.end(181)
    for name in ("deep_collapses", "crises_a_month", "discreet_done"):
        assert story[name] == (None, 0, "too little data")
