"""Puts one worker's application together."""

import asyncio
import multiprocessing
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from importlib.metadata import version
from types import FrameType
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from sse_starlette.sse import AppStatus
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp

from handrail.fsm.errors import HandrailError
from handrail.fsm.fields import cause_of
from handrail.handlers.pages import dashboard, desk, me
from handrail.service import effects, openapi, operations, revoking, subjects
from handrail.service.gateway import Gateway
from handrail.service.logs import configure_logging
from handrail.service.pages import entrance
from handrail.service.pages.errors import answer_to
from handrail.service.pages.visitors import Door
from handrail.service.refusals import Refusal, invalid, refusal_for, wrong_method
from handrail.service.settings import Settings
from handrail.service.shapes import json_response
from handrail.service.worker import Worker


def create_app(settings: Settings) -> ASGIApp:
    configure_logging()
    worker = Worker(settings)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        _notice_shutdown()
        async with worker.running():
            yield

    app = FastAPI(
        title="Handrail",
        summary="A durable state machine controller for coaching apps and long-running agents",
        version=version("handrail"),
        lifespan=lifespan,
        openapi_url=None,  # its own, below, follows the stored machines
        docs_url=None,  # these pages would run scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.worker = worker
    door = app.state.door = Door(worker, settings.person)
    for routes in (subjects, revoking, effects, dashboard, operations):
        app.include_router(routes.router)
    for pages in (entrance, desk, me):
        app.include_router(pages.router, include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, Refusal, HandrailError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(Exception, _leave_to_gateway)
    describe = lru_cache(1)(partial(openapi.document, app, needs_token=worker.keys is not None))

    @app.api_route("/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_openapi() -> Response:
        return json_response(describe(await worker.program()))

    return Gateway(worker, door, app)


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        error = invalid(str(fault["loc"][1]), cause_of(fault))
    elif isinstance(error, HTTPException) and error.status_code == 405:
        error = wrong_method((error.headers or {}).get("Allow", ""))
    elif isinstance(error, HTTPException):
        error = Refusal(404, "unknown_route", "no such route; a slash in a name is written %2F")
    return answer_to(request, refusal_for(error, request.scope["handrail.request_id"]))


async def _leave_to_gateway(_: Request, error: Exception) -> Response:
    raise error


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
