"""Bringing a diary in, taking everything out, and erasing it."""

import asyncio
import tempfile
import time
from collections.abc import AsyncGenerator
from pathlib import Path

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.protocol import MOST_AHEAD
from handrail.handlers.assembly import Setup
from handrail.handlers.importers import History, ReadOptions, read_history
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import CheckIn
from handrail.handlers.pages.me.settings import country_of
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, pages
from handrail.handlers.pages.me.words import words_in
from handrail.runtime.replay import replay_into
from handrail.service import limits
from handrail.service.bodies import read_body
from handrail.service.pages import Form, language_of, see_other
from handrail.service.refusals import Refusal
from handrail.service.worker import Room

router = APIRouter(prefix="/me")

MOST_BYTES = limits.BUFFERED.share
MOST_SIGNALS = 50_000  # decades of one diary


class NotImportedError(Exception):
    def __init__(self, problem: str, detail: str = "") -> None:
        self.problem, self.detail = problem, detail


async def _upload(request: Request, room: Room) -> tuple[FormData, bytes]:
    headers, kind = dict(request.scope["headers"]), b"multipart/form-data"
    try:
        body = await read_body(headers, request.receive, room, kind, MOST_BYTES)
    except Refusal as refusal:
        if refusal.status == 413:
            raise NotImportedError("too_large") from None
        raise

    async def stream() -> AsyncGenerator[bytes]:
        yield body

    try:
        form = await MultiPartParser(request.headers, stream(), max_files=1, max_fields=30).parse()
    except (MultiPartException, ValueError):
        raise NotImportedError("unreadable") from None
    file = form.get("file")
    content = await file.read() if isinstance(file, UploadFile) else b""
    await form.close()
    return form, content


def _read(content: bytes, subject: str, zone: str, has_begun: bool) -> History:
    options = ReadOptions(subject=subject, timezone=None if has_begun else zone)
    # Two levels, since Loop's reader looks for more files beside and above the one it is given.
    with tempfile.TemporaryDirectory(prefix="handrail-") as folder:
        path = Path(folder, "upload", "export")
        path.parent.mkdir()
        path.write_bytes(content)
        try:
            known = {subject: zone} if has_begun else {}
            history = read_history([path], options, known_zones=known)
        except InputError as error:
            raise NotImportedError("unreadable", str(error).replace(str(path), path.name)) from None
    # The other formats can name other people, and any kind of signal.
    if history.reports[0].format not in ("daylio", "loop") or history.subjects != [subject]:
        raise NotImportedError("unreadable")
    if len(history) > MOST_SIGNALS:
        raise NotImportedError("too_large")
    if any(arrival.received_at > time.time() + MOST_AHEAD for arrival in history):
        raise NotImportedError("future")
    return history


async def _store(visit: Visit, history: History) -> int:
    """Returns how many signals were new."""
    program, runtime = await visit.worker.program(), visit.worker.runtime
    own = (program.machines[name] for name in program.own if name not in program.absent)
    setup = Setup.of(None, [machine for machine in own if machine.definition is None])
    try:
        replayed, repeats = await runtime.write(
            lambda tx: replay_into(
                tx,
                history,
                history.subjects,
                lambda _: None,
                kind=COACH,
                setup=setup,
                now=time.time(),
            )
        )
    except (InputError, SignalError) as error:
        raise NotImportedError("unreadable", str(error).rpartition("upload/")[2]) from None
    await runtime.scrub()
    return replayed.signals - repeats


@router.post("/import")
async def post_import(visit: ThisVisit, room: Room) -> Response:
    today = await visit.today()
    try:
        form, content = await _upload(visit.request, room)
        if today is None:
            visit.words = words_in(str(form.get("language", "")))
        zone = today.settings["timezone"] if today else str(form.get("timezone", "UTC"))
        history = await asyncio.to_thread(_read, content, visit.subject, zone, today is not None)
        added = await _store(visit, history)
    except NotImportedError as error:
        problem = visit.words["problems"][error.problem]
        detail = error.detail if visit.words.language == "en" else ""  # importers speak English
        return visit.show("imported", 422, problem=problem, detail=detail, report=None)
    if today is None:
        await visit.send("settings", language=visit.words.language, country=country_of(zone))
    report = history.reports[0]
    latest = max(arrival.at for arrival in history)
    month = time.strftime("%Y-%m", time.gmtime(latest))
    unscored = sum(isinstance(a.signal, CheckIn) and a.signal.mood is None for a in history)
    return visit.show("imported", report=report, added=added, unscored=unscored, month=month)


@router.get("/export")
async def get_export(visit: ThisVisit) -> Response:
    signals = await visit.worker.controller.export(visit.subject)
    return Response(
        b"".join(to_json(signal) + b"\n" for signal in signals),
        media_type="application/x-ndjson",
        headers={"Content-Disposition": 'attachment; filename="handrail.jsonl"'},
    )


@router.get("/erase")
async def get_erase(visit: ThisVisit) -> Response:
    return visit.show("erase") if await visit.today() else home()


@router.post("/erase")
async def post_erase(visit: ThisVisit, form: Form) -> Response:
    await visit.today()
    if "sure" not in form:
        return see_other("/me/erase")
    await visit.worker.controller.erase(visit.subject)
    return see_other(f"/me/erased?language={visit.words.language}")


@router.get("/erased")
async def get_erased(request: Request, language: str = "") -> Response:
    words = words_in(language or language_of(request))
    return pages.render("erased.html", w=words, lang=words.language)
