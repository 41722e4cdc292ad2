"""The desk's routes. A subject's name travels in the query, where even `..` stays as it is."""

import asyncio
import time
import unicodedata
from typing import Annotated, Any
from urllib.parse import quote, unquote, urlencode

from fastapi import APIRouter, Depends, Query, Request, Response

from handrail.diagrams.svg import TooLargeError
from handrail.fsm.calendar import DAY
from handrail.fsm.errors import SignalError, StoreError
from handrail.fsm.fields import check_name
from handrail.handlers.live.flags import TITLES
from handrail.handlers.model.stored import decode_state
from handrail.handlers.pages.desk import wording
from handrail.handlers.pages.desk.fortnight import fortnight_of
from handrail.handlers.pages.desk.machines import drawing_of, machines_of
from handrail.handlers.pages.desk.roster import Group, Roster, glance_at, grouped
from handrail.handlers.pages.invitations import require_token
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.reports import moods
from handrail.handlers.reports.wording import counted, number
from handrail.handlers.storage.flags import every_flag
from handrail.persistence.access import passes_of
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects, origin_of
from handrail.runtime.ledger import unknown_subject
from handrail.service import passes as access
from handrail.service.pages import Form, Operator, Pages, Visiting, at, see_other
from handrail.service.pages.rendering import HEADERS

FIRST_FEW, PAGE = 20, 100
CLOSED_FLAGS_SHOWN = 20

_NAME_COOKIE = "handrail_operator"
_TOO_LARGE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="360" height="48"><rect width="360" '
    'height="48" fill="#fff"/><text x="16" y="29" font-family="sans-serif" font-size="14">'
    "This machine has too many edges to draw.</text></svg>"
)

router = APIRouter(prefix="/desk")
pages = Pages(__package__)
pages.serve_files(router, "/files")


def link(path: str = "", **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"/desk{path}?{given}" if given else f"/desk{path}"


pages.environment.globals.update(
    link=lambda *path, **query: at(link(*path, **query)),
    TITLES=TITLES,
    MODES=wording.MODES,
    rules=moods,
)
pages.environment.filters.update(
    ago=wording.ago, counted=counted, number=number, plain=wording.plain
)


async def _frame(request: Request, _: Operator, visitor: Visiting, worker: ThisWorker) -> Any:
    """Admits the operator alone, and gives what every page of the desk shows."""
    return {
        "now": worker.runtime.now(),
        "signed_in": visitor.secret is not None,
        "by": unquote(request.cookies.get(_NAME_COOKIE, "")),
        "q": "",
    }


Frame = Annotated[dict[str, Any], Depends(_frame)]


def _folded(text: str) -> str:
    """So that a search for `zoe` finds Zoë."""
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return "".join(each for each in letters if not unicodedata.combining(each))


@router.get("")
async def get_today(
    request: Request,
    worker: ThisWorker,
    frame: Frame,
    q: Annotated[str, Query(max_length=256)] = "",
    group: Group | None = None,
    page: Annotated[int, Query(ge=1)] = 1,
) -> Response:
    state, wanted = request.app.state, _folded(q.strip())
    if not hasattr(state, "roster"):
        state.roster = Roster()
    flags, flags_failed = [], None
    try:
        flags = await worker.controller.flags()
    except StoreError as error:  # the moods may still be readable
        flags_failed = str(error)
    glances = everyone = await worker.read_at_length(state.roster.read)
    if wanted:
        # A page to a phone names only the flag, so its id finds the person too.
        owners = {flag.subject for flag in flags if flag.flag == wanted}
        glances = [g for g in everyone if wanted in _folded(g.subject) or g.subject in owners]
    groups = await asyncio.to_thread(grouped, glances, flags, frame["now"])
    start, size = ((page - 1) * PAGE, PAGE) if group else (0, FIRST_FEW)
    return pages.render(
        "today.html",
        **{**frame, "q": q.strip()},
        groups=groups,
        only=group,
        page=page,
        start=start,
        size=size,
        total=len(everyone),
        found=len(glances),
        flags_failed=flags_failed,
    )


async def _subject_page(
    worker: ThisWorker, frame: Frame, name: str, status: int = 200, **notes: Any
) -> Response:
    flags = await worker.controller.flags(name)  # its due timers fire first
    why, now = await worker.controller.explain(name), worker.runtime.now()

    def read(tx: Transaction) -> dict[str, Any]:
        if not (rows := load_subjects(tx, [name])):
            raise unknown_subject(name)
        person, program = decode_state(rows[0].state), worker.runtime.programs.current(tx)
        closed = [row for row in every_flag(tx, name) if row["closed_at"] is not None]
        return {
            "glance": glance_at(person),
            "timezone": person.preferences.timezone,
            "fortnight": fortnight_of(tx, person, program, now),
            "machines": machines_of(person, program, why),
            "closed": sorted(closed, key=lambda row: -row["closed_at"])[:CLOSED_FLAGS_SHOWN],
            "passes": [each.kind for each in passes_of(tx, name, time.time())],
        }

    values = {
        "done": None,
        "problem": None,
        "draft": {},
        **notes,
        **await worker.runtime.read(read),
    }
    return pages.render("subject.html", status, **frame, **values, name=name, flags=flags)


@router.get("/subject")
async def get_subject(worker: ThisWorker, frame: Frame, name: str, done: str = "") -> Response:
    return await _subject_page(worker, frame, name, done=done)


@router.get("/diagram")
async def get_diagram(worker: ThisWorker, _: Operator, name: str, machine: str) -> Response:
    runtime = worker.runtime
    check_name("subject", name)
    try:
        drawing = await worker.read_at_length(
            lambda tx: drawing_of(tx, runtime.programs, name, machine, runtime.now())
        )
    except TooLargeError:
        drawing = _TOO_LARGE
    return Response(drawing, media_type="image/svg+xml", headers=HEADERS)


@router.post("/flag")
async def take_or_close(
    worker: ThisWorker, frame: Frame, form: Form, name: str, flag: str
) -> Response:
    by, outcome = form.get("by", "").strip(), form.get("outcome", "").strip()
    done = "closed" if "outcome" in form else "taken"
    signal = {"type": f"flag_{done}", "subject": name, "flag": flag, "by": by}
    if done == "closed":
        signal["outcome"] = outcome.replace("\r\n", "\n")

    async def refuse(status: int, problem: str) -> Response:
        draft = {flag: outcome} if done == "closed" else {}
        return await _subject_page(worker, frame, name, status, problem=problem, draft=draft)

    # Asked first, because a signal for somebody who was just erased would bring them back.
    if flag not in (each.flag for each in await worker.controller.flags(name)):
        return await refuse(409, "That flag was already closed, so nothing was changed.")
    try:
        await worker.controller.send(signal)
    except SignalError as error:
        what = "Your name" if error.field == "by" else f"The {error.field}"
        return await refuse(422, f"The flag was not {done}. {what}: {error.cause}.")
    response = see_other(link("/subject", name=name, done=done))
    response.set_cookie(_NAME_COOKIE, quote(by), int(30 * DAY), path=at("/desk"), httponly=True)
    return response


@router.post("/invite", dependencies=[Depends(require_token)])
async def invite(
    request: Request, worker: ThisWorker, frame: Frame, form: Form, name: str = ""
) -> Response:
    subject = name or form.get("name", "").strip()
    path, origin = await worker.runtime.write(
        lambda tx: (access.invite(tx, subject), origin_of(tx, subject))
    )
    # Behind a proxy, only the browser knows the service's public address.
    address = request.headers.get("origin", "")
    address = address if "://" in address else f"{request.url.scheme}://{request.url.netloc}"
    values = {"url": address + at(path), "is_known": origin is not None}
    return pages.render(
        "invited.html", **frame, **values, name=subject, days=access.INVITATION_DAYS
    )


@router.post("/revoke")
async def revoke(worker: ThisWorker, frame: Frame, name: str) -> Response:
    await worker.runtime.write(lambda tx: access.revoke(tx, name))
    is_known = await worker.runtime.read(lambda tx: origin_of(tx, name))
    return see_other(link("/subject", name=name, done="revoked") if is_known else link())
