"""The OpenAPI document: FastAPI's own, completed with the bodies that are read by hand."""

from typing import Annotated, Any, get_args

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from pydantic import Field, TypeAdapter, create_model

from handrail.fsm.protocol import Runnable
from handrail.service import effects, limits, signals, subjects
from handrail.service.shapes import Refused, TokenRequest
from handrail.service.site import Site
from handrail.service.worker import Worker

Schema = dict[str, Any]

_REF = "#/components/schemas/{model}"


def _ref(model: str) -> Schema:
    return {"$ref": _REF.format(model=model)}


def _json(schema: Schema) -> Schema:
    return {"content": {"application/json": {"schema": schema}}}


def _add_schemas(schemas: Schema, site: Site, effect_type: Any) -> None:
    effect: Any = Annotated[effect_type, Field(discriminator="kind")]
    effects = (list[effect], ...)
    following = (str, Field(description="Send this as `after` to read on."))
    shapes = {
        "TokenRequest": TokenRequest,
        "Effect": effect,
        "Status": site.status,
        "Explanation": site.explanation,
        "Step": create_model("Step", effects=effects, status=(site.status, ...)),
        "EffectsPage": create_model("EffectsPage", effects=effects, next=following),
        "Refused": Refused,
    }
    for name, shape in shapes.items():
        mode: Any = "validation" if shape is TokenRequest else "serialization"
        schema = TypeAdapter(shape).json_schema(ref_template=_REF, mode=mode)
        schemas.update(schema.pop("$defs", {}))
        schemas[name] = schema
    for model in get_args(effect_type):
        _require("kind", schemas[model.__name__])


def _require(tag: str, schema: Schema) -> None:
    """A tag has a default in Python, but JSON always holds it."""
    schema["required"] = [tag, *schema.get("required", ())]


def _add_signals(schemas: Schema, program: Runnable, site: Site) -> None:
    places = {}
    for kind, model in program.signals.items():
        # A user's class could have the name of one of Handrail's own schemas.
        name = model.__name__ if kind in site.built_in_signals else f"Signal_{kind}"
        schema = schemas[name] = {**model.model_json_schema(ref_template=_REF), "title": name}
        for part, definition in schema.pop("$defs", {}).items():
            schemas.setdefault(part, definition)
        _require("type", schema)
        places[kind] = _REF.format(model=name)
    schemas["Signal"] = {
        "discriminator": {"mapping": places, "propertyName": "type"},
        "oneOf": [{"$ref": place} for place in places.values()],
    }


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


def document(app: FastAPI, worker: Worker, site: Site, program: Runnable) -> Schema:
    result = get_openapi(
        title=app.title, version=app.version, summary=app.summary, routes=app.routes
    )
    schemas = result["components"]["schemas"]
    _add_schemas(schemas, site, worker.runtime.kind.archive.effect_type)
    _add_signals(schemas, program, site)
    paths = result["paths"] = {signals.PATH: {"post": _send_signals()}, **result["paths"]}
    paths["/v1/tokens"]["post"]["requestBody"] = {"required": True, **_json(_ref("TokenRequest"))}
    for path, schema in {
        "/v1/subjects/{subject}": _ref("Status"),
        "/v1/subjects/{subject}/history": {"type": "array", "items": _ref("Effect")},
        "/v1/subjects/{subject}/explain": _ref("Explanation"),
        effects.PATH: _ref("EffectsPage"),
    }.items():
        paths[path]["get"]["responses"]["200"].update(_json(schema))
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
        schemas.pop(unused, None)
    result["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    result["servers"] = [{"url": "."}]  # under any prefix
    result["security"] = [{"token": []}] if worker.keys else [{}, {"token": []}]
    paths["/healthz"]["get"]["security"] = []
    return result
