import asyncio
import json
import re
import sqlite3
from contextlib import closing
from itertools import groupby
from pathlib import Path

import pytest

from handrail.fsm.errors import InputError, StoreError, UnknownSubjectError
from handrail.handlers.assembly import default_program
from handrail.handlers.live.monthly import analyse_month
from handrail.handlers.reports.metrics import METRICS
from handrail.handlers.reports.reading import read
from handrail.handlers.reports.wording import title
from handrail.reports import report

FEBRUARY = 26  # the day that is its first


def a_telling_month(story):
    """From 1 February to 2 March: building gives way to crashes, and doubt follows those."""
    story.mood(range(FEBRUARY, FEBRUARY + 30), 6)
    building = [FEBRUARY + day for day in (2, 3, 4)]
    story.send(building, "12:00", "activity", activity="building", minutes=130)
    story.task(building[:2], "12:30", minutes=20)
    crashes = [FEBRUARY + day for day in (16, 17, 23, 24)]
    story.send(crashes, "10:00", "session_ended")
    story.task(crashes, "10:30")
    story.doubt([FEBRUARY + 18, FEBRUARY + 25])
    return story.end(FEBRUARY + 29)


def test_fmx_3_the_monthly_analysis_finds_all_five_results(story, database):
    story.db = database
    analysis = a_telling_month(story)["analysis"]
    assert analysis.pop("month") == "2025-02"
    assert analysis["most_frequent"] == "post_release_crash"
    assert analysis["most_effective"]["build_not_do"] == {
        "intervention": "build.soft",
        "mean_score": round((5 + 5 + 1) / 3, 2),
        "episodes": 3,
    }
    halves = {"against": "first_half"}
    assert analysis["rising"] == {
        "identity_crisis": {"episodes": 2, "before": 0, **halves},
        "post_release_crash": {"episodes": 4, "before": 0, **halves},
    }
    assert analysis["falling"] == {"build_not_do": {"episodes": 0, "before": 3, **halves}}
    crash_then_crisis = {"first": "post_release_crash", "then": "identity_crisis"}
    assert analysis["follows"] == [{**crash_then_crisis, "count": 4, "of": 4}]
    by_timer = read(database, lambda tx: tx.select("monthly_analyses", ("month", "result")))
    assert by_timer == [("2025-02", analysis)]


def test_a_month_is_compared_with_the_one_before_by_coached_days(story):
    story.mood(range(12, FEBRUARY + 28), 6)  # 14 days of January and all 28 of February
    story.send([13, 14, 15, 30, 32, 34], "10:00", "session_ended")
    story.end(FEBRUARY + 28)
    analysis = read(
        story.db, lambda tx: analyse_month(tx, "me", "2025-02", "UTC", default_program().rank)
    )
    fewer = {"episodes": 3, "before": 3 * 28 / 14, "against": "month_before"}
    assert (analysis["rising"], analysis["falling"]) == ({}, {"post_release_crash": fewer})


def test_the_totals_of_a_month(story):
    found = a_telling_month(story)
    # 3 days of building, 4 of crashes, and 2 crises that each last into the next morning.
    assert found["overview"] == {
        "month": "2025-03",
        "days": 29,
        "clear_days": 29 - 11,
        "health": round(18 / 29, 3),
        "episodes": 9,
        "episodes_this_month": 0,
        "most_common": "post_release_crash",
    }
    building = story.failure_mode("build_not_do")
    assert building["episodes_a_month"] == 3
    assert building["mean_hours_to_resolve"] == round((0.5 + 0.5 + 12) / 3, 3)
    assert building["re_engaged"] == round(2 / 3, 3)
    assert building["trend"] == "too little data"
    assert [(m["month"], m["days"], m["episodes"]["identity_crisis"]) for m in found["months"]] == [
        ("2025-02", 28, 2),
        ("2025-03", 1, 0),
    ]
    assert {(pair["first"], pair["then"]): pair["count"] for pair in found["follows"]} == {
        ("build_not_do", "build_not_do"): 2,
        ("post_release_crash", "post_release_crash"): 3,
        ("post_release_crash", "identity_crisis"): 4,
        ("identity_crisis", "post_release_crash"): 1,
        ("identity_crisis", "identity_crisis"): 1,
    }
    traffic = {(move["source"], move["target"]): move["count"] for move in found["traffic"]}
    assert traffic["director", "caretaker"] == traffic["caretaker", "director"] == 2


@pytest.mark.parametrize(
    ("reaction", "score"),
    [
        (None, 1),
        (("12:10", "app_opened", {}), 1 + 1),
        (("14:00", "task_completed", {"task": "study"}), 1 + 1 + 2),
        (("12:30", "task_completed", {"task": "study"}), 1 + 1 + 2 + 1),  # within quick_hours
    ],
)
def test_the_effectiveness_score(story, reaction, score):
    story.send(0, "12:00", "activity", activity="building", minutes=130)
    if reaction:
        story.send(0, reaction[0], reaction[1], **reaction[2])
    story.end(1)
    assert story.failure_mode("build_not_do")["mean_effectiveness"] == score


@pytest.mark.parametrize(
    ("days", "trend"),
    [
        ([5, 35, 40, 45], "worsening"),
        ([5, 10, 15, 40], "improving"),
        ([5, 35, 40], "stable"),
        ([*range(5), *range(35, 42)], "stable"),  # 7 against 5 is within the noise
    ],
)
def test_trends(story, days, trend):
    story.mood(range(60), 6)
    story.send(days, "12:00", "session_ended")
    story.end(59)
    assert story.failure_mode("post_release_crash")["trend"] == trend


def test_breaks_that_cluster_name_a_protocol(story):
    story.mood([day for day in range(21) if day % 7 != 5], 6)
    hint = {"when": "at the weekend", "breaks": 3, "of": 3, "failure_mode": "weekend_regression"}
    assert story.end(20)["strengthen"] == [hint]


def test_a_corrected_break_and_a_signal_that_came_too_late_count_for_nothing(story):
    story.mood([day for day in range(30) if day != 8], 6)
    story.task(8, "12:00", received_at=f"{story.date(9)}T08:30")
    story.send(1, "12:00", "release", received_at=f"{story.date(25)}T12:00")
    found = story.end(29)
    assert (found["overview"]["episodes"], found["overview"]["health"]) == (0, 1)
    assert story.metric("release_to_engagement")["cases"] == 0
    assert found["subjects"][0]["signals_too_late"] == 1


def test_a_range_is_in_the_subjects_own_dates(story):
    story.send(0, "08:00", "settings", timezone="Pacific/Auckland")
    story.mood(range(6), 6)
    story.send([1, 2, 3, 4], "00:30", "session_ended")  # the day before, in UTC
    found = story.end(5, since=story.date(2), until=story.date(3))
    assert [(day["date"], day["subjects"]) for day in found["timeline"]] == [
        (story.date(2), 1),
        (story.date(3), 1),
    ]
    assert found["overview"]["episodes"] == 2


def test_looking_back_gives_what_was_known_then(story):
    story.moods_with_collapses(range(10), {3: 2})
    story.end(9, until=story.date(5))
    assert story.failure_mode("depression_collapse")["open"] == 0
    story.look(until=story.date(4))
    assert story.failure_mode("depression_collapse")["episodes"] == 0


def test_one_check_in_gives_no_figure_and_no_trend(story):
    story.mood(0, 6)
    found = story.end(0)
    assert {metric["value"] for metric in found["metrics"]} == {None}
    assert {metric["verdict"] for metric in found["metrics"]} == {"too little data", "tracked only"}
    assert {mode["trend"] for mode in found["failure_modes"]} == {"too little data"}
    assert found["overview"]["health"] is None


def test_an_agent_is_left_out(story):
    story.mood(0, 6)
    story.subject = "agent"
    story.send(0, "10:00", "identity_reading", coherence=0.3)
    found = story.end(0)
    assert ([p["subject"] for p in found["subjects"]], found["not_coached"]) == (["me"], 1)


def test_a_report_changes_nothing_and_works_inside_an_event_loop(story):
    a_telling_month(story)

    def dump():
        with closing(sqlite3.connect(story.db)) as connection:
            return list(connection.iterdump())

    async def in_a_notebook():
        return report(story.db)

    before = dump()
    assert json.loads(json.dumps(asyncio.run(in_a_notebook())))["until"] == "2025-03-02"
    assert dump() == before


def test_bad_arguments(story, tmp_path):
    story.mood(0, 6)
    story.end(0)
    with pytest.raises(UnknownSubjectError):
        report(story.db, subject="nobody")
    with pytest.raises(StoreError, match="no database"):
        report(tmp_path / "typo.db")
    for options, cause in [
        ({"since": "last week"}, "not a date"),
        ({"until": "0001-01-01"}, "1970 to 2100"),
        ({"since": "2025-01-06", "until": "2025-01-05"}, "after until"),
        ({"since": "2030-01-01"}, "latest stored step, on 2025-01-06"),
    ]:
        with pytest.raises(InputError, match=cause):
            report(story.db, **options)


def test_every_metric_has_a_worked_example():
    tests = "".join(
        path.read_text("utf-8") for path in Path(__file__).parent.glob("test_metrics_*")
    )
    assert len(METRICS) == 45
    assert {metric.id for metric in METRICS} == set(re.findall(r'assert story\["(\w+)"\]', tests))


def test_the_table_in_the_docs_is_current():
    lines = ["", "A metric needs the cases in brackets, on each side of any comparison.", ""]
    lines += ["| Metric | Definition | Target |", "|---|---|---|"]
    for failure_mode, metrics in groupby(METRICS, key=lambda metric: metric.failure_mode):
        lines.append(f"| **{title(failure_mode)}** |||")
        for m in metrics:
            least = m.target.needs.split()[0]
            lines.append(f"| `{m.id}` ({m.unit}) | {m.definition} | {m.target.text} ({least}) |")
    page = (Path(__file__).parents[3] / "docs" / "coach/metrics.md").read_text("utf-8")
    assert page.partition("## Definitions\n")[2].splitlines() == lines


@pytest.mark.parametrize("day_start", ["04:00", "22:00"])
def test_the_day_that_is_still_open_has_its_mood_whenever_days_start(story, day_start):
    story.send(0, "09:00", "settings", day_start=day_start)
    story.mood([0, 1], 6, "10:00")
    story.mood(2, 8, "10:00")
    [person] = story.end(2, "12:00")["subjects"]
    assert person["latest_moods"][-3:] == [6, 6, 8]
