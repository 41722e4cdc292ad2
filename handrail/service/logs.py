"""JSON logs on standard error. They hold no words, names, tokens, paths or query strings."""

import contextlib
import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import structlog

_requests = structlog.get_logger("handrail")


def trace_of(error: BaseException) -> dict[str, Any]:
    """An error's type and whereabouts. Its message is left out: it may quote what was sent."""
    frames = traceback.extract_tb(error.__traceback__)[-12:]
    trace = [f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames]
    return {"error": type(error).__name__, "trace": trace}


class _FromLibraries(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        fields: dict[str, Any] = {"logger": record.name, "at": f"{record.module}:{record.lineno}"}
        # Other libraries' messages can hold a destination's URL, with its secret.
        if record.name == "uvicorn.error":
            fields["message"] = record.getMessage().strip().partition("\n")[0]
        if record.exc_info and record.exc_info[1]:
            fields |= trace_of(record.exc_info[1])
        log = structlog.get_logger("handrail")
        (log.error if record.levelno >= logging.ERROR else log.warning)("library", **fields)


def configure_logging() -> None:
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.JSONRenderer(separators=(",", ":")),
        ],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()], force=True)
    logging.captureWarnings(True)


def log_request(request_id: str, method: str, route: str, status: int, seconds: float) -> None:
    with contextlib.suppress(OSError):  # a full log disk must not fail a request
        _requests.info(
            "request",
            request_id=request_id,
            method=method,
            route=route,
            status=status,
            ms=round(seconds * 1000, 1),
            pid=os.getpid(),
        )
