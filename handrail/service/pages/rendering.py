"""Templates, the headers that every page has, and reading a form."""

import re
import tomllib
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from jinja2.ext import Extension
from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, RedirectResponse

from handrail.service import limits
from handrail.service.bodies import read_body
from handrail.service.pages.forms import Fields, revision_of, stamp
from handrail.service.refusals import Refusal
from handrail.service.site import at, this_site
from handrail.service.worker import Room

# The one script that is inline.
_HOLDING = files(__package__).joinpath("holding.js").read_text("utf-8")
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; "
    f"script-src 'self' 'sha256-{b64encode(sha256(_HOLDING.encode()).digest()).decode()}'; "
    "img-src 'self' data:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "same-origin",
}

NOTICES = tomllib.loads(files(__package__).joinpath("notices.toml").read_text("utf-8"))
LANGUAGE_COOKIE = "handrail_language"

_FORM = b"application/x-www-form-urlencoded"
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript"}
_MOST_FIELDS = 500


class _UnderPrefix(Extension):
    """Lets a template write href="/desk", wherever the service is mounted."""

    def preprocess(self, source: str, name: str | None, filename: str | None = None) -> str:
        return re.sub(r'(href|src|action)="/(?!/)', r"""\1="{{ at('/') }}""", source)


class Pages:
    """The templates of one package, and behind them the shared ones."""

    def __init__(self, package: str) -> None:
        self._package = package
        self.environment = Environment(
            loader=ChoiceLoader([PackageLoader(name, ".") for name in (package, __package__)]),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            extensions=[_UnderPrefix],
        )
        self.environment.globals.update(stamp=stamp, revision_of=revision_of, NOTICES=NOTICES)
        self.environment.globals.update(HOLDING=Markup(_HOLDING), at=at, site=this_site)

    def render(self, template: str, status_code: int = 200, /, **values: Any) -> Response:
        page = self.environment.get_template(template).render(values)
        return HTMLResponse(page, status_code, HEADERS)

    def serve_files(self, router: APIRouter, prefix: str) -> None:
        served = {
            file.name: (file.read_bytes(), media_type)
            for file in files(self._package).iterdir()
            if (media_type := _MEDIA_TYPES.get(file.name.rpartition(".")[2]))
        }

        @router.get(prefix + "/{name}")
        async def get_file(name: str) -> Response:
            if name not in served:
                raise HTTPException(404)
            content, media_type = served[name]
            return Response(content, media_type=media_type)


SHARED = Pages(__package__)


def see_other(path: str) -> Response:
    return RedirectResponse(at(path), 303)


def language_of(request: Request) -> str:
    """English or Spanish, whichever was chosen on a page, or else the browser lists first."""
    chosen = request.cookies.get(LANGUAGE_COOKIE, "")
    listed = [chosen, *request.headers.get("accept-language", "").lower().split(",")]
    return next((code for each in listed if (code := each.strip()[:2]) in ("en", "es")), "en")


async def _form(request: Request, room: Room) -> Fields:
    most = limits.BODY_BYTES if request.scope["handrail.visitor"].caller else limits.FORM_BYTES
    body = await read_body(dict(request.scope["headers"]), request.receive, room, _FORM, most)
    try:
        text = body.decode(errors="replace")
        fields = parse_qsl(text, keep_blank_values=True, max_num_fields=_MOST_FIELDS)
    except ValueError:
        raise Refusal(413, "too_large", f"a form may have {_MOST_FIELDS} fields") from None
    return Fields(fields)


Form = Annotated[Fields, Depends(_form)]
