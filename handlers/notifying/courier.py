"""Takes notifications from the outbox to people's browsers, by Web Push."""

import asyncio
import base64
import hashlib
import os
import re
import time
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from pydantic_core import to_json

from handrail.delivery.route import Refusal, Route, retry_after, spread_wait
from handrail.fsm.errors import InputError
from handrail.handlers.model.effects import Effect, Message
from handrail.handlers.notifying.phones import is_notification
from handrail.handlers.storage import push
from handrail.handlers.storage.push import Device
from handrail.persistence.deliveries import Delivery
from handrail.runtime.ledger import Ledger
from handrail.runtime.runtime import Runtime

CONSUMER = "web-push"
KNOWN_SERVICES = (
    "https://fcm.googleapis.com https://jmt17.google.com https://updates.push.services.mozilla.com "
    "https://*.push.apple.com https://*.notify.windows.com"
)
MOST_BYTES = 3900  # a push holds 4,096, with its encryption
MOST_TEXT_BYTES = 1500  # since JSON can double its size
FIRST_WAIT_SECONDS = 2.0
TOKEN_SECONDS = 12 * 3600

_ENDPOINT = re.compile(r"(https?://[a-z0-9.-]+(?::[0-9]+)?)/[!-\[\]-~]{0,2000}")


def is_known_service(endpoint: str) -> bool:
    """A person chooses the address, so anywhere else would let them aim this server's requests."""
    known = (os.environ.get("HANDRAIL_PUSH_SERVICES") or KNOWN_SERVICES).split()
    found = _ENDPOINT.fullmatch(endpoint)
    return found is not None and any(fnmatchcase(found[1], origin) for origin in known)


def has_sound_keys(device: Device) -> bool:
    from cryptography.hazmat.primitives.asymmetric import ec

    if not re.fullmatch(r"[\w-]{87}=? [\w-]{22}(==)?", f"{device.p256dh} {device.auth}", re.ASCII):
        return False
    try:
        point = base64.urlsafe_b64decode(device.p256dh + "=")
        ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
    except ValueError:
        return False
    return True


async def signer(runtime: Runtime) -> Any:
    """The database's VAPID key, which is made when it is first wanted."""
    from py_vapid import Vapid

    if (stored := await runtime.read(push.signing_key)) is None:
        made = Vapid()
        made.generate_keys()
        await runtime.write(lambda tx: push.offer_signing_key(tx, made.private_pem().decode()))
        stored = await runtime.read(push.signing_key) or ""
    return Vapid.from_pem(stored.encode())


def public_key(key: Any) -> str:
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    point = key.public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return base64.urlsafe_b64encode(point).rstrip(b"=").decode()


def _contact() -> str:
    """Tried at once, since a push service would refuse every push and nobody would see why."""
    if not (contact := os.environ.get("HANDRAIL_PUSH_CONTACT", "").strip()):
        return "mailto:nobody@example.com"
    from py_vapid import Vapid, VapidException

    key = Vapid()
    key.generate_keys()
    try:
        key.sign({"sub": contact, "aud": "https://example.com"})
    except VapidException:
        raise InputError(
            "HANDRAIL_PUSH_CONTACT: expected mailto: and an address, as in mailto:ops@example.org, "
            "or https:// and a host"
        ) from None
    return contact


def _payload(message: Message) -> str:
    text = message.text.encode()[:MOST_TEXT_BYTES].decode(errors="ignore")
    labels = [action.label for action in message.actions]
    while True:
        payload = to_json({"id": message.id, "text": text, "actions": labels})
        if len(payload) <= MOST_BYTES or not labels:
            return payload.decode()
        labels.pop()


def _mark(device: Device) -> str:
    return hashlib.sha256(device.endpoint.encode()).hexdigest()[:12]


class Courier(Route):
    """A row is one notification. It keeps the marks of the devices that have had it."""

    name, consumer = "push:", CONSUMER
    logged_as = ("push_failed", "push_failed")

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._contact = runtime, _contact()
        self._tokens: dict[str, tuple[float, dict[str, str]]] = {}  # by service, with their times
        self._key: Any = None
        self._session: Any = None  # shared, or each push would pay for a TLS handshake

    def wants(self, ledger: Ledger, effect: Effect, now: float) -> bool:
        is_due = is_notification(effect) and not ledger.archive.has_expired(effect, now)
        return is_due and bool(push.devices_of(ledger.tx, effect.subject, time.time()))

    def line_of(self, effect: Effect) -> str:
        return effect.id  # a device that is away must not hold up the person's others

    def fresh(self, ledger: Ledger, row: Delivery, effect: Effect, now: float) -> Any:
        """The person may have paused, or signed out, since the last attempt."""
        devices = [
            each
            for each in push.devices_of(ledger.tx, row.subject, time.time())
            if is_known_service(each.endpoint) and _mark(each) not in (row.kept or "")
        ]
        message = devices and super().fresh(ledger, row, effect, now)
        return message and (message, devices)

    async def attempt(self, row: Delivery, effect: tuple[Message, list[Device]]) -> Refusal | None:
        message, devices = effect
        tokens = [await self._token_for(each) for each in devices]
        answers = await asyncio.gather(*map(partial(self._post, message), devices, tokens))
        refusals = [each for each in answers if each]
        if not refusals:
            return None
        served = [_mark(each) for each, no in zip(devices, answers, strict=True) if not no]
        # It is tried again if any service may yet take it, after the longest wait that one asked.
        refusal = max(refusals, key=lambda each: (not each.final, each.wait))
        return refusal._replace(kept=" ".join([*(row.kept or "").split(), *served]))

    def wait_after(self, attempts: int, effect: Any, refusal: Refusal, now: float) -> float:
        return spread_wait(FIRST_WAIT_SECONDS, attempts, refusal)  # until the message expires

    async def _token_for(self, device: Device) -> dict[str, str]:
        """Push services ask that one is used again, and not signed for each push."""
        service = "/".join(device.endpoint.split("/")[:3])
        self._key, now = self._key or await signer(self._runtime), time.time()
        if not 0 <= now - self._tokens.get(service, (0.0,))[0] < TOKEN_SECONDS / 2:
            claims = {"sub": self._contact, "aud": service, "exp": int(now + TOKEN_SECONDS)}
            self._tokens[service] = now, self._key.sign(claims)
        return self._tokens[service][1]

    async def _post(
        self, message: Message, device: Device, token: dict[str, str]
    ) -> Refusal | None:
        import aiohttp
        from pywebpush import WebPushException, webpush_async

        async def stay_there(request: Any, handler: Any) -> Any:
            response = await handler(request)
            if 300 <= response.status < 400:  # a redirect could lead anywhere
                response.close()
                raise WebPushException("redirected", response)
            return response

        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[stay_there],
        )
        keys: dict[str, str | bytes] = {"p256dh": device.p256dh, "auth": device.auth}
        try:
            await webpush_async(
                {"endpoint": device.endpoint, "keys": keys},
                _payload(message),
                timeout=10,
                # With 0, a device that is asleep would never get it.
                ttl=max(1, int(message.expires_at.timestamp() - self._runtime.now())),
                headers={"Urgency": "high" if "safety" in message.tags else "normal", **token},
                aiohttp_session=self._session,
            )
        except (aiohttp.ClientError, TimeoutError):
            return Refusal("could not connect")
        except WebPushException as error:
            status = int(getattr(error.response, "status", 400))
            if status not in (404, 410):
                wait = retry_after(getattr(error.response, "headers", {}).get("Retry-After", ""))
                return Refusal(f"HTTP {status}", status != 429 and status < 500, wait)
            gone = partial(push.remove_device, subject=message.subject, endpoint=device.endpoint)
            await self._runtime.write(gone)
        return None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()
