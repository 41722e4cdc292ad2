"""Reading a request's body, within limits."""

import asyncio
import json
import time
from typing import Any

import msgspec
from starlette.types import Receive

from handrail.service import limits
from handrail.service.access import Headers
from handrail.service.limits import Claim
from handrail.service.refusals import Refusal

JSON = b"application/json"

_decode = msgspec.json.Decoder().decode


class _Deadlines:
    """Cancels the reading of bodies that are overdue. A timer for each costs a busy worker 5%."""

    def __init__(self) -> None:
        self.waiting: dict[asyncio.Task[Any], float] = {}
        self._sweeping: asyncio.AbstractEventLoop | None = None

    def begin(self) -> asyncio.Task[Any]:
        task = asyncio.current_task()
        assert task is not None
        self.waiting[task] = time.monotonic() + limits.BODY_SECONDS
        if self._sweeping is not task.get_loop():
            self._plan_sweep()
        return task

    def _plan_sweep(self) -> None:
        self._sweeping = asyncio.get_running_loop() if self.waiting else None
        if self._sweeping:
            self._sweeping.call_later(0.5, self._sweep)

    def _sweep(self) -> None:
        now = time.monotonic()
        for task in [task for task, deadline in self.waiting.items() if deadline < now]:
            del self.waiting[task]
            task.cancel()
        self._plan_sweep()


_DEADLINES = _Deadlines()


def _too_large(most: int) -> Refusal:
    return Refusal(413, "too_large", f"the body is over {most:,} bytes")


async def read_body(
    headers: Headers, receive: Receive, claim: Claim, media_type: bytes, most: int
) -> bytes:
    """One of the wrong type, or that says it is too large, is refused unread."""
    given = headers.get(b"content-type", b"")
    if given != media_type and given.partition(b";")[0].strip().lower() != media_type:
        raise Refusal(415, "wrong_type", f"Content-Type must be {media_type.decode()}")
    if headers.get(b"content-encoding", b"identity") != b"identity":
        raise Refusal(415, "wrong_type", "a compressed body is not read")
    if int(headers.get(b"content-length", 0)) > most:
        raise _too_large(most)
    chunks, size = [], 0
    task = _DEADLINES.begin()
    try:
        while True:
            message = await receive()
            if message["type"] != "http.request":
                raise Refusal(400, "malformed", "the body was cut short")
            chunks.append(chunk := message.get("body", b""))
            if (size := size + len(chunk)) > most:
                raise _too_large(most)
            claim.take(limits.BUFFERED, len(chunk))
            if not message.get("more_body"):
                return b"".join(chunks)
    except asyncio.CancelledError:
        if task in _DEADLINES.waiting or task.uncancel():
            raise
        cause = f"the body took over {limits.BODY_SECONDS} seconds to arrive"
        raise Refusal(408, "too_slow", cause) from None
    finally:
        _DEADLINES.waiting.pop(task, None)


def parse_json(body: bytes) -> Any:
    try:
        try:
            return _decode(body)
        except ValueError:
            # This one reads a byte order mark, and lets NaN through to be refused by its field.
            return json.loads(body)
    except RecursionError:
        cause = "is nested too deeply"
    except json.JSONDecodeError as error:
        cause = f"is not JSON: {error.msg} (line {error.lineno}, column {error.colno})"
    except UnicodeDecodeError:
        cause = "is not UTF-8"
    except ValueError:
        cause = "holds a number that is too long"
    raise Refusal(400, "malformed", f"the body {cause}")
