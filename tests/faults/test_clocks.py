"""A clock leaps ahead and comes back."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.live.repair import repair
from handrail.handlers.storage.schema import RECORDS
from handrail.persistence.records import all_records
from tests.support import MONDAY, assert_journal_rebuilds, handrail, of_kind, sql

ROOT = Path(__file__).parents[2]
DAY, YEAR = timedelta(days=1), timedelta(days=365)
RISK = {"type": "journal", "text": "I want to kill myself."}


async def ten_good_days(coach):
    for day in range(10):
        await coach.advance(DAY * bool(day))
        await coach.send({"type": "check_in", "mood": 7})


async def look_from_ahead(coach, clock, leap=YEAR, subject="me"):
    clock.set(leap)
    effects = await coach.history(subject)
    clock.set(-leap)
    return effects


async def repaired(coach, subject="me"):
    runtime = runtime_of(coach)
    await runtime.write(lambda tx: repair(tx, runtime.programs, subject, runtime.now()))
    await assert_journal_rebuilds(coach)
    return await coach.status(subject)


async def tables(coach):
    def read(tx):
        return {name: all_records(tx, name, table.columns) for name, table in RECORDS.items()}

    return await runtime_of(coach).read(read)


async def owed(coach):
    return [effect async for effect in coach.effects("app", follow=False)]


@pytest.mark.parametrize("leap", [timedelta(hours=16), 3 * DAY, YEAR])
async def test_timers_that_fired_ahead_leave_no_trace(database, leap):
    clock = VirtualClock(MONDAY)
    async with Controller(database, clock=clock) as coach:
        await ten_good_days(coach)
        await coach.send({"type": "help_requested"})
        before = await coach.status(), await coach.history(), await tables(coach)
        false = await look_from_ahead(coach, clock, leap)
        assert [flag.overdue_at for flag in await coach.flags()] == [None]
        assert (await coach.status(), await coach.history(), await tables(coach)) == before
        assert all(effect.at <= clock.now() for effect in await owed(coach))
        await coach.advance(DAY)
        step = await coach.send({"type": "check_in", "mood": 7})
        assert step.status.streak_days == 11
        later = (await coach.history())[len(before[1]) :]
        assert not {effect.id for effect in later} & {effect.id for effect in false}
        await assert_journal_rebuilds(coach)


@pytest.mark.parametrize("first", ["send", "preview", "status", "advance"])
async def test_another_process_brings_the_subject_back(database, first):
    clock = VirtualClock(MONDAY)
    async with Controller(database, clock=clock) as coach:
        await ten_good_days(coach)
        await look_from_ahead(coach, clock)
    clock.set(DAY)
    async with Controller(database, clock=clock) as coach:
        if first == "advance":
            await coach.advance(DAY / 24)
            assert all(effect.at <= clock.now() for effect in await owed(coach))
        elif first == "status":
            assert (await coach.status()).streak_days == 10
        else:
            step = await getattr(coach, first)({"type": "check_in", "at": clock.now()})
            assert step.status.streak_days == 11
        await assert_journal_rebuilds(coach)


async def test_a_users_machine_keeps_what_it_did_in_a_leap(database):
    clock, parcel = VirtualClock(MONDAY), ROOT / "examples/machines/parcel.toml"
    async with Controller(database, clock=clock, machines=[parcel]) as coach:
        await coach.send({"type": "posted", "subject": "p"})
        await coach.advance(YEAR)
        effects = await coach.history("p")
        clock.set(-YEAR)
        assert (await coach.status("p")).machines["parcel"].state == "lost"
        assert await owed(coach) == effects


@pytest.mark.parametrize("back", [timedelta(minutes=9), 3 * DAY, 50 * YEAR])
async def test_a_clock_that_falls_behind_undoes_nothing(back):
    clock = VirtualClock(MONDAY)
    async with Controller(":memory:", clock=clock) as coach:
        await ten_good_days(coach)
        for _ in range(5):
            await coach.advance(DAY)
        history = await coach.history()
        assert await look_from_ahead(coach, clock, -back) == history


@pytest.mark.parametrize("dated", [False, True])
@pytest.mark.parametrize("days", [None, 3])
async def test_a_pause_holds_while_the_subject_is_ahead_and_after_the_repair(dated, days):
    clock = VirtualClock(MONDAY)
    async with Controller(":memory:", clock=clock) as coach:
        await ten_good_days(coach)
        clock.set(YEAR)
        await coach.send({"type": "resume"})
        clock.set(-YEAR)
        now = clock.now()
        pause = {"type": "pause", "at": now if dated else None, "until": days and now + days * DAY}
        step = await coach.send(pause)
        assert (step.status.paused, of_kind(step.effects, "answer")) == (True, [])
        await assert_journal_rebuilds(coach)
        assert (await repaired(coach)).paused
        await coach.advance(4 * DAY)
        assert (await coach.status()).paused == (days is None)


@pytest.mark.parametrize("delivered", [False, True])
async def test_a_repair_keeps_every_signal_and_tells_of_risk_once(database, delivered):
    clock = VirtualClock(MONDAY)
    async with Controller(database, clock=clock) as coach:
        await ten_good_days(coach)
        clock.set(YEAR + DAY)
        await coach.send({"type": "check_in", "mood": 6, "note": "Ahead.", "id": "ahead"})
        await coach.send({"type": "journal", "text": "A slip.", "id": "slip"})
        await coach.send({"type": "retracted", "signal": "slip"})
        clock.set(DAY - YEAR)
        await coach.send({"type": "check_in", "mood": 5})
        await coach.send({**RISK, "at": clock.now()})
        (flag,) = await coach.flags()
        await coach.send({"type": "flag_taken", "flag": flag.flag, "by": "Sam"})
        told = await owed(coach)
        assert all("safety" in m.tags for m in of_kind(told, "message") if m.at > clock.now())
        if delivered:
            await coach.ack("app", (await coach.history())[-1].id)
        assert (await repaired(coach)).streak_days == 12
        exported = (await coach.export())[10:]
        assert [(s["at"][:10], s.get("note") or s.get("text")) for s in exported] == [
            *(("2025-01-16", words) for words in ("Ahead.", "[deleted]", None)),
            *(("2025-01-17", words) for words in (None, RISK["text"], None)),
        ]
        assert [(f.reason, f.taken_by) for f in await coach.flags()] == [("risk_language", "Sam")]
        events = [event.event for event in of_kind(await owed(coach), "event")]
        assert events.count("risk_language") == (not delivered)
        await coach.send({"type": "check_in", "mood": 6, "note": "Ahead.", "id": "ahead"})
        assert len(await coach.export()) == 16


async def test_the_command_shows_repairs_and_holds_back_a_subject_that_is_wholly_ahead(tmp_path):
    path, clock = tmp_path / "coach.db", VirtualClock(datetime.now(UTC) - 9 * DAY)
    async with Controller(path, clock=clock) as coach:
        await ten_good_days(coach)
        clock.set(YEAR)
        await coach.send({"type": "app_opened"})
        await coach.send({"type": "check_in", "subject": "new"})
    journal = sql(path, "SELECT * FROM journal")
    assert "Would bring me back" in handrail("repair", "--db", path, "--dry-run").stdout
    assert sql(path, "SELECT * FROM journal") == journal
    done = handrail("repair", "--db", path, "--json")
    me, new = json.loads(done.stdout)["subjects"]
    assert (done.returncode, me["error"], "--subject" in new["error"]) == (1, None, True)
    assert handrail("repair", "--db", path, "--subject", "new").returncode == 0
    async with Controller(path) as coach:
        assert [(await coach.status(name)).streak_days for name in ("me", "new")] == [10, 1]
        await assert_journal_rebuilds(coach)


async def test_subjects_of_the_first_release_are_repaired_with_every_signal(tmp_path):
    """To a clock a day before that store was written, its last day is the false future."""
    path = shutil.copy(ROOT / "tests/persistence/format_1.db", tmp_path)
    ((written_at,),) = sql(path, "SELECT MAX(received_at) FROM journal WHERE at IS NOT NULL")
    clock = VirtualClock(datetime.fromtimestamp(written_at, UTC) - DAY)
    async with Controller(path, clock=clock) as coach:
        runtime = runtime_of(coach)
        for name in await coach.subjects():
            before = await coach.export(name)
            await runtime.write(lambda tx, n=name: repair(tx, runtime.programs, n, runtime.now()))
            after = await coach.export(name)
            undated = {"at": None, "received_at": None}
            assert [s | undated for s in after] == [s | undated for s in before]
            assert all(effect.at <= clock.now() for effect in await coach.history(name))
