"""What every page of the desk has. A subject's name travels in the query, where `..` stays."""

from typing import Annotated, Any
from urllib.parse import unquote, urlencode

from fastapi import Depends, Request

from handrail.fsm.calendar import ago, utc
from handrail.fsm.plurals import counted
from handrail.handlers.live.flags import TITLES
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.reports import need, wording
from handrail.service.pages import Operator, Pages, Visiting, at

NAME_COOKIE = "handrail_operator"


def link(path: str = "", **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"/desk{path}?{given}" if given else f"/desk{path}"


pages = Pages(__package__)
pages.environment.globals.update(
    link=lambda *path, **query: at(link(*path, **query)),
    TITLES=TITLES,
    MODES=wording.MODES,
    rules=need,
    utc=utc,
)
pages.environment.filters.update(
    ago=ago, counted=counted, number=wording.number, plain=wording.plain
)


async def _frame(request: Request, _: Operator, visitor: Visiting, worker: ThisWorker) -> Any:
    """Admits the operator alone."""
    return {
        "now": worker.runtime.now(),
        "signed_in": visitor.secret is not None,
        "by": unquote(request.cookies.get(NAME_COOKIE, "")),
        "said": request.query_params.get("said"),
        "q": "",
    }


Frame = Annotated[dict[str, Any], Depends(_frame)]
