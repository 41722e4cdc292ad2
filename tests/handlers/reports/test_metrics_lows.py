"""Day 0 is a Monday. Each expected figure is worked out from the signals above it."""

import pytest


def test_sessions_are_measured_against_the_first_five(story):
    story.send(range(9), "12:00", "session_ended")
    story.task(range(5), "13:00")
    for day, time in {5: "12:10", 6: "12:20", 7: "12:50"}.items():
        story.task(day, time)
    story.end(8, "15:00")
    assert story["session_to_task"] == (20, 5 + 3, "met")
    assert story.metric("session_to_task")["against"] == 60
    assert story.metric("session_to_task")["waiting"] == 1  # day 8's 24 hours are not over


def test_what_follows_a_release(story):
    story.mood([0, 1, 2, 4], 7)
    story.send([0, 1, 2], "20:00", "release")
    story.send(0, "21:00", "app_opened")
    story.send(1, "22:00", "app_opened")
    story.end(5)
    assert story["release_to_engagement"] == (2, 3, "met")  # of 1, 2 and 37 hours
    assert story["next_day_task"] == (round(2 / 3, 3), 3, "not met")  # day 3 had none
    assert story["count_restart"] == (0, 3, "not met")  # of 0, 0 and 2 days, and 2 is over 1


def test_someone_who_never_comes_back_counts_at_the_limit(story):
    for story.subject in "abc":
        story.send(0, "12:00", "release")
    story.end(8)
    assert story["release_to_engagement"] == (7 * 24, 3, "not met")
    story.look(until=story.date(5))
    assert story["release_to_engagement"] == (None, 0, "too little data")
    assert story.metric("release_to_engagement")["waiting"] == 3


def test_a_pause_is_never_held_against_the_person(story):
    for story.subject in "abc":
        story.send(0, "12:00", "release")
        story.send(0, "12:05", "pause")
        story.send(1, "12:00", "release")
    story.end(20)
    assert story["release_to_engagement"] == (None, 0, "too little data")
    assert story.metric("release_to_engagement")["waiting"] == 0
    assert story.metric("next_day_task")["waiting"] == 0


def test_the_drop_in_mood_falls(story):
    story.mood(range(60), 8)
    for day, after in {5: 4, 10: 5, 15: 6, 35: 6, 40: 7, 45: 8}.items():
        story.send(day, "12:00", "session_ended")
        story.mood(day, after, "12:30")
    story.end(59)
    assert story["mood_drop"] == ((2 + 1 + 0) / 3, 6, "met")
    assert story.metric("mood_drop")["against"] == (4 + 3 + 2) / 3
    story.look(until=story.date(29))
    assert story["mood_drop"] == (None, 3, "too little data")


def test_mood_gain_after_a_capsule(story):
    story.send(0, "08:30", "capsule_written", text="This passes.")
    story.send(0, "08:31", "capsule_written", text="It was worth it.")
    story.mood(range(3), 4)
    story.send(range(3), "12:00", "session_ended")
    for day, after in enumerate([6, 7, 8]):
        story.mood(day, after, "12:30")
    story.end(2)
    assert story["capsule_gain"] == ((2 + 3 + 4) / 3, 3, "met")


def test_collapses_shorten_and_their_ramps_are_done(story):
    story.moods_with_collapses(range(60), {10: 4, 20: 4, 40: 2, 50: 2})
    story.task([day for day in range(60) if day not in (15, 16)], "18:00")
    story.end(59)
    assert story["collapse_length"] == (2, 4, "met")
    assert story.metric("collapse_length")["against"] == 4
    assert story["recovery_ramp_done"] == (18 / 20, 4 * 5, "met")


def test_deep_collapses_by_quarter(story):
    story.moods_with_collapses(range(182), {30: 3, 60: 2, 120: 3, 150: 3})  # day 60's stays mild
    story.end(181)
    assert story["deep_collapses"] == (2, 182, "not met")
    assert story.metric("deep_collapses")["against"] == 1


def test_the_streak_after_recovery(story):
    story.moods_with_collapses([*range(12), *range(13, 20)], {4: 2, 16: 2})
    story.end(21)
    # Days 6 to 11 against days 0 to 3, then days 18 and 19 against days 13 to 15.
    assert story["streak_after_recovery"] == (((6 - 4) + (2 - 3)) / 2, 2, "met")


def test_the_message_that_is_answered_fastest(story):
    story.mood(range(6), 2, "10:00")
    story.mood(range(6, 9), 2, "08:30")
    story.end(8)
    # Briefings are at 08:00: low.morning on days 2 to 5, low.still_here from day 6 on.
    assert story["fastest_response"][::2] == ("low.still_here", "met")
    note = story.metric("fastest_response")["note"]
    assert note.startswith("low.still_here 30 min; ")
    assert "low.morning 120 min" in note


def test_support_is_only_tracked_and_only_once_its_window_is_over(story):
    for story.subject in "ab":
        story.moods_with_collapses(range(19), {0: 3})  # support is suggested on day 3
    story.send(5, "12:00", "support_contacted")
    story.end(18)
    assert story["support_taken_up"] == (1 / 2, 2, "tracked only")
    story.look(until=story.date(10))
    assert story["support_taken_up"] == (None, 0, "tracked only")


def test_three_identity_crises(story):
    story.send(0, "08:00", "evidence_added", evidence_id="e", item_type="commitment", preview="Go.")
    story.mood(range(17), 5)
    for day, trigger, after in [(1, "Family", 7), (8, "family", 8), (15, "party", 9)]:
        story.doubt(day, trigger=trigger)
        story.mood(day, 5, "13:05")
        story.mood(day, after, "14:10")
    story.send(7, "15:00", "session_ended")
    story.end(31)
    assert story["crisis_to_task"] == (21, 3, "met")  # 12:00 to the next day's first check-in
    assert story["kit_gain"] == ((2 + 3 + 4) / 3, 3, "met")
    assert story["still_active"] == (round(2 / 3, 3), 3, "tracked only")  # silent from day 17
    assert story["crisis_precursors"] == ("family, party, post-release crash", 3, "met")


def test_held_deletions(story):
    for story.subject, answer in [
        ("a", "deletion_confirmed"),
        ("b", "deletion_withdrawn"),
        ("c", "app_opened"),
    ]:
        story.send(0, "09:00", "evidence_added", evidence_id="e", item_type="photo")
        story.send(1, "12:00", "deletion_requested")
        story.send(3, "13:00", answer)
    story.end(4)
    assert story["deletions_gone_ahead"] == (1 / 2, 2, "tracked only")
    assert story.metric("deletions_gone_ahead")["waiting"] == 1


@pytest.mark.parametrize(
    ("last", "crises", "expected"),
    [
        (59, [5, 10, 15, 40], (1, 60, "met")),
        (59, [5, 40], (1, 60, "not met")),  # level, and not yet month 6
        (179, [130, 160], (1, 60, "met")),  # level, but rare enough by month 6
        (179, [125, 130, 135, 160, 170], (2, 60, "not met")),  # falling, but not rare enough
    ],
)
def test_crises_a_month(story, last, crises, expected):
    story.mood(range(last + 1), 6)
    story.doubt(crises)
    story.end(last)
    assert story["crises_a_month"] == expected
