import asyncio
import base64
import logging
from datetime import timedelta

import pytest
from standardwebhooks import Webhook, WebhookVerificationError
from structlog.testing import capture_logs

from handrail import Controller, Engine
from handrail.delivery import delivery_counts, dispatcher
from handrail.engine import runtime_of
from handrail.persistence import workers
from handrail.persistence.deliveries import retry
from tests.delivery.steps import (
    NOW,
    ORDER,
    SECRET,
    ask,
    backlog,
    dispatching,
    eventually,
    place,
    webhook,
)


async def until_due(coach, clock, running):
    """Moves the clock to the next attempt, and lets it be made."""
    clock.set((await backlog(coach))[0].next_attempt_at + timedelta(milliseconds=1))
    await running.idle()


async def test_every_effect_arrives_signed_whole_and_in_order(coach, receiver, destinations):
    every = '[webhooks.app]\nurl = "http://HERE/"\nsecret = "SECRET"'
    async with dispatching(coach, destinations(every)) as running:
        for signal in (
            {"type": "task_requested", "task": "walk"},
            {"type": "identity_reading", "coherence": 0.2},
            {"type": "journal", "text": "I want to die."},
        ):
            await coach.send({"subject": 'Zoë "☂"', **signal})
            await running.idle()  # or the risk would overtake the crisis's message
    sent = await coach.history('Zoë "☂"')
    assert {"answer", "transition", "event", "message"} <= {effect.kind for effect in sent}
    assert [each.effect for each in receiver.requests] == [e.model_dump(mode="json") for e in sent]
    assert receiver.ids() == [effect.id for effect in sent]
    first = receiver.requests[0]
    assert (first.json["type"], first.json["timestamp"]) == ("answer", "2025-01-06T09:00:00Z")
    assert await backlog(coach) == []


async def test_each_secret_signs_and_no_other(coach, receiver, destinations):
    newer, other = ("whsec_" + base64.b64encode(key * 32).decode() for key in (b"n", b"o"))
    both = webhook().replace('"SECRET"', f'["SECRET", "{newer}"]')
    async with dispatching(coach, destinations(both)) as running:
        await ask(coach)
        await running.idle()
    [request] = receiver.requests
    assert Webhook(newer).verify(request.body, request.headers)["data"] == request.effect
    with pytest.raises(WebhookVerificationError):
        Webhook(other).verify(request.body, request.headers)


async def test_a_new_destination_gets_no_past_and_an_old_one_misses_nothing(
    coach, receiver, destinations
):
    await ask(coach)
    async with dispatching(coach, destinations(webhook("old"))):
        pass
    meanwhile = await asyncio.gather(*(ask(coach, f"p{n % 7}") for n in range(230)))
    both = destinations(webhook("old") + webhook("new", more='subjects = ["p1"]'))
    async with dispatching(coach, both) as running:
        mine, others = await ask(coach, "p1"), await ask(coach, "p2")
        await running.idle()
    assert sorted(receiver.ids(path="/old")) == sorted([*meanwhile, mine, others])
    assert receiver.ids("p1", "/old") == [*meanwhile[1::7], mine]
    assert receiver.ids(path="/new") == [mine]


async def test_retries_back_off_keep_order_and_hold_up_nobody_else(
    coach, clock, receiver, destinations
):
    def answer(request):
        return 500 if (request.path, request.effect["subject"]) == ("/app", "stuck") else 200

    receiver.answer = answer
    async with dispatching(coach, destinations(webhook() + webhook("other"))) as running:
        stuck = [await ask(coach, "stuck") for _ in range(3)]
        free = [await ask(coach, "free") for _ in range(3)]
        await running.idle()
        assert receiver.ids(path="/app") == free
        assert receiver.ids("stuck", "/other") == stuck
        for attempts, wait in enumerate((5, 10, 20, 40), 1):
            first, *rest = await backlog(coach, "stuck")
            assert (first.effect_id, first.state, first.error) == (stuck[0], "retrying", "HTTP 500")
            assert [each.state for each in rest] == ["waiting", "waiting"]
            assert first.attempts == attempts
            assert wait <= (first.next_attempt_at - clock.now()).total_seconds() <= wait * 1.2
            await until_due(coach, clock, running)
        assert await backlog(coach, "free") == []
        receiver.answer = lambda request: 200
        await until_due(coach, clock, running)
    assert receiver.ids("stuck", "/app") == stuck


async def test_a_destination_that_hangs_holds_up_no_other(coach, receiver, destinations):
    receiver.answer = lambda request: receiver.hang() if request.path == "/slow" else 200
    slow = webhook("slow", more="timeout_seconds = 60")
    async with dispatching(coach, destinations(slow + webhook())):
        sent = [await ask(coach, f"p{n}") for n in range(20)]
        await eventually(lambda: sorted(receiver.ids(path="/app")) == sorted(sent))
        assert receiver.ids(path="/slow") == []
        receiver.released.set()


async def test_what_is_given_up_on_is_kept_and_can_be_retried(coach, clock, receiver, destinations):
    runtime = runtime_of(coach)
    async with dispatching(coach, destinations(webhook(more="give_up_after_hours = 1"))) as running:
        receiver.answer = lambda request: 503
        first, second = await ask(coach), await ask(coach)
        await running.idle()
        while (await backlog(coach))[0].state != "failed":
            await until_due(coach, clock, running)
        failed, next_in_line = await backlog(coach)
        assert timedelta(hours=1) <= clock.now() - failed.at < timedelta(hours=2)
        assert (failed.effect_id, failed.kind, failed.next_attempt_at) == (first, "answer", None)
        assert (next_in_line.effect_id, next_in_line.attempts) == (second, 1)
        counts = await runtime.read(delivery_counts)
        assert counts == {"waiting": 0, "retrying": 1, "failed": 1, "expired": 0}
        receiver.answer = lambda request: 200
        assert await runtime.write(retry) == 2
        await running.idle()
    assert receiver.ids() == [first, second]
    assert await backlog(coach) == []


@pytest.mark.parametrize(
    ("answer", "state", "error", "wait"),
    [
        ((307, {"location": "/elsewhere"}), "retrying", "HTTP 307 (redirects are not followed)", 5),
        ((429, {"retry-after": "120"}), "retrying", "HTTP 429", 120),
        ((429, {"retry-after": "9" * 400}), "retrying", "HTTP 429", 3600),
        ((503, {"retry-after": "soon"}), "retrying", "HTTP 503", 5),
        (None, "retrying", "no answer in 1 s", 5),
        (410, "failed", "HTTP 410", None),
    ],
)
async def test_each_refusal(clock, receiver, destinations, answer, state, error, wait):
    receiver.answer = lambda request: answer or receiver.hang()
    targets = destinations(webhook(more="" if answer else "timeout_seconds = 1"))
    async with Controller(":memory:", clock=clock) as coach, dispatching(coach, targets) as running:
        await ask(coach)
        await running.idle()
        [row] = await backlog(coach)
    assert (row.state, row.error) == (state, error)
    assert wait is None or wait <= (row.next_attempt_at - clock.now()).total_seconds() <= wait * 1.2
    assert [request.path for request in receiver.requests] == ["/app"]


@pytest.mark.parametrize("change", ["pause", "expiry", "erasure", "none"])
async def test_a_message_is_checked_again_before_each_attempt(
    coach, clock, receiver, destinations, change
):
    async with dispatching(coach, destinations(webhook(kinds='["message"]'))) as running:
        await coach.send({"type": "check_in", "mood": 6})
        receiver.answer = lambda request: 500
        await coach.advance("2025-01-07T08:00:00Z")
        await running.idle()
        [briefing] = await backlog(coach)
        if change == "pause":
            await coach.send({"type": "pause"})
        elif change == "erasure":
            await coach.erase("me")
        receiver.answer = lambda request: 200
        clock.set(timedelta(hours=5 if change == "expiry" else 1))
        await running.idle()
    assert (briefing.effect_id in receiver.ids()) == (change == "none")
    kept = await runtime_of(coach).read(lambda tx: tx.select("deliveries", ("state", "error")))
    assert kept == ([("expired", "HTTP 500")] if change == "expiry" else [])


async def test_a_damaged_subject_fails_alone(coach, receiver, destinations):
    targets = destinations(webhook(kinds='["message"]'))
    async with dispatching(coach, targets):
        pass
    for subject in ("damaged", "sound"):
        await coach.send({"subject": subject, "type": "journal", "text": "I want to die."})
    damage = "UPDATE subjects SET state = ? WHERE subject = 'damaged'"
    await runtime_of(coach).write(lambda tx: tx.execute(damage, (b"\xc1",)))
    async with dispatching(coach, targets) as running:
        await running.idle()
    assert [request.effect["subject"] for request in receiver.accepted] == ["sound"]
    assert [(row.subject, row.state) for row in await backlog(coach)] == [("damaged", "retrying")]


async def test_credentials_are_sent_but_never_logged_or_stored(
    coach, receiver, destinations, caplog
):
    caplog.set_level(logging.DEBUG)
    receiver.answer = lambda request: 401
    url = webhook().replace("HERE/app", "coach:hush%40a@HERE/hush-b?token=hush-c")
    targets = destinations(url)
    with capture_logs() as events:
        async with dispatching(coach, targets) as running:
            await ask(coach)
            await running.idle()
    [request] = receiver.requests
    assert request.path == "/hush-b?token=hush-c"
    assert request.headers["authorization"] == "Basic " + base64.b64encode(b"coach:hush@a").decode()
    assert [event["event"] for event in events] == ["delivery_refused"]
    shown = f"{events} {caplog.text} {await backlog(coach)} {targets}"
    assert "hush" not in shown
    assert SECRET not in shown


async def test_several_workers_deliver_each_effect_once(
    coach, database, clock, receiver, destinations
):
    targets = destinations(webhook())
    async with Controller(database, clock=clock) as other, dispatching(other, targets) as first:
        await first.idle()
        async with dispatching(coach, targets) as second:
            sent = [await ask((coach, other)[n % 2], f"p{n % 3}") for n in range(30)]
            await asyncio.gather(first.idle(), second.idle())
            assert (first.served_elsewhere, second.served_elsewhere) == ([], ["app"])
    assert [receiver.ids(f"p{n}") for n in range(3)] == [sent[n::3] for n in range(3)]


async def test_another_worker_takes_over_from_one_that_died(
    coach, receiver, destinations, monkeypatch
):
    monkeypatch.setattr(workers, "LEASE_SECONDS", 0.4)
    await runtime_of(coach).write(lambda tx: workers.join(tx, "the dead", ["app"]))
    async with dispatching(coach, destinations(webhook())):
        sent = await ask(coach)
        await eventually(lambda: receiver.ids() == [sent])


async def test_an_attempt_cut_short_by_a_stop_is_made_again(
    coach, receiver, destinations, monkeypatch
):
    targets, tasks = destinations(webhook()), asyncio.all_tasks()
    receiver.answer = lambda request: receiver.hang()
    with monkeypatch.context() as patch:
        patch.setattr(dispatcher, "GRACE_SECONDS", 0.05)
        async with dispatching(coach, targets):
            sent = await ask(coach)
            await eventually(lambda: receiver.requests)
    await eventually(lambda: asyncio.all_tasks() <= tasks)
    receiver.answer = lambda request: 200
    async with dispatching(coach, targets) as running:
        await running.idle()
    assert (len(receiver.requests), receiver.ids()) == (2, [sent])


@pytest.mark.parametrize(
    ("answer", "wait"),
    [
        ((429, {"retry-after": "120"}), 120),
        ((503, {"retry-after": "60"}), 60),
        (502, 5),
        (410, None),
    ],
)
async def test_a_destination_that_asks_for_it_is_sent_nobodys_effects(
    coach, clock, receiver, destinations, answer, wait
):
    targets = destinations(webhook() + webhook("other"))
    receiver.answer = lambda request: answer if request.path == "/app" else 200
    async with dispatching(coach, targets) as running:
        sent = [await ask(coach, "first")]
        await running.idle()
    receiver.answer = lambda request: 200
    async with dispatching(coach, targets) as running:  # a restart does not forget it
        sent += [await ask(coach, subject) for subject in ("second", "third")]
        clock.set(timedelta(seconds=(wait or 100_000) - 1))
        await running.idle()
        assert (receiver.ids(path="/app"), len(receiver.ids(path="/other"))) == ([], 3)
        if wait is None:
            await runtime_of(coach).write(retry)
        clock.set(timedelta(seconds=wait or 0))
        await running.idle()
    assert sorted(receiver.ids(path="/app")) == sorted(sent)


async def test_waits_that_began_in_a_leap_end_when_the_clock_comes_back(
    clock, receiver, destinations
):
    engine, year = Engine(":memory:", machines=[ORDER], clock=clock), timedelta(days=365)
    engine.work("charge")(lambda job: {"receipt": "r"} if job.attempt > 1 else 1 / 0)
    receiver.answer = lambda request: (429, {"retry-after": "60"})
    async with engine, dispatching(engine, destinations(webhook(kinds='["job"]'))) as running:
        clock.set(year)
        job = await place(engine)
        await asyncio.gather(running.idle(), engine.advance(NOW))
        assert len(await engine.failures()) == 2
        receiver.answer = lambda request: 200
        clock.set(-year)
        await asyncio.gather(running.idle(), engine.advance(NOW))
        assert (receiver.ids(), await engine.counts("order")) == ([job.id], {"paid": 1})
