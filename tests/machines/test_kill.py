"""The two examples, killed with a timer pending."""

import signal
import subprocess
import sys
from datetime import timedelta

from tests.machines.definitions import APPROVAL, PAIN_FLARE, told

WRITER = """
import os, signal, sys
from handrail import SyncController, VirtualClock

coach = SyncController(sys.argv[1], machines=sys.argv[2:], clock=VirtualClock("2025-01-06T09:00Z"))
coach.send({"subject": "job", "type": "tool_called", "cost": 60})
coach.send({"subject": "person", "type": "check_in", "mood": 6, "pain": 8})
os.kill(os.getpid(), signal.SIGKILL)
"""


def kill_a_writer(database):
    return subprocess.run(
        [sys.executable, "-c", WRITER, database, APPROVAL, PAIN_FLARE], timeout=60
    ).returncode


async def test_both_go_on_after_a_kill(database, opened):
    assert kill_a_writer(database) == -signal.SIGKILL
    async with opened() as coach:
        await coach.advance(timedelta(days=2))
        job = await coach.history("job")
        assert told(job) == [
            "approval: working -> waiting",
            "event ask_human",
            "approval: waiting -> halted",
            "event stop_agent",
            "snapshot of approval",
        ]
        assert job[-1].at - job[0].at == timedelta(hours=2)
        person = await coach.status("person")
        assert (person.mode, person.streak_days, person.streak_frozen) == ("caretaker", 1, True)
        step = await coach.send({"subject": "person", "type": "check_in", "pain": 1})
        assert step.status.protocol == "flare_recovery"
