"""The coach's routes of the API."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from handrail.handlers.live.flags import Flag
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.today import Today
from handrail.service.shapes import json_response
from handrail.service.subjects import Subject
from handrail.service.worker import Asking

router = APIRouter()


@router.get("/v1/subjects/{subject}/today", response_model=Today, tags=["subjects"])
async def get_today(worker: ThisWorker, name: Subject) -> Response:
    """All that a screen for the person's day needs."""
    return json_response(await worker.controller.today(name))


@router.get("/v1/flags", response_model=list[Flag], tags=["operations"])
async def get_flags(
    worker: ThisWorker,
    caller: Asking,
    subject: Annotated[str | None, Query(description="Only this subject's.")] = None,
) -> Response:
    """The open flags: most urgent first, and then the newest. For the operator only."""
    caller.require_operator()
    return json_response(await worker.controller.flags(subject))
