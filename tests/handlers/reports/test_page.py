"""The dashboard in real Chromium."""

import shlex

import pytest

from handrail import SyncController
from handrail.reports import report
from tests.handlers.reports.conftest import PAIN_FLARE, PHONE, assert_accessible

HOSTILE = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    "{{ 7 * 7 }}</style></svg>",
    "W" * 256,
]
FRIED = (
    "--timezone Europe/Amsterdam --column subject=ID --column at=time --column mood=Q6 "
    "--scale mood=5:1 --column energy=Q7 --scale energy=5:1 --column anxiety=Q4 --scale anxiety=1:5"
)


@pytest.fixture
def open_page(visit, handrail, tmp_path):
    def opened(db, *options):
        path = tmp_path / "report.html"
        assert handrail("report", "--db", db, "-o", path, *options)[0] == 0
        return visit(path)

    return opened


def test_the_advice_of_an_empty_page_fills_that_very_database(open_page, handrail, tmp_path):
    db = tmp_path / "Zoë's empty.db"
    with SyncController(db):
        pass
    page = open_page(db)
    assert page.inner_text("h1") == "Nothing to report yet"
    assert "too little data" in page.inner_text("main")
    assert handrail(*shlex.split(page.locator("code").first.inner_text())[1:])[0] == 0
    assert [each["subject"] for each in report(db)["subjects"]] == ["me"]


def test_an_empty_page_keeps_a_databases_url_to_itself(handrail, postgres_url):
    with SyncController(postgres_url):
        pass
    page = handrail("report", "--db", postgres_url, "-o", "-")[1]
    assert ("--db" in page, "://" in page) == (True, False)


def test_one_subject(open_page, story):
    story.moods_with_collapses(range(70), {20: 2, 45: 3, 60: 4})
    story.send([17, 42, 57], "12:00", "session_ended")
    story.end(69)
    page = open_page(story.db)
    assert page.locator("h2").all_inner_texts() == [
        "Red flags",
        "How it went",
        "Failure modes",
        "Months side by side",
        "Which follows which",
        "The Handler's modes",
    ]
    assert "Collapses are getting more frequent" in page.inner_text("#flags")
    assert page.locator(".metrics tbody tr").count() == 45
    assert page.locator("#next_day_task td").all_inner_texts() == ["100%", "over 80%", "3", "✓ met"]
    assert page.locator("#kit_gain td").all_inner_texts()[::3] == ["–", "too little data"]
    assert page.locator(".matrix tbody td").all_inner_texts() == ["0", "3", "0", "0"]
    assert page.get_attribute(".dots", "d").count("M") == 70
    # Days 47, 62 and 63 close in caretaker; the first collapse lifts on the day that it opens.
    assert page.get_attribute(".lane.caretaker path", "d") == (
        "M47 100v-100h1v100zM62 100v-100h2v100z"
    )
    assert "3×" in page.text_content(".diagram")
    assert_accessible(page)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 688, "height": 1000})  # A4 within its margins
    assert page.evaluate("document.documentElement.scrollWidth") == 688


def test_a_phone_shows_the_latest_month_and_the_whole_diagram(open_page, story):
    story.mood([*range(0, 440, 20), 440], 6)
    story.end(440)
    page = open_page(story.db)
    page.set_viewport_size(PHONE)
    latest = page.locator("#months thead").first.locator("th").last
    assert latest.inner_text().split() == ["Mar", "2026"]
    for part in (latest, page.locator(".diagram > svg"), page.locator(".axis span").last):
        box = part.bounding_box()
        assert 0 <= box["x"] < box["x"] + box["width"] <= PHONE["width"]
    assert page.locator(".axis span").last.inner_text() == "Mar"
    assert page.locator(".traffic").is_visible()
    page.emulate_media(media="print")
    positions = "cells => cells.map(each => getComputedStyle(each).position)"
    assert set(page.eval_on_selector_all(".heat th, .heat td", positions)) == {"static"}


def test_a_fresh_fall_leads_and_printing_drops_nobody(open_page, story):
    for story.subject in ("a", "b", "c", "d", "e", "f", "fell"):
        story.mood(range(9), 8)
    story.mood(9, 1)
    story.subject = "new"
    story.mood(9, 2)
    story.end(9)
    page = open_page(story.db)
    fell, new, *_ = (
        " ".join(row.split()) for row in page.locator(".people tbody tr").all_inner_texts()
    )
    assert (fell, new) == (
        "fell director 1 down from 8 see mood 15 Jan 2025",
        "new director 2 see mood 15 Jan 2025",
    )
    assert_accessible(page)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = false)")
    shown = "rows => rows.filter(row => row.checkVisibility()).length"
    assert page.eval_on_selector_all(".people tbody tr", shown) == 5
    page.emulate_media(media="print")
    assert page.eval_on_selector_all(".people tbody tr", shown) == 8
    tile = open_page(story.db, "--subject", "fell").locator(".tiles div").first.inner_text()
    assert ("Mood 1, down from 8" in tile, "%" in tile) == (True, False)


def test_hostile_names_stay_text(open_page, story):
    for story.subject in HOSTILE:
        story.mood(range(3), 6)
        story.doubt(1, trigger="<img src=x>")
    story.end(3)
    page = open_page(story.db)
    assert sorted(page.locator(".people bdi").all_inner_texts()) == sorted(HOSTILE)
    assert page.inner_text("#crisis_precursors .value") == "<img src=x>"
    for name in (HOSTILE[0], HOSTILE[-1]):
        page = open_page(story.db, "--subject", name)
        assert (page.inner_text("h1"), page.title()) == (name, f"Handrail report: {name}")


def test_a_users_machine_has_its_place_on_the_page(open_page, story):
    # One has a section's name, and one the longest name that a machine may have.
    names = "months", "W" * 64
    story.machines(*(PAIN_FLARE.format(name=name) for name in names))
    story.mood(range(40), 6)
    story.mood([3, 30, 37], 6, "10:00", pain=8)
    story.mood([5, 32], 6, "10:00", pain=2)
    story.send([6, 33], "12:00", "session_ended")
    story.end(39)
    page = open_page(story.db)
    assert page.locator("#months").count() == 1
    assert page.inner_text("#machine-months h3").startswith("months")
    assert page.locator("#machine-months table").count() == 0
    assert "3 (1 open)" in page.inner_text(".glance tr:has(a[href='#machine-months'])")
    assert page.get_attribute("[aria-label='Days of months'] path", "d").count("M") == 3
    assert page.locator(".matrix tbody tr:last-child td").all_inner_texts() == ["2", "1", "1"]


def test_the_fried_cohort(open_page, handrail, real_data, tmp_path):
    db = tmp_path / "fried.db"
    assert handrail("replay", real_data / "fried2021_ema.csv", "--db", db, *FRIED.split())[0] == 0
    page = open_page(db)
    assert page.inner_text("h1") == "79 subjects"
    assert page.locator("h2").all_inner_texts()[:2] == ["Red flags", "Who needs attention"]
    assert page.locator(".people tbody tr").count() == 79
    # Two weeks hold no trend.
    assert page.locator(".improving, .worsening, .stable").count() == 0
    assert "Rising" not in page.inner_text("#months")
