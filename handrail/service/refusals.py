"""Every error answer has one shape."""

import re
from typing import Any

import structlog
from starlette.responses import JSONResponse

from handrail.fsm.errors import (
    InputError,
    MachineMissingError,
    SignalError,
    StoreError,
    UnknownSubjectError,
)
from handrail.service.logs import trace_of

_NAMED_ARGUMENT = re.compile(r"([a-z_]+): ")
_HEADERS = {
    401: {"WWW-Authenticate": 'Bearer realm="handrail"'},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "1"},
}


class Refusal(Exception):
    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        field: str | None = None,
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.code, self.field = status, code, field
        self._headers = {**_HEADERS.get(status, {}), **(headers or {})}

    def body(self) -> dict[str, Any]:
        fault = {"status": self.status, "code": self.code, "field": self.field}
        return {"error": {**fault, "message": str(self)}}

    def response(self) -> JSONResponse:
        return JSONResponse(self.body(), self.status, self._headers)


def invalid(field: str, cause: str) -> Refusal:
    return Refusal(422, "invalid", f"{field}: {cause}", field)


def wrong_method(allowed: str) -> Refusal:
    return Refusal(405, "wrong_method", "this route takes another method", None, {"Allow": allowed})


def refusal_for(error: BaseException, request_id: str) -> Refusal:
    """What the client is told. What only the operator should know goes to the log."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, MachineMissingError):  # a worker that has the code may take it
        return Refusal(503, "machine_missing", str(error), error.field, {"Retry-After": "5"})
    if isinstance(error, SignalError):
        return invalid(error.field, error.cause)
    if isinstance(error, InputError):
        named = _NAMED_ARGUMENT.match(str(error))
        return Refusal(422, "invalid", str(error), named[1] if named else None)
    if isinstance(error, UnknownSubjectError):
        return Refusal(404, "unknown_subject", str(error))
    log = structlog.get_logger("handrail").bind(request_id=request_id)
    if isinstance(error, StoreError):
        log.warning("database_unavailable", error=str(error))
        return Refusal(503, "unavailable", "the database cannot be used just now; try again")
    log.error("request_failed", **trace_of(error))
    return Refusal(500, "internal", f"the service failed; its log has request {request_id}")
