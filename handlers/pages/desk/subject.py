"""One subject's page, and what an operator does about their flags."""

import time
from typing import Any
from urllib.parse import quote

from fastapi import APIRouter, Response

from handrail.checks.drawing import picture_in, whereabouts_of
from handrail.diagrams.svg import TooLargeError, to_svg
from handrail.fsm.calendar import DAY, ago
from handrail.fsm.errors import SignalError
from handrail.fsm.fields import check_name
from handrail.handlers.live.flags import listed
from handrail.handlers.model.stored import decode_state
from handrail.handlers.pages.desk.fortnight import fortnight_of
from handrail.handlers.pages.desk.frame import NAME_COOKIE, Frame, link, pages
from handrail.handlers.pages.desk.machines import machines_of
from handrail.handlers.pages.desk.roster import Glance, glance_at
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.storage.desk import notes_on_flags
from handrail.handlers.storage.flags import FlagRow, every_flag
from handrail.persistence.access import passes_of
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects
from handrail.runtime.held import unknown_subject
from handrail.service.pages import Form, Operator, at, see_other
from handrail.service.pages.forms import Fields, id_of
from handrail.service.pages.rendering import HEADERS

CLOSED_FLAGS_SHOWN = 20

_TOO_LARGE = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="360" height="48"><rect width="360" '
    'height="48" fill="#fff"/><text x="16" y="29" font-family="sans-serif" font-size="14">'
    "This machine has too many edges to draw.</text></svg>"
)

router = APIRouter()


async def _glance(worker: ThisWorker, name: str) -> Glance:
    check_name("subject", name)
    if not (rows := await worker.runtime.read(lambda tx: load_subjects(tx, [name]))):
        raise unknown_subject(name)
    return glance_at(name, rows[0].state)


@router.get("/subject")
async def get_subject(worker: ThisWorker, frame: Frame, name: str) -> Response:
    return await _page(worker, frame, name)


async def _page(
    worker: ThisWorker, frame: Frame, name: str, status: int = 200, **refused: str
) -> Response:
    why = None
    if not (await _glance(worker, name)).is_damaged:
        await worker.controller.flags(name)  # its due timers fire first
        why = await worker.controller.explain(name)

    def read(tx: Transaction) -> dict[str, Any]:
        if not (rows := load_subjects(tx, [name])):
            raise unknown_subject(name)
        closed = [row for row in every_flag(tx, name) if row["closed_at"] is not None]
        values = {
            "glance": glance_at(name, rows[0].state),
            "flags": listed(tx, name),
            "closed": sorted(closed, key=lambda row: -row["closed_at"])[:CLOSED_FLAGS_SHOWN],
            "notes": notes_on_flags(tx, name),
            "passes": [each.kind for each in passes_of(tx, name, time.time())],
        }
        if why is None:
            return values
        person, program = decode_state(rows[0].state), worker.runtime.programs.current(tx)
        return values | {
            "timezone": person.preferences.timezone,
            "fortnight": fortnight_of(tx, person, program, worker.runtime.now()),
            "machines": machines_of(person, program, why),
        }

    values = await worker.runtime.read(read)
    return pages.render("subject.html", status, **frame, **values, name=name, refused=refused)


@router.get("/diagram")
async def get_diagram(worker: ThisWorker, _: Operator, name: str, machine: str) -> Response:
    runtime = worker.runtime
    check_name("subject", name)

    def draw(tx: Transaction) -> str:
        if (standing := whereabouts_of(tx, runtime.programs, name, runtime.now())) is None:
            raise unknown_subject(name)
        return to_svg(picture_in(runtime.programs.current(tx), machine, standing, None))

    try:
        drawing = await worker.read_at_length(draw)
    except TooLargeError:
        drawing = _TOO_LARGE
    return Response(drawing, media_type="image/svg+xml", headers=HEADERS)


def _signal_in(form: Fields) -> tuple[str, dict[str, object]]:
    """A note has the field of an outcome, so that the draft of one can become the other."""
    words = form.get("outcome", "").strip().replace("\r\n", "\n")
    if "as_note" in form:
        return "noted", {"note": words}
    if "outcome" in form:
        seen = form.get("revision", "")
        return "closed", {"outcome": words, "times": int(seen[:9]) if seen.isdecimal() else None}
    return "taken", {"instead_of": form.get("instead_of")}


@router.post("/flag")
async def take_close_or_note(
    worker: ThisWorker, frame: Frame, form: Form, name: str, flag: str
) -> Response:
    by, (done, fields) = form.get("by", "").strip(), _signal_in(form)
    signal = {"type": f"flag_{done}", "subject": name, "flag": flag, "by": by, "id": id_of(form)}
    await _glance(worker, name)
    try:
        await worker.controller.send(signal | fields)
    except SignalError as error:
        if error.field != "id":  # with that fault, these very words were stored before
            rows = await worker.runtime.read(lambda tx: every_flag(tx, name))
            row = next((each for each in rows if each["id"] == flag), None)
            status, why = _why_not(error, done, row, worker.runtime.now())
            draft = {"flag": flag, "why": why, "outcome": form.get("outcome", "")}
            return await _page(worker, frame | {"by": by}, name, status, **draft)
        done = "already"
    response = see_other(link("/subject", name=name, said=done))
    response.set_cookie(NAME_COOKIE, quote(by), int(30 * DAY), path=at("/desk"), httponly=True)
    return response


def _why_not(error: SignalError, done: str, row: FlagRow | None, now: float) -> tuple[int, str]:
    if row is None:
        return 409, "They have no such flag, so nothing was changed."
    if error.field == "flag":
        kept = " What you wrote is kept, and you can add it as a note." * (done == "closed")
        return 409, f"{row['closed_by']} closed this flag {ago(row['closed_at'], now)}.{kept}"
    if error.field == "instead_of":
        return 409, f"{row['taken_by']} took this flag {ago(row['taken_at'], now)}, and has it."
    if error.field == "times":
        return 409, (
            f"The flag is still open, because it was raised again {ago(row['raised_at'], now)}, "
            "after you opened this page. Look into that first. What you wrote is kept."
        )
    what = "Your name" if error.field == "by" else f"The {error.field}"
    return 422, f"Nothing was changed. {what}: {error.cause}."
