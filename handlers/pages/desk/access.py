"""Inviting a person, and taking their access away."""

from fastapi import APIRouter, Depends, Request, Response

from handrail.handlers.pages.desk.frame import Frame, link, pages
from handrail.handlers.pages.invitations import require_token
from handrail.handlers.pages.worker import ThisWorker
from handrail.persistence.subjects import origin_of
from handrail.service import passes
from handrail.service.pages import Form, at, see_other
from handrail.service.pages.forms import id_of
from handrail.service.pages.visitors import ThisDoor

router = APIRouter()


@router.post("/invite", dependencies=[Depends(require_token)])
async def invite(
    request: Request, worker: ThisWorker, frame: Frame, door: ThisDoor, form: Form, name: str = ""
) -> Response:
    subject, seed = name or form.get("name", "").strip(), door.sessions.digest(id_of(form))
    path, origin = await worker.runtime.write(
        lambda tx: (passes.invite(tx, subject, seed=seed), origin_of(tx, subject))
    )
    # Behind a proxy, only the browser knows the service's public address.
    address = request.headers.get("origin", "")
    address = address if "://" in address else f"{request.url.scheme}://{request.url.netloc}"
    values = {"url": address + at(path), "is_known": origin is not None}
    return pages.render(
        "invited.html", **frame, **values, name=subject, days=passes.INVITATION_DAYS
    )


@router.post("/revoke")
async def revoke(worker: ThisWorker, _: Frame, name: str) -> Response:
    await worker.runtime.write(lambda tx: passes.revoke(tx, name))
    is_known = await worker.runtime.read(lambda tx: origin_of(tx, name))
    return see_other(
        link("/subject", name=name, said="revoked") if is_known else link(said="revoked")
    )
