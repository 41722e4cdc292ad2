"""The desk's first page: who needs someone, and who has been invited."""

import asyncio
import re
import time
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from handrail.fsm.errors import StoreError
from handrail.handlers.pages.desk.frame import Frame, pages
from handrail.handlers.pages.desk.roster import Group, grouped, roster_of
from handrail.handlers.pages.searching import folded
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.storage.desk import flag_owners, invited
from handrail.persistence.store import Transaction

FIRST_FEW, PAGE = 20, 100

_PART_OF_AN_ID = re.compile(r"[0-9a-f-]{4,}")

router = APIRouter()


@router.get("")
async def get_today(
    request: Request,
    worker: ThisWorker,
    frame: Frame,
    q: Annotated[str, Query(max_length=256)] = "",
    group: Group | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    roster, wanted = roster_of(request), folded(q.strip())
    flags, flags_failed = [], None
    try:
        flags = await worker.controller.flags()
    except StoreError as error:  # the moods may still be readable
        flags_failed = str(error)

    def owners(tx: Transaction) -> set[str]:
        """A page to a phone names only the flag, so its id finds the person too."""
        return flag_owners(tx, wanted) if _PART_OF_AN_ID.fullmatch(wanted) else set()

    everyone, waiting, named = await worker.read_at_length(
        lambda tx: (roster.read(tx), invited(tx, time.time()), owners(tx))
    )
    glances = [g for g in everyone if wanted in folded(g.subject) or g.subject in named]
    groups = await asyncio.to_thread(grouped, glances, flags, frame["now"], bool(wanted))
    waiting = [each for each in waiting if wanted in folded(each.subject)]
    start, size = ((page - 1) * PAGE, PAGE) if group else (0, FIRST_FEW)
    return pages.render(
        "today.html",
        **{**frame, "q": q.strip()},
        groups=groups | {"invited": waiting},
        only=group,
        page=page,
        start=start,
        size=size,
        people=sum(each.is_person for each in everyone),
        total=len(everyone),
        found=len({each.subject for each in glances} | {each.subject for each in waiting}),
        flags_failed=flags_failed,
    )
