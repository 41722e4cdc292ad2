import asyncio
import traceback

import pytest

from handrail import Controller
from handrail.engine import runtime_of
from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence import postgres
from tests.postgres.cluster import PASSWORD


def request(number):
    return {"type": "task_requested", "task": "walk", "id": str(number)}


def shown(caught):
    return "".join(traceback.format_exception(caught.value))


async def test_a_controller_rides_out_restarts(cluster, monkeypatch):
    async with Controller(cluster.url) as coach:
        answers = asyncio.Queue()

        async def follow():
            async for effect in coach.effects("follower"):
                if effect.kind == "answer":
                    answers.put_nowait(effect.id)

        following = asyncio.create_task(follow())
        steps = [await coach.send(request(1))]
        await asyncio.gather(*(coach.status() for _ in range(20)))  # fills the pool

        await asyncio.to_thread(cluster.restart)
        steps.append(await coach.send(request(2)))

        # The server's own setting would have lost that last commit.
        await asyncio.to_thread(cluster.crash)
        with monkeypatch.context() as patch:
            patch.setattr(postgres, "CONNECT_SECONDS", 0.5)
            with pytest.raises(BusyError, match="out of reach") as during:
                await coach.send(request(3))
        with pytest.raises(BusyError, match=r"cannot be reached.*refused") as at_opening:
            await Controller(cluster.url).open()
        assert PASSWORD not in shown(during) + shown(at_opening)

        await asyncio.to_thread(cluster.start)
        steps.append(await coach.send(request(4)))
        assert [signal["id"] for signal in await coach.export()] == ["1", "2", "4"]
        expected = [e.id for step in steps for e in step.effects if e.kind == "answer"]
        assert len(expected) == 3
        assert [await asyncio.wait_for(answers.get(), 30) for _ in expected] == expected
    await following


async def test_the_servers_settings_and_refusals(cluster):
    async with Controller(cluster.url) as coach:
        sql = "SELECT to_timestamp(0.5), ?::float8, current_setting('synchronous_commit')"
        rows = await runtime_of(coach).read(lambda tx: tx.execute(sql, (1736154000.123456,)))
        assert rows == [("1970-01-01T00:00:00.500Z", 1736154000.123456, "on")]
    for url, cause in [
        (cluster.url.replace(PASSWORD, PASSWORD + "-not"), "password authentication failed"),
        (cluster.url + "_missing", "does not exist"),
    ]:
        with pytest.raises(StoreError, match=cause) as caught:
            await Controller(url).open()
        assert not isinstance(caught.value, BusyError)
        assert PASSWORD not in shown(caught)
