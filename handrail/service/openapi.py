"""The OpenAPI document: FastAPI's own, completed with the bodies that are read by hand."""

from typing import Annotated, Any, get_args

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import Field, TypeAdapter

from handrail.handlers.model.effects import Effect
from handrail.handlers.model.signals import SIGNAL_TYPES, AnySignal
from handrail.service import effects, limits, signals, subjects
from handrail.service.shapes import AnyEffect, Refused, Step, TokenRequest

Schema = dict[str, Any]

_REF = "#/components/schemas/{model}"


def _ref(model: str) -> Schema:
    return {"$ref": _REF.format(model=model)}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _add_schemas(schemas: Schema) -> None:
    named: list[tuple[str, Any, Any]] = [
        ("Signal", "validation", Annotated[AnySignal, Field(discriminator="type")]),
        ("TokenRequest", "validation", TokenRequest),
        ("Effect", "serialization", AnyEffect),
        ("Step", "serialization", Step),
        ("Refused", "serialization", Refused),
    ]
    for name, mode, shape in named:
        schema = TypeAdapter(shape).json_schema(ref_template=_REF, mode=mode)
        schemas.update(schema.pop("$defs", {}))
        schemas[name] = schema
    # The tags have defaults in Python, but JSON always holds them.
    for tag, models in (("type", SIGNAL_TYPES.values()), ("kind", get_args(Effect))):
        for model in models:
            schema = schemas[model.__name__]
            schema["required"] = [tag, *schema.get("required", ())]


def _send_signals() -> Schema:
    many = {"type": "array", "items": _ref("Signal"), "maxItems": limits.SIGNALS_IN_A_LIST}
    results = {"type": "array", "items": {"oneOf": [_ref("Step"), _ref("Refused")]}}
    return {
        "tags": ["signals"],
        "operationId": "send_signals",
        "summary": "Send Signals",
        "description": "One signal, or a list whose items succeed or fail alone.",
        "requestBody": {"required": True, **_json({"oneOf": [_ref("Signal"), many]})},
        "responses": {
            "200": {
                "description": "The committed step; for a list, a step or an error for each item.",
                **_json({"oneOf": [_ref("Step"), results]}),
            }
        },
    }


def document(app: FastAPI, *, needs_token: bool) -> Schema:
    result = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    _add_schemas(result["components"]["schemas"])
    paths = result["paths"] = {signals.PATH: {"post": _send_signals()}, **result["paths"]}
    paths["/v1/tokens"]["post"]["requestBody"] = {"required": True, **_json(_ref("TokenRequest"))}
    paths[effects.PATH]["get"]["responses"]["200"]["content"][effects.EVENT_STREAM] = {
        "schema": {"type": "string", "description": "Each event's data is one Effect."}
    }
    paths["/v1/subjects/{subject}/export"]["get"]["responses"]["200"]["content"] = {
        subjects.JSON_LINES: {"schema": {"type": "string", "description": "A Signal a line."}},
        "application/json": {"schema": {"type": "array", "items": _ref("Signal")}},
    }
    for operations in paths.values():
        for operation in operations.values():
            responses = operation["responses"]
            responses["422"] = {"description": "A field is invalid.", **_json(_ref("Refused"))}
            responses["default"] = {"description": "Any other error.", **_json(_ref("Refused"))}
    for unused in ("HTTPValidationError", "ValidationError"):
        result["components"]["schemas"].pop(unused, None)
    result["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    result["security"] = [{"token": []}] if needs_token else [{}, {"token": []}]
    paths["/healthz"]["get"]["security"] = []
    return result
