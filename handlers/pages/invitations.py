"""Signing a person in by a link."""

from fastapi import APIRouter, Depends, Request, Response

from handrail.service.pages.entrance import end_session, enter
from handrail.service.pages.errors import notice
from handrail.service.pages.rendering import see_other
from handrail.service.pages.visitors import ThisDoor, Visiting, Visitor
from handrail.service.passes import DAY, INVITATION_PATH, invited
from handrail.service.refusals import Refusal
from handrail.service.worker import ThisWorker

# As long as browsers allow. The server decides when the session ends.
PERSONS_COOKIE_SECONDS = 400 * DAY


async def require_token(worker: ThisWorker) -> None:
    if worker.keys is None:
        cause = "with no HANDRAIL_TOKEN, whoever is invited could read everybody's words"
        raise Refusal(403, "no_token", f"no invitation is made or accepted: {cause}")


router = APIRouter(dependencies=[Depends(require_token)])


@router.get(INVITATION_PATH + "/{code}")
async def get_invitation(
    request: Request, worker: ThisWorker, visitor: Visiting, code: str
) -> Response:
    """Only a button, since chat apps open a link to preview it, and would use it up."""
    if await worker.runtime.read(lambda tx: invited(tx, code)) is None:
        return _spent(request, visitor)
    return notice(request, "welcome_instead" if visitor.secret else "welcome", 200, post=True)


@router.post(INVITATION_PATH + "/{code}")
async def accept_invitation(
    request: Request, worker: ThisWorker, door: ThisDoor, visitor: Visiting, code: str
) -> Response:
    secret = None
    if await worker.runtime.read(lambda tx: invited(tx, code)):  # a guess takes no write lock
        secret = await worker.runtime.write(lambda tx: door.sessions.accept(tx, code))
    if secret is None:
        return _spent(request, visitor)
    await end_session(worker, door, visitor)
    return enter(request, "/me", secret, PERSONS_COOKIE_SECONDS)


def _spent(request: Request, visitor: Visitor) -> Response:
    """People go back to the link that they were sent, to find their page again."""
    return see_other("/me") if visitor.secret and visitor.person else notice(request, "spent", 410)
