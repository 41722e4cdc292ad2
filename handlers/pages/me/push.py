"""The routes by which a browser asks for notifications, and stops them."""

import time

from fastapi import APIRouter, Response

from handrail.handlers.notifying import courier
from handrail.handlers.pages.me.visit import ThisVisit
from handrail.handlers.storage import push
from handrail.persistence import consumers
from handrail.persistence.store import Transaction
from handrail.service.pages import Form
from handrail.service.pages.visitors import ThisDoor
from handrail.service.refusals import invalid
from handrail.service.shapes import json_response

router = APIRouter(prefix="/me/push")


@router.get("")
async def get_public_key(visit: ThisVisit) -> Response:
    return json_response({"key": courier.public_key(await courier.signer(visit.runtime))})


@router.post("")
async def post_device(visit: ThisVisit, door: ThisDoor, form: Form) -> Response:
    device = push.Device(*(form.get(name, "") for name in push.Device._fields))
    if not courier.is_known_service(device.endpoint):
        raise invalid("endpoint", "is not at a known push service")
    if not courier.has_sound_keys(device):
        raise invalid("p256dh", "is not a browser's key, or auth is not its secret")
    await visit.controller.status(visit.subject)  # or erasing would not find the device
    session = visit.session and door.sessions.digest(visit.session)

    def add(tx: Transaction) -> None:
        if not push.any_device(tx) and not consumers.start_at_end(tx, courier.CONSUMER):
            consumers.skip_to_end(tx, courier.CONSUMER)
        push.add_device(tx, visit.subject, device, session, time.time())

    await visit.runtime.write(add)
    return Response(status_code=204)


@router.post("/off")
async def post_off(visit: ThisVisit, form: Form) -> Response:
    endpoint = form.get("endpoint", "").replace("\0", "")
    await visit.runtime.write(lambda tx: push.remove_device(tx, visit.subject, endpoint))
    return Response(status_code=204)
