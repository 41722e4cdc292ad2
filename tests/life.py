"""One person on a virtual clock, as fixtures."""

from datetime import timedelta

import pytest

from handrail import Controller, VirtualClock


class Life:
    """One person, whose first day is a Monday. `at` counts days from 1."""

    def __init__(self, coach, clock):
        self.coach, self._first = coach, clock.now()

    async def at(self, day, hour=10.0):
        await self.coach.advance(self._first + timedelta(days=day - 1, hours=hour))
        return self

    async def send(self, kind, **fields):
        return await self.coach.send({"type": kind, **fields})

    async def moods(self, first_day, moods):
        for day, mood in enumerate(moods, first_day):
            await self.at(day)
            if mood is not None:
                await self.send("check_in", mood=mood)

    async def messages(self, key=None):
        found = await self.coach.history(kinds=["message"])
        return [each for each in found if key is None or key in each.keys]

    async def days_of(self, key):
        return [(each.at - self._first).days + 1 for each in await self.messages(key)]

    async def flags(self, event="flag_opened"):
        events = await self.coach.history(kinds=["event"])
        return [(e.reason, (e.at - self._first).days + 1) for e in events if e.event == event]


@pytest.fixture
async def living():
    opened = []

    async def start(profile=None, db=":memory:"):
        clock = VirtualClock("2025-03-03T00:00Z")
        opened.append(await Controller(db, profile=profile, clock=clock).open())
        return await Life(opened[-1], clock).at(1)

    yield start
    for coach in opened:
        await coach.close()


@pytest.fixture
async def life(living):
    return await living()
