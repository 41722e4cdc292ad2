"""`Controller.on`, a durable consumer of one event."""

import asyncio
import threading

from handrail import SyncController
from tests.machines.definitions import APPROVAL


def over_budget(subject):
    return {"subject": subject, "type": "tool_called", "cost": 60}


async def test_events_come_in_order_and_once_acknowledged_never_again(opened):
    async with opened(APPROVAL) as coach:
        await coach.send(over_budget("before"))
    asked = []
    for subjects in (["a", "b"], ["c"]):
        async with opened() as coach:

            @coach.on("ask_human")
            async def ask(event):
                asked.append(event.subject)

            for subject in subjects:
                await coach.send(over_budget(subject))
    assert asked == ["before", "a", "b", "c"]


async def test_one_that_raises_is_called_again_and_holds_up_nobody_else(opened, capfd):
    coach, calls, done = opened(APPROVAL), [], asyncio.Event()

    @coach.on("ask_human")
    async def ask(event):
        calls.append(event.subject)
        if event.subject == "a" and calls.count("a") < 3:
            raise RuntimeError("a secret")
        await coach.send({"subject": event.subject, "type": "approved", "by": "test"})
        if event.subject == "a":
            done.set()

    async with coach, asyncio.timeout(30):
        await asyncio.gather(coach.send(over_budget("a")), coach.send(over_budget("b")))
        await done.wait()
        assert (await coach.status("a")).machines["approval"].state == "working"
    assert calls == ["a", "b", "a", "a"]
    logged = "".join(capfd.readouterr())
    assert "event_not_handled" in logged
    assert "a secret" not in logged


async def test_what_was_not_handled_comes_again_after_a_restart(opened):
    async with opened(APPROVAL) as coach:
        coach.on("ask_human")(lambda event: 1 / 0)
        step = await coach.send(over_budget("a"))
    seen = []
    async with opened() as coach:
        coach.on("ask_human")(seen.append)
    assert seen == [step.effects[-1]]


async def test_a_mistyped_event_is_pointed_out(in_memory, capfd):
    async with in_memory(APPROVAL) as coach:
        coach.on("ask_humen")(print)
    assert "did you mean 'ask_human'" in "".join(capfd.readouterr())


def test_without_asyncio():
    coach, done = SyncController(":memory:", machines=[APPROVAL]), threading.Event()

    @coach.on("ask_human")
    def ask(event):
        coach.send({"subject": event.subject, "type": "approved", "by": "test"})
        done.set()

    with coach:
        coach.send(over_budget("a"))
        assert done.wait(30)
        assert coach.status("a").machines["approval"].state == "working"
