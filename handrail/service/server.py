"""Starts the service: checks what it was given, binds, and runs one worker or several."""

import asyncio
import gc
import multiprocessing
import os
import signal
import socket
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pkgutil import resolve_name
from types import FrameType
from typing import Any

import structlog
import uvicorn
from fastapi import FastAPI
from sse_starlette.sse import AppStatus
from starlette.types import ASGIApp
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from handrail.delivery.destinations import load_destinations
from handrail.delivery.dispatcher import Dispatcher
from handrail.engine import Engine, runtime_of
from handrail.fsm.errors import HandrailError, InputError, brief
from handrail.fsm.machine import Machine
from handrail.kinds import kind_of
from handrail.service import limits
from handrail.service.access import is_loopback
from handrail.service.app import create_app
from handrail.service.logs import RequestLog, configure_logging
from handrail.service.metrics import SHARED_FOLDER
from handrail.service.settings import Settings

STRONG_TOKEN = 16  # characters
BACKLOG = 2048
BARE_UVICORN: dict[str, Any] = {"lifespan": "on", "ws": "none", "log_config": None}
BARE_UVICORN |= dict.fromkeys(("access_log", "proxy_headers", "server_header"), False)


def check(settings: Settings) -> None:
    if settings.token is None and not is_loopback(settings.host):
        raise InputError(
            f"--host {brief(settings.host)} is not a loopback address, so it needs a token: "
            "set HANDRAIL_TOKEN to a long random secret"
        )
    if settings.in_memory and settings.workers > 1:
        raise InputError("workers cannot share :memory:; give --db a file or a postgresql:// URL")
    runtime = runtime_of(engine := _engine(settings))
    resolve_name(runtime.kind.site).worker(engine, settings.token)  # it may refuse its settings
    if settings.destinations is not None:
        load_destinations(settings.destinations, runtime.kind)


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    try:
        if os.name == "posix":
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        if hasattr(socket, "TCP_USER_TIMEOUT"):
            # Connections inherit this. A client that vanished would otherwise keep its stream.
            stalled = limits.STALLED_SECONDS * 1000
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, stalled)
        listener.bind(("127.0.0.1" if host.lower() == "localhost" else host, port))
    except (OSError, TypeError) as error:
        listener.close()
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {brief(host)}, port {port}: {cause}") from None
    return listener


async def _prepare(engine: Engine) -> None:
    """Creates or migrates the database and stores the program, once, where errors read well."""
    async with engine:
        pass


def _engine(settings: Settings, *, run_timers: bool = True) -> Engine:
    kind = kind_of(settings.db, no_coach=settings.no_coach)
    setup = kind.setup.of(settings.profile, [fetch() for fetch in settings.machines])
    engine: Engine = kind.engine(settings.db, setup, run_timers=run_timers)
    return engine


def _is_code(machine: object) -> bool:
    return isinstance(machine, Machine) and machine.definition is None


def own_app(settings: Settings) -> ASGIApp:
    """The application of a process that does nothing else, and so opens the engine and logs."""
    configure_logging()
    engine = _engine(settings)
    app = create_app(engine, token=settings.token)

    @asynccontextmanager
    async def lifespan(routes: FastAPI) -> AsyncIterator[None]:
        _notice_shutdown()
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(engine)
            if settings.destinations is not None:
                destinations = load_destinations(settings.destinations, app.worker.runtime.kind)
                await stack.enter_async_context(Dispatcher(app.worker.runtime, destinations))
            yield

    app.routes.router.lifespan_context = lifespan
    app.log = RequestLog() if settings.logs_requests else None
    # By default, the collector would keep walking the imports and the requests under way.
    gc.freeze()
    gc.set_threshold(50_000)
    return app


def _notice_shutdown() -> None:
    """uvicorn waits for open requests before it tells the application, and streams never end."""
    loop = asyncio.get_running_loop()

    def stop(uvicorns: Any, number: int, frame: FrameType | None) -> None:
        AppStatus.should_exit = True
        uvicorns(number, frame)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, partial(stop, signal.getsignal(number)))

    # A worker whose supervisor was killed would otherwise keep the port for ever.
    if (parent := multiprocessing.parent_process()) and os.name == "posix":

        def orphaned() -> None:
            loop.remove_reader(parent.sentinel)
            signal.raise_signal(signal.SIGTERM)

        loop.add_reader(parent.sentinel, orphaned)


def serve(settings: Settings) -> None:
    """Returns after SIGINT or SIGTERM, once the requests that were accepted are answered."""
    check(settings)
    engine = _engine(settings, run_timers=False)
    with _bind(settings.host, settings.port) as listener:
        configure_logging()
        asyncio.run(_prepare(engine))
        if not settings.in_memory:
            # A worker that restarts must not take up a file that has since been half edited.
            code = tuple(fetch for fetch in settings.machines if _is_code(fetch()))
            settings = replace(settings, profile=None, machines=code)
        config = uvicorn.Config(
            partial(own_app, settings),
            factory=True,
            interface="asgi3",
            workers=settings.workers,
            backlog=BACKLOG,
            timeout_keep_alive=limits.IDLE_SECONDS,
            timeout_graceful_shutdown=limits.SHUTDOWN_SECONDS,
            timeout_worker_healthcheck=30,
            **BARE_UVICORN,
        )
        listener.listen(BACKLOG)
        _announce(settings, listener)
        (_run_one if settings.workers == 1 else _run_several)(config, listener)
    structlog.get_logger("handrail").info("stopped")


def _announce(settings: Settings, listener: socket.socket) -> None:
    log = structlog.get_logger("handrail")
    host, port = listener.getsockname()[:2]
    url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
    access = "this machine, no token" if settings.token is None else "token"
    log.info("listening", url=url, workers=settings.workers, access=access)
    if settings.token is not None and len(settings.token) < STRONG_TOKEN:
        log.warning("weak_token", advice=f"use {STRONG_TOKEN} or more random characters")


def _run_one(config: uvicorn.Config, listener: socket.socket) -> None:
    server = uvicorn.Server(config)
    # uvicorn raises the signal again once it has stopped; with this, that is a clean exit.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)
    server.run([listener])


def _run_several(config: uvicorn.Config, listener: socket.socket) -> None:
    with tempfile.TemporaryDirectory(prefix="handrail-metrics-") as folder:
        os.environ[SHARED_FOLDER] = folder
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(process.exitcode == STARTUP_FAILURE for process in supervisor.processes):
        raise HandrailError("a worker could not start; the log above says why")
