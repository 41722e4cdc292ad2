"""The live dashboard: the long-range report, with links to the other pages."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import HTMLResponse

from handrail.fsm.fields import check_name
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of
from handrail.runtime.ledger import unknown_subject
from handrail.service import limits
from handrail.service.pages import Reader
from handrail.service.worker import Room, ThisWorker

PATH = "/dashboard"

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}
_SIGN_OUT = (
    '<form method="post" style="text-align: center; margin: 2rem">'
    '<button name="sign_out" value="yes" style="font: inherit">Sign out</button></form>'
)

router = APIRouter(tags=["operations"])


@router.get(PATH, response_class=HTMLResponse)
async def get_dashboard(
    request: Request,
    worker: ThisWorker,
    caller: Reader,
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
