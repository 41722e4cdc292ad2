"""Risk as a state, and the help that is given."""

import pytest

from handrail import ProfileError
from tests.support import assert_journal_rebuilds, keys, of_kind

RISK_WORDS = {"kind": "journal", "text": "I want to kill myself tonight."}
TRIGGERS = [
    RISK_WORDS,
    {"kind": "check_in", "mood": 5, "context": "crisis"},
    {"kind": "help_requested"},
]


@pytest.mark.parametrize("trigger", TRIGGERS, ids=lambda trigger: trigger["kind"])
async def test_two_days_acute_and_two_weeks_watchful(living, database, trigger):
    life = await living(db=database)
    step = await life.send(**trigger)
    assert (step.status.risk, step.status.mode, step.status.offered_tasks) == (
        "acute",
        "caretaker",
        [],
    )
    assert keys(step.effects) == ["safety.resources"]
    risks = []
    for day in range(2, 17):
        await life.at(day, 9)
        risks.append((await life.send("check_in", mood=6)).status.risk)
    assert risks == ["acute"] * 2 + ["watchful"] * 12 + ["clear"]
    assert await life.days_of("safety.follow_up") == [2, 3, 8]
    assert (await life.days_of("briefing.plan"))[0] == 4
    await assert_journal_rebuilds(life.coach)


async def test_each_trigger_starts_the_clocks_again(life):
    await life.send(**RISK_WORDS)
    await life.at(2)
    await life.send("help_requested")
    await life.at(4, 9)
    assert (await life.coach.status()).risk == "acute"
    await life.at(16, 9)
    assert (await life.coach.status()).risk == "watchful"


async def test_while_acute_writing_and_low_moods_get_the_resources_and_nothing_else(life):
    await life.send("settings", tone="firm")
    await life.send("capsule_written", text="A good night.")
    await life.send(**RISK_WORDS)
    said = [
        keys((await life.send(**signal)).effects)
        for signal in (
            {"kind": "activity", "activity": "building", "minutes": 300},
            {"kind": "session_ended"},
            {"kind": "check_in", "mood": 5},
            {"kind": "check_in", "mood": 4},
            {"kind": "journal", "text": "Who am I kidding?"},
        )
    ]
    assert said == [[], [], [], ["safety.resources"], ["safety.resources"]]


async def test_all_right_ends_the_acute_state_but_not_the_gentleness_or_the_flag(life):
    await life.send("settings", tone="firm")
    (message,) = of_kind((await life.send(**RISK_WORDS)).effects, "message")
    step = await life.coach.send(message.actions[0].signal)
    assert (step.status.risk, step.status.mode) == ("watchful", "director")
    step = await life.send("activity", activity="building", minutes=300)
    assert [(m.keys, m.tags) for m in of_kind(step.effects, "message")] == [
        (["build.firm"], ["task"])
    ]
    await life.at(1, 12)
    assert await life.flags("flag_overdue") == [("risk_language", 1)]


async def test_a_pause_stops_the_follow_up_but_not_the_reply(life):
    await life.send("app_opened")
    await life.send("pause")
    assert keys((await life.send(**RISK_WORDS)).effects) == ["safety.resources"]
    await life.at(4)
    assert (await life.messages("safety.follow_up"), (await life.coach.status()).risk) == (
        [],
        "watchful",
    )


async def test_a_safety_plan_raises_no_alarm_and_is_only_ever_in_replies(life):
    step = await life.send("safety_plan", text="If I want to kill myself, I ring Ana.")
    assert (step.status.risk, await life.flags()) == ("clear", [])
    assert "I ring Ana" in (await life.send("help_requested")).effects[-1].text
    await life.at(2)
    assert "Ana" not in (await life.messages("safety.follow_up"))[0].text
    await life.send("safety_plan", text="")
    assert "Ana" not in (await life.send("help_requested")).effects[-1].text


@pytest.mark.parametrize(
    ("country", "number"), [("gb", "116 123"), ("AU", "13 11 14"), ("BR", "findahelpline.com")]
)
async def test_resources_follow_the_country_and_survive_a_cut(life, country, number):
    await life.send("settings", country=country)
    assert number in (await life.send("help_requested")).status.help_resources[0]
    await life.moods(2, [2] * 12)
    pushed = [
        m.text for m in await life.messages() if m.channel == "notification" and number in m.text
    ]
    assert len(pushed) == 4
    assert all(number in text[:160] for text in pushed)


@pytest.mark.parametrize(
    ("staffed", "words"), [(False, "nobody else is reading"), (True, "someone on the team")]
)
async def test_the_person_is_told_whether_anyone_is_watching(living, staffed, words):
    life = await living({"staffed": staffed})
    assert words in (await life.send(**RISK_WORDS)).effects[-1].text


async def test_risk_cannot_be_turned_off(living):
    with pytest.raises(ProfileError, match=r"risk\.enabled: unknown name"):
        await living({"risk": {"enabled": False}})


async def test_hopelessness_gets_warmth_and_help_but_no_alarm(life):
    step = await life.send("journal", text="I am a burden to everyone. Who am I kidding?")
    assert (keys(step.effects), step.status.risk) == (["safety.distress"], "clear")
