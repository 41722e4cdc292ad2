"""The coach's routes of the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from handrail.handlers.live.flags import URGENCIES, Flag
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.today import Today
from handrail.service.refusals import invalid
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
    flags = _following(await worker.controller.flags(subject), after)
    last = flags[limit - 1] if limit and flags[limit:] else None
    return page_response(request, flags[:limit], last and f"{last.flag}~{_rank(last)}")


def _rank(flag: Flag) -> str:
    """It sorts as the flags do."""
    return f"{URGENCIES.index(flag.urgency)}{10**16 - round(flag.raised_at.timestamp() * 1e6):016}"


def _following(flags: list[Flag], after: str) -> list[Flag]:
    """A cursor holds its flag's rank, so it keeps its place when that flag closes or rises."""
    name, _, rank = after.partition("~")
    for position, flag in enumerate(flags, 1):
        if flag.flag == name and rank in ("", _rank(flag)):
            return flags[position:]
    if after and not rank.isdigit():
        raise invalid("after", "no open flag has this id; follow the Link header instead")
    return [flag for flag in flags if _rank(flag) >= rank] if after else flags
