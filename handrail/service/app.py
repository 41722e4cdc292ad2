"""Puts the application together."""

import pkgutil
from functools import lru_cache, partial
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from handrail.engine import Engine, runtime_of
from handrail.fsm.errors import HandrailError, InputError
from handrail.fsm.fields import cause_of
from handrail.service import effects, machines, openapi, operations, subjects
from handrail.service.desk import routes as desk
from handrail.service.gateway import Gateway
from handrail.service.pages import entrance
from handrail.service.pages.errors import answer_to
from handrail.service.refusals import Refusal, invalid, refusal_for, wrong_method
from handrail.service.shapes import json_response
from handrail.service.site import Site


def create_app(engine: Engine[Any, Any], *, token: str | None = None) -> Gateway:
    """The routes and the desk, as an ASGI application that can be mounted under any prefix.

    The host opens and closes the engine. With no token, only this computer is answered.
    """
    if not isinstance(engine, Engine):
        kind = type(engine).__name__
        raise InputError(f"engine: expected an Engine or a Controller, not {kind}")
    site: Site = pkgutil.resolve_name(runtime_of(engine).kind.site)
    worker = site.worker(engine, token and token.strip())
    app = FastAPI(
        title="Handrail",
        summary="Durable state machines",
        version=version("handrail"),
        openapi_url=None,  # its own, below, follows the stored machines
        docs_url=None,  # these pages would run scripts from another site
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.worker = worker
    api = (subjects.router, effects.router, machines.router, *site.routes, operations.router)
    for router in api:
        app.include_router(router)
    for router in (entrance.router, *site.pages, desk.router):
        app.include_router(router, include_in_schema=False)
    for kind in (HTTPException, RequestValidationError, Refusal, HandrailError):
        app.add_exception_handler(kind, _refuse)
    app.add_exception_handler(Exception, _leave_to_gateway)
    describe = lru_cache(1)(partial(openapi.document, app, worker, site))

    @app.api_route("/openapi.json", methods=["GET", "HEAD"], include_in_schema=False)
    async def get_openapi() -> Response:
        return json_response(describe(await worker.program()))

    return Gateway(worker, site, app)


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
