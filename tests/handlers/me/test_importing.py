"""Bringing a diary, or one's own download, to the page."""

import gzip
import re
from contextlib import closing

import pytest

from tests.handlers.me.living import Host
from tests.pages.visiting import words

WELCOME = {"timezone": "UTC", "language": "en", "habit": "walk", "form": "welcome"}


@pytest.fixture
def host(database):
    with Host(database) as running:
        yield running


def bring(http, content, **form):
    return http.post("/me/import", data=form, files={"file": ("export", content)})


def streaks(host, subject):
    today = host.today(subject)
    return today.status.streak_days, {each.title: each.streak for each in today.habits}


def test_loop_counts_in_full_with_today_ticked_and_moves_with_the_download(host):
    marks = "Date,Walk,Run,\n" + "".join(f"{host.date(-n)},YES_MANUAL,2,\n" for n in range(40))
    with closing(host.client("ana")) as ana:
        ana.post("/me/start", data=WELCOME)
        assert "were added" in bring(ana, marks).text
        assert streaks(host, "ana") == (40, {"walk": 40, "Run": 40})
        download = ana.get("/me/export").content
        assert "here already" in bring(ana, download).text
    for name, has_begun in (("bea", False), ("cy", True)):
        with closing(host.client(name)) as other:
            if has_begun:
                other.post("/me/start", data=WELCOME)
            bring(other, download, **WELCOME).raise_for_status()
        assert streaks(host, name) == streaks(host, "ana")


def test_unknown_moods_are_asked_about_and_activities_are_shown(host):
    moods = ("increíble", "bien", "meh", "mal", "horrible", "sin fuerzas")
    rows = (f"2025-01-0{n},20:00,{mood},té | paseo," for n, mood in enumerate(moods, 1))
    diary = "\n".join(["full_date,time,mood,activities,note", *rows])
    with closing(host.client("ana")) as ana:
        assert 'name="mood:sin%20fuerzas"' in bring(ana, diary, **WELCOME).text
        assert host.sent("ana", "check_in") == []
        bring(ana, diary, asked="yes", **{"mood:sin%20fuerzas": "3"}).raise_for_status()
        assert [each["mood"] for each in host.sent("ana", "check_in")] == [10, 8, 5, 3, 1, 3]
        assert "paseo" in ana.get("/me/day/2025-01-02").text
    assert [habit.title for habit in host.today("ana").habits] == ["walk"]


def test_a_download_cannot_speak_for_an_operator_or_for_someone_else(host):
    host.send("bea", "check_in", mood=5)
    rows = (
        '{"type": "help_requested", "subject": "bea", "at": "2025-03-05T07:00Z"}\n'
        '{"type": "flag_closed", "subject": "bea", "flag": "f", "by": "Dr X", "outcome": "fine"}'
    )
    with closing(host.client("ana")) as ana:
        refused = bring(ana, rows + '\n{"type": "app_opened", "subject": "cy"}', **WELCOME)
        assert (refused.status_code, "--" in refused.text.partition("<main")[2]) == (422, False)
        bring(ana, rows, **WELCOME).raise_for_status()
    assert len(host.sent("ana", "help_requested", "flag_closed")) == 1
    assert host.sent("bea", "help_requested", "flag_closed") == []


def test_a_tick_that_is_weeks_old_mends_a_streak_and_can_be_taken_back(host):
    rows = (f"{host.date(-n)},{'NO' if n == 30 else 'YES_MANUAL'},\n" for n in range(1, 41))
    tick = {"task": "Walk", "done": "yes", "form": "tap"}
    with closing(host.client("ana")) as ana:
        bring(ana, "Date,Walk,\n" + "".join(rows), timezone="UTC")
        for form, streak in ((tick, 40), (tick, 40), ({**tick, "done": "no", "form": "b"}, 29)):
            ana.post(f"/me/day/{host.date(-30)}/tick", data=form).raise_for_status()
            assert streaks(host, "ana") == (streak, {"Walk": streak})
        download = ana.get("/me/export").content
    with closing(host.client("bea")) as bea:
        bring(bea, download, timezone="UTC")
    assert streaks(host, "bea") == (29, {"Walk": 29})


def test_a_mood_and_a_note_that_are_weeks_old_are_counted_again(host):
    rows = (f"{host.date(-n)},20:00,good,," for n in range(1, 41) if n != 30)
    gap, other = (f"/me/day/{host.date(-n)}" for n in (30, 20))
    with closing(host.client("ana")) as ana:
        bring(ana, "\n".join(["full_date,time,mood,activities,note", *rows]), timezone="UTC")
        assert streaks(host, "ana") == (29, {})
        ana.post(f"{gap}/mood", data={"mood": 8, "form": "a"}).raise_for_status()
        assert streaks(host, "ana") == (40, {})
        entry = re.search(r'name="entry" value="(.+?)"', ana.get(other).text)[1]
        page = ana.post(f"{other}/note", data={"entry": entry, "text": "I want to kill myself"})
        assert "findahelpline" in page.text
        assert [flag.reason for flag in host.run(host.coach.flags("ana"))] == ["risk_language"]
        download = ana.get("/me/export").content
        assert streaks(host, "ana") == (40, {})
        ana.post(f"{other}/delete", data={"entry": entry}).raise_for_status()
        assert streaks(host, "ana") == (19, {})
    with closing(host.client("bea")) as bea:
        bring(bea, download, timezone="UTC")
    assert streaks(host, "bea") == (40, {})


def test_a_second_answer_about_moods_says_what_it_replaced(host):
    diary = "full_date,time,mood,activities,note\n2025-01-01,20:00,odd,,"
    with closing(host.client("ana")) as ana:
        assert "Choose the file first" in bring(ana, "", **WELCOME).text
        bring(ana, diary, asked="yes", **WELCOME)
        said = words(bring(ana, diary, asked="yes", **{"mood:odd": "8"}))
        assert "1 entry was added. 1 earlier entry was replaced or removed" in said
        for packed, refusal in ((b"{" * 17_000_000, "too large"), (b"", "could not be read")):
            assert refusal in bring(ana, gzip.compress(packed)).text
        assert "could not be read" in bring(ana, gzip.compress(diary.encode())[:-9]).text


def test_an_import_leads_to_the_month_of_its_last_entry_on_the_persons_clock(host):
    diary = "full_date,time,mood,activities,note\n2025-01-31,21:00,good,,"
    with closing(host.client("ana")) as ana:
        assert "history?month=2025-01" in bring(ana, diary, timezone="America/Chicago").text


def test_an_entry_that_was_deleted_here_does_not_return_when_the_diary_changes_its_mood(host):
    diary = "full_date,time,mood,activities,note\n2025-03-01,20:00,{},,Regretted"
    with closing(host.client("ana")) as ana:
        bring(ana, diary.format("good"), **WELCOME)
        entry = re.search(r'id="entry-(.+?)"', ana.get("/me/day/2025-03-01").text)[1]
        ana.post("/me/day/2025-03-01/delete", data={"entry": entry})
        assert "here already" in bring(ana, diary.format("bad")).text
        assert "Regretted" not in ana.get("/me/export").text


@pytest.mark.parametrize(("zone", "time"), [("Asia/Tokyo", "07:00"), ("America/Denver", "20:00")])
def test_what_is_imported_after_a_move_keeps_its_dates(host, zone, time):
    with closing(host.client("ana")) as ana:
        ana.post("/me/start", data=WELCOME)
        host.wait(days=2)
        walk = host.today("ana").habits[0].habit
        host.send("ana", "task_completed", task=walk, at="2025-03-06T20:00Z")
        host.wait(days=2)
        host.send("ana", "settings", timezone=zone)
        host.wait(days=1)
        bring(ana, f"full_date,time,mood,activities,note\n2025-03-07,{time},good,,Packing")
        bring(ana, "Date,Walk,\n2025-03-07,2,\n2025-03-06,2,\n")
        assert "Packing" in ana.get("/me/day/2025-03-07").text
    days = [(day.mood, walk in day.tasks) for day in host.today("ana").days]
    assert days[:4] == [(None, False), (None, True), (8, True), (None, False)]
    assert len(host.sent("ana", "task_completed")) == 2


def test_the_desk_does_not_show_a_habits_name_from_loop(host):
    with closing(host.client("ana")) as ana, closing(host.client(None)) as operator:
        bring(ana, "Date,Lithium,\n2025-03-04,2,\n", **WELCOME)
        host.send("ana", "habit_set", habit="Lithium", remind_at=["10:00"], essential=True)
        host.wait(minutes=61)
        assert "Lithium (10:00)" in words(ana.get("/me"))
        page = operator.get("/desk/subject?name=ana")
    assert ("[a habit] (10:00)" in words(page), "Lithium" in page.text) == (True, False)
