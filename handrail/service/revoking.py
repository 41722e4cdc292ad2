"""Ending a subject's access."""

from fastapi import APIRouter

from handrail.service.passes import revoke
from handrail.service.refusals import Refusal
from handrail.service.subjects import Subject
from handrail.service.worker import Asking, ThisWorker

router = APIRouter(tags=["subjects"])


@router.delete("/v1/subjects/{subject}/access", status_code=204)
async def revoke_access(worker: ThisWorker, caller: Asking, name: Subject) -> None:
    """Ends every token, session and invitation that the subject has now. Its data stays."""
    if caller.signals is not None:  # or it could end tokens that may do more than it may
        raise Refusal(403, "forbidden", "a token that lists its signals cannot revoke")
    await worker.runtime.write(lambda tx: revoke(tx, name))
