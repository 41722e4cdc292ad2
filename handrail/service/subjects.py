"""The routes of one subject."""

from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Depends, Header, Path, Query, Request, Response
from pydantic_core import to_json

from handrail.fsm.errors import brief, nearest
from handrail.runtime.held import unknown_subject
from handrail.service.passes import revoke
from handrail.service.refusals import Refusal, invalid
from handrail.service.shapes import json_response, page_response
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


@router.get("/v1/subjects/{subject}")
async def get_status(worker: ThisWorker, name: Subject) -> Response:
    """The subject's status, once its due timers have fired."""
    return json_response(await worker.engine.status(name))


@router.get("/v1/subjects/{subject}/history")
async def get_history(
    request: Request,
    worker: ThisWorker,
    name: Subject,
    kind: Annotated[list[str] | None, Query(max_length=32, description="Only these.")] = None,
    since: Annotated[str | None, Query(description="An ISO 8601 time or date.")] = None,
    limit: Annotated[
        int | None, Query(description="The latest so many, or the next so many.")
    ] = None,
    after: Annotated[str | None, Query(description="An effect's id, or 0 for the start.")] = None,
) -> Response:
    """The subject's effects, oldest first."""
    known = worker.runtime.kind.archive.effect_kinds
    for unknown in sorted(set(kind or ()) - set(known)):
        raise invalid("kind", f"unknown kind {brief(unknown)}; {nearest(unknown, known)}")
    history = await worker.engine.history(name, kinds=kind, since=since, limit=limit, after=after)
    is_full = after is not None and history and len(history) == limit
    return page_response(request, history, history[-1].id if is_full else None)


@router.get("/v1/subjects/{subject}/explain")
async def explain(
    worker: ThisWorker,
    name: Subject,
    at: Annotated[str | None, Query(description="A past moment, in ISO 8601.")] = None,
) -> Response:
    """Why the subject is in its state, and what would change that."""
    return json_response(await worker.engine.explain(name, at=at))


@router.get("/v1/subjects/{subject}/export", response_class=Response)
async def export(
    worker: ThisWorker,
    name: Subject,
    accept: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """Every signal of the subject, words included: JSON Lines, or an array if JSON is asked for."""
    signals = await worker.engine.export(name)
    if accept.startswith("application/json"):
        return json_response(signals)
    return Response(b"".join(to_json(signal) + b"\n" for signal in signals), media_type=JSON_LINES)


@router.delete("/v1/subjects/{subject}", status_code=204)
async def erase(worker: ThisWorker, caller: Asking, name: Subject) -> None:
    """Removes everything about the subject, at once and for good."""
    if caller.signals is not None:  # or an agent could start its machines afresh
        raise Refusal(403, "forbidden", "a token that lists its signals cannot erase")
    if not await worker.engine.erase(name):
        raise unknown_subject(name)


@router.delete("/v1/subjects/{subject}/access", status_code=204)
async def revoke_access(worker: ThisWorker, caller: Asking, name: Subject) -> None:
    """Ends every token, session and invitation that the subject has now. Its data stays."""
    if caller.signals is not None:  # or it could end tokens that may do more than it may
        raise Refusal(403, "forbidden", "a token that lists its signals cannot revoke")
    await worker.runtime.write(lambda tx: revoke(tx, name))
