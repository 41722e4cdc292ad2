from datetime import date

import pytest

from handrail import Controller, VirtualClock
from tests.cli.in_process import handrail
from tests.handlers.review.test_explain import march, standing


@pytest.fixture
async def coach():
    async with Controller(":memory:", clock=VirtualClock(march(3, 10))) as controller:
        yield controller


async def test_why_caretaker_and_until_when(coach):
    await coach.send({"type": "work_stress_reported"})
    await coach.send({"type": "help_requested"})
    await coach.send({"type": "release"})
    found = await coach.explain()
    assert (found.risk, found.mode) == ("acute", "caretaker")
    assert "Risk is acute" in found.summary
    assert "risk is acute and outranks it" in standing(found, "work_stress").reason
    (risk,) = found.background
    assert [timer.at for timer in risk.timers] == [march(5, 10), march(17, 10)]
    assert (risk.since, risk.taken[0].trigger) == (march(3, 10), "alarm")
    assert "Wed 05 Mar 2025, 10:00" in found.would_change[0]
    assert found.would_change[0].endswith("the mode would then be work_stress.")

    await coach.advance(march(6, 9))
    found = await coach.explain()
    assert found.risk == "watchful"
    assert found.would_change[0].startswith("Risk is clear from Mon 17 Mar 2025, 10:00")
    assert (await coach.explain(at=march(4))).risk == "acute"


async def test_g12_is_put_in_words(coach):
    await coach.send({"type": "help_requested"})
    await coach.send({"type": "release"})
    (held,) = (await coach.explain()).withheld
    assert (held.rule, held.reason[:20]) == ("G12", "Unless risk is clear")


async def test_g13_is_put_in_words():
    keys = ["bell.one", "bell.two", "bell.three"]
    ringing = {"on": {"tick": {"do": [{"say": key} for key in keys]}}}
    bell = {"name": "bell", "initial": "on", "states": {"on": ringing}}
    bell["messages"] = {key: {"text": "Ding."} for key in keys}
    async with Controller(":memory:", machines=[bell], clock=VirtualClock(march(3, 10))) as coach:
        await coach.send({"type": "tick"})
        (held,) = (await coach.explain()).withheld
    assert (held.key, held.reason) == ("bell.three", "A notification has at most two sections.")


async def test_a_flag_is_shown_until_it_is_closed(coach):
    for _ in range(2):
        await coach.send({"type": "help_requested"})
    found = await coach.explain()
    (flag,) = found.flags
    assert (flag.reason, flag.state, flag.times) == ("asked_for_help", "waiting", 2)
    assert flag.overdue_at == march(3, 11)
    assert "1 flag is open, and the profile says that nobody watches." in found.summary
    await coach.advance(march(3, 12))
    assert (await coach.explain()).flags[0].state == "overdue"
    closing = {"flag": flag.flag, "times": 2, "by": "Sam", "outcome": "Spoke."}
    await coach.send({"type": "flag_closed", **closing})
    assert (await coach.explain()).flags == []
    assert (await coach.explain(at=march(3, 11))).flags[0].flag == flag.flag


async def test_days_that_were_only_presumed_low_are_told_apart(coach):
    for day, mood in ((3, 7), (4, 2), (5, 2)):
        await coach.advance(march(day, 10))
        await coach.send({"type": "check_in", "mood": mood})
    await coach.advance(march(8, 10))
    found = await coach.explain()
    assert [(day.date, day.reported) for day in found.low_days] == [
        (date(2025, 3, day), day < 6) for day in (4, 5, 6, 7)
    ]
    assert "2 were reported and 2 only presumed" in found.summary


async def test_the_command_shows_none_of_their_words(tmp_path):
    async with Controller(tmp_path / "coach.db") as coach:
        await coach.send({"type": "safety_plan", "text": "Ring Zebedee."})
        await coach.send({"type": "journal", "text": "I want to kill myself, Zebedee."})
        assert "Zebedee" not in (await coach.explain()).model_dump_json()
    shown = handrail("explain", "--db", tmp_path / "coach.db").stdout
    assert "Open flags" in shown and "risk_language" in shown and "Zebedee" not in shown
