import json
import shutil
from pathlib import Path

import pytest

from handrail import SyncController, VirtualClock
from tests.support import bytes_on_disk

BEFORE = ["05,awful,", "04,bad,", "03,good,long day"]
AFTER = ["06,good,", "05,meh,", "04,bad,", "03,good,at work"]


def diary(rows, name="daylio.csv"):
    lines = "".join(f"2025-03-{row[:2]},21:00{row[2:]}\n" for row in rows)
    Path(name).write_text(f"full_date,time,mood,note\n{lines}")
    return name


def loop(rows, habits=("Run,1,1,,", "Soda,1,1,AT_MOST,1")):
    shutil.rmtree("loop", ignore_errors=True)
    Path("loop").mkdir()
    header = "Name,FrequencyNumerator,FrequencyDenominator,Target Type,Target Value"
    Path("loop/Habits.csv").write_text("\n".join([header, *habits]))
    names = ",".join(habit.split(",")[0] for habit in habits)
    Path("loop/Checkmarks.csv").write_text("\n2025-03-".join([f"Date,{names}", *rows]))
    return "loop"


@pytest.fixture
def load(run):
    def replay(*arguments):
        code, output, errors = run("replay", *arguments, "--db", "coach.db", "--json")
        assert code == 0, errors
        return json.loads(output.splitlines()[-1]), errors

    return replay


def today(day):
    with SyncController("coach.db", clock=VirtualClock(f"2025-03-{day}T22:00:00Z")) as coach:
        return coach.today()


def moods(day):
    return [each.mood for each in today(day).days]


def test_an_edited_diary_counts_as_the_second_alone(load):
    assert load(diary(BEFORE), "--until", "2025-03-06T07:00")[0]["mode"] == "caretaker"
    status, errors = load(diary(AFTER))
    assert (status["mode"], "taken back: 2 signals" in errors) == ("director", True)
    assert "stored 0 signals; 4 were there" in load(diary(AFTER))[1]
    assert "ends before an export" in load(diary(BEFORE))[1]
    assert moods("06") == [8, 3, 5, 8]
    assert b"long day" not in bytes_on_disk(Path("coach.db"))


def test_both_exports_in_one_run(load):
    assert load(diary(AFTER, "b.csv"), diary(BEFORE, "a.csv"))[0]["mode"] == "director"
    assert moods("06") == [8, 3, 5, 8]


def test_an_entry_can_be_changed_back_and_forth(load):
    for mood in ("bad", "good", "bad", "good", "bad", "bad"):
        load(diary(["04,meh,", f"03,{mood},"]))
    assert moods("04") == [3, 5]


def test_only_what_the_export_speaks_for_is_taken_back(load):
    Path("study.csv").write_text("at,mood\n2025-03-04 09:00,7\n")
    load(diary(["06,tired,", "05,good,", "04,rad,", "03,good,"]), "study.csv", "--mood", "tired=4")
    load(diary(["06,tired,", "05,good,a,stray comma", "03,good,"]), "--skip-bad")
    load(diary(["06,tired,", "05,good,", "03,good,"]))
    assert moods("06") == [8, 7, 8, 4]


def test_what_the_person_took_back_does_not_return(load):
    load(diary(BEFORE))
    with SyncController("coach.db", clock=VirtualClock("2025-03-05T21:30:00Z")) as coach:
        coach.send({"type": "retracted", "latest": True})
    assert "stored 0 signals" in load(diary(BEFORE))[1]
    assert moods("05") == [8, 3, None]


def test_a_change_that_is_weeks_old_counts(load):
    rest = [f"{day:02},good," for day in range(6, 25)]
    assert load(diary(["03,good,", "04,good,", *rest]))[0]["streak_days"] == 19
    assert load(diary(["03,good,", "04,bad,", "05,good,", *rest]))[0]["streak_days"] == 22


def test_unticking_and_new_terms_in_loop(load):
    load(loop(["05,2,0", "04,2,3000", "03,2,1000"]))
    later = ["06,2,2000", "05,2,0", "04,0,500", "03,2,1000"]
    habits = ("Run,1,1,,", "Soda,1,1,AT_MOST,2")
    load(loop(later, habits))
    assert "stored 0 signals" in load(loop(later, habits))[1]
    assert {h.habit: h.streak for h in today("06").habits} == {"Run": 2, "Soda": 4}
    assert "archived: 1 habit" in load(loop(["07,2", "06,2", "05,2"], habits[:1]))[1]
    assert [habit.habit for habit in today("07").habits] == ["Run"]


def test_rows_that_the_first_release_stored_are_not_counted_again(load):
    tick = {"type": "task_completed", "task": "Soda", "domain": "Soda"}
    released = [
        {**tick, "at": "2025-03-03T12:00"},
        {"type": "check_in", "at": "2025-03-03T21:00", "mood": 8, "note": "a <b>good</b> day"},
        {"type": "check_in", "at": "2025-03-04T21:00", "mood": 1},
    ]
    Path("released.jsonl").write_text("\n".join(map(json.dumps, released)))
    load("released.jsonl")  # which gives them the ids that it gave them
    assert "stored 2 signals; 1 were there" in load(loop(["03,-1,1000"]))[1]  # the two habits
    assert "stored 2 signals; 1 were" in load(diary(["04,meh,", "03,good,a <b>good</b> day"]))[1]
    assert moods("04") == [8, 5]


def test_a_database_rebuilt_from_its_export_still_knows_the_diary(run, load):
    run("replay", diary(BEFORE), "--db", "first.db", "--timezone", "Asia/Tokyo")
    Path("all.jsonl").write_text(run("export", "--db", "first.db")[1])
    load("all.jsonl")
    assert "stored 0 signals" in load(diary(BEFORE))[1]
    assert "taken back: 2 signals" in load(diary(AFTER))[1]


@pytest.mark.parametrize(("fifth", "warned"), [("good", False), ("tired", True)])
def test_many_unscored_moods_are_warned_of_on_episodes_and_reports(run, fifth, warned):
    rows = ["07,awful,", "06,awful,", f"05,{fifth},", "04,tired,", "03,good,"]
    output = run("replay", diary(rows), "--until", "2025-03-08T09:00", "--report", "report.html")[1]
    caveat = "2 of the diary's 5 rows have a mood with no score"
    assert (output.count(caveat) > 1, caveat in output) == (warned, warned)
    assert ("have a mood with no score" in Path("report.html").read_text()) == warned


def test_a_row_in_the_future_is_refused_only_for_a_database(run):
    Path("days.jsonl").write_text('{"type": "check_in", "at": "2099-03-09T20:00", "mood": 7}')
    code, _, errors = run("replay", "days.jsonl", "--db", "coach.db")
    assert (code, "line 1: at: is in the future" in errors) == (2, True)
    assert (Path("coach.db").exists(), run("replay", "days.jsonl")[0]) == (False, 0)


def test_scoring_the_moods_later_ends_the_reports_warning(run, database):
    def is_warned_after(*options):
        given = [diary(["04,tired,", "03,good,"]), "--db", database, "--report", "report.html"]
        assert run("replay", *given, *options)[0] == 0
        return "entries have a mood with no score" in Path("report.html").read_text()

    assert is_warned_after()
    assert not is_warned_after("--mood", "tired=4")
