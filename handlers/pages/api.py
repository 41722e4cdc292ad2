"""The coach's routes of the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from handrail.handlers.live.flags import Flag
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.today import Today
from handrail.service.shapes import json_response, page_response
from handrail.service.subjects import Subject
from handrail.service.worker import Asking

router = APIRouter()


@router.get("/v1/subjects/{subject}/today", response_model=Today, tags=["subjects"])
async def get_today(worker: ThisWorker, name: Subject) -> Response:
    """All that a screen for the person's day needs."""
    return json_response(await worker.controller.today(name))


@router.get("/v1/flags", response_model=list[Flag], tags=["operations"])
async def get_flags(
    request: Request,
    worker: ThisWorker,
    caller: Asking,
    subject: Annotated[str | None, Query(description="Only this subject's.")] = None,
    limit: Annotated[int | None, Query(ge=1, description="With none, all of them.")] = None,
    after: Annotated[str, Query(description="A flag's id, or as the Link header has it.")] = "",
) -> Response:
    """The open flags: most urgent first, and then the newest. For the operator only."""
    caller.require_operator()
    flags = await worker.controller.flags(subject, limit=limit and limit + 1, after=after)
    last = flags[limit - 1] if limit and flags[limit:] else None
    return page_response(request, flags[:limit], last and last.cursor)
