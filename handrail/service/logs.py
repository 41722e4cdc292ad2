"""JSON logs on standard error. They hold no words, names, tokens, paths or query strings."""

import asyncio
import contextlib
import logging
import os
import sys
import traceback
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import structlog

_LINES_AT_ONCE = 12  # a pipe keeps 4,096 bytes together, whatever other workers write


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


class RequestLog:
    """A line for each request. Those of one turn of the loop are written together."""

    def __init__(self) -> None:
        self._lines: list[str] = []

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        if not self._lines:
            asyncio.get_running_loop().call_soon(self._write)
        # None of these can hold a character that JSON escapes.
        self._lines.append(
            f'{{"event":"request","request_id":"{request_id}","method":"{method}",'
            f'"route":"{route}","status":{status},"ms":{seconds * 1000:.1f}'
        )

    def _write(self) -> None:
        lines, self._lines = self._lines, []
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        ending = f',"pid":{os.getpid()},"level":"info","time":"{now}"}}\n'
        with contextlib.suppress(OSError):  # a full log disk must not fail a request
            for start in range(0, len(lines), _LINES_AT_ONCE):
                sys.stderr.write(ending.join(lines[start : start + _LINES_AT_ONCE]) + ending)
