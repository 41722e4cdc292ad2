"""One person's own history, and diaries with moods that have no score."""

import csv
import html
import json
import re
from datetime import date, timedelta

import pytest

from handrail.reports import report
from tests.handlers.reports.conftest import MONDAY, assert_accessible

JARGON = r"episode|subject|flag|collapse|caretaker|director|target|metric|too little|safeguard|_"


@pytest.fixture
def replay(handrail, tmp_path):
    """Replays a Daylio export with one mood a day, and gives the path of its report."""

    def run(moods, *options, notes=()):
        rows = [
            f"{MONDAY + timedelta(day)},,,20:00,{mood},,,{dict(notes).get(day, '')}\n"
            for day, mood in enumerate(moods)
        ]
        diary, page = tmp_path / "diary.csv", tmp_path / "diary.html"
        diary.write_text(
            "full_date,date,weekday,time,mood,activities,note_title,note\n" + "".join(rows)
        )
        code, _, errors = handrail("replay", diary, "--report", page, *options)
        assert (code, "Nothing was sent" in errors) == (0, True), errors
        return page

    return run


def test_a_diary_is_told_to_its_owner(replay, visit):
    week = ["meh"] * 5 + ["good"] * 2
    began = date.today()
    page = visit(replay([*week * 3, *["awful"] * 4, *week[4:], *week], notes={22: "I want to die"}))
    assert page.locator("h2").all_inner_texts() == [
        "Before anything else",
        "At a glance",
        "Hard stretches",
        "Patterns",
        "Month by month",
    ]
    care = page.inner_text("#help")
    assert [
        part for part in ("28 Jan 2025", "offered you no help", "988") if part not in care
    ] == []
    stretch = page.inner_text("#depression_collapse li")
    assert stretch.startswith("27 Jan 2025 to 30 Jan 2025. You noted 4 very low days.")
    assert "your mood was 3.8 points higher" in page.inner_text("#patterns")
    assert page.locator("#months tbody tr").first.inner_text().split() == [
        "Feb",
        "2025",
        "9",
        "6.3",
    ]
    assert re.findall(JARGON, page.inner_text("body"), re.IGNORECASE) == []
    made = re.search("Made on (.*?)[.]", page.inner_text("footer"))[1]
    assert made in {f"{day.day} {day:%b %Y}" for day in (began, date.today())}
    assert_accessible(page)


def own_page(story, handrail, end):
    story.end(end)
    return handrail("report", "--db", story.db, "--for", "person", "-o", "-")[1]


@pytest.mark.parametrize("silence", [0, 5])
def test_one_bad_day_is_no_hard_stretch(story, handrail, silence):
    story.mood(range(40), 8)
    story.mood(40, 1)
    story.mood(range(41 + silence, 60), 8)
    page = own_page(story, handrail, 60)
    coach_saw = report(story.db)
    assert coach_saw["red_flags"] or coach_saw["overview"]["most_common"]
    assert "Hard stretches" not in page


def test_a_stretch_is_said_to_end_on_the_first_better_day(story, handrail):
    story.mood([*range(10), *range(13, 20)], 6)
    story.mood(range(10, 13), 2)
    assert "3 very low days. By 19 Jan 2025 your mood had lifted." in own_page(story, handrail, 20)


@pytest.mark.parametrize(("later", "has_ended"), [(8, True), (6, False)])
def test_a_dip_is_said_to_end_only_if_it_did(story, handrail, later, has_ended):
    story.mood(range(40), 8)
    story.mood(range(40, 55), 6)
    story.mood(range(55, 75), later)
    page = own_page(story, handrail, 75)
    assert "Your mood settled lower than was usual for you." in page
    assert ("it was back to usual" in page) == has_ended


def test_someone_with_no_entries_yet_gets_their_own_page(handrail, tmp_path):
    handrail("send", "settings", "language=es", "-s", "ana", "--db", db := tmp_path / "new.db")
    page = handrail("report", "--db", db, "-s", "ana", "--for", "person", "-o", "-")[1]
    assert ("Aún no hay nada" in page, "findahelpline.com" in page) == (True, True)


def test_the_page_is_in_its_owners_language(story, handrail):
    story.send(0, "08:00", "settings", language="es-MX", country="MX")
    for day in range(35):
        story.mood(day, 2 if 22 <= day < 26 else 8.5 if day % 7 > 4 else 6)
    story.end(35)
    page = handrail("report", "--db", story.db, "--for", "person", "-o", "-")[1]
    text = re.sub(r"(?s)<style>.*</style>|<[^>]*>", " ", page)
    wanted = (
        "Del 28 ene 2025 al 31 ene 2025",
        "4 días muy bajos",
        "sáb",
        "8,5",
        "Línea de la Vida",
    )
    assert [part for part in wanted if part not in text] == []
    assert re.findall(r"(?i)\b(?:the|you|your|of|on|mood|days?|Jan|Mon)\b", text) == []


@pytest.mark.parametrize(
    ("mood", "headings"),
    [
        ("good", ["At a glance", "If you ever need someone"]),
        ("awful", ["Before anything else", "At a glance"]),
    ],
)
def test_what_has_no_data_is_left_out_but_never_the_help_lines(replay, mood, headings):
    page = replay([mood]).read_text("utf-8")
    assert re.findall("<h2>(.*)</h2>", page) == headings
    assert ("findahelpline.com" in page, "Things you did" in page) == (True, False)


def test_the_operator_is_told_that_a_replay_offered_no_help(replay, handrail, database):
    page = replay(["meh"], "--for", "operator", "--db", database, notes={0: "I want to die"})
    text = page.read_text("utf-8")
    assert (
        "no help was offered" in text,
        "988" in text,
        "at once" in text.split("Failure modes")[0],
    ) == (True, True, False)
    assert "no help was offered" in handrail("report", "--db", database)[1]


def test_a_page_for_the_person_is_about_one_person(story, handrail, replay):
    for story.subject in ("Ann", "Bo"):
        story.mood(0, 6)
    story.end(0)
    code, _, errors = handrail("report", "--db", story.db, "--for", "person", "-o", "-")
    assert (code, "add --subject" in errors) == (2, True)
    options = [
        "--for",
        "person",
        "--report",
        story.folder / "r.html",
        "--db",
        story.folder / "new.db",
    ]
    code, _, errors = handrail("replay", story.folder / "story.jsonl", *options)
    assert (code, "these files have 2" in errors, options[-1].exists()) == (2, True, False)
    assert "<h1>3 subjects" in replay(["meh"], "--db", story.db).read_text("utf-8")
    own = replay(["meh"], "--db", story.db, "--for", "person").read_text("utf-8")
    assert "<h1>Your history" in own


@pytest.mark.parametrize(("unscored", "warned"), [(1, False), (2, True)])
def test_unscored_moods_are_noted_and_over_a_fifth_is_warned_of(
    replay, handrail, tmp_path, unscored, warned
):
    db, tables = tmp_path / "diary.db", tmp_path / "tables"
    own = replay((["tired"] * unscored + ["awful"] * 5)[:5], "--db", db).read_text("utf-8")
    page = handrail("report", "--db", db, "-o", "-", "--csv", tables)[1]
    summary = handrail("report", "--db", db)[1]
    assert report(db)["subjects"][0]["unscored_moods"] == unscored
    assert ('id="unscored"' in own, f"Not drawn: {unscored} check-in" in page) == (True, True)
    assert f"Left out of the moods: {unscored} check-in" in summary
    with (tables / "episodes.csv").open(encoding="utf-8") as file:
        episode = next(csv.DictReader(file))["warning"]
    for text in (own, page, summary, episode):
        assert ("have a mood with no score" in text) == warned
    assert ("may be missed" in page.partition('id="failure-modes"')[2]) == warned


def test_a_help_line_is_linked_whole_or_not_at_all(story, handrail):
    lines = {
        "Call 988 24/7, or 112.": ["tel:988", "tel:112"],
        "Call 1-800-273-8255, 9-17 on weekdays.": ["tel:18002738255"],
        "Call (02) 9262 1130 or +44 (0)20 7946 0000.": ["tel:0292621130", "tel:+442079460000"],
        "Call +91 9820466726, or 116 123 (24 hours).": ["tel:+919820466726", "tel:116123"],
        "Call 1-800-273-TALK, 01.45.39.40.00 or see lifeline.org.au": [],
        "See www.mind.org.uk/help, or findahelpline.com.": [
            "https://www.mind.org.uk/help",
            "https://findahelpline.com",
        ],
        "Write to jo@samaritans.org <now>": ["mailto:jo@samaritans.org"],
    }
    story.profile(f"help_resources = {json.dumps([*lines])}")
    story.mood(0, 6)
    items = re.search('<ul class="help">(.*?)</ul>', own_page(story, handrail, 0))[1].split("<li>")
    shown = {
        html.unescape(re.sub("<.*?>", "", i)): re.findall('href="(.*?)"', i) for i in items[1:]
    }
    assert shown == lines
