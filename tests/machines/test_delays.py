"""Each delayed `raise` comes, at its own time, however many are waiting."""

from datetime import timedelta

import pytest

from handrail import SignalError, SyncEngine, VirtualClock
from handrail.fsm import written

ECHO = """
name = "echo"
initial = "on"
signals.called = {}
states.on.on.called = { do = [{ raise = "echoed", delay = "10m" }] }
states.on.on.echoed = { do = [{ emit = "echo" }] }
"""


@pytest.fixture
def opened(tmp_path):
    (tmp_path / "echo.toml").write_text(ECHO)
    clock = VirtualClock("2025-01-06T09:00Z")
    return lambda: SyncEngine(tmp_path / "db", machines=[tmp_path / "echo.toml"], clock=clock)


def test_a_second_does_not_replace_the_first(opened):
    for minutes in (0, 3, 4, 8, 60):
        with opened() as engine:
            engine.send({"type": "called"})
            engine.advance(timedelta(minutes=minutes))
    with opened() as engine:
        echoes = [f"{each.at:%H:%M}" for each in engine.history(kinds=["event"])]
        assert echoes == ["09:10", "09:10", "09:13", "09:17", "09:25"]
        assert engine.status().next_timer is None


def test_one_too_many_is_refused(opened, monkeypatch):
    monkeypatch.setattr(written, "MOST_DELAYED", 3)
    with opened() as engine:
        for _ in range(3):
            engine.send({"type": "called"})
        with pytest.raises(SignalError, match="echoed is already waiting 3 times"):
            engine.send({"type": "called"})
        engine.advance(timedelta(hours=1))
        assert len(engine.history(kinds=["event"])) == 3
