import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import SyncController, SyncEngine, VirtualClock
from tests.machines.definitions import APPROVAL

LOCK = """
name = "lock"
initial = "free"
signals = { acquire = { holder = "label", weight = "number?" }, release = {}, settings = {} }
data = { holder = "" }
states.free.on.acquire = { to = "held", set = { holder = "signal.holder" } }
states.held.on.release = { to = "free" }
"""
NOW = datetime.now(UTC)


@pytest.fixture
def lock(run):
    Path("lock.toml").write_text(LOCK)
    return "--no-coach", "--machine", "lock.toml"


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def test_the_database_remembers_that_it_has_no_coach(run, lock, database, monkeypatch):
    monkeypatch.setenv("HANDRAIL_DB", database)
    assert run("send", "acquire", "holder=ana", *lock)[0] == 0
    *_, status = lines(run("send", "release", "--json")[1])
    assert status.keys() == {"kind", "subject", "machines", "next_timer"}
    assert run("status")[1].split()[:4] == ["subject", "me", "lock", "free"]
    for command in ("today", "undo", "flags", "report", "repair", "invite ana", "app", "mcp"):
        code, _, errors = run(*command.split())
        assert (code, "this database has no coach" in errors) == (2, True), command
    for command in ("demo", "simulate"):
        assert "this database has no coach" in run(command, "--db", database)[2]


def test_a_coachs_database_is_not_opened_without_it(run, lock):
    run("send", "check_in", "mood=5")
    code, _, errors = run("send", "release", *lock)
    assert (code, "leave out --no-coach" in errors) == (2, True)


def test_a_job_under_the_coach_shows_nothing_of_coaching(run):
    run("send", "tool_called", "cost=1", "--machine", APPROVAL)
    shown = run("status")[1] + run("status", "--json")[1]
    assert "working" in shown
    assert [word for word in ("mode", "streak", "help", "director") if word in shown] == []


def test_a_table_of_signals_is_replayed(run, lock):
    Path("log.csv").write_text(
        "\ufeffDoor;Event;At;Holder;Weight;Site\n"
        "b;release;14.03.2025 10:00;;;x\n"
        "b;Acquire;14.03.2025 09:00;007;1,5;x\n"
        "a;acquire;13.03.2025 09:00;ana;;y\n"
        "a;settings;13.03.2025 09:00;;;y\n"
    )
    columns = "--column", "subject=Door", "--column", "type=Event"
    assert "were not used: 'site'" in run("replay", "log.csv", *lock, *columns)[2]
    code, output, _ = run("replay", "log.csv", *lock, *columns, "--column", "site=", "--json")
    ends = {e["subject"]: e["machines"]["lock"] for e in lines(output) if e["kind"] == "status"}
    assert (code, ends["a"]["state"], ends["b"]["state"]) == (0, "held", "free")
    assert (ends["b"]["since"], ends["b"]["data"]) == ("2025-03-14T10:00:00Z", {"holder": "007"})
    assert "--column type=NAME" in run("replay", "log.csv", *lock)[2]
    for option in ("--watch=walk", "--report=r.html"):
        assert "no coach here" in run("replay", "log.csv", *lock, option)[2]


def test_instances_are_listed_by_age_and_paged(run):
    clock = VirtualClock(NOW - timedelta(minutes=100))
    with SyncEngine("handrail.db", machines=[APPROVAL], clock=clock) as engine:
        for subject in ("c", "b 1", "a"):
            engine.send({"subject": subject, "type": "tool_called", "cost": 60})
            engine.advance(timedelta(minutes=30))

    def listed(*options):
        return lines(run("list", "approval", "--state", "waiting", "--json", *options)[1])

    assert [each["subject"] for each in listed("--older-than", "1h")] == ["c", "b 1"]
    (first,) = listed("--limit", "1")
    assert [each["subject"] for each in listed("--after", first["cursor"])] == ["b 1", "a"]
    assert "In all: waiting 3" in run("list", "approval")[2]
    assert "did you mean 'waiting'" in run("list", "approval", "--state", "wating")[2]
    assert "--older-than: must be like" in run("list", "approval", "--older-than", "soon")[2]


def test_only_subjects_that_finished_long_ago_are_pruned(run, database):
    def prune(*options):
        return json.loads(
            run("prune", "--finished-days=5", "--db", database, "--json", *options)[1]
        )

    clock = VirtualClock(NOW - timedelta(days=10))
    with SyncController(database, machines=[APPROVAL], clock=clock) as coach:
        coach.send({"subject": "person", "type": "check_in", "mood": 7})
        for subject in ("old", "person"):
            coach.send({"subject": subject, "type": "tool_called", "cost": 60})
        coach.advance(timedelta(days=8))
        coach.send({"subject": "recent", "type": "tool_called", "cost": 60})
        coach.advance(timedelta(days=1))
        first, *_, last = coach.effects("books", follow=False)
        coach.ack("books", first.id)
    assert prune() == {"subjects_removed": 0, "subjects_awaited": 1, "dry_run": False}
    with SyncController(database, clock=clock) as coach:
        coach.ack("books", last.id)
    assert [prune(*how)["subjects_removed"] for how in (["--dry-run"], [], [])] == [1, 1, 0]
    with SyncController(database, clock=clock) as coach:
        assert coach.subjects() == ["person", "recent"]
