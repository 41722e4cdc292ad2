"""The file of format 3 is never written again. It began in format 2, and was upgraded."""

from handrail import Controller, VirtualClock
from tests.support import keys, restored


async def test_the_messages_of_both_formats_are_whole_and_the_habit_goes_on(tmp_path):
    path = restored("format_3", str(tmp_path / "coach.db"))
    async with Controller(path, clock=VirtualClock("2025-03-06T21:00Z")) as coach:
        *_, briefing, welcome, reminder = await coach.history("later", kinds=["message"])
        assert (briefing.channel, welcome.channel) == ("notification", "reply")
        assert briefing.text.startswith("If today has room: log your mood; sit tall")
        assert briefing.actions[1].label == "Done: write three lines"
        assert reminder.text == "Here is your reminder: Blue pills (20:00)."
        await coach.send({"type": "check_in", "subject": "later", "mood": 6, "id": "once"})
        assert [each.get("id") for each in await coach.export("later")] == ["slip", None, "once"]
        await coach.advance("2025-03-07T21:00Z")
        assert keys(await coach.history("later")).count("habit.reminder") == 2
