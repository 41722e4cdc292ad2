import json
from datetime import timedelta

import http_ece
import pytest

from handrail import Controller, InputError
from handrail.cli import main
from handrail.engine import runtime_of
from handrail.handlers.notifying import courier
from handrail.handlers.storage import push
from handrail.persistence import consumers
from handrail.service import create_app
from tests.delivery.steps import NOW
from tests.handlers.me.test_push import AUTH, KEY, KEYS

DOSE = {"type": "habit_set", "habit": "pills", "essential": True, "remind_at": ["10:00"]}


@pytest.fixture
def serving(database, clock, receiver, monkeypatch):
    """Makes a coach with the service mounted, which knows no push service but the receiver."""
    monkeypatch.setenv("HANDRAIL_PUSH_SERVICES", f"http://{receiver.address}")

    def make():
        create_app(coach := Controller(database, clock=clock))
        return coach

    return make


async def remind(coach, receiver, *paths):
    def subscribe(tx):
        consumers.start_at_end(tx, courier.CONSUMER)
        for path in paths:
            device = push.Device(f"http://{receiver.address}{path}", **KEYS)
            push.add_device(tx, "me", device, None, 0.0)

    await coach.send(DOSE)
    await runtime_of(coach).write(subscribe)
    await coach.advance(timedelta(hours=1))


async def test_a_push_outlasts_a_restart_and_waits_as_long_as_it_is_asked(serving, receiver):
    answers = {"/busy": (429, {"retry-after": "300"}), "/gone": 410}
    receiver.answer = lambda request: answers.get(request.path, 200)
    async with serving() as coach:
        await remind(coach, receiver, "/phone", "/busy", "/gone")
        assert [(row.destination, row.error) for row in await coach.failures()] == [
            ("push:", "HTTP 429")
        ]
    assert len({each.headers["authorization"] for each in receiver.requests}) == 1
    answers.clear()
    async with serving() as coach:
        await coach.advance(timedelta(seconds=299))
        assert [each.path for each in receiver.accepted] == ["/phone"]
        await coach.advance(timedelta(seconds=62))
        [*_, message] = await coach.history(kinds=["message"])
        assert await coach.failures() == []
    assert [each.path for each in receiver.accepted] == ["/phone", "/busy"]
    payload = json.loads(
        http_ece.decrypt(receiver.accepted[1].body, private_key=KEY, auth_secret=AUTH)
    )
    assert payload["actions"] == [action.label for action in message.actions] != []


async def test_a_connection_to_a_service_is_used_again(serving, receiver):
    receiver.answer = lambda request: 503
    async with serving() as coach:
        await remind(coach, receiver, "/phone")
        await coach.advance(timedelta(seconds=10))
    assert (len(receiver.requests), len(receiver.clients)) == (3, 1)


async def test_a_push_in_its_last_second_may_still_be_kept(serving, receiver, clock):
    receiver.answer = lambda request: 503
    async with serving() as coach:
        await remind(coach, receiver, "/phone")
        [*_, message] = await coach.history(kinds=["message"])
        receiver.answer = lambda request: 200
        clock.set(message.expires_at - timedelta(seconds=0.5))
        await coach.advance(NOW)
    assert receiver.accepted[0].headers["ttl"] == "1"


def test_a_contact_that_no_service_would_take_stops_the_start(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("HANDRAIL_PUSH_CONTACT", "mailto:ops@clinic.org")
    create_app(Controller(":memory:"))
    monkeypatch.setenv("HANDRAIL_PUSH_CONTACT", "ops@clinic.org")
    with pytest.raises(InputError, match="mailto:"):
        create_app(Controller(":memory:"))
    with pytest.raises(SystemExit, match="2"):
        main(["serve", "--db", str(tmp_path / "coach.db"), "--port", "0"])
    assert "HANDRAIL_PUSH_CONTACT" in capsys.readouterr().err
