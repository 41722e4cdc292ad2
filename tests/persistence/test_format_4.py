"""The file of format 4 is never written again. It has no coach, and two delays are waiting."""

from handrail import Engine, VirtualClock
from tests.support import restored


async def test_a_repeat_is_known_and_each_delay_ends_at_its_time(tmp_path):
    path = restored("format_4", str(tmp_path / "echo.db"))
    async with Engine(path, clock=VirtualClock("2025-01-06T09:11Z")) as engine:
        await engine.send({"type": "called", "id": "call-2"})
        await engine.advance("2025-01-06T10:00Z")
        echoes = [f"{each.at:%H:%M}" for each in await engine.history(kinds=["event"])]
        assert echoes == ["09:10", "09:13", "09:17"]
        assert [each["id"] for each in await engine.export()] == ["call-0", "call-1", "call-2"]
