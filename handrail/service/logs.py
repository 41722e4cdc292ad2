"""JSON logs on standard error. They hold no words, names, tokens, paths or query strings."""

import asyncio
import contextlib
import logging
import os
import sys
import time
import traceback
from pathlib import Path
from typing import Any

import structlog

FLUSH_SECONDS = 0.1
# A pipe keeps a write of up to 4 kB whole, so the lines of several workers don't mix.
LINES_IN_A_WRITE = 14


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
    """A line for each request, cheaper than structlog makes it. Its values need no escaping."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._second = 0
        self._stamp = ""
        self._timer: asyncio.TimerHandle | None = None
        self._pid = os.getpid()

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        second, millisecond = divmod(time.time_ns() // 1_000_000, 1000)
        if second != self._second:
            self._second = second
            self._stamp = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(second))
        self._lines.append(
            f'{{"event":"request","request_id":"{request_id}","method":"{method}",'
            f'"route":"{route}","status":{status},"ms":{seconds * 1000:.1f},"pid":{self._pid},'
            f'"level":"info","time":"{self._stamp}.{millisecond:03}Z"}}\n'
        )
        if len(self._lines) >= LINES_IN_A_WRITE:
            self.flush()
        elif self._timer is None:
            self._timer = asyncio.get_running_loop().call_later(FLUSH_SECONDS, self._flush_late)

    def _flush_late(self) -> None:
        self._timer = None
        self.flush()

    def flush(self) -> None:
        lines, self._lines = self._lines, []
        with contextlib.suppress(OSError):  # a full log disk must not fail a request
            sys.stderr.write("".join(lines))
            sys.stderr.flush()
