"""The live dashboard: the long-range report, with links to the other pages."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.responses import HTMLResponse

from handrail.handlers.live import flags
from handrail.handlers.pages.desk.frame import link
from handrail.handlers.pages.desk.roster import Roster, grouped, roster_of
from handrail.handlers.reports.audience import Audience
from handrail.persistence.store import Transaction
from handrail.service import limits
from handrail.service.pages import Reader, Visiting, at
from handrail.service.pages.visitors import Visitor
from handrail.service.worker import Room, ThisWorker

PATH = "/dashboard"

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}

router = APIRouter(tags=["operations"])


@router.get(PATH, response_class=HTMLResponse)
async def get_dashboard(
    request: Request,
    worker: ThisWorker,
    caller: Reader,
    visitor: Visiting,
    room: Room,
    subject: Annotated[str | None, Query(description="Only this subject.")] = None,
    page: Annotated[int, Query(ge=1, description="Of a large cohort, this hundred.")] = 1,
) -> Response:
    """The dashboard as it stands now. A subject's token gets that subject's alone."""
    subject = caller.narrow(subject)

    def draw(tx: Transaction) -> str:
        # Slow to load, so not on the loop.
        from handrail.handlers.reports.build import SAMPLE, Page, build
        from handrail.handlers.reports.dashboard import Site, render

        now = worker.runtime.now()
        page_of = _at_the_desk if visitor.subject is None else None
        everyone = [] if subject is not None else _by_urgency(tx, roster_of(request), now)
        audience = Audience.PERSON if visitor.subject and visitor.person else Audience.OPERATOR
        site = Site(_way_back(visitor, subject), bool(visitor.secret), page_of)
        part = Page.of(tx, everyone, page) if len(everyone) > SAMPLE else None
        report = build(tx, now=now, subject=subject, page=part)
        return render(tx, report, audience, site=site, page=part)

    room.take(limits.DASHBOARDS)
    async with worker.drawing:
        return HTMLResponse(await worker.read_at_length(draw), headers=_PAGE_HEADERS)


def _by_urgency(tx: Transaction, roster: Roster, now: float) -> list[str]:
    """Those who are coached or flagged, in the desk's order."""
    groups = grouped(roster.read(tx), flags.listed(tx, None), now).values()
    found = (each for group in groups for each in group)
    return [each.glance.subject for each in found if each.glance.is_person or each.flags]


def _way_back(visitor: Visitor, subject: str | None) -> str | None:
    if visitor.subject is not None:
        return at("/me") if visitor.person else None
    return _at_the_desk(subject) if subject else at(link())


def _at_the_desk(subject: str) -> str:
    return at(link("/subject", name=subject))
