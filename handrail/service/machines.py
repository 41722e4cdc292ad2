"""The routes of the users' machines. They are for the operator only."""

from functools import partial
from typing import Annotated
from urllib.parse import unquote

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from handrail.fsm.errors import brief, nearest
from handrail.runtime.finding import Found, age_of, find
from handrail.service import limits
from handrail.service.refusals import Refusal
from handrail.service.shapes import json_response, page_response
from handrail.service.worker import Asking, ThisWorker, Worker

router = APIRouter(tags=["machines"])


class InstancesPage(BaseModel):
    instances: list[Found]
    next: str | None = Field(description="Send this as `after` to read on. Null at the end.")


@router.get("/v1/machines", response_model=dict[str, dict[str, int]])
async def get_counts(worker: ThisWorker, caller: Asking) -> Response:
    """For each machine, how many instances are in each state that has any."""
    caller.require_operator()
    names = (await worker.program()).own
    return json_response({name: await worker.engine.counts(name) for name in names})


@router.get("/v1/machines/{machine}/instances", response_model=InstancesPage)
async def get_instances(
    request: Request,
    worker: ThisWorker,
    caller: Asking,
    machine: str,
    state: Annotated[str | None, Query(description="A parent matches its children.")] = None,
    older_than: Annotated[str | None, Query(description="Like 90s, 10m, 1h or 3d.")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.EFFECTS_IN_A_PAGE)] = 100,
    after: Annotated[str | None, Query(description="An earlier `next`, or a `cursor`.")] = None,
) -> Response:
    """A machine's instances, the longest wait first."""
    caller.require_operator()
    found, following = await page_of(worker, unquote(machine), state, older_than, limit, after)
    return page_response(request, {"instances": found, "next": following}, following)


async def page_of(
    worker: Worker,
    machine: str,
    state: str | None,
    older_than: str | None,
    limit: int,
    after: str | None,
    unfinished: bool = False,
) -> tuple[list[Found], str | None]:
    """Some instances, and the cursor of the next page if there is one."""
    if machine not in (known := (await worker.program()).own):
        cause = f"there is no machine named {brief(machine)}; {nearest(machine, known)}"
        raise Refusal(404, "unknown_machine", cause)
    age = age_of(older_than)
    by = None if age is None else worker.runtime.now() - age.total_seconds()
    look = partial(
        find, state=state or None, entered_by=by, after=after or None, unfinished=unfinished
    )
    found = await worker.runtime.read(lambda tx: look(tx, known[machine], limit=limit + 1))
    return found[:limit], found[limit - 1].cursor if found[limit:] else None
