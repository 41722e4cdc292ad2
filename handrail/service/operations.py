"""The routes for whoever runs the service: tokens, deliveries, health and metrics."""

import math
import time
from contextlib import suppress
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST
from pydantic import ValidationError
from starlette.responses import PlainTextResponse

from handrail.delivery import Undelivered, undelivered
from handrail.fsm.calendar import utc
from handrail.fsm.errors import StoreError, brief, nearest
from handrail.fsm.fields import cause_of, check_name
from handrail.persistence.access import grant
from handrail.service import limits
from handrail.service.access import Caller
from handrail.service.bodies import JSON, parse_json, read_body
from handrail.service.metrics import stored_metrics
from handrail.service.refusals import Refusal, invalid
from handrail.service.shapes import Token, TokenRequest, page_response
from handrail.service.site import this_site
from handrail.service.worker import Asking, Room, ThisWorker

HEALTH_SECONDS = 2

router = APIRouter(tags=["operations"])


@router.post("/v1/tokens")
async def mint_token(request: Request, worker: ThisWorker, caller: Asking, room: Room) -> Token:
    """A token that is good for one subject, until it expires. Only the operator can mint."""
    caller.require_operator()
    if worker.keys is None:
        raise Refusal(403, "forbidden", "start the service with HANDRAIL_TOKEN to mint tokens")
    headers = dict(request.scope["headers"])
    body = await read_body(headers, request.receive, room, JSON, limits.FORM_BYTES)
    try:
        wanted = TokenRequest.model_validate(parse_json(body))
    except ValidationError as error:
        fault = error.errors()[0]
        raise invalid(str((*fault["loc"], "body")[0])[:60], cause_of(fault)) from None
    known = (await worker.program()).signals if wanted.signals else {}
    for kind in (kind for kind in wanted.signals or () if kind not in known):
        raise invalid("signals", f"unknown type {brief(kind)}; {nearest(kind, known)}")
    for kind in sorted(set(wanted.signals or ()).intersection(this_site().operators_signals)):
        raise invalid("signals", f"only the operator can send {kind}")
    subject, now = wanted.subject, time.time()
    until = math.ceil(now) + wanted.expires_in
    granted = await worker.runtime.write(lambda tx: grant(tx, subject, until, now))
    signals = None if wanted.signals is None else frozenset(wanted.signals)
    token = worker.keys.sign(Caller(subject, until, signals, granted))
    return Token(token=token, subject=subject, expires_at=utc(until))


@router.get("/v1/undelivered", response_model=list[Undelivered])
async def get_undelivered(
    request: Request,
    worker: ThisWorker,
    caller: Asking,
    subject: Annotated[str | None, Query(description="Only this subject's.")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.EFFECTS_IN_A_PAGE)] = 100,
    after: Annotated[str | None, Query(description="The last page's last `cursor`.")] = None,
) -> Response:
    """The jobs, sends and effects that are pending or have failed. For the operator only."""
    caller.require_operator()
    if subject is not None:
        check_name("subject", subject)
    rows = await worker.runtime.read(lambda tx: undelivered(tx, subject, limit, after))
    return page_response(request, rows, rows[-1].cursor if len(rows) == limit else None)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def get_health(worker: ThisWorker) -> dict[str, Literal["ok"]]:
    """200 if the database can be read and written, else 503. It needs no token."""
    if not await worker.database_works(HEALTH_SECONDS):
        raise Refusal(503, "unavailable", "the database cannot be read or written")
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(worker: ThisWorker, caller: Asking) -> Response:
    """Prometheus metrics, summed over the workers. For the operator only."""
    caller.require_operator()
    stored = []
    # The counts of failing requests matter most while the database is away.
    with suppress(StoreError):
        if await worker.database_works(HEALTH_SECONDS):
            gather = partial(stored_metrics, worker.runtime, this_site().metrics)
            stored = await worker.read_at_length(gather)
    return Response(worker.metrics.text(stored), media_type=CONTENT_TYPE_LATEST)
