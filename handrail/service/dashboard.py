"""The live dashboard, and signing in to it."""

import time
from typing import Annotated
from urllib.parse import parse_qs

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import HTMLResponse, RedirectResponse
from starlette.types import Receive, Scope

from handrail.fsm.fields import check_name
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of
from handrail.runtime.ledger import unknown_subject
from handrail.service import limits
from handrail.service.access import COOKIE, Headers, Keys, require_same_origin
from handrail.service.bodies import read_body
from handrail.service.limits import Claim
from handrail.service.worker import Asking, Room, ThisWorker

PATH = "/dashboard"

_FORM = b"application/x-www-form-urlencoded"
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}
_SIGN_IN = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<link rel="icon" href="data:,">
<title>Sign in to Handrail</title>
<style>
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 22rem; margin: 18vh auto; padding: 0 1rem }
input, button { font: inherit; box-sizing: border-box; width: 100%; padding: .5rem }
input { margin: .25rem 0 1rem }
</style>
<main>
<h1>Handrail</h1>
<!-- notice -->
<form method="post">
<label for="token">Token</label>
<input id="token" name="token" type="password" autocomplete="current-password" required autofocus>
<button>Sign in</button>
</form>
</main>
</html>
"""
_WRONG = '<p role="alert">That token is wrong, or has expired.</p>'
_SIGN_OUT = (
    '<form method="post" style="text-align: center; margin: 2rem">'
    '<button name="sign_out" value="yes" style="font: inherit">Sign out</button></form>'
)

router = APIRouter(tags=["operations"])


@router.get(PATH, response_class=HTMLResponse)
async def get_dashboard(
    request: Request,
    worker: ThisWorker,
    caller: Asking,
    room: Room,
    subject: Annotated[str | None, Query(description="Only this subject.")] = None,
) -> Response:
    """The dashboard as it stands now. A subject's token gets that subject's alone."""
    if (subject := caller.narrow(subject)) is not None:
        check_name("subject", subject)

    def draw(tx: Transaction) -> str:
        from handrail.reports.dashboard import dashboard_html  # slow to load: not on the loop

        if subject and origin_of(tx, subject) is None:
            raise unknown_subject(subject)
        return dashboard_html(tx, now=worker.runtime.now(), subject=subject)

    room.take(limits.DASHBOARDS)
    async with worker.drawing:
        page = await worker.read_at_length(draw)
    if worker.keys and "authorization" not in request.headers:
        before, end, rest = page.rpartition("</body>")
        page = before + _SIGN_OUT + end + rest if end else page + _SIGN_OUT
    return HTMLResponse(page, headers=_PAGE_HEADERS)


def _sign_in_page(notice: str = "") -> Response:
    headers = {**_PAGE_HEADERS, "WWW-Authenticate": 'Bearer realm="handrail"'}
    return HTMLResponse(_SIGN_IN.replace("<!-- notice -->", notice), 401, headers)


async def sign_in(keys: Keys | None, claim: Claim, scope: Scope, receive: Receive) -> Response:
    """Shows the form, or trades a token for a cookie that can read the dashboard and no more."""
    if scope["method"] != "POST" or keys is None:
        return _sign_in_page()
    headers: Headers = dict(scope["headers"])
    require_same_origin(headers)
    claim.take(limits.SIGN_INS)
    body = await read_body(headers, receive, claim, _FORM, limits.FORM_BYTES)
    form = parse_qs(body.decode(errors="replace"))
    query = scope["query_string"].decode("latin-1")
    response = RedirectResponse(f"{PATH}?{query}" if query else PATH, 303)
    if "sign_out" in form:
        response.delete_cookie(COOKIE, path=PATH)
        return response
    caller = keys.holder_of(form.get("token", [""])[0].strip().encode())
    if caller is None:
        return _sign_in_page(_WRONG)
    until = int(min(caller.expires_at, time.time() + limits.SESSION_SECONDS))
    response.set_cookie(
        COOKIE,
        keys.sign("session", caller.subject, until),
        path=PATH,
        # Behind a proxy, only the browser knows that it is on TLS.
        secure=headers.get(b"origin", b"").startswith(b"https:"),
        httponly=True,
        samesite="strict",
    )
    return response
