import asyncio
import json
import re
import signal
import sys
from datetime import UTC, datetime, timedelta

import pytest

from handrail import Controller
from handrail.cli import main
from handrail.fsm.clock import VirtualClock
from tests.delivery.steps import ORDER, eventually, webhook
from tests.machines.definitions import APPROVAL


@pytest.fixture
def handrail(database, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([*map(str, arguments), "--db", database])
        return ended.value.code, *capsys.readouterr()

    return run


async def fall_silent(database):
    """Leaves timers overdue that will open an episode."""
    clock = VirtualClock(datetime.now(UTC) - timedelta(days=5))
    async with Controller(database, clock=clock) as coach:
        await coach.send({"type": "check_in", "mood": 2})


def test_once_failed_and_retry(handrail, receiver, destinations_file):
    once = ("deliver", "--destinations", destinations_file(webhook()), "--once")
    assert "app is new" in handrail(*once)[2]
    handrail("send", "task_requested", "task=walk", "--subject", "[red]p1\x1b[2J")
    receiver.answer = lambda request: 410
    assert handrail(*once)[:2] == (1, "0 delivered, 0 waiting, 0 retrying, 1 failed, 0 expired\n")

    table = handrail("deliver", "--failed")[1]
    assert "HTTP 410" in table
    assert "[red]p1 [2J" in table
    row = json.loads(handrail("deliver", "--failed", "--json")[1])
    assert (row["state"], row["destination"], row["attempts"]) == ("failed", "app", 1)

    receiver.answer = lambda request: 200
    code, out, _ = handrail(*once, "--retry", "--json")
    assert (code, json.loads(out)["delivered"]) == (0, 1)
    assert receiver.ids() == [row["effect_id"]]
    assert handrail("deliver", "--failed")[1] == "Nothing is undelivered.\n"


def test_discard_forgets_one_destinations_backlog(handrail, receiver, destinations_file):
    once = ("deliver", "--destinations", destinations_file(webhook() + webhook("kept")), "--once")
    handrail(*once)
    receiver.answer = lambda request: 500
    handrail("send", "task_requested", "task=walk")
    handrail(*once)
    handrail("send", "task_requested", "task=walk")  # still only in the outbox
    assert handrail("deliver", "--discard", "ap")[0] == 2
    assert handrail("deliver", "--discard", "app") == (0, "", "1 discarded\n")
    receiver.answer = lambda request: 200
    handrail(*once, "--retry")
    assert [request.path for request in receiver.accepted] == ["/kept", "/kept"]


def test_an_event_of_a_users_machine_is_delivered(handrail, receiver, destinations_file):
    path = destinations_file(webhook(kinds='["event"]'))
    assert handrail("deliver", "--destinations", path, "--once", "--machine", APPROVAL)[0] == 0
    handrail("send", "tool_called", "cost=60")
    assert handrail("deliver", "--destinations", path, "--once")[0] == 0
    assert [(r.effect["event"], r.effect["spent"]) for r in receiver.accepted] == [("ask_human", 0)]


def test_once_fires_timers(handrail, database, receiver, destinations_file):
    asyncio.run(fall_silent(database))
    path = destinations_file(webhook(kinds='["episode"]'))
    assert handrail("deliver", "--destinations", path, "--once")[0] == 0
    assert "depression_collapse" in [each.effect["failure_mode"] for each in receiver.accepted]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "--destinations"),
        (("--failed", "--retry"), "by themselves"),
        (("--destinations", "missing.toml"), "missing.toml"),
        (("--failed",), "no (Handrail )?database"),
    ],
)
def test_bad_arguments(handrail, arguments, cause):
    code, _, error = handrail("deliver", *arguments)
    assert code == 2
    assert re.search(cause, error)


async def test_it_runs_until_stopped(tmp_path, receiver, destinations_file):
    await fall_silent(db := tmp_path / "coach.db")
    path = destinations_file(webhook(kinds='["episode", "answer"]'))
    command = ("-m", "handrail", "deliver", "--destinations", path, "--db", db)
    process = await asyncio.create_subprocess_exec(sys.executable, *command)
    try:
        await eventually(lambda: receiver.accepted)
        async with Controller(db, run_timers=False) as coach:
            await coach.send({"type": "task_requested", "task": "walk"})
        await eventually(lambda: "answer" in [each.json["type"] for each in receiver.accepted])
    finally:
        process.send_signal(signal.SIGTERM)
        code = await process.wait()
    assert code == 0


def test_it_needs_no_coach(handrail, receiver, destinations_file):
    path = destinations_file(webhook(kinds='["job"]'))
    once = ("deliver", "--destinations", path, "--once")
    assert handrail(*once, "--no-coach", "--machine", ORDER)[0] == 0
    handrail("send", "reserved")
    assert handrail(*once)[:2] == (0, "1 delivered, 1 waiting, 0 retrying, 0 failed, 0 expired\n")
    assert [each.effect["work"] for each in receiver.accepted] == ["reserve"]
    assert "job:reserve" in handrail("deliver", "--failed")[1]
    destinations_file('[flags.on-call]\nurl = "json://HERE/"')
    assert "unknown section 'flags'" in handrail(*once)[2]
