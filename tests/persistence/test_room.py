"""How much room a history takes, and `handrail prune`."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.workload import store_history
from handrail import Engine, SyncController, VirtualClock
from handrail.cli import main
from handrail.machines import Machine
from handrail.persistence.pruning import EFFECTS_AT_ONCE
from tests.support import of_kind, sql


async def test_a_year_of_one_person_fits_in_800_kilobytes(tmp_path):
    await store_history(tmp_path / "year.db", ["p1"], 365)
    assert sql(tmp_path / "year.db", "SELECT count(*) > 300 FROM outbox WHERE kind = 'message'")[0][
        0
    ]
    assert (tmp_path / "year.db").stat().st_size <= 800_000


@pytest.fixture
def prune(database, capsys):
    def run(*flags, days=10):
        with pytest.raises(SystemExit, match="0"):
            main(["prune", "--keep-days", str(days), "--db", database, "--json", *flags])
        return json.loads(capsys.readouterr().out)

    return run


def test_prune_removes_old_effects_that_nobody_waits_for(database, prune):
    start = datetime.now(UTC) - timedelta(days=20, hours=12)
    clock = VirtualClock(start)
    with SyncController(database, clock=clock) as coach:
        for day in range(21):
            coach.advance(start + timedelta(days=day))
            coach.send({"type": "check_in", "mood": 2 if 2 < day < 6 else 7})
        whole, signals = coach.history(), coach.export()
        limit = datetime.now(UTC) - timedelta(days=10)
        old = [e for e in whole if e.at < limit and e.kind not in ("transition", "event")]
        assert len(of_kind(old, "message")) > 5
        coach.ack("slow", old[2].id)

        counts = prune("--dry-run")
        assert (counts["removed"], counts["awaited"], coach.history()) == (3, len(old) - 3, whole)
        assert prune()["removed"] == 3
        coach.ack("slow", whole[-1].id)
        assert prune()["removed"] == len(old) - 3
        assert coach.history() == [effect for effect in whole if effect not in old]
        assert coach.export() == signals
        assert coach.explain(at=start + timedelta(days=5, hours=1)).mode == "caretaker"


async def test_prune_takes_many_subjects_at_once_and_a_long_history_in_stretches(database, prune):
    lock = Machine("lock", ["a"], [], signals={"go": {}})
    subjects = ["long"] * (EFFECTS_AT_ONCE + 5) + [f"s{number}" for number in range(250)]
    async with Engine(database, machines=lock, clock=VirtualClock("2020-01-01T00:00Z")) as engine:
        await asyncio.gather(*(engine.send({"type": "go", "subject": name}) for name in subjects))
    for left in (len(subjects), 0):
        assert (await asyncio.to_thread(prune, days=1))["removed"] == left
