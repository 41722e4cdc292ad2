"""The routes of one subject."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Path, Query, Response
from pydantic_core import to_json

from handrail.fsm.errors import brief, nearest
from handrail.handlers.model.effects import EFFECT_KINDS, Status
from handrail.handlers.review.explain import Explanation
from handrail.handlers.today import Today
from handrail.runtime.ledger import unknown_subject
from handrail.service.refusals import Refusal, invalid
from handrail.service.shapes import AnyEffect, json_response
from handrail.service.worker import Asking, ThisWorker

JSON_LINES = "application/x-ndjson"

router = APIRouter(tags=["subjects"])


async def _subject(
    caller: Asking, subject: Annotated[str, Path(description="Any text, percent-encoded.")]
) -> str:
    try:
        name = unquote(subject, errors="strict")
    except UnicodeDecodeError:
        raise invalid("subject", "is not percent-encoded UTF-8") from None
    caller.require(name)
    return name


Subject = Annotated[str, Depends(_subject)]


@router.get("/v1/subjects/{subject}", response_model=Status)
async def get_status(worker: ThisWorker, name: Subject) -> Response:
    """The subject's status, once its due timers have fired."""
    return json_response(await worker.controller.status(name))


@router.get("/v1/subjects/{subject}/today", response_model=Today)
async def get_today(worker: ThisWorker, name: Subject) -> Response:
    """All that a screen for the person's day needs."""
    return json_response(await worker.controller.today(name))


@router.get("/v1/subjects/{subject}/history", response_model=list[AnyEffect])
async def get_history(
    worker: ThisWorker,
    name: Subject,
    kind: Annotated[list[str] | None, Query(max_length=32, description="Only these.")] = None,
    since: Annotated[str | None, Query(description="An ISO 8601 time or date.")] = None,
    limit: Annotated[int | None, Query(description="Only the latest so many.")] = None,
) -> Response:
    """The subject's effects, oldest first."""
    for unknown in sorted(set(kind or ()) - set(EFFECT_KINDS)):
        raise invalid("kind", f"unknown kind {brief(unknown)}; {nearest(unknown, EFFECT_KINDS)}")
    history = await worker.controller.history(name, kinds=kind, since=since, limit=limit)
    return json_response(history)


@router.get("/v1/subjects/{subject}/explain", response_model=Explanation)
async def explain(
    worker: ThisWorker,
    name: Subject,
    at: Annotated[str | None, Query(description="A past moment, in ISO 8601.")] = None,
) -> Response:
    """Why the subject is in its mode, and what would change that."""
    return json_response(await worker.controller.explain(name, at=at))


@router.get("/v1/subjects/{subject}/export", response_class=Response)
async def export(
    worker: ThisWorker,
    name: Subject,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Every signal of the subject, words included: JSON Lines, or an array if JSON is asked for."""
    signals = await worker.controller.export(name)
    if accept.startswith("application/json"):
        return json_response(signals)
    return Response(b"".join(to_json(signal) + b"\n" for signal in signals), media_type=JSON_LINES)


@router.delete("/v1/subjects/{subject}", status_code=204)
async def erase(worker: ThisWorker, caller: Asking, name: Subject) -> None:
    """Removes everything about the subject, at once and for good."""
    if caller.signals is not None:  # or an agent could start its machines afresh
        raise Refusal(403, "forbidden", "a token that lists its signals cannot erase")
    if not await worker.controller.erase(name):
        raise unknown_subject(name)
