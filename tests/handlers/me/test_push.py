import base64
import json

import http_ece
import pytest
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from handrail.handlers.notifying.courier import is_known_service
from tests.handlers.me.people import signed_in
from tests.service.running import eventually

KEY, AUTH = ec.derive_private_key(7, ec.SECP256R1()), bytes(16)
POINT = KEY.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
KEYS = {n: base64.urlsafe_b64encode(v).decode() for n, v in (("p256dh", POINT), ("auth", AUTH))}


@pytest.mark.parametrize(
    ("endpoint", "known"),
    [
        ("https://fcm.googleapis.com/fcm/send/a", True),
        ("https://web.push.apple.com/a", True),
        ("http://fcm.googleapis.com/a", False),
        ("https://fcm.googleapis.com.example/a", False),
        ("https://fcm.googleapis.com@example.test/a", False),
        ("https://example.test/.push.apple.com/a", False),
    ],
)
def test_which_addresses_are_known(endpoint, known, monkeypatch):
    monkeypatch.delenv("HANDRAIL_PUSH_SERVICES", raising=False)
    assert is_known_service(endpoint) is known


def test_a_reminder_is_pushed_only_to_devices_that_are_signed_in(service, stand_in, name):
    def subscribe(http, path, **keys):
        return http.post("/me/push", data={"endpoint": stand_in.url + path, **KEYS, **keys})

    stand_in.answers.update({"/busy": [503], "/moved": [307]})
    with signed_in(service, name, language="en") as me, signed_in(service, name) as gone:
        assert subscribe(me, "/phone", auth="short").status_code == 422
        assert subscribe(me, "0/unlisted-port").status_code == 422
        for http, path in ((me, "/busy"), (me, "/moved"), (gone, "/gone")):
            assert subscribe(http, path).status_code == 204
        gone.post("/sign-out")
        key = me.get("/me/push").json()["key"]
    habit = {"habit": "pills", "title": "Tablets", "essential": True, "remind_at": ["00:00"]}
    service.send(name, {"type": "habit_set", **habit})
    service.send(name, {"type": "snoozed", "task": "pills", "minutes": 0.01})
    eventually(lambda: len(stand_in.received.get("/busy", ())) >= 2, 20)
    headers, body = stand_in.received["/busy"][-1]
    assert (
        "Tablets" in json.loads(http_ece.decrypt(body, private_key=KEY, auth_secret=AUTH))["text"]
    )
    assert f"k={key}" in headers["Authorization"]
    assert set(stand_in.received) == {"/busy", "/moved"}
