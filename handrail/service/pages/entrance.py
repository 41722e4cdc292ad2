"""The ways in and out: `/`, signing in with a token or an invitation, and signing out."""

import re
import time

from fastapi import APIRouter, Request, Response

from handrail.persistence.access import Pass, PassKind
from handrail.service import limits
from handrail.service.pages.errors import notice, sign_in_page
from handrail.service.pages.rendering import SHARED, Form, see_other
from handrail.service.pages.visitors import COOKIE, ThisDoor, Visiting, Visitor
from handrail.service.passes import DAY, INVITATION_PATH, invited
from handrail.service.worker import ThisWorker

# As long as browsers allow. The server decides when the session ends.
_PERSONS_COOKIE_SECONDS = 400 * DAY
_DESK = re.compile(r"/desk(?:[/?][!-~]*)?")
_REPORT = re.compile(r"/dashboard(?:\?[!-~]*)?")

router = APIRouter()
SHARED.serve_files(router, "/files")


@router.api_route("/", methods=["GET", "HEAD"])
async def get_home(visitor: Visiting) -> Response:
    return see_other(visitor.home)


async def _end_session(worker: ThisWorker, door: ThisDoor, visitor: Visitor) -> None:
    if secret := visitor.secret:
        await worker.runtime.write(lambda tx: door.sessions.end(tx, secret))


def _enter(request: Request, path: str, secret: str, seconds: int | None = None) -> Response:
    response = see_other(path)
    # Behind a proxy, only the browser knows that it is on TLS.
    on_tls = request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link in a notification finds the person signed in.
    response.set_cookie(COOKIE, secret, seconds, secure=on_tls, httponly=True, samesite="lax")
    return response


@router.get("/sign-in")
async def get_sign_in(request: Request, worker: ThisWorker) -> Response:
    return sign_in_page(request, "/") if worker.keys else see_other("/")


@router.post("/sign-in")
@router.post("/dashboard")
async def sign_in(
    request: Request, worker: ThisWorker, door: ThisDoor, visitor: Visiting, form: Form
) -> Response:
    """Trades a token for a session, which lasts no longer than the token."""
    if "sign_out" in form:
        return await _leave(worker, door, visitor, "/dashboard")
    if worker.keys is None:
        return see_other("/")
    wanted = form.get("next", f"{request.scope['path']}?{request.url.query}".rstrip("?"))
    caller = await door.holder_of(form.get("token", "").strip().encode())
    if caller is None:
        return sign_in_page(request, wanted, wrong=True)
    kind: PassKind = "token" if caller.signals is None else "report"
    given = Pass(kind, caller.subject, min(caller.expires_at, time.time() + limits.SESSION_SECONDS))
    await _end_session(worker, door, visitor)
    secret = await worker.runtime.write(lambda tx: door.sessions.begin(tx, given))
    allowed = _REPORT.fullmatch(wanted) or (caller.subject is None and _DESK.fullmatch(wanted))
    return _enter(request, wanted if allowed else "/", secret)


async def _leave(worker: ThisWorker, door: ThisDoor, visitor: Visitor, path: str) -> Response:
    await _end_session(worker, door, visitor)
    response = see_other(path)
    response.delete_cookie(COOKIE)
    return response


@router.post("/sign-out")
async def sign_out(worker: ThisWorker, door: ThisDoor, visitor: Visiting) -> Response:
    return await _leave(worker, door, visitor, "/sign-out" if visitor.person else "/")


@router.get("/sign-out")
async def get_signed_out(request: Request, visitor: Visiting) -> Response:
    return see_other("/") if visitor.secret else notice(request, "signed_out", 200)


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
    await _end_session(worker, door, visitor)
    return _enter(request, "/me", secret, _PERSONS_COOKIE_SECONDS)


def _spent(request: Request, visitor: Visitor) -> Response:
    """People go back to the link that they were sent, to find their page again."""
    return see_other("/me") if visitor.secret and visitor.person else notice(request, "spent", 410)
