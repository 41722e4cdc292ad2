"""GET /v1/effects: the outbox, as pages or as server-sent events."""

import asyncio
import contextlib
import re
import time
import zlib
from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from sse_starlette import EventSourceResponse, ServerSentEvent

from handrail.fsm.effects import BaseEffect
from handrail.fsm.errors import StoreError
from handrail.fsm.fields import check_name
from handrail.persistence.outbox import (
    id_at,
    last_position,
    latest_position_and_id,
    own_position_of,
    position_of,
)
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of
from handrail.runtime.archive import Page, read_page
from handrail.runtime.runtime import POLL_SECONDS, Runtime
from handrail.service import limits
from handrail.service.access import Caller, Headers
from handrail.service.refusals import Refusal, invalid
from handrail.service.shapes import json_response
from handrail.service.worker import Asking, ThisWorker, Worker

PATH = "/v1/effects"
EVENT_STREAM = "text/event-stream"
HEARTBEAT_SECONDS = 15
STREAM_PAGE = 200

_POSITION = re.compile(r"[0-9]{1,18}")
_EFFECT_ID = re.compile(r"[0-9a-f]{16}-[0-9a-f]{8,16}")
# A mark stays a number that rises, and that JavaScript can hold.
_MARKED, _CHECKS = 10**15, 10**4
_LOST = (
    "after: this position is from a future that the database has lost, as when it is restored from "
    "a backup; read again from 0, and skip the ids that you have seen"
)

router = APIRouter(tags=["effects"])


def wants_stream(headers: Headers) -> bool:
    return EVENT_STREAM.encode() in headers.get(b"accept", b"").lower()


def _check_of(effect_id: str | None) -> int:
    return 1 + zlib.crc32(effect_id.encode()) % (_CHECKS - 1) if effect_id else 0


class Cursor:
    """A reader's place in the outbox, and the `mark` by which it can come back there.

    The operator's mark is a position and a check of the effect that is there, since a database that
    was restored gives the same positions out again. A subject's marks are its own effects' ids,
    because the gaps between positions would tell it how busy the others are.
    """

    def __init__(self, runtime: Runtime, caller: Caller, subject: str | None) -> None:
        self._runtime = runtime
        self._by_id = caller.subject is not None
        self.subject = subject
        self._position, self.mark = 0, "0"

    async def seek(self, after: str, field: str) -> None:
        if not (after == "now" or _POSITION.fullmatch(after) or _EFFECT_ID.fullmatch(after)):
            raise invalid(field, 'expected an earlier `next`, the id of an effect, or "now"')
        if found := await self._runtime.read(partial(self._find, after=after)):
            self._move(*found)
        elif not self._by_id:
            # A subject's own effect is gone only if all were erased, so it reads from the start.
            cause = "its subject may have been erased, or the database restored from a backup"
            raise invalid(field, f"no effect has this id; {cause}")

    def _find(self, tx: Transaction, after: str) -> tuple[int, str | None] | None:
        if after.isdigit():
            position, check = divmod(int(after) - _MARKED, _CHECKS)
            if position < 0:
                position, check = int(after), 0
            if self._by_id:  # a refusal would tell how busy the others are
                return position, after
            there = id_at(tx, position)
            if position > last_position(tx) or (there and check not in (0, _check_of(there))):
                raise Refusal(410, "lost_position", _LOST, "after")
            return position, there
        if not self._by_id:
            found = last_position(tx) if after == "now" else position_of(tx, after)
            return None if found is None else (found, id_at(tx, found))
        if self.subject is None or (origin := origin_of(tx, self.subject)) is None:
            return None
        if after == "now":
            return latest_position_and_id(tx, origin)
        found = own_position_of(tx, origin, after)
        return None if found is None else (found, after)

    def _move(self, position: int, effect_id: str | None) -> str:
        self._position = position
        if self._by_id:
            self.mark = effect_id or self.mark
        elif position:
            self.mark = str(_MARKED + position * _CHECKS + _check_of(effect_id))
        return self.mark

    async def read(self, limit: int) -> list[tuple[str, BaseEffect]]:
        """The next effects, with their marks. None at all means that it has caught up."""
        runtime = self._runtime

        def page(tx: Transaction) -> tuple[Page, int, str | None]:
            last, now = last_position(tx), runtime.now()
            found = read_page(tx, runtime.programs, now, self._position, limit, self.subject)
            return found, last, None if self._by_id else id_at(tx, found.through)

        while True:
            (entries, through), last, there = await runtime.read(page)
            marked = [(self._move(position, effect.id), effect) for position, effect in entries]
            self._move(through, there)
            if marked or through >= last:
                return marked


def _encoded(**fields: Any) -> bytes:
    return ServerSentEvent(**fields, sep="\n").encode()


async def _events(worker: Worker, caller: Caller, cursor: Cursor) -> AsyncIterator[bytes]:
    """Ends when the caller's token expires or is revoked, or the engine is closed."""
    with worker.feed.listening(cursor.subject) as news:
        # With an id from the start, a client that is cut off before any effect comes back to here.
        yield _encoded(id=cursor.mark, retry=1000)
        while time.time() < caller.expires_at and worker.runtime.is_open:
            news.clear()
            try:
                entries = await cursor.read(STREAM_PAGE)
                if await caller.is_revoked(worker.runtime):
                    return
            except StoreError:
                await asyncio.sleep(POLL_SECONDS)
                continue
            if entries:
                yield b"".join(_encoded(id=mark, data=e.model_dump_json()) for mark, e in entries)
                continue
            longest = 1e9 if caller.subject is None else HEARTBEAT_SECONDS
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(min(caller.expires_at - time.time(), longest)):
                    await news.wait()


def _stream(events: AsyncIterator[bytes]) -> Response:
    """Ends, even in mid-send, when the client leaves or the worker stops."""
    response = EventSourceResponse(
        events,
        headers={"content-type": EVENT_STREAM},
        ping=HEARTBEAT_SECONDS,
        ping_message_factory=lambda: ServerSentEvent(comment="still here", sep="\n"),
    )
    del response.headers["cache-control"]  # the gateway adds it to every answer
    return response


@router.get(PATH)
async def get_effects(
    request: Request,
    worker: ThisWorker,
    caller: Asking,
    after: Annotated[
        str, Query(description='An earlier `next`, the id of an effect, 0 or "now".')
    ] = "0",
    subject: Annotated[str | None, Query(description="Only this subject's.")] = None,
    limit: Annotated[int, Query(ge=1, le=limits.EFFECTS_IN_A_PAGE)] = 200,
    last_event_id: Annotated[str | None, Header(description="Overrides `after`.")] = None,
) -> Response:
    """Effects in the order they were committed, less the messages that may no longer be sent.

    With `Accept: text/event-stream`, they come as server-sent events, and new ones follow.
    """
    if (subject := caller.narrow(subject)) is not None:
        check_name("subject", subject)
    cursor = Cursor(worker.runtime, caller, subject)
    await cursor.seek(last_event_id or after, "Last-Event-ID" if last_event_id else "after")
    if wants_stream(dict(request.scope["headers"])):
        return _stream(_events(worker, caller, cursor))
    effects = [effect for _, effect in await cursor.read(limit)]
    return json_response({"effects": effects, "next": cursor.mark})
