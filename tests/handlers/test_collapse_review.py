from datetime import timedelta

from handrail import Controller, VirtualClock
from handrail.engine import runtime_of
from tests.support import MONDAY, keys

DAY = timedelta(days=1)


async def test_a_fast_answer_is_noted_and_does_not_choose_the_next_wording():
    async with Controller(":memory:", clock=VirtualClock(MONDAY)) as coach:

        async def live(*moods):
            for mood in moods:
                await coach.send({"type": "check_in", "mood": mood, "odometer": odometer(mood)})
                await coach.advance(DAY)

        async def morning_lines():
            messages = await coach.history(kinds=["message"])
            return [m.text.partition("\n")[0] for m in messages if "low.morning" in keys([m])]

        await live(4, 4)  # the first line is answered after an hour,
        await coach.send({"type": "check_in", "mood": 4, "odometer": "survival"})
        await coach.advance(DAY - timedelta(minutes=55))  # and the second after five minutes
        await coach.send({"type": "check_in", "mood": 7})
        await coach.advance(timedelta(hours=2))
        await live(7, 7, 7, 7, 4, 4)
        slow, fast, next_time = await morning_lines()
        notes = await runtime_of(coach).read(
            lambda tx: tx.select(
                "failure_mode_events", ["notes"], "WHERE resolution_signal = 'mood_lifted'"
            )
        )
    assert len({slow, fast, next_time}) == 3
    assert notes[0][0]["first_response"] == {"key": "low.morning", "minutes": 60}
    assert notes[0][0]["season"] == "winter"


def odometer(mood):
    return "survival" if mood < 5 else None
