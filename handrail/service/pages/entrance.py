"""The ways in and out: `/`, signing in with a token, and signing out."""

import re
import time

from fastapi import APIRouter, Request, Response

from handrail.persistence.access import Pass, PassKind
from handrail.service import limits
from handrail.service.pages.errors import notice, sign_in_page
from handrail.service.pages.rendering import SHARED, Form, see_other
from handrail.service.pages.visitors import COOKIE, ThisDoor, Visiting, Visitor
from handrail.service.site import at, this_site
from handrail.service.worker import ThisWorker

_OWN_PATH = re.compile(r"/[a-z]+(?:[/?][!-~]*)?")

router = APIRouter()
SHARED.serve_files(router, "/files")


@router.api_route("/", methods=["GET", "HEAD"])
async def get_home(visitor: Visiting) -> Response:
    own, limited = this_site().homes
    return see_other("/desk" if visitor.subject is None else own if visitor.person else limited)


async def end_session(worker: ThisWorker, door: ThisDoor, visitor: Visitor) -> None:
    if secret := visitor.secret:
        await worker.runtime.write(lambda tx: door.sessions.end(tx, secret))


def set_cookie(request: Request, to: Response, name: str, value: str, seconds: int | None) -> None:
    # Behind a proxy, only the browser knows that it is on TLS.
    on_tls = request.headers.get("origin", "").startswith("https:")
    # Lax, so that a link in a notification finds the person signed in.
    to.set_cookie(
        name, value, seconds, path=at("") or "/", secure=on_tls, httponly=True, samesite="lax"
    )


def enter(request: Request, path: str, secret: str, seconds: int | None = None) -> Response:
    set_cookie(request, response := see_other(path), COOKIE, secret, seconds)
    return response


@router.get("/sign-in")
async def get_sign_in(request: Request, worker: ThisWorker) -> Response:
    return sign_in_page(request, "/") if worker.keys else see_other("/")


@router.post("/sign-in")
async def sign_in(
    request: Request, worker: ThisWorker, door: ThisDoor, visitor: Visiting, form: Form
) -> Response:
    """Trades a token for a session, which lasts no longer than the token."""
    if worker.keys is None:
        return see_other("/")
    wanted = form.get("next", "/")
    caller = await door.holder_of(form.get("token", "").strip().encode())
    if caller is None:
        return sign_in_page(request, wanted, wrong=True)
    kind: PassKind = "token" if caller.signals is None else "report"
    given = Pass(kind, caller.subject, min(caller.expires_at, time.time() + limits.SESSION_SECONDS))
    await end_session(worker, door, visitor)
    secret = await worker.runtime.write(lambda tx: door.sessions.begin(tx, given))
    homes = this_site().homes
    is_theirs = wanted.startswith(("/desk", homes[1]) if caller.subject is None else homes[1])
    allowed = is_theirs and _OWN_PATH.fullmatch(wanted)
    return enter(request, wanted if allowed else "/", secret)


@router.post("/sign-out")
async def sign_out(
    worker: ThisWorker, door: ThisDoor, visitor: Visiting, own: bool = False
) -> Response:
    """`own`: from a person's page, whose session may have ended already."""
    await end_session(worker, door, visitor)
    response = see_other("/sign-out" if visitor.person or own else "/")
    response.delete_cookie(COOKIE, path=at("") or "/")
    return response


@router.get("/sign-out")
async def get_signed_out(request: Request, visitor: Visiting) -> Response:
    return see_other("/") if visitor.secret else notice(request, "signed_out", 200)
