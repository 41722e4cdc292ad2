"""What a browser needs in order to install the page, and to open it with no connection."""

from functools import cache
from importlib.resources import files
from io import BytesIO
from typing import Literal

from fastapi import APIRouter, Response
from pydantic_core import to_json

from handrail.handlers.pages.me.visit import pages
from handrail.service.pages import at

router = APIRouter()
pages.serve_files(router, "/me/files")

_PAGE, _ACCENT = "#f6f5f1", "#1d6a62"


@router.get("/me/manifest.json")
async def get_manifest() -> Response:
    icons = [
        {"src": f"icon-{n}.png", "sizes": f"{n}x{n}", "type": "image/png", "purpose": purpose}
        for n in (192, 512)
        for purpose in ("any", "maskable")
    ]
    manifest = {
        "name": "Handrail",
        **dict.fromkeys(("id", "start_url", "scope"), at("/me")),
        "display": "standalone",
        "background_color": _PAGE,
        "theme_color": _PAGE,
        "icons": icons,
    }
    return Response(to_json(manifest), media_type="application/manifest+json")


@cache
def _icon(size: int) -> bytes:
    """A rail on three posts."""
    from PIL import Image, ImageDraw

    picture, out = Image.new("RGB", (1000, 1000), _ACCENT), BytesIO()
    pen = ImageDraw.Draw(picture)
    posts = [((x, 440 - (x - 500) // 2), (x, 740 - (x - 500) // 4)) for x in (340, 500, 660)]
    for ends in (((250, 565), (750, 315)), *posts):
        pen.line(ends, _PAGE, 56)
        for x, y in ends:
            pen.ellipse((x - 27, y - 27, x + 27, y + 27), _PAGE)
    picture.resize((size, size), Image.Resampling.LANCZOS).save(out, "PNG")
    return out.getvalue()


@router.get("/me/icon-{size}.png")
def get_icon(size: Literal["192", "512"]) -> Response:
    return Response(_icon(int(size)), media_type="image/png")


@router.get("/me/worker.js")
def get_service_worker() -> Response:
    script = files(__package__).joinpath("worker.js").read_bytes()
    return Response(script, 200, {"Service-Worker-Allowed": at("/me")}, "text/javascript")
