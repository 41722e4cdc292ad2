"""A refusal as a browser is shown it, and the other short pages."""

from fastapi import Request, Response
from starlette.responses import RedirectResponse

from handrail.service.pages.rendering import NOTICES, SHARED, language_of
from handrail.service.pages.visitors import is_page
from handrail.service.refusals import Refusal
from handrail.service.site import at

ALONE = "handrail.alone"  # in the scope of `handrail app`, where there is nobody to ask for a link
_BY_STATUS = {403: "forbidden", 404: "unknown_route", 405: "unknown_route"}
_BY_STATUS |= {429: "busy", 503: "busy"}
_HEADERS_KEPT = ("allow", "connection", "retry-after", "www-authenticate")


def notice(
    request: Request, name: str, status: int, *, post: bool = False, detail: str = ""
) -> Response:
    lang = language_of(request)
    words = NOTICES[lang]
    if ALONE in request.scope and name in ("uninvited", "spent", "signed_out"):
        name = "own_link"
    return SHARED.render(
        "notice.html", status, lang=lang, words=words, said=words[name], post=post, detail=detail
    )


def sign_in_page(request: Request, wanted: str, *, wrong: bool = False) -> Response:
    if ALONE in request.scope:
        return notice(request, "uninvited", 401)
    lang = language_of(request)
    response = SHARED.render(
        "sign_in.html", 401, lang=lang, words=NOTICES[lang], wanted=wanted, wrong=wrong
    )
    response.headers["WWW-Authenticate"] = 'Bearer realm="handrail"'
    return response


def _is_browser(request: Request) -> bool:
    accept = request.headers.get("accept", "")
    # Some HTTP libraries ask for HTML by default, and they must go on getting JSON from the API.
    in_api = request.scope["path"].startswith("/v1/")
    return ("application/xhtml+xml" if in_api else "text/html") in accept


def answer_to(request: Request, refusal: Refusal) -> Response:
    path, query = request.scope["path"], request.scope["query_string"].decode("latin-1")
    query = query and f"?{query}"
    bare = path.rstrip("/")
    if refusal.code == "unknown_route" and bare != path and is_page(path) and bare[1:2].isalpha():
        return RedirectResponse(at(bare) + query, 308)
    is_browser = _is_browser(request)
    if refusal.code == "unauthorized" and (is_browser or is_page(path)):
        return sign_in_page(request, path + query)
    as_json = refusal.response()
    if not is_browser:
        return as_json
    name = refusal.code if refusal.code in NOTICES["en"] else _BY_STATUS.get(refusal.status)
    is_for_operator = name == "invalid" and path.startswith("/desk")
    detail = str(refusal) if is_for_operator or not name else ""
    name = name or ("failed" if refusal.status >= 500 else "invalid")
    response = notice(request, name, refusal.status, detail=detail)
    response.headers.update({k: v for k, v in as_json.headers.items() if k in _HEADERS_KEPT})
    return response
