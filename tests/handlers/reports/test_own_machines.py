"""Users' machines in the report."""

import csv
import json
import tomllib

import pytest

from handrail import SyncController, VirtualClock
from tests.handlers.reports.conftest import PAIN_FLARE
from tests.support import sql

FLARE = PAIN_FLARE.format(name="pain_flare")
JOB = """
name = "job"
initial = "working"
signals.called = {}
signals.check_in = { level = "label?", task = "number?" }
signals.task_completed = { mood = "label?" }
states.working.on.called.do = { emit = "noted", with = { keys = 1, items = 2, target = true } }
"""


def three_flares(story, definition=FLARE):
    """The last is still open on day 39, in February."""
    story.machines(definition, JOB)
    story.mood(range(40), 6)
    story.mood([3, 13, 37], 6, "10:00", pain=8)
    story.mood([5, 15], 6, "10:00", pain=2)
    story.send([6, 16], "12:00", "session_ended")
    return story.end(39)


def test_a_machine_with_a_coach_table_counts_as_a_failure_mode(story, handrail, tmp_path):
    report = three_flares(story)
    assert [each["failure_mode"] for each in report["failure_modes"]][9:] == ["pain_flare"]
    flare = story.failure_mode("pain_flare")
    assert (flare["episodes"], flare["open"], flare["mean_hours_to_resolve"]) == (3, 1, 48)
    assert flare["mean_effectiveness"] is None
    assert report["overview"]["most_common"] == "pain_flare"
    assert report["subjects"][0]["open_failure_modes"] == ["pain_flare"]
    assert [month["episodes"]["pain_flare"] for month in report["months"]] == [2, 1]
    assert sum("pain_flare" in day["episodes"] for day in report["timeline"]) == 9

    ((stored,),) = sql(story.db, "SELECT result FROM monthly_analyses")
    assert json.loads(stored)["most_frequent"] == "pain_flare"
    pair = {"first": "pain_flare", "then": "post_release_crash", "count": 2, "of": 2}
    assert pair in json.loads(stored)["follows"]

    assert "pain_flare  " in handrail("report", "--db", story.db)[1]
    assert handrail("report", "--db", story.db, "--csv", tmp_path / "csv")[0] == 0
    for table, count in {"episodes": 3, "failure_modes": 1, "months": 2}.items():
        with (tmp_path / "csv" / f"{table}.csv").open() as file:
            assert sum(row["failure_mode"] == "pain_flare" for row in csv.DictReader(file)) == count


@pytest.mark.parametrize(
    "change",
    [
        {"profile": {"pain_flare": {"enabled": False}}},
        {"machines": [tomllib.loads(FLARE.replace("states.flare.coach", "# "))]},
    ],
    ids=["turned off", "no coach table"],
)
def test_episodes_stay_when_their_machine_has_no_more(story, handrail, change):
    three_flares(story)
    with SyncController(story.db, clock=VirtualClock(f"{story.date(40)}T00:30Z"), **change):
        pass
    story.look()
    flare = story.failure_mode("pain_flare")
    assert (flare["episodes"], flare["open"]) == (3, 0)
    code, page, _ = handrail("report", "--db", story.db, "-o", "-")
    assert (code, "It is now turned off." in page) == (0, "profile" in change)


def test_a_state_may_have_the_name_of_a_built_in_ending(story):
    three_flares(story, FLARE.replace("calm", "corrected"))
    assert story.failure_mode("pain_flare")["episodes"] == 3


def test_fields_that_a_machine_adds_are_not_mistaken_for_the_coachs(story):
    story.machines(JOB)
    story.mood(range(3), 6, level="high", task=2)
    story.task(1, "12:00", mood="fine")
    story.send(1, "13:00", "called")
    assert story.end(3)["subjects"][0]["latest_mood"] == 6


def test_subjects_that_are_not_coached_are_not_people(story, handrail):
    story.machines(JOB)
    for story.subject in ("job-1", "job-2"):
        story.send(range(9), "10:00", "called")
    story.send(3, "11:00", "pause")
    report = story.end(9)
    assert (report["subjects"], report["not_coached"], report["timeline"]) == ([], 2, [])
    assert "Left out: 2 subjects" in handrail("report", "--db", story.db)[1]
    assert "Nothing to report yet" in handrail("report", "--db", story.db, "-o", "-")[1]


def test_nor_is_someone_in_a_range_before_their_coaching_began(story):
    story.machines(JOB)
    story.send(range(3), "10:00", "called")
    story.mood(5, 6)
    assert story.end(6, until=story.date(3))["not_coached"] == 1
    assert story.look()["not_coached"] == 0
