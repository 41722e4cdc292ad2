"""POST /v1/signals. Signals are checked once, by the engine."""

import asyncio
from typing import Any

from pydantic_core import to_json

from handrail.service import limits
from handrail.service.access import Caller
from handrail.service.bodies import parse_json
from handrail.service.limits import Claim
from handrail.service.refusals import Refusal, refusal_for
from handrail.service.site import this_site
from handrail.service.worker import Worker

PATH = "/v1/signals"


async def answer(
    worker: Worker, caller: Caller, claim: Claim, body: bytes, request_id: str
) -> bytes:
    sent = parse_json(body)
    if not isinstance(sent, list):
        claim.take(limits.SIGNALS)
        return to_json(await _send(worker, caller, sent))
    if len(sent) > limits.SIGNALS_IN_A_LIST:
        raise Refusal(413, "too_large", f"a list may hold {limits.SIGNALS_IN_A_LIST:,} signals")
    claim.take(limits.SIGNALS, len(sent))
    return to_json(await _send_all(worker, caller, sent, request_id))


def _may_send(caller: Caller, kind: str) -> bool:
    """A machine's signals may approve or release, so a subject has only those it was given."""
    site = this_site()
    allowed = site.built_in_signals if caller.signals is None else caller.signals
    return kind in allowed and kind not in site.operators_signals


async def _send(worker: Worker, caller: Caller, signal: Any) -> dict[str, Any]:
    try:
        if caller.subject is not None and isinstance(signal, dict):
            caller.require(signal.setdefault("subject", caller.subject))
            if not _may_send(caller, str(signal.get("type"))):
                kind = (await worker.runtime.parse(signal)).type  # a mistyped one gets its hint
                raise Refusal(403, "forbidden", f"type: this token cannot send {kind}", "type")
        effects, status = await worker.engine.send(signal)
    except Exception:
        worker.metrics.refused.inc()
        raise
    worker.metrics.accepted.inc()
    return {"effects": effects, "status": status}


async def _send_all(
    worker: Worker, caller: Caller, signals: list[Any], request_id: str
) -> list[dict[str, Any]]:
    known = worker.runtime.program.signals
    if any(isinstance(each, dict) and str(each.get("type")) not in known for each in signals):
        await worker.program()  # or those of a new type would wait for it, and be overtaken
    # Tasks start in this order, and the engine keeps the order of a subject's signals.
    outcomes = await asyncio.gather(
        *(_send(worker, caller, signal) for signal in signals), return_exceptions=True
    )
    # A failed commit gives all its signals the same error, which is logged once.
    errors = {each for each in outcomes if isinstance(each, BaseException)}
    bodies = {error: refusal_for(error, request_id).body() for error in errors}
    return [bodies[each] if isinstance(each, BaseException) else each for each in outcomes]
