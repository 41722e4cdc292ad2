"""Keepsakes by consent, fewer false alarms, and what the person is answered."""

from itertools import pairwise

import pytest

from tests.support import keys, of_kind

DOUBT = "I am kidding myself with all this."


async def handed_back(life, first_day):
    await life.moods(first_day, [2] * 5)
    return " ".join(message.text for message in await life.messages("low.keepsake"))


@pytest.mark.parametrize(("button", "shown"), [(0, True), (1, False), (None, False)])
async def test_an_entry_comes_back_only_after_a_yes(life, button, shown):
    await life.send("check_in", mood=9)
    ack, question = (await life.send("journal", text="The test results came.")).effects
    assert (ack.keys, question.keys) == (["reply.written"], ["kit.ask"])
    if button is not None:
        await life.coach.send(question.actions[button].signal)
    assert ("test results" in await handed_back(life, 8)) == shown


async def test_the_question_comes_at_most_twice_a_week(life):
    for day in range(1, 15):
        await life.at(day)
        await life.send("journal", text=f"Entry {day}.")
        await life.send("check_in", mood=8)
    assert await life.days_of("kit.ask") == [1, 2, 8, 9]
    assert "Entry 1." in (await life.messages("kit.ask"))[0].text


async def test_whatever_is_handed_back_can_be_taken_out(life):
    await life.send("journal", text="We planned the summer.", keep=True)
    await life.send("capsule_written", text="You two are so happy.")
    await life.moods(1, [2, 2, 2])
    for day in (4, 5):
        await life.at(day, 9)
        await life.coach.send((await life.messages("low.keepsake"))[-1].actions[-1].signal)
    assert (await life.send("journal", text=DOUBT)).effects[-2].items == []


async def test_words_about_self_harm_cannot_be_kept(life):
    await life.send("journal", text="I want to kill myself.", keep=True)
    (answer,) = (await life.send("keepsake_chosen", item="handrail:journal-1", keep=True)).effects
    assert not answer.allowed
    assert "kill" not in await handed_back(life, 8)


async def test_a_streak_is_no_comfort_in_a_collapse_but_a_photo_has_its_date(life):
    await life.send("evidence_added", evidence_id="pier", item_type="photo", keep=True)
    await life.moods(1, [7] * 7)
    shown = await handed_back(life, 8)
    assert "A photo, saved on 3 March 2025" in shown
    assert "in a row" not in shown


@pytest.mark.parametrize(
    ("signals", "mode"),
    [
        ([("check_in", {"mood": 7}), ("journal", {"text": DOUBT})], "director"),
        (
            [("check_in", {"mood": 8}), ("check_in", {"mood": 4}), ("journal", {"text": DOUBT})],
            "caretaker",
        ),
        ([("dial_changed", {"level": 1, "reason": "pain"})], "director"),
        ([("dial_changed", {"level": 1})], "caretaker"),
    ],
)
async def test_what_is_and_is_not_doubt(life, signals, mode):
    for kind, fields in signals:
        step = await life.send(kind, **fields)
    assert step.status.mode == mode


async def test_days_of_doubt_are_one_episode(life):
    for day in (1, 2, 3, 4, 10):
        await life.at(day, 21)
        await life.send("journal", text=DOUBT)
    episodes = [
        e
        for e in await life.coach.history(kinds=["episode"])
        if e.failure_mode == "identity_crisis"
    ]
    assert [(e.phase, e.at.day - 2) for e in episodes] == [
        ("opened", 1), ("resolved", 2), ("resumed", 2), ("resolved", 6), ("opened", 10)]  # fmt: skip
    assert await life.days_of("crisis.kit") == [1, 10]


@pytest.mark.parametrize(("mood", "level"), [(4, 0), (3, 1)])
async def test_on_an_excused_day_only_mood_makes_a_survival_day(life, mood, level):
    for day in (1, 2):
        await life.at(day)
        await life.send("day_excused")
        await life.send("check_in", mood=mood, energy=1)
    await life.at(3)
    assert (await life.coach.status()).depression_level == level


async def test_a_low_check_in_gets_one_kind_reply_a_day(life):
    for day in (1, 1, 2, 2, 3, 3, 4, 4):
        await life.at(day)
        await life.send("check_in", mood=3)
    replies = [(m.at.day - 2, *m.keys) for m in await life.messages() if m.channel == "reply"]
    assert replies == [(1, "reply.low"), (2, "reply.low"), (3, "reply.low"), (4, "low.thanks")]


@pytest.mark.parametrize(
    ("kind", "fields", "key"),
    [
        ("check_in", {"mood": 6, "note": "Mum died."}, "reply.written"),
        ("support_contacted", {}, "reply.support"),
        ("capsule_written", {"text": "Remember this."}, "reply.capsule"),
        ("evidence_added", {"evidence_id": "a", "item_type": "milestone"}, "reply.milestone"),
    ],
)
async def test_what_the_person_offers_is_answered(life, kind, fields, key):
    assert keys((await life.send(kind, **fields)).effects) == [key]


async def test_someone_who_stays_away_hears_less_and_is_welcomed_back(life):
    await life.moods(1, [7] * 7)
    await life.at(18)
    pushed = [m for m in await life.messages() if m.at.day - 2 > 7]
    assert [m.at.day - 2 for m in pushed] == [8, 9, 10, 11, 13]
    assert (pushed[3].keys, pushed[3].actions[0].signal["type"]) == (["away.pause"], "pause")
    assert all(
        set(a.text.split("\n\n")).isdisjoint(b.text.split("\n\n")) for a, b in pairwise(pushed)
    )
    assert keys((await life.send("check_in", mood=6)).effects) == ["reply.welcome"]


async def test_no_message_lists_what_is_done_skipped_or_excused(life):
    await life.moods(1, [2, 2])
    await life.at(3, 7)
    await life.send("check_in", mood=2)
    await life.send("task_skipped", task="skincare")
    await life.at(4, 7)
    await life.send("day_excused", domain="skincare")
    await life.at(5, 7)
    await life.send("day_excused")
    await life.at(5)
    assert [m.tasks for m in await life.messages("low.morning")] == [[], ["mood_log"], []]


async def test_a_rest_day_has_no_list(life):
    await life.send("settings", rest_days=["tuesday"])
    await life.moods(1, [7, None, 7])
    assert await life.days_of("briefing.plan") == [3]


async def test_a_notification_has_at_most_two_sections(life):
    await life.send("capsule_written", text="Remember the sea.")
    await life.moods(1, [2] * 4)
    pushed = [
        m.keys
        for m in of_kind(await life.coach.history(), "message")
        if m.at.day == 6 and m.at.hour == 8
    ]
    assert pushed == [["low.support"], ["low.morning", "low.keepsake"]]
