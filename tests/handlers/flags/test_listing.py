import json
from datetime import UTC, datetime, timedelta

import pytest

from handrail import Controller, SyncController, UnknownSubjectError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.storage.flags import every_flag, open_flag, open_flags
from tests.support import MONDAY, handrail, sql

RISK = {"type": "journal", "text": "I want to kill myself."}


@pytest.fixture
async def coach(database):
    async with Controller(database, clock=VirtualClock(MONDAY)) as opened:
        yield opened


async def test_the_most_urgent_come_first_and_then_the_newest(coach):
    async def order():
        return [(each.subject, each.urgency) for each in await coach.flags()]

    for subject in ("old", "new"):
        await coach.send({"subject": subject, **RISK})
        await coach.advance(timedelta(minutes=1))
    await coach.advance(timedelta(days=5))  # both go silent
    assert (await order())[:2] == [("new", "now"), ("old", "now")]
    assert sorted((await order())[2:]) == [("new", "today"), ("old", "today")]
    await coach.send({"subject": "old", **RISK})
    assert (await order())[:2] == [("old", "now"), ("new", "now")]
    repeated, _ = await coach.flags("old")
    assert (repeated.reason, repeated.times, repeated.opened_at) == ("risk_language", 2, MONDAY)
    assert repeated.overdue_at == MONDAY + timedelta(hours=1)


async def test_a_flag_is_listed_until_it_is_closed_or_its_subject_is_erased(coach):
    for subject in ("a", "b"):
        await coach.send({"subject": subject, "type": "help_requested"})
    (flag,) = await coach.flags("a")
    about = {"subject": "a", "flag": flag.flag, "by": "Sam"}
    await coach.send({"type": "flag_taken", **about})
    assert [each.taken_by for each in await coach.flags("a")] == ["Sam"]
    await coach.send({"type": "flag_closed", "outcome": "Spoke to them.", **about})
    assert [each.subject for each in await coach.flags()] == ["b"]
    for subject in ("a", "b"):
        await coach.erase(subject)
        assert await runtime_of(coach).read(lambda tx, s=subject: every_flag(tx, s)) == []
    with pytest.raises(UnknownSubjectError):
        await coach.flags("a")


@pytest.mark.parametrize("database", [":memory:"])
async def test_open_flags_are_found_through_their_index(coach):
    def plans(tx):
        execute, found = tx.execute, []
        tx.execute = lambda query, values=(): (
            found.extend(execute(f"EXPLAIN QUERY PLAN {query}", values)) or []
        )
        open_flags(tx, None)
        open_flag(tx, "an id")
        return ["INDEX flags_open" in step[-1] for step in found if "FOR ORDER BY" not in step[-1]]

    assert await runtime_of(coach).read(plans) == [True, True]


def test_the_command_lists_takes_and_closes_by_the_id_alone(tmp_path):
    db, name = tmp_path / "coach.db", "[red]p1\u202e"
    with SyncController(db) as coach:
        coach.send({"subject": name, **RISK})
        (flag,) = coach.flags()
    assert datetime.now(UTC) - flag.opened_at < timedelta(minutes=5)

    def flags(*arguments):
        return handrail("flags", "--db", db, *arguments)

    assert json.loads(flags("--json").stdout) == flag.model_dump(mode="json")
    assert flags("--take", flag.flag, "--by", "Sam").returncode == 0
    row = flags().stdout.splitlines()[1].split()
    assert (row[:3], row[-2:]) == (["now", "[red]p1", "risk_language"], ["Sam", flag.flag])
    closing = ("--close", flag.flag, "--by", "Ana", "--outcome", "Safe with family.")
    assert "'Sam' has the flag" in flags("--take", flag.flag, "--by", "Ana").stderr
    assert flags("--take", flag.flag, "--by", "Ana", "--instead-of", "Sam").returncode == 0
    with SyncController(db) as coach:
        coach.send({"subject": name, **RISK})
    for seen in ((), ("--times", "1")):
        assert "count is now 2" in flags(*closing, *seen).stderr
    assert flags(*closing, "--times", "2").returncode == 0
    assert "is noted" in flags("--note", flag.flag, "--by", "Sam", "--outcome", "Rang.").stdout
    assert sql(db, "SELECT closed_by, outcome FROM flags") == [("Ana", "Safe with family.")]
    assert flags().stdout == "No flag is open.\n"
    for arguments, cause in [
        (closing, "was closed by 'Ana'"),
        (closing[:4], "--outcome"),
        (("--times", "1"), "--times goes with --close"),
        (("--note", "x", "-s", name, *closing[2:]), "no open flag 'x'"),
        (("--take", flag.flag), "--by NAME"),
        (("--take", "x", "--by", "Sam"), "no flag has the id 'x'"),
    ]:
        refused = flags(*arguments)
        assert (refused.returncode, cause in refused.stderr) == (2, True), refused.stderr


def test_a_flag_is_told_in_words(tmp_path):
    told = " ".join(handrail("send", "help_requested", "--db", tmp_path / "db").stdout.split())
    assert "flag_opened: asked_for_help; a human should look now" in told
