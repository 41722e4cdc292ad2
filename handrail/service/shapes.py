"""The bodies that the routes take and give, beyond the engine's own."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import to_json
from starlette.requests import Request
from starlette.responses import Response

from handrail.fsm.fields import Name
from handrail.service import limits


class Fault(BaseModel):
    status: int
    code: str
    field: str | None = Field(description="The field or parameter at fault, if one is.")
    message: str


class Refused(BaseModel):
    error: Fault


class TokenRequest(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    subject: Name
    expires_in: int = Field(3600, ge=1, le=limits.TOKEN_SECONDS, description="Seconds.")
    signals: list[Name] | None = Field(
        None,
        max_length=limits.SIGNALS_IN_A_TOKEN,
        description="The only types that it may send; it then cannot erase its subject either. "
        "With none, it may send the built-in types but the operator's, and none that a "
        "machine declares.",
    )


class Token(BaseModel):
    token: str
    subject: str
    expires_at: datetime


def json_response(content: Any) -> Response:
    """For what is valid already, which FastAPI would check again."""
    return Response(to_json(content), media_type="application/json")


def page_response(request: Request, content: Any, after: object) -> Response:
    """A page of a list. If there may be more, `Link` says where."""
    response = json_response(content)
    if after is not None:
        query = request.url.include_query_params(after=after).query
        response.headers["Link"] = f'<?{query}>; rel="next"'
    return response
