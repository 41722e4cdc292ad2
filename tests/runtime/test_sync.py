import inspect
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from queue import SimpleQueue

import pytest

from handrail import (
    Controller,
    HandrailError,
    SignalError,
    StoreError,
    SyncController,
    VirtualClock,
)
from handrail.machines import Edge, Machine, State
from tests.support import MONDAY, keys


def test_it_has_every_method_of_the_controller_with_the_same_parameters():
    def methods(kind):
        found = inspect.getmembers(kind, inspect.isfunction)
        public = [(name, f) for name, f in found if name == "__init__" or name[0] != "_"]
        return {name: list(inspect.signature(f).parameters.values()) for name, f in public}

    assert methods(SyncController) == methods(Controller)


def test_a_whole_life_with_no_event_loop(database):
    with SyncController(database, clock=VirtualClock(MONDAY)) as coach:
        assert coach.preview({"type": "work_stress_reported"}).status.mode == "work_stress"
        coach.send({"type": "check_in", "mood": 6})
        with pytest.raises(SignalError):
            coach.send({"type": "check_in", "mood": 60})
        coach.advance(timedelta(days=1))
        for effect in coach.effects("pusher"):
            coach.ack("pusher", effect.id)
            break
        assert keys([effect]) == keys(coach.history()) == ["briefing.plan"]
        assert list(coach.effects("pusher", follow=False)) == []
        assert coach.status().streak_days == len(coach.export()) == 1
        assert coach.erase("me")
        assert coach.subjects() == []
    with pytest.raises(HandrailError, match="closed"):
        coach.status()


def test_many_threads_may_share_one(tmp_path):
    coach = SyncController(tmp_path / "coach.db", clock=VirtualClock(MONDAY))
    signals = [{"type": "task_completed", "task": f"task {n}"} for n in range(40)]
    with ThreadPoolExecutor(8) as pool:
        counts = [step.status.tasks_today for step in pool.map(coach.send, signals)]
        consumer = pool.submit(list, coach.effects("pusher"))
        coach.status()
        coach.close()
        assert consumer.exception(30) is None or "closed" in str(consumer.exception())
    assert sorted(counts) == list(range(1, 41))


def test_a_failed_open_is_reported(tmp_path):
    with pytest.raises(StoreError, match="is a folder"):
        SyncController(tmp_path).open()


@pytest.mark.parametrize(
    "program",
    [
        "handrail.SyncController('coach.db').send({'type': 'tick'})",
        "asyncio.run(handrail.Controller('coach.db').open())",
    ],
)
def test_one_left_open_does_not_hang_the_exit_or_configure_logging(program, tmp_path):
    script = (
        f"import asyncio, handrail, logging, structlog\n{program}\n"
        "print(structlog.is_configured(), logging.getLogger().handlers)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, timeout=60
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "False []\n", "")


def test_a_lone_caller_is_decided_on_its_own_thread_and_its_events_are_still_heard(tmp_path):
    threads, heard = [], SimpleQueue()

    def ring(turn):
        threads.append(threading.current_thread())
        turn.emit("rung")

    bell = Machine("bell", [State("idle")], [Edge("idle", "ring", do=ring)], signals={"ring": {}})
    with SyncController(tmp_path / "coach.db", machines=[bell]) as coach:
        coach.on("rung")(heard.put)
        step = coach.send({"type": "ring"})
        assert heard.get(timeout=30) == step.effects[0]
    assert threads == [threading.current_thread()]


def test_an_interrupted_send_stores_nothing_and_leaves_no_lock(tmp_path):
    def interrupt(turn):
        raise KeyboardInterrupt

    edges = [Edge("idle", "ring", do=interrupt)]
    bell = Machine("bell", [State("idle")], edges, signals={"ring": {}})
    with SyncController(tmp_path / "coach.db", machines=[bell]) as coach:
        with pytest.raises(KeyboardInterrupt):
            coach.send({"type": "ring"})
        coach.send({"type": "check_in", "mood": 6})
        assert [signal["type"] for signal in coach.export()] == ["check_in"]


def test_words_that_a_blocking_caller_takes_back_are_gone_when_it_returns(tmp_path):
    with SyncController(tmp_path / "coach.db") as coach:
        coach.send({"type": "journal", "id": "a", "text": "The heron was back on the weir."})
        coach.send({"type": "retracted", "signal": "a"})
        assert not any(b"heron" in path.read_bytes() for path in tmp_path.iterdir())


CLOSES_ON_SIGTERM = """
import os, signal, time
from handrail import SyncController
from handrail.machines import Edge, Machine, State

def ring(turn):
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.05)

def leave(*_):
    coach.send({"type": "pause"})
    print(*(each["type"] for each in coach.export()))
    coach.close()
    raise SystemExit

bell = Machine("bell", [State("idle")], [Edge("idle", "ring", do=ring)], signals={"ring": {}})
coach = SyncController("coach.db", machines=[bell])
signal.signal(signal.SIGTERM, leave)
coach.send({"type": "ring"})
"""


@pytest.mark.skipif(os.name == "nt", reason="SIGTERM cannot be handled on Windows")
def test_a_signal_handler_may_send_and_close_in_the_middle_of_a_send(tmp_path):
    command = [sys.executable, "-c", CLOSES_ON_SIGTERM]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=30)
    assert (done.returncode, done.stdout, done.stderr) == (0, "ring pause\n", "")


def test_a_send_that_a_close_overtakes_is_refused(tmp_path):
    coach = SyncController(tmp_path / "coach.db")

    started = coach._started

    def then_closed():
        running = started()
        coach.close()
        return running

    coach._started = then_closed
    with pytest.raises(HandrailError, match="closed"):
        coach.send({"type": "app_opened"})


def test_an_async_handler_that_calls_back_is_refused_and_hangs_nothing(tmp_path):
    refusals = SimpleQueue()
    with SyncController(tmp_path / "coach.db") as coach:

        @coach.on("risk_language")
        async def look(event):
            try:
                coach.status(event.subject)
            except HandrailError as error:
                refusals.put(str(error))

        coach.send({"type": "journal", "text": "I want to kill myself."})
        assert "make it a blocking function" in refusals.get(timeout=30)
