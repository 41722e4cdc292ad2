import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta
from importlib.resources import files

import pytest

from handrail import Controller
from handrail.cli import main
from handrail.engine import runtime_of
from handrail.fsm.clock import VirtualClock
from handrail.handlers.storage.schema import TABLES
from tests.postgres.checks import sql
from tests.support import assert_journal_rebuilds

LATER = "2030-01-07T09:00:00Z"
AWKWARD = "tab\t newline\n \\N \\. ☂"


def run(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(list(map(str, arguments)))
    return ended.value.code


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("move") / "coach.db"
    assert (
        run("replay", files("handrail.handlers.terminal") / "demo.jsonl", "--db", path, "--json")
        == 0
    )

    async def live():
        profile = {"gate": {"notifications_a_day": 5}}
        async with Controller(path, clock=VirtualClock(LATER), profile=profile) as coach:
            for subject in ("kept", "erased"):
                await coach.send({"subject": subject, "type": "capsule_written", "text": AWKWARD})
                await coach.send({"subject": subject, "type": "check_in", "mood": 2, "id": "a"})
            await coach.erase("erased")
            await coach.advance(timedelta(days=3))
            await coach.ack("app", (await coach.history("kept"))[1].id)
            row = ("hook", 1, "kept", "id", "failed", 5, None, "HTTP 500", *[None] * 4)
            columns = list(TABLES["deliveries"].columns)
            await runtime_of(coach).write(lambda tx: tx.insert("deliveries", columns, [row]))

    asyncio.run(live())
    return path


@pytest.fixture
def source(original, tmp_path):
    return shutil.copyfile(original, tmp_path / "my coach?#.db")


async def contents(db):
    def read(tx):
        return {
            name: tx.select(name, list(columns), f"ORDER BY {','.join(key or ('subject', 'id'))}")
            for name, (key, columns, *_) in TABLES.items()
        }

    async with Controller(db, run_timers=False) as coach:
        return await runtime_of(coach).read(read)


async def carried_on(db):
    async with Controller(db, clock=VirtualClock("2030-01-10T09:00:00Z")) as coach:
        repeat = await coach.send({"subject": "kept", "type": "check_in", "mood": 2, "id": "a"})
        await coach.advance(timedelta(days=2))
        await assert_journal_rebuilds(coach)
        effects = [e async for e in coach.effects("app", follow=False) if e.subject == "kept"]
        return repeat, effects, await coach.export("kept")


def test_everything_moves_and_carries_on_as_it_would_have(source, postgres_url, capsys):
    before = source.read_bytes()
    assert run("move", source, postgres_url, "--json") == 0
    counts = json.loads(capsys.readouterr().out)
    assert source.read_bytes() == before

    old, new = asyncio.run(contents(source)), asyncio.run(contents(postgres_url))
    zeroed = [row for row in old["texts"] if isinstance(row[0], bytes)]
    assert zeroed
    old["texts"] = [row for row in old["texts"] if row not in zeroed]
    assert new == old
    assert counts == {name: len(rows) for name, rows in old.items()}
    assert all(counts[name] for name in ("timers", "consumers", "deliveries", "days", "texts"))

    repeat, effects, signals = asyncio.run(carried_on(postgres_url))
    assert (repeat, effects, signals) == asyncio.run(carried_on(source))
    assert effects
    assert signals[0]["text"] == AWKWARD


def test_a_target_that_was_only_opened_will_do_but_not_one_with_data(source, postgres_url, capsys):
    asyncio.run(contents(postgres_url))
    assert run("move", source, postgres_url) == 0
    moved = asyncio.run(contents(postgres_url))
    assert run("move", source, postgres_url) == 2
    assert "already holds data" in capsys.readouterr().err
    assert asyncio.run(contents(postgres_url)) == moved


@pytest.mark.parametrize("damage", ["'private words'", "CAST(x'70726976617465ff' AS TEXT)"])
def test_a_bad_row_moves_nothing_and_is_not_quoted(source, postgres_url, capsys, damage):
    with closing(sqlite3.connect(source)) as connection, connection:
        connection.execute(f"UPDATE days SET started_at = {damage}")
    assert run("move", source, postgres_url) == 2
    assert "private" not in capsys.readouterr().err
    assert sql(postgres_url, "SELECT COUNT(*) FROM journal") == [(0,)]
    assert sql(postgres_url, "SELECT last_position FROM handrail_store") == [(0,)]


def test_a_wrong_source_or_target_is_named(source, postgres_url, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    (tmp_path / "empty.db").touch()
    for arguments, cause in [
        ((tmp_path / "missing.db", postgres_url), "there is no database"),
        ((tmp_path / "notes.txt", postgres_url), "not a database"),
        ((tmp_path / "empty.db", postgres_url), "not a Handrail database"),
        ((postgres_url, postgres_url), "must be a SQLite file"),
        ((source, tmp_path / "other.db"), "must be a postgresql://"),
    ]:
        assert run("move", *arguments) == 2
        assert cause in capsys.readouterr().err
    assert sql(postgres_url, "SELECT to_regclass('handrail_store')") == [(None,)]
