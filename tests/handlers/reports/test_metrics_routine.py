"""Day 0 is a Monday. Each expected figure is worked out from the signals above it."""

import pytest


def test_five_weekends(story):
    for monday in range(0, 35, 7):
        story.mood(monday, 7, "10:30")
        story.mood(range(monday + 1, monday + 5), 7)
        story.tasks(range(monday, monday + 5), 3)
    for saturday, mood in {5: 5, 12: 6, 19: 4, 26: 5}.items():  # nothing at the fifth
        story.mood([saturday, saturday + 1], mood)
    story.end(35, "07:00")
    assert story["weekend_tasks"] == (8 / 10, 35, "not met")  # 20% of a weekday's 4
    assert story["monday_shift"] == (90, 4, "not met")
    assert story["empty_weekends"] == (round(1 / 5 * 30 / 7, 3), 5, "not met")
    # Gaps of -2, -1, -3 and -2: the standard error is 0.408, and t(3) is 3.182.
    assert story["weekend_mood_gap"] == (-2, 4, "not met")
    assert story.metric("weekend_mood_gap")["note"] == "95% interval −3.30 to −0.70."


def test_a_gap_within_the_noise_is_not_significant(story):
    story.mood([day for day in range(28) if day % 7 < 5], 7)
    for saturday, mood in {5: 5, 12: 8, 19: 4, 26: 7}.items():
        story.mood([saturday, saturday + 1], mood)
    story.end(28)
    assert story["weekend_mood_gap"] == ((-2 + 1 - 3 + 0) / 4, 4, "met")


def test_weekends_off_are_not_empty(story):
    story.send(0, "08:00", "settings", rest_days=["saturday", "sunday"])
    story.task([day for day in range(28) if day % 7 < 5], "09:00")
    story.end(28)
    assert story["empty_weekends"] == story["discreet_done"] == (None, 0, "too little data")


def test_planned_discreet_tasks(story):
    story.small_catalogue()  # so each plan is posture alone
    story.mood(range(27), 6)
    story.task([5, 13, 26], "12:00", "posture")
    story.end(26)
    assert story["discreet_done"] == (round(2 / 3, 3), 3, "met")  # the fourth is not over


def test_streaks_grow(story):
    # 4 days, then 5, then 10 and 12 that begin on a ramp, then one that still runs.
    story.mood([*range(4), *range(5, 10), *range(11, 21), *range(22, 34), 35], 6)
    story.end(36, "07:00")
    assert story["ramped_streaks"] == ((10 + 12) / 2, 4, "met")
    assert story.metric("ramped_streaks")["against"] == (4 + 5) / 2
    assert story["streak_growth"] == (2, 3, "met")  # of 1, 5 and 2
    assert story.metric("streak_growth")["waiting"] == 1
    # A check-in alone does the plan on a ramp's days 1, 4 and 5.
    assert story["break_ramp_done"] == (round((3 + 3 + 1) / 11, 3), 11, "not met")


def test_coming_back_after_a_break(story):
    for story.subject, back, recovered in [("a", 6, 7), ("b", 7, 10), ("c", 9, 12)]:
        story.mood(range(5), 7)  # day 5 is missed, so the episode opens as day 6 starts
        story.mood(range(back, recovered), 5)
        story.mood(range(recovered, 14), 7)
    story.end(13)
    assert story["break_to_task"] == (1, 3, "not met")  # of 0, 1 and 3
    assert story["break_silence"] == (24 + 9, 3, "not met")
    assert story["mood_recovery"] == (4, 3, "not met")  # of 1, 4 and 6


@pytest.fixture
def three_hard_mondays(story):
    story.small_catalogue()  # so the evening's task is warm_drink
    mondays = [14, 35, 56]
    story.mood([day for day in range(67) if day not in (61, 62)], 6, exec_function="high")
    story.mood([61, 62], 2)
    story.send(mondays, "10:00", "work_stress_reported")
    story.task(mondays[:2], "19:00", "warm_drink")
    # Tuesday's check-in eases it, the ramp ends on Wednesday, and Thursday is normal.
    for day in range(59):
        if not any(0 <= day - monday <= 3 for monday in mondays):
            story.tasks(day, 3)
    story.tasks([monday + 3 for monday in mondays], 2)
    story.end(66)
    return story


def test_work_stress(three_hard_mondays):
    story = three_hard_mondays
    assert story["stress_day_tasks"] == (round((2 + 2 + 1 + 3 * 1) / 6, 3), 6, "met")
    assert story["evening_done"] == (round(2 / 3, 3), 3, "met")
    assert story["back_to_normal"] == (3 / 4, 3, "not met")
    assert story["stress_to_collapse"] == (round(1 / 3, 3), 3, "not met")


def test_a_window_that_is_still_open_counts_neither_way(three_hard_mondays):
    story = three_hard_mondays
    story.look(until=story.date(63))  # the collapse has opened, but the 7 days are not over
    assert story["stress_to_collapse"] == (None, 2, "too little data")
    assert story.metric("stress_to_collapse")["waiting"] == 1
