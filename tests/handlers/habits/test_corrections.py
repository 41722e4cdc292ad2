"""Retractions, and signals that come late."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from handrail.handlers.assembly import default_program
from handrail.handlers.live.kind import COACH
from handrail.runtime.replay import MemoryRun
from tests.support import assert_journal_rebuilds, bytes_on_disk, of_kind, sql

START = datetime(2025, 3, 3, tzinfo=UTC)
HOUR, DAY = 3600, 86400


def answer(step):
    return of_kind(step.effects, "answer")[0].code


async def test_a_mistyped_mood_ends_the_collapse_that_rested_on_it(living, database):
    life = await living(db=database)
    await life.moods(1, [7, 2])
    await life.at(3)
    await life.send("check_in", mood=1, id="slip")
    await life.at(4)
    assert (await life.coach.status()).mode == "caretaker"
    step = await life.send("retracted", signal="slip")
    await life.send("check_in", mood=7, at="2025-03-05T10:00Z")
    assert answer(step) == "ok"
    assert (await life.coach.history(kinds=["episode"]))[-1].resolution == "corrected"
    assert (await life.coach.status()).mode == "director"
    assert answer(await life.send("retracted", signal="slip")) == "not_found"
    await assert_journal_rebuilds(life.coach)


async def test_a_tick_is_named_by_its_task_and_day(life):
    for day in (1, 2, 3):
        await life.at(day)
        await life.send("task_completed", task="gym")
    assert (await life.send("retracted", task="gym", at="2025-03-04")).status.streak_days == 1
    assert (await life.send("retracted", latest=True)).status.streak_days == 0


async def test_the_words_go_and_the_flag_stays(living, tmp_path):
    life = await living(db=tmp_path / "coach.db")
    await life.send("check_in", mood=2, note="Zebra. I want to kill myself.")
    await life.send("journal", text="Zebra days are good days.", keep=True)
    for _ in range(2):
        step = await life.send("retracted", latest=True)
    assert b"Zebra" not in bytes_on_disk(tmp_path / "coach.db")
    assert step.status.risk == "acute"
    assert [flag.reason for flag in await life.coach.flags()] == ["risk_language"]
    for table in ("mood_checkins", "crisis_kit"):
        assert not sql(tmp_path / "coach.db", f"SELECT 1 FROM {table}")


async def test_old_words_are_deleted_though_nothing_else_changes(life):
    await life.send("journal", text="Zebra", id="old")
    await life.at(40)
    assert answer(await life.send("retracted", signal="old")) == "too_late"
    assert "Zebra" not in str(await life.coach.export())


async def test_an_episode_outlives_an_innocent_signal_of_the_same_instant(life):
    await life.send("check_in", mood=6)
    assert (await life.send("deletion_requested")).status.mode == "caretaker"
    await life.send("journal", text="Nice lunch.", id="lunch")
    assert (await life.send("retracted", signal="lunch")).status.mode == "caretaker"


async def test_a_choice_is_changed_and_not_taken_back(life):
    await life.send("settings", tone="gentle")
    assert answer(await life.send("retracted", latest=True)) == "cannot_retract"


def any_signal(rng, low):
    return rng.choices(
        [
            {"type": "check_in", "mood": rng.choice([1, 2, 2, 3, 7] if low else [2, 5, 6, 7, 8])},
            {"type": "task_completed", "task": rng.choice(["gym", "walk", "hum"])},
            {"type": "task_completed", "task": "water", "amount": rng.choice([0, 2, 5])},
            {"type": "app_opened"},
            {"type": "journal", "text": "An ordinary day."},
            {"type": "day_excused"},
            {"type": "work_stress_reported"},
        ],
        [12, 6, 2, 2, 1, 1, 0.5],
    )[0]


def any_life(rng, days):
    signals = [(8.5 * HOUR, {"type": "check_in", "mood": 6})]
    if rng.random() < 0.6:
        signals += [
            (8.6 * HOUR, {"type": "habit_set", "habit": "gym", "per_week": 3}),
            (
                8.7 * HOUR,
                {"type": "habit_set", "habit": "water", "at_least": 4, "days": ["friday"]},
            ),
        ]
    low = False
    for day in range(1, days):
        low ^= rng.random() < 0.25
        for _ in range(rng.choice([0, 1, 1, 2, 3])):
            signals.append((day * DAY + rng.uniform(1, 23) * HOUR, any_signal(rng, low)))
    return sorted(signals, key=lambda each: each[0])


def lived(arrivals, until):
    """Takes (when it arrived, when it happened, signal), in seconds from the start."""
    run, zero = MemoryRun(default_program(), COACH), START.timestamp()
    for now, at, signal in sorted(arrivals, key=lambda each: each[:2]):
        run.receive(run.program.parse(signal), zero + now, zero + at)
    run.advance("me", zero + until)
    habits = {name: each.record.streak for name, each in run.state_of("me").habits.items()}
    return run.status("me", zero + until), habits


@pytest.mark.parametrize("seed", range(4))
def test_a_signal_and_its_retraction_are_as_neither(seed):
    for case in range(seed * 40, seed * 40 + 40):
        rng = random.Random(case)
        plain = [(at, at, signal) for at, signal in any_life(rng, 18)]
        at = rng.uniform(2, 14) * DAY
        later = at + rng.choice([60, 5 * HOUR, DAY, 3 * DAY])
        mistake = {**any_signal(rng, rng.random() < 0.5), "id": "x"}
        both = [*plain, (at, at, mistake), (later, later, {"type": "retracted", "signal": "x"})]
        for until in (later + 1, 18 * DAY):
            got, wanted = (
                lived([e for e in each if e[0] <= until], until) for each in (both, plain)
            )
            seen = [
                (s.streak_days, s.survival_days, s.depression_level, h) for s, h in (got, wanted)
            ]
            assert seen[0] == seen[1], (case, mistake, timedelta(seconds=at), later - at)


@pytest.mark.parametrize("seed", range(4))
def test_late_arrival_never_shortens_a_streak(seed):
    for case in range(seed * 40, seed * 40 + 40):
        rng = random.Random(case)
        signals = any_life(rng, 18)
        lost = rng.uniform(1, 12) * DAY
        found = min(18 * DAY, lost + rng.uniform(0.5, 12) * DAY)
        online, habits = lived([(at, at, signal) for at, signal in signals], 18 * DAY)
        late = [(found if lost < at < found else at, at, signal) for at, signal in signals]
        offline, late_habits = lived(late, 18 * DAY)
        assert offline.streak_days >= online.streak_days, case
        assert all(late_habits[name] >= streak for name, streak in habits.items()), case
        assert offline.depression_level or not online.depression_level, case


async def test_the_reply_to_a_mistyped_mood_goes_with_it(life):
    await life.send("check_in", mood=1, id="slip")
    assert [each.keys for each in (await life.coach.today()).messages] == [
        ["reply.low"],
        ["safety.line"],
    ]
    await life.send("retracted", signal="slip")
    assert (await life.coach.today()).messages == []
