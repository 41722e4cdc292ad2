"""When a flag opens, and what happens to it."""

import math
import random

import pytest

from handrail import SignalError
from handrail.handlers.assembly import load_program
from handrail.handlers.daily.tally import add_day
from handrail.handlers.model.person import Day, Tally
from tests.support import assert_journal_rebuilds, of_kind, sql


async def test_a_flag_stays_open_until_a_named_human_closes_it(living, tmp_path):
    life = await living(db=tmp_path / "coach.db")
    (opened,) = of_kind((await life.send("help_requested")).effects, "event")
    await life.send("help_requested")
    await life.at(200)
    assert (await life.flags())[0] == ("asked_for_help", 1)
    for bad, field in (({"flag": "none"}, "flag"), ({"by": " "}, "by"), ({}, "times")):
        with pytest.raises(SignalError) as refusal:
            await life.send(
                "flag_closed", **{"flag": opened.flag, "by": "Ana", "outcome": "Rang."} | bad
            )
        assert refusal.value.field == field
    await life.send("flag_taken", flag=opened.flag, by="Ana")
    step = await life.send("flag_closed", flag=opened.flag, by="Ana", outcome="Rang.", times=2)
    assert step.status.dormant  # an operator's signal is not the person's
    query = "SELECT urgency, times, taken_by, closed_by, outcome FROM flags WHERE id = ?"
    assert sql(tmp_path / "coach.db", query, opened.flag) == [("now", 2, "Ana", "Ana", "Rang.")]
    (again,) = of_kind((await life.send("help_requested")).effects, "event")
    assert again.flag != opened.flag
    await assert_journal_rebuilds(life.coach)


async def test_taking_a_flag_in_time_stops_its_escalation(life):
    (opened,) = of_kind((await life.send("help_requested")).effects, "event")
    await life.at(1, 10.9)
    await life.send("flag_taken", flag=opened.flag, by="Ana")
    await life.at(2)
    assert await life.flags("flag_overdue") == []


async def test_a_long_low_is_seen_though_each_collapse_ends(life):
    for day in range(1, 41):
        if day % 5 == 0:
            await life.at(day, 8.5)
            await life.send("check_in", mood=5)
            await life.at(day, 9.75)
            await life.send("check_in", mood=5)
        await life.at(day, 20)
        await life.send("check_in", mood=1)
    assert await life.flags() == [("long_low", 11)]
    assert await life.days_of("low.concern") == [11, 25, 39]
    assert await life.flags("flag_overdue") == [("long_low", 12)]


@pytest.mark.parametrize(("mood", "flags"), [(2, [("went_silent", 5)]), (7, [])])
async def test_silence_is_flagged_only_after_a_bad_day(life, mood, flags):
    await life.moods(1, [mood, None, None, None, None])
    assert await life.flags() == flags


async def test_silence_is_flagged_while_risk_is_not_clear(life):
    await life.send("help_requested")
    await life.send("check_in", mood=7)
    await life.at(6)
    assert await life.flags() == [("asked_for_help", 1), ("went_silent", 5)]


def first_shift(chance, days, falls_on=math.inf):
    """Whole-number moods whose SD is 1 on average, with a lag-one correlation of 0.3 on average."""
    spread, carry, usual = (
        chance.uniform(0.6, 1.4),
        chance.uniform(0.1, 0.5),
        chance.uniform(5.5, 7.5),
    )
    tally, profile, noise = Tally(), load_program().profile, 0.0
    for day in range(1, days + 1):
        noise = carry * noise + chance.gauss(0, spread * math.sqrt(1 - carry**2))
        mood = min(10, max(1, round(usual + noise - 2 * (day >= falls_on))))
        before = tally.baseline_shifts
        add_day(tally, Day(day, check_ins=1, mood_sum=mood, moods=1), profile)
        if tally.baseline_shifts > before and (day >= falls_on or falls_on == math.inf):
            return day
    return None


def test_the_baseline_watch_is_quiet_for_steady_people_and_sees_real_falls():
    chance = random.Random(7)
    false_alarms = sum(first_shift(chance, 365) is not None for _ in range(400)) / 400
    falls = [chance.randint(35, 200) for _ in range(400)]
    caught = sum(first_shift(chance, day + 20, day) is not None for day in falls) / 400
    print(f"flagged in a steady year: {false_alarms:.0%}; falls seen in 21 days: {caught:.0%}")
    assert 0.1 <= false_alarms <= 0.25
    assert caught >= 0.85
