"""An app with Handrail inside: it sends what the person does, and pushes what the coach decides.

Run it: python examples/embedded_app.py
"""

import asyncio
import tempfile
from pathlib import Path

from handrail import Controller, VirtualClock
from handrail.signals import CheckIn

MOODS = {"2025-03-03": 6, "2025-03-04": 3, "2025-03-05": 2}


async def push_notifications(coach: Controller) -> None:
    # The database remembers what "pusher" has acknowledged. A real app leaves out `follow=False`
    # and runs this as a task for as long as the controller is open.
    async for effect in coach.effects("pusher", follow=False):
        if effect.kind == "message" and effect.channel == "notification":
            print(f"{effect.at:%a %H:%M} push to {effect.subject}: {effect.text}")
        await coach.ack("pusher", effect.id)  # after the push, so that a crash loses none


async def main(db: Path) -> None:
    # With no clock, a controller follows real time and fires its own timers.
    clock = VirtualClock("2025-03-03T07:00:00Z")

    async with Controller(db, clock=clock) as coach:
        for day, mood in MOODS.items():
            await coach.advance(f"{day}T09:00:00Z")
            await push_notifications(coach)
            step = await coach.send(CheckIn(subject="p1", mood=mood))
            print(f"{step.status.subject} logs a mood of {mood}; the mode is {step.status.mode}")
        await coach.advance("2025-03-06T08:30:00Z")

    print("The app restarts, with this morning's notification still unsent.")

    async with Controller(db, clock=clock) as coach:
        await push_notifications(coach)
        status = await coach.status("p1")
        print(f"The mode is {status.mode}, and on offer are: {', '.join(status.offered_tasks)}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(Path(folder, "coach.db")))
