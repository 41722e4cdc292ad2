"""The figures follow a person's own corrections, weekend and habits."""

import pytest

from tests.handlers.reports.conftest import Story

FIGURES = ("metrics", "failure_modes", "overview", "months", "follows", "analysis", "subjects")
WEEKEND_METRICS = ("weekend_tasks", "monday_shift", "weekend_mood_gap", "empty_weekends")


@pytest.fixture
def twin(tmp_path, handrail):
    (tmp_path / "twin").mkdir()
    return Story(tmp_path / "twin", handrail)


def a_life(story):
    story.mood(range(20), 7)
    story.task(range(20), "18:30", "study")
    story.send(0, "09:30", "capsule_written", text="This passes.")
    story.send(0, "09:31", "capsule_written", text="It did last time.")
    story.send([1, 2, 3], "12:00", "release")
    story.mood([1, 2, 3], 5, "13:00")
    story.send(1, "15:00", "activity", activity="building", minutes=130)


@pytest.mark.parametrize(
    ("mistake", "taken_back"),
    [
        ((2, "11:00", "check_in", {"mood": 10}), (2, "16:00")),  # the mood before a release
        ((2, "12:20", "check_in", {"mood": 1}), (2, "12:21")),  # and the one after
        ((2, "16:00", "check_in", {"mood": 10}), (17, "07:00")),  # too late for the coach
        ((8, "08:00", "release", {}), (8, "08:05")),
        ((8, "08:00", "session_ended", {}), (9, "07:00")),  # its episode is over by then
        ((8, "12:00", "activity", {"activity": "building", "minutes": 200}), (8, "12:05")),
        ((8, "12:00", "journal", {"text": "I am just kidding myself."}), (8, "12:05")),
        ((5, "12:00", "task_completed", {"task": "posture"}), (7, "12:00")),
    ],
    ids=lambda value: "-".join(map(str, value[:3])),
)
def test_a_retracted_signal_counts_in_no_figure(story, twin, mistake, taken_back):
    a_life(story)
    a_life(twin)
    story.send(*mistake[:3], id="mistake", **mistake[3])
    story.send(*taken_back, "retracted", signal="mistake")
    found, expected = story.end(19), twin.end(19)
    assert [each for each in found["metrics"] if each not in expected["metrics"]] == []
    assert {key: found[key] for key in FIGURES} == {key: expected[key] for key in FIGURES}


def test_a_weekend_of_friday_and_saturday_gives_the_same_figures_a_day_earlier(story, twin):
    story.send(6, "08:00", "settings", weekend_days=["friday", "saturday"])
    for each, first in ((story, 6), (twin, 7)):
        working = [first + day for day in range(36) if day % 7 < 5]
        each.mood(working, 7)
        each.mood([first + day for day in range(36) if day % 7 == 5], 5)
        each.task(working, "12:00", "study")
        each.end(first + 35)
    assert story["weekend_mood_gap"] == (-2, 5, "not met")
    assert [story[name] for name in WEEKEND_METRICS] == [twin[name] for name in WEEKEND_METRICS]
    assert [hint["when"] for hint in story.report["strengthen"]] == ["at the weekend"]


def test_a_weekend_counts_as_it_was_chosen_at_the_time(story):
    story.mood(range(43), 6)
    story.send(14, "08:00", "settings", weekend_days=[])
    story.send(28, "08:00", "settings", weekend_days=["wednesday"])
    story.end(42)
    assert story["empty_weekends"] == (0, 2 + 0 + 2, "met")


def test_a_habit_counts_for_its_domain(story):
    story.send(0, "08:00", "settings", watched_domains=["voice"])
    story.send(0, "08:00", "habit_set", habit="sing", domain="voice")
    story.task(range(6), "12:00", "sing")
    story.end(6)
    assert story["longest_avoidance"] == (0, 6, "met")
