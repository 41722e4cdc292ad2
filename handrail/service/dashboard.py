"""The live dashboard: the long-range report, with links to the other pages."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from starlette.responses import HTMLResponse

from handrail.fsm.fields import check_name
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of
from handrail.runtime.ledger import unknown_subject
from handrail.service import limits
from handrail.service.desk.routes import link
from handrail.service.pages import Reader, Visiting
from handrail.service.pages.visitors import Visitor
from handrail.service.worker import Room, ThisWorker

PATH = "/dashboard"

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}
_SIGN_OUT = '<form method="post"><button name="sign_out" value="yes">Sign out</button></form>'
_NAVIGATION = """<style>
.pages { display: flex; justify-content: space-between; align-items: center }
.pages { max-width: none; margin: 0 0 1rem }
.pages button { font: inherit; padding: .4rem .6rem }
@media print { .pages { display: none } }
</style><nav class="pages" aria-label="Pages">%s</nav>"""

router = APIRouter(tags=["operations"])


@router.get(PATH, response_class=HTMLResponse)
async def get_dashboard(
    worker: ThisWorker,
    caller: Reader,
    visitor: Visiting,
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
    links = _way_back(visitor, subject) + _SIGN_OUT * bool(visitor.secret)
    page = page.replace("<body>", "<body>" + _NAVIGATION % links, 1) if links else page
    return HTMLResponse(page, headers=_PAGE_HEADERS)


def _way_back(visitor: Visitor, subject: str | None) -> str:
    if visitor.subject is not None:
        return '<a href="/me">Back to your page</a>' if visitor.person else ""
    path = link("/subject", name=subject) if subject else link()  # percent-encoded, so it is safe
    return f'<a href="{path}">Back to the desk</a>'
