"""format_1.db was written by the first release. Every later one must open it whole."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from handrail import Controller, StoreError, VirtualClock
from handrail.persistence import migrations
from tests.support import keys, of_kind, sql

WRITTEN_AT = "2025-02-02T09:00Z"
ROWS = {
    "handrail_store": 1, "profiles": 1, "subjects": 2, "timers": 1, "journal": 38, "texts": 5,
    "outbox": 73, "consumers": 1, "deliveries": 1, "snapshots": 6, "failure_mode_events": 9,
    "days": 10, "activity_classification": 11, "weekend_plans": 2, "recovery_protocols": 3,
    "capsules": 2, "capsule_feedback": 1, "kit_items": 2, "evidence": 3, "aftermaths": 1,
    "monthly_analyses": 1, "user_state": 2, "mood_checkins": 9, "sessions": 1,
    "time_capsules": 2, "crisis_kit": 2,
}  # fmt: skip


@pytest.fixture
def path(tmp_path):
    return shutil.copy(Path(__file__).with_name("format_1.db"), tmp_path)


@pytest.fixture
async def coach(path):
    async with Controller(path, clock=VirtualClock(WRITTEN_AT)) as controller:
        yield controller


async def test_every_table_keeps_its_rows(coach, path):
    # The request for a deletion becomes a flag, in a step with one event.
    wanted = {**ROWS, "flags": 1, "journal": ROWS["journal"] + 1, "outbox": ROWS["outbox"] + 1}
    assert {table: sql(path, f"SELECT count(*) FROM {table}")[0][0] for table in wanted} == wanted


async def test_the_states_read_as_they_were_left(coach):
    person, agent = await coach.status("person"), await coach.status("agent")
    assert person.open_failure_modes == [
        "identity_crisis",
        "depression_collapse",
        "weekend_regression",
    ]
    assert (person.mode, person.timezone, person.survival_days) == ("caretaker", "Europe/Berlin", 2)
    assert (person.streak_days, person.streak_break_count) == (2, 1)
    assert (person.protocol, person.protocol_day) == ("streak_break", 3)
    assert (agent.identity_status, agent.coherence) == ("Critical", 0)
    assert (await coach.explain("person", at="2025-01-31T12:00")).mode == "recovery_ramp"


async def test_the_journal_history_and_words_are_whole(coach):
    signals = await coach.export("person")
    words = [
        signal[field]
        for signal in signals
        for field in ("note", "preview", "text")
        if field in signal
    ]
    assert words == [
        "A steady day.",
        "I will keep going.",
        "[deleted]",
        "It passes – it always has.",
    ]
    assert (len(signals), len(await coach.history("person"))) == (25, 65 + 1)
    repeat = await coach.send({"subject": "person", "type": "session_ended", "id": "first-session"})
    assert "It passes" in of_kind(repeat.effects, "message")[0].text
    assert repeat.status.failure_mode == "post_release_crash"


async def test_life_goes_on(coach):
    waiting = [effect.kind async for effect in coach.effects("pusher", follow=False)]
    assert waiting == ["snapshot", "event", "identity", "event"]  # the last opens the flag
    reading = {"subject": "agent", "type": "identity_reading", "purpose": [0, 1, 0]}
    assert (await coach.send(reading)).effects[-1].actions[-1].remaining == 30
    late = {"subject": "person", "type": "task_completed", "task": "hum", "at": "2025-01-30"}
    assert (await coach.send(late)).status.streak_days == 10
    await coach.advance("2025-02-04T09:00Z")
    assert keys(await coach.history("person"))[-1] == "deletion.reminder"
    step = await coach.send({"subject": "person", "type": "deletion_confirmed"})
    assert "promise" in of_kind(step.effects, "event")[0].evidence_ids


async def test_a_migration_that_fails_changes_nothing(path, monkeypatch):
    def fail(tx):
        raise StoreError("interrupted")

    with closing(sqlite3.connect(path)) as connection:
        before = list(connection.iterdump())
        monkeypatch.setattr(migrations, "_list_instances", fail)
        with pytest.raises(StoreError, match="interrupted"):
            await Controller(path).open()
        assert list(connection.iterdump()) == before
