import json
from datetime import UTC, datetime, timedelta

import pytest

from handrail import Controller
from handrail.checks import explain as explaining
from handrail.fsm.clock import VirtualClock
from handrail.fsm.errors import InputError, UnknownSubjectError
from handrail.runtime import journal
from tests.cli.in_process import handrail
from tests.handlers.gate.lives import OWN_WORDS, live, open_controller


def march(day, hour=0):
    """The 3rd is a Monday."""
    return datetime(2025, 3, day, hour, tzinfo=UTC)


def standing(found, machine):
    return next(each for each in found.machines if each.machine == machine)


async def sink(coach, subject="me"):
    """Three very low days, so that level 2 is reached as Thursday begins."""
    for day, mood in ((3, 3), (4, 2), (5, 1)):
        await coach.advance(march(day, 10))
        await coach.send({"subject": subject, "type": "check_in", "mood": mood})
    await coach.advance(march(6, 9))


@pytest.fixture
def clock():
    return VirtualClock(march(3, 9))


@pytest.fixture
async def coach(clock):
    async with Controller(":memory:", clock=clock) as controller:
        yield controller


async def test_why_now_since_when_and_what_each_guard_saw(database, clock):
    async with Controller(database, clock=clock) as coach:
        await sink(coach)
        await coach.send({"type": "identity_reading", "coherence": 0.8})
        await coach.send({"type": "identity_reading", "coherence": 0.75})
        found = await coach.explain()
    assert found.summary.startswith("In caretaker since Wed 05 Mar 2025, 00:00. depression_coll")
    assert standing(found, "mode").taken[0].values == {
        "open_failure_modes": ["depression_collapse"],
        "ramp": None,
        "weekend_window": False,
    }
    assert [(s.at, s.guard, s.values) for s in standing(found, "depression_collapse").taken] == [
        (march(5), "2 survival days in a row", {"survival_days": 2, "mean_mood": 2.5}),
        (
            march(6),
            "3 survival days, with mood averaging 3 or less",
            {"survival_days": 3, "mean_mood": 2},
        ),
    ]
    identity = standing(found, "identity")
    assert identity.reason.startswith("The latest reading was 0.75, and Warning means")
    assert identity.taken[0].values["coherence"] == 0.8
    lift = next(guard for guard in found.guards if guard.trigger == "lift")
    assert (lift.values["latest_mood"], lift.asked_on) == (
        1,
        ["a check_in signal", "the end of a rest"],
    )
    assert found.would_change[0].endswith("60 minutes. The mode would then be recovery_ramp.")


async def test_a_past_moment_counts_timers_that_were_journalled_later(coach, clock):
    await coach.send({"type": "check_in", "mood": 2})
    await coach.advance(march(4, 10))
    await coach.send({"type": "check_in", "mood": 2})
    clock.set(march(6, 12))  # the controller was down when Tuesday closed
    assert (await coach.explain(at=march(5) - timedelta(seconds=1))).mode == "director"
    found = await coach.explain(at=march(5))
    assert (found.mode, standing(found, "mode").since) == ("caretaker", march(5))
    assert standing(found, "depression_collapse").state == "level_1"


async def test_a_time_with_no_offset_is_the_subjects(coach):
    await coach.send({"type": "settings", "timezone": "Asia/Tokyo"})
    await coach.advance(march(8))
    assert (await coach.explain(at="2025-03-07T17:59")).mode == "director"
    found = await coach.explain(at="2025-03-07T18:00")
    assert (found.mode, found.at) == ("weekend", march(7, 9))
    assert "The weekend window closes on Mon 10 Mar 2025, 00:00." in found.would_change


async def test_a_past_moment_has_the_profile_of_its_time(tmp_path, clock):
    async with Controller(tmp_path / "db", clock=clock) as coach:
        await sink(coach)
    clock.set(march(6, 10))
    changes = {"depression_collapse": {"level_3_days": 9}}
    async with Controller(tmp_path / "db", clock=clock, profile=changes) as coach:
        both = [await coach.explain(at=march(6, 9)), await coach.explain()]
    guards = [g.guard for found in both for g in found.guards if g.target == "level_3"]
    assert guards == ["6 survival days in a row", "9 survival days in a row"]


async def test_what_was_withheld_and_what_it_waits_for(coach):
    await coach.send({"type": "work_stress_reported"})
    await coach.advance(march(5, 9))
    (held,) = (await coach.explain()).withheld
    assert (held.key, held.rule, held.times, held.last_at) == (
        "briefing.plan",
        "G5",
        2,
        march(5, 8),
    )
    assert held.reason.startswith("Under work stress")
    assert (await coach.explain(at=march(4, 9))).withheld[0].times == 1
    await coach.advance(march(5, 23))
    await coach.send({"type": "identity_reading", "coherence": 0.2})
    waits = {held.key: held.waits_for for held in (await coach.explain()).withheld}
    assert waits["crisis.kit"] == "the end of quiet hours"
    await coach.send({"type": "pause"})
    await coach.advance(march(20))
    found = await coach.explain()
    assert (found.withheld, found.paused) == ([], True)
    assert found.would_change[0].startswith("The pause ends with a resume signal.")


async def test_an_agent_has_only_its_identity_to_explain(coach):
    await coach.send({"type": "identity_reading", "coherence": 0.4})
    found = await coach.explain()
    assert {guard.machine for guard in found.guards} == {"identity"}
    assert found.summary == (
        "Identity is Critical since Mon 03 Mar 2025, 09:00. "
        "The latest reading was 0.4, and Critical means coherence below 0.5."
    )
    assert "A reading of coherence above 0.9 makes identity Healthy again." in found.would_change


async def test_the_present_of_a_long_history_is_explained_without_replaying_it(coach, monkeypatch):
    await sink(coach)
    await coach.send({"type": "journal", "text": "I am kidding myself", "trigger": OWN_WORDS})
    monkeypatch.setattr(explaining, "MOST_EFFECTS_REPLAYED", 3)
    monkeypatch.delattr(journal, "read_entries")
    found = await coach.explain()
    opened, deepened = standing(found, "depression_collapse").taken
    assert (opened.values["survival_days"], deepened.values) == (2, None)
    assert standing(found, "identity_crisis").taken[0].values == {"doubt_language": True}


@pytest.mark.parametrize(
    ("at", "cause"),
    [
        ("2025-03-01", "before the subject's first"),
        ("2026-01-01", "in the future"),
        ("soon", "at:"),
    ],
)
async def test_a_moment_outside_the_history_is_refused(coach, at, cause):
    await coach.send({"type": "app_opened"})
    with pytest.raises(InputError, match=cause):
        await coach.explain(at=at)


async def test_an_unknown_subject_is_refused(coach):
    with pytest.raises(UnknownSubjectError):
        await coach.explain("nobody")


async def test_in_a_random_life_the_past_is_explained_as_it_was_then():
    seed = 2
    controller, clock = open_controller(seed)
    explained = []
    async with controller:
        async for sent in live(controller, clock, seed, days=20):
            found = await controller.explain()
            episodes = [each.machine for each in found.machines[2:]]
            assert (found.mode, episodes) == (sent.status.mode, sent.status.open_failure_modes)
            assert all(each.taken[-1].target == each.state for each in found.machines if each.taken)
            assert OWN_WORDS not in found.model_dump_json()
            explained.append(found)
        before = await controller.history(), await controller.status()
        for found in explained[::12]:
            assert await controller.explain(at=found.at) == found
        assert (await controller.history(), await controller.status()) == before


async def test_the_command(tmp_path, clock):
    name = "[bold]p\x1b[2J"
    async with Controller(tmp_path / "db", clock=clock) as coach:
        await sink(coach, name)

    def run(*more):
        return handrail("explain", "--subject", name, "--db", tmp_path / "db", *more)

    shown = run("--at", "2025-03-06T09:00").stdout
    assert shown.startswith("[bold]p [2J on Thu 06 Mar 2025, 09:00 (UTC)\nIn caretaker since")
    assert "It saw survival days: 3; mean mood: 2" in shown
    assert json.loads(run("--at", "2025-03-04", "--json").stdout)["mode"] == "director"
    refused = run("--at", "2024-01-01")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "before the subject's first signal" in refused.stderr
