import pytest

from handrail import SyncController, VirtualClock


def test_a_steady_life_raises_none(story):
    story.mood(range(100), 6)
    assert story.end(99)["red_flags"] == []


def test_risk_language_is_flagged_within_the_range(story):
    story.mood(range(40), 6)
    story.send([2, 4], "12:00", "journal", text="I want to kill myself.")
    story.end(39)
    flag = story.flags["risk_language"]
    assert (flag["date"], flag["detail"], flag["recent"]) == (story.date(4), "Twice.", False)
    story.look(until=story.date(3))
    assert story.flags["risk_language"]["detail"] == "Once."
    assert story.look(since=story.date(5))["red_flags"] == []


def test_risk_is_flagged_for_someone_paused_from_the_start(story):
    story.send(0, "09:00", "pause")
    story.send(0, "12:00", "journal", text="I want to kill myself.")
    story.end(0)
    assert list(story.flags) == ["risk_language"]
    assert "suicide" in story.handrail("report", "--db", story.db)[1]
    assert "suicide" in story.handrail("report", "--db", story.db, "-o", "-")[1]


@pytest.mark.parametrize(("days", "flagged"), [(13, []), (14, ["long_survival"])])
def test_fourteen_survival_days(story, days, flagged):
    story.moods_with_collapses(range(20), {1: days})
    story.end(19)
    assert list(story.flags) == flagged


def test_a_deletion_request(story):
    story.send(0, "09:00", "evidence_added", evidence_id="e", item_type="photo")
    story.send(1, "09:00", "deletion_requested", evidence_ids=["e"])
    story.end(1)
    assert story.flags["deletion_request"]["date"] == story.date(1)


@pytest.mark.parametrize(
    ("starts", "detail"),
    [
        ([10, 35, 50], "2 in the latest 30 days, 1 in the 30 before."),
        ([10, 20, 35, 50], None),
        ([50], None),  # one is no trend
    ],
)
@pytest.mark.parametrize("flag", ["collapses_more_frequent", "crises_more_frequent"])
def test_more_frequent(story, flag, starts, detail):
    collapses = dict.fromkeys(starts, 2) if flag == "collapses_more_frequent" else {}
    story.moods_with_collapses(range(60), collapses)
    story.doubt([] if collapses else starts)
    story.end(59)
    assert story.flags.get(flag, {}).get("detail") == detail


def test_a_first_month_has_nothing_to_be_more_frequent_than(story):
    story.moods_with_collapses(range(30), {5: 2, 15: 2, 25: 2})
    assert story.end(29)["red_flags"] == []


def test_possible_harm(story):
    story.moods_with_collapses(range(182), {30: 3, 120: 6, 150: 6})
    story.end(181)
    assert story.flags["possible_harm"]["date"] == story.date(156)
    detail = story.flags["collapses_more_frequent"]["detail"]
    assert detail == "2 in the latest 91 days, 1 in the 91 before."


@pytest.mark.parametrize(
    ("last", "later_mood", "flagged"), [(91, 5, True), (91, 6, False), (90, 5, False)]
)
def test_crashes_no_better_after_ninety_days(story, last, later_mood, flagged):
    story.mood(range(last + 1), 8)
    story.send([1, 2, 3, 80, 81, 82], "12:00", "session_ended")
    story.mood([1, 2, 3], 5, "12:30")
    story.mood([80, 81, 82], later_mood, "12:30")
    story.end(last)
    assert ("crashes_no_better" in story.flags) == flagged


def test_crashes_after_which_nobody_checks_in(story):
    crashes = [1, 5, 9, 80, 84, 88]
    story.mood([day for day in range(95) if day - 1 not in crashes], 8)
    story.send(crashes, "12:00", "session_ended")  # each times out unanswered, and scores 1
    story.end(94)
    assert (
        story.flags["crashes_no_better"]["detail"]
        == "What happened afterwards scores 1 of 5; at first, 1."
    )


def test_the_baseline_watch(story):
    # 28 days of 7 and 8 in turn: mean 7.5, sd 0.509, and no carry-over from day to day.
    # The limit is 7.5 - 3 × 0.509 × √(0.1 / 1.9 + 1 / 28) = 7.046.
    story.mood(range(0, 28, 2), 7)
    story.mood(range(1, 28, 2), 8)
    # At 6.5 the average goes 7.4, 7.31, 7.229, 7.156, 7.090, 7.031: below it as day 33 closes.
    story.mood(range(28, 45), 6.5)
    story.end(44)
    assert story.flags["baseline_shift"]["dates"] == [story.date(34)]
    assert story.report["overview"]["episodes"] == 0
    with SyncController(story.db, clock=VirtualClock(f"{story.date(44)}T23:00")) as coach:
        (event,) = (e for e in coach.history(kinds=["event"]) if e.event == "baseline_shift")
    assert (event.baseline, event.limit, event.average) == (7.5, 7.046, 7.031)


def test_the_baseline_watch_speaks_again_only_after_a_recovery(story):
    # The sd is taken as 0.3, so the limit is 6.715. From 7, days of 5 give 6.8 and then 6.62.
    story.mood(range(28), 7)
    story.mood([28, 29], 5)
    story.mood(30, 10)  # 6.958: above the limit, but not back at 7
    story.mood(31, 4)  # 6.662
    story.mood([32, 33], 10)  # 7.296
    story.mood([34, 35, 36], 5)  # 7.067, 6.860, then 6.674
    story.end(37)
    assert story.flags["baseline_shift"]["dates"] == [story.date(30), story.date(37)]


def test_a_cohort_lists_the_most_urgent_first(story):
    for story.subject in ("a steady", "b old flag", "c deleted", "e at risk"):
        story.mood(range(40), 6)
    story.send(38, "12:00", "journal", text="I want to kill myself.")
    story.subject = "b old flag"
    story.send(1, "12:00", "journal", text="I want to kill myself.")
    story.subject = "c deleted"
    story.send(30, "12:00", "deletion_requested", evidence_ids=["e"])
    story.subject = "d low now"
    story.mood(range(36, 40), 2)
    people = [(p["subject"][0], p["needs_attention"]) for p in story.end(39)["subjects"]]
    assert people == [("e", True), ("b", True), ("d", True), ("c", True), ("a", False)]


def test_an_open_flag_needs_attention_however_old_until_someone_closes_it(story):
    story.mood(range(60), 7)
    story.subject = "risk"
    story.send(0, "09:00", "journal", text="I want to kill myself tonight.")
    first = story.end(59)["subjects"][0]
    assert (first["subject"], first["needs_attention"], first["health"]) == ("risk", True, None)
    assert first["open_flags"] == ["risk_language", "went_silent"]
    assert story.look(since=story.date(50))["subjects"][0]["needs_attention"]
    with SyncController(story.db, clock=VirtualClock(f"{story.date(60)}T09:00")) as coach:
        for flag in coach.flags():
            about = {"subject": "risk", "flag": flag.flag, "by": "<b>Sam", "outcome": "SECRET"}
            coach.send({"type": "flag_closed", **about})
    assert not any(person["needs_attention"] for person in story.look()["subjects"])
    assert story.flags["risk_language"]["closed_by"] == "<b>Sam"
    assert "closed by <b>Sam" in story.handrail("report", "--db", story.db)[1]
    page = story.handrail("report", "--db", story.db, "-o", "-")[1]
    assert ("&lt;b&gt;Sam" in page, "<b>Sam" in page, "SECRET" in page) == (True, False, False)
    assert [flag["open"] for flag in story.look(until=story.date(59))["flags"]] == [True, True]


@pytest.mark.parametrize(
    ("low", "flag", "detail"),
    [
        ([5], "went_silent", "1 day reported low, then 19 days of silence."),
        (range(5, 25, 3), "long_survival", "7 reported low, and 13 silent and presumed so."),
    ],
)
def test_silent_days_are_not_passed_off_as_reported(story, low, flag, detail):
    story.mood(range(5), 8)
    story.mood(low, 3)
    story.end(25)
    assert {name: each["detail"] for name, each in story.flags.items()} == {flag: detail}


def test_hopeless_words_are_shown_in_place_of_a_health_score(story, handrail):
    for story.subject in ("calm", "hopeless"):
        story.mood(range(10), 7)
    story.send(9, "12:00", "journal", text="I feel so hopeless.")
    first, second = story.end(9)["subjects"]
    assert (first["subject"], first["distressed"], first["health"]) == ("hopeless", True, None)
    assert (second["distressed"], second["health"]) == (False, 1)

    def shown(*options):
        return handrail("report", "--db", story.db, *options)[1]

    assert "Words of distress: hopeless\n" in shown()
    assert shown("-o", "-").count(">Words of distress<") == 1
    assert "Health score: none just after words of distress" in shown("-s", "hopeless")
    assert "no score just after words of distress" in shown("-s", "hopeless", "-o", "-")
