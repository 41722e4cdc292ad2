import asyncio
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import Controller, VirtualClock
from tests.cli.conftest import run
from tests.pages.browsing import browser
from tests.pages.visiting import NOON_ZONE
from tests.service.running import TOKEN, Service

__all__ = ["browser", "run"]

APPROVAL = Path(__file__).parents[2] / "examples" / "machines" / "approval.toml"


async def _live_until_now(db):
    """Every text of a person's own has the word PRIVATE in it."""
    start = datetime.now(UTC) - timedelta(days=16, minutes=10)
    async with Controller(db, clock=VirtualClock(start), machines=[APPROVAL]) as coach:

        async def send(subject, kind, **fields):
            await coach.send({"subject": subject, "type": kind, **fields})

        for subject in ("dormant", "habitual", "sinking"):
            await send(subject, "settings", timezone=NOON_ZONE)
        await send("dormant", "check_in", mood=7)
        await send("habitual", "habit_set", habit="walk", title="PRIVATE title")
        await send("sinking", "check_in", mood=8)
        await send("sinking", "journal", text="PRIVATE good day", keep=True)
        await send("sinking", "safety_plan", text="PRIVATE plan")
        for day in range(1, 17):
            await coach.advance(timedelta(days=1))
            for subject in ("fell", "Zoë", "flat") if day == 1 else ():
                await send(subject, "settings", timezone=NOON_ZONE)
            moods = {"fell": 8, "Zoë": 7, "habitual": 6, "flat": 4, "sinking": 8 if day < 9 else 2}
            for subject, mood in moods.items():
                await send(subject, "check_in", mood=mood)
        await send("paused", "check_in", mood=9)
        await send("paused", "pause")
        await send("fell", "check_in", mood=1)
        await send("fell", "check_in", mood=1)
        await send("at-risk", "safety_plan", text="PRIVATE plan")
        await send("at-risk", "journal", text="PRIVATE. I want to kill myself")
        await send("job", "tool_called", cost=60)


@pytest.fixture(scope="session")
def desk(tmp_path_factory):
    """A service with a token and two weeks of a few lives. Its `http` is the operator."""
    folder = tmp_path_factory.mktemp("desk")
    asyncio.run(_live_until_now(folder / "coach.db"))
    with Service(folder, token=TOKEN) as service:
        yield service


@pytest.fixture
def name(request):
    """A subject that no other test has."""
    return f"~{request.node.name[:200]}"
