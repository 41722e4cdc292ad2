"""The HTTP application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import FastAPI, Request, Response
from pydantic_core import to_json

from handrail.controller import Controller
from handrail.fsm.errors import InputError, StoreError


def create_app(controller: Controller) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with controller:
            yield

    app = FastAPI(lifespan=lifespan)

    @app.post("/v1/signals")
    async def send(request: Request) -> Response:
        try:
            body, code = (await controller.send(await request.json()))._asdict(), 200
        except (InputError, StoreError) as error:
            body = {"error": {"message": str(error)}}
            code = 422 if isinstance(error, InputError) else 503
        return Response(to_json(body), code, media_type="application/json")

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        return {"status": "ok"}

    return app
