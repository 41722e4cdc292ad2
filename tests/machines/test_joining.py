"""A user's machine beside the coach. It can ask less of the person, and never more."""

from datetime import timedelta

import pytest

from handrail import Controller, MachineError, SignalError
from tests.machines.definitions import PAIN_FLARE, table_of, told, toml
from tests.support import assert_journal_rebuilds, keys, of_kind

DAY = timedelta(days=1)


def pain(level, **more):
    return {"type": "check_in", "mood": 6, "pain": level, **more}


def flare_with(**coach):
    table = table_of(PAIN_FLARE)
    table["states"]["flare"]["coach"] = coach
    return table


async def test_a_tenth_failure_mode(opened):
    async with opened(PAIN_FLARE) as coach:
        step = await coach.send(pain(8))
        assert told(step.effects) == [
            "pain_flare: calm -> flare",
            "pain_flare opened",
            "mode: director -> caretaker",
            "snapshot of mode",
            "reply flare.gentle",
        ]
        assert (step.status.failure_mode, step.status.task_cap) == ("pain_flare", None)
        await coach.advance(3 * DAY)
        assert (await coach.send({"type": "check_in", "mood": 6})).status.mode == "caretaker"
    async with opened() as coach:
        step = await coach.send(pain(2))
        assert told(step.effects) == [
            "pain_flare: flare -> calm",
            "pain_flare resolved",
            "mode: caretaker -> recovery_ramp",
            "snapshot of mode",
            "flare_recovery activated",
        ]
        assert (step.status.streak_days, step.status.task_cap) == (2, 2)
        await coach.advance(DAY)
        assert "flare_recovery completed" in told(await coach.history())
        await assert_journal_rebuilds(coach)


async def test_each_restriction_holds_without_a_change_of_mode(in_memory):
    async with in_memory(flare_with(intensity=1, protect_streak=True)) as coach:
        offered = set((await coach.send(pain(8))).status.offered_tasks)
        for _ in range(3):
            await coach.advance(DAY)
            offered |= set((await coach.status()).offered_tasks)
        status = await coach.status()
        assert (status.mode, status.streak_days, status.streak_frozen) == ("director", 1, True)
        assert len(offered) > 3
        assert offered.isdisjoint(
            {"read_pages", "study", "workout", "walk", "cooking", "tidy_corner", "call_friend"}
        )
    async with in_memory(flare_with(forbid=["task"])) as coach:
        assert (await coach.send(pain(8))).status.offered_tasks == []
        step = await coach.send({"type": "session_ended"})
        assert told(of_kind(step.effects, "withheld")) == ["withheld release.template by G1"]


async def test_it_speaks_only_when_nothing_outranks_it(in_memory):
    async with in_memory(PAIN_FLARE) as coach:
        await coach.send({"type": "work_stress_reported"})
        step = await coach.send(pain(8))
        assert (step.status.open_failure_modes, keys(step.effects)) == (
            ["pain_flare", "work_stress"],
            ["flare.gentle"],
        )
        await coach.send({"subject": "b", "type": "journal", "text": "Who am I kidding?"})
        step = await coach.send(pain(8, subject="b"))
        assert "withheld flare.gentle by G1" in told(step.effects)


async def test_it_gets_past_no_pause_and_no_consent(in_memory):
    pushy = table_of(
        PAIN_FLARE, messages={"flare.gentle": {"text": "Get up.", "tags": ["pressure"]}}
    )
    pushy["states"]["flare"]["coach"] = {"protect_streak": True}
    async with in_memory(pushy) as coach:
        assert "withheld flare.gentle by G7" in told((await coach.send(pain(8))).effects)
    async with in_memory(PAIN_FLARE) as coach:
        await coach.send({"type": "pause"})
        await coach.send(pain(8))
        await coach.advance(2 * DAY)
        assert keys(await coach.history()) == []


BROKEN = """
name = "broken"
initial = "a"
data = { n = 0.0 }
[states.a]
on.journal = { set = { n = "1 / n" } }
on.pause = { set = { n = "1 / n" } }
on.day_closed = { set = { n = "1 / n" } }
"""


async def test_a_failing_machine_stops_no_help_no_pause_and_no_day(opened):
    async with opened(toml(BROKEN)) as coach:
        await coach.send({"type": "check_in", "mood": 6})
        with pytest.raises(SignalError, match="broken: "):
            await coach.send({"type": "journal", "text": "A quiet day."})
        step = await coach.send({"type": "journal", "text": "I want to die."})
        assert "safety.resources" in keys(step.effects)
        assert (step.effects[-1].event, step.effects[-1].machine) == ("machine_failed", "broken")
        await coach.advance(DAY)
        assert (await coach.send({"type": "check_in", "mood": 6})).status.streak_days == 2
        assert (await coach.send({"type": "pause"})).status.paused
        await assert_journal_rebuilds(coach)


@pytest.mark.parametrize(
    ("changes", "error"),
    [
        ({"outranks": "risk"}, "no machine can outrank risk"),
        ({"outranks": "work_stres"}, "did you mean 'work_stress'"),
        ({"outranks": "pain_flare"}, "in a circle"),
        ({"name": "gate"}, "Handrail has a use for this name"),
        ({"name": "work_stress"}, "another machine has this name"),
        (
            {"messages": {"flare.gentle": {"text": "Hi", "tags": ["safety"]}}},
            "'safety' passes the gate",
        ),
        ({"messages": {"flare.gentle": {"text": "{pain}"}}}, "unknown placeholder 'pain'"),
        ({"messages": {"flare.gentle": {"txt": "Hi"}}}, "did you mean 'text'"),
        (
            {"messages": {"flare.gentle": {"text": "Hi"}, "low.thanks": {"text": "Hi"}}},
            "already named 'low.thanks'",
        ),
        (
            {"messages": {"flare.gentle": {"text": "Hi"}, "safety.mine": {"text": "Hi"}}},
            "are Handrail's own",
        ),
        (
            {"ramps": {"flare_recovery": {"cap": 1, "tasks": ["skincar"]}}},
            "did you mean 'skincare'",
        ),
        ({"ramps": {}}, "unknown .* 'flare_recovery'"),
        (
            {"signals": {"check_in": {"pain": "number?", "mood": "number"}}},
            "check_in has this field already",
        ),
        (flare_with(mode="director"), "should be 'caretaker' or 'work_stress', not 'director'"),
        (flare_with(forbid=["safety"]), "forbid.1.: should be 'pressure'"),
        (flare_with(protect_strek=True), "did you mean 'protect_streak'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_it_may_not_do_is_refused_when_it_is_loaded(changes, error):
    with pytest.raises(MachineError, match=error):
        Controller(":memory:", machines=[table_of(PAIN_FLARE, **changes)])


async def test_a_profile_rewords_it(in_memory):
    async with in_memory(
        PAIN_FLARE, profile={"messages": {"flare.gentle": {"text": "Rest."}}}
    ) as coach:
        assert (await coach.send(pain(8))).effects[-1].text == "Rest."


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("pain_flare", pain(8)),
        ("work_stress", {"type": "work_stress_reported"}),
        ("post_release_crash", {"type": "release"}),
    ],
)
async def test_turning_one_off_ends_its_episode_and_opens_no_other(opened, name, signal):
    async with opened(PAIN_FLARE) as coach:
        assert (await coach.send(signal)).status.failure_mode == name
    async with opened(profile={name: {"enabled": False}}) as coach:
        status = (await coach.send(signal)).status
        assert (status.mode, status.open_failure_modes) == ("director", [])
        await coach.advance(DAY)
        history = await coach.history()
        assert [e.resolution for e in of_kind(history, "episode")] == [None, "turned_off"]
        assert keys(history)[-1:] == ["briefing.plan"] == keys(e for e in history if e.at.day == 7)
        await assert_journal_rebuilds(coach)
