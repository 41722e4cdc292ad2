"""Takes notifications from the outbox to people's browsers, by Web Push."""

import asyncio
import base64
import os
import re
import time
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from pydantic_core import to_json

from handrail.engine import runtime_of
from handrail.fsm.errors import StoreError
from handrail.handlers.controller import Controller
from handrail.handlers.model.effects import Message
from handrail.handlers.storage import push
from handrail.handlers.storage.push import Device
from handrail.log import logger
from handrail.persistence.outbox import position_of
from handrail.persistence.store import Transaction
from handrail.runtime import archive
from handrail.runtime.runtime import Runtime

CONSUMER = "web-push"
KNOWN_SERVICES = (
    "https://fcm.googleapis.com https://jmt17.google.com https://updates.push.services.mozilla.com "
    "https://*.push.apple.com https://*.notify.windows.com"
)
MOST_BYTES = 1500  # of text; a push holds 4,096, and JSON can double its size
AT_ONCE = 16
WAITS = (0, 2, 20, 60)  # seconds before each attempt
IDLE_SECONDS = 1

_ENDPOINT = re.compile(r"(https?://[a-z0-9.-]+(?::[0-9]+)?)/[!-\[\]-~]{0,2000}")


def is_known_service(endpoint: str) -> bool:
    """A person chooses the address, so anywhere else would let them aim this server's requests."""
    known = (os.environ.get("HANDRAIL_PUSH_SERVICES") or KNOWN_SERVICES).split()
    found = _ENDPOINT.fullmatch(endpoint)
    return found is not None and any(fnmatchcase(found[1], origin) for origin in known)


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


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

    return _encoded(key.public_key.public_bytes(Encoding.X962, PublicFormat.UncompressedPoint))


async def _post(device: Device, message: Message, key: Any, seconds: int) -> int:
    """The push service's status, or 503 if it could not be reached."""
    import aiohttp
    from pywebpush import WebPushException, webpush_async

    async def stay_there(request: Any, handler: Any) -> Any:
        response = await handler(request)
        if 300 <= response.status < 400:  # a redirect could lead anywhere
            raise WebPushException("redirected", response)
        return response

    text = message.text.encode()[:MOST_BYTES].decode(errors="ignore")
    keys: dict[str, str | bytes] = {"p256dh": device.p256dh, "auth": device.auth}
    try:
        async with aiohttp.ClientSession(middlewares=[stay_there]) as session:
            await webpush_async(
                {"endpoint": device.endpoint, "keys": keys},
                to_json({"id": message.id, "text": text}).decode(),
                vapid_private_key=key,
                vapid_claims={"sub": os.environ.get("HANDRAIL_PUSH_CONTACT") or _NOBODY},
                timeout=10,
                ttl=seconds,
                headers={"Urgency": "high" if "safety" in message.tags else "normal"},
                aiohttp_session=session,
            )
    except WebPushException as error:
        return int(getattr(error.response, "status", 400))
    except (aiohttp.ClientError, TimeoutError):
        return 503
    return 201


_NOBODY = "mailto:nobody@example.com"


def _still_wanted(
    tx: Transaction, runtime: Runtime, message: Message, device: Device
) -> Message | None:
    """The person may have paused, or signed out, since the last attempt."""
    position = position_of(tx, message.id)
    if position is None or device not in push.devices_of(tx, message.subject, time.time()):
        return None
    fresh = archive.read_one(tx, runtime.programs, runtime.now(), position)
    return fresh if isinstance(fresh, Message) else None


async def _carry(
    runtime: Runtime, message: Message, device: Device, turns: asyncio.Semaphore
) -> None:
    try:
        for wait in WAITS:
            await asyncio.sleep(wait)
            async with turns:
                fresh = await runtime.read(lambda tx: _still_wanted(tx, runtime, message, device))
                if fresh is None or not is_known_service(device.endpoint):
                    return
                seconds = max(0, int(fresh.expires_at.timestamp() - runtime.now()))
                status = await _post(device, fresh, await signer(runtime), seconds)
            if status in (404, 410):
                await runtime.write(
                    lambda tx: push.remove_device(tx, message.subject, device.endpoint)
                )
            if status != 429 and status < 500:
                break
        if status >= 300:
            logger().warning("push_failed", status=status)
    except Exception as error:  # by its type alone, since its text may hold the address
        logger().warning("push_failed", error=type(error).__name__)


async def deliver(controller: Controller) -> None:
    """Runs until it is cancelled. It reads nothing until some browser has subscribed."""
    runtime, turns = runtime_of(controller), asyncio.Semaphore(AT_ONCE)
    async with asyncio.TaskGroup() as carrying:
        while runtime.is_open:
            try:
                if await runtime.read(push.any_device):
                    async for effect in controller.effects(CONSUMER):
                        if isinstance(effect, Message) and effect.channel == "notification":
                            find = partial(push.devices_of, subject=effect.subject, now=time.time())
                            devices = await runtime.read(find)
                            await controller.ack(CONSUMER, effect.id)
                            for device in devices:
                                carrying.create_task(_carry(runtime, effect, device, turns))
            except StoreError:
                pass  # the timers already report a database that is away
            await asyncio.sleep(IDLE_SECONDS)
