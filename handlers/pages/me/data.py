"""Bringing a diary in, taking everything out, and erasing it."""

import asyncio
import gzip
import tempfile
import zlib
from collections.abc import AsyncGenerator
from io import BytesIO
from pathlib import Path
from urllib.parse import unquote

from fastapi import APIRouter, Request, Response
from pydantic_core import to_json
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from handrail.fsm.errors import InputError
from handrail.handlers.importers import Arrival, History, ReadOptions, read_history
from handrail.handlers.importers.downloads import own_download
from handrail.handlers.importers.revisions import Revision
from handrail.handlers.live.imported import stored_for
from handrail.handlers.live.merging import merge_into, sharing_the_interpreter
from handrail.handlers.pages.me.settings import set_up
from handrail.handlers.pages.me.visit import ThisVisit, Visit, home, pages
from handrail.handlers.pages.worker import ThisWorker
from handrail.service import limits
from handrail.service.bodies import read_body
from handrail.service.pages import Form, language_of, see_other
from handrail.service.refusals import Refusal
from handrail.service.worker import Room

router = APIRouter(prefix="/me")

MOST_BYTES = limits.BUFFERED.share
MOST_UNPACKED = 4 * MOST_BYTES
MOST_SIGNALS = 50_000  # decades of one diary
MOST_MOODS_ASKED = 40
_MOOD, _SCORES = "mood:", ("1", "3", "5", "8", "10")  # those of Daylio's own five


async def _upload(visit: Visit, room: Room) -> tuple[FormData, bytes]:
    request = visit.request
    headers, kind = dict(request.scope["headers"]), b"multipart/form-data"
    try:
        body = await read_body(headers, request.receive, room, kind, MOST_BYTES)
    except Refusal as refusal:
        if refusal.status == 413:
            raise visit.problem("too_large") from None
        raise

    async def stream() -> AsyncGenerator[bytes]:
        yield body

    try:
        form = await MultiPartParser(request.headers, stream(), max_files=1, max_fields=100).parse()
    except (MultiPartException, ValueError):
        raise visit.problem("unreadable") from None
    file = form.get("file")
    content = await file.read() if isinstance(file, UploadFile) else b""
    await form.close()
    if not content:
        raise visit.problem("no_file")
    return form, content


def _unpacked(visit: Visit, content: bytes) -> bytes:
    """A download is far larger than the diaries in it, so the page sends a long one as gzip."""
    try:
        with gzip.open(BytesIO(content)) as packed:
            content = packed.read(MOST_UNPACKED + 1)
    except (OSError, EOFError, zlib.error):
        raise visit.problem("unreadable") from None
    if len(content) > (MOST_UNPACKED if content.startswith(b"{") else MOST_BYTES):
        raise visit.problem("too_large")
    return content


def _read(visit: Visit, content: bytes, options: ReadOptions) -> History:
    def check_size(count: int) -> None:
        if count > MOST_SIGNALS:
            raise visit.problem("too_large")

    # Two levels, since Loop's reader looks for more files beside and above the one it is given.
    with tempfile.TemporaryDirectory(prefix="handrail-") as folder:
        path = Path(folder, "upload", "export")
        path.parent.mkdir()
        path.write_bytes(_unpacked(visit, content) if content[:2] == b"\x1f\x8b" else content)
        try:
            signals = visit.runtime.program.signals
            history = read_history([path], options, signals=signals, progress=check_size)
        except InputError as error:
            problem = "future" if "is in the future" in str(error) else "unreadable"
            raise visit.problem(problem) from None
    if history.reports[0].format not in ("daylio", "loop", "jsonl") or len(history.subjects) != 1:
        raise visit.problem("unreadable")
    check_size(len(history))
    return history


async def _store(visit: Visit, history: History) -> tuple[int, int, float]:
    """Returns how many entries were new, how many were taken back, and the time of the latest."""
    runtime, name = visit.runtime, visit.subject
    stored = await visit.worker.read_at_length(lambda tx: stored_for(tx, name))

    def compared() -> list[Arrival]:
        if history.reports[0].format == "jsonl":
            return own_download(history, name, stored, runtime.now())
        return [*(Revision(history, *stored, runtime.now()) if stored else history)]

    with sharing_the_interpreter():
        arrivals = await asyncio.to_thread(compared)
    new = [each for each in arrivals if not each.is_stored]
    try:
        added = await merge_into(runtime, name, new)
    except InputError:
        raise visit.problem("unreadable") from None
    undone = sum(each.signal.type == "retracted" for each in new if history.reports[0].coverage)
    return added - undone, undone, max((each.at for each in arrivals), default=runtime.now())


@router.post("/import")
async def post_import(visit: ThisVisit, room: Room) -> Response:
    today, (form, content) = await visit.today(), await _upload(visit, room)
    if today is None:
        visit.words = visit.profile.page_words(str(form.get("language", "")))
    zone = today.settings["timezone"] if today else str(form.get("timezone", "UTC"))
    try:
        await visit.runtime.parse({"type": "settings", "timezone": zone})
    except InputError:
        raise visit.problem("timezone") from None
    answers = ((key, score) for key, score in form.items() if key.startswith(_MOOD))
    moods = [f"{unquote(key.removeprefix(_MOOD))}={n}" for key, n in answers if n in _SCORES]
    now = visit.runtime.now()
    options = ReadOptions(subject=visit.subject, default_timezone=zone, moods=moods, now=now)
    with sharing_the_interpreter():
        history = await asyncio.to_thread(_read, visit, content, options)
    report = history.reports[0]
    if today is None and report.coverage:
        await set_up(visit, form)
    if report.unscored and "asked" not in form:
        names = [name for name, _ in report.unscored.most_common(MOST_MOODS_ASKED)]
        # With 422, so that the browser keeps the file to send it again.
        return visit.show("moods", 422, names=names, field=_MOOD, scores=_SCORES)
    added, undone, latest = await _store(visit, history)
    if today is None and not report.coverage:  # a download brings settings of its own
        await set_up(visit, form)
    month = await visit.past(lambda past: f"{past.date_of(latest):%Y-%m}")
    return visit.show("imported", report=report, added=added, undone=undone, month=month)


@router.get("/export")
async def get_export(visit: ThisVisit) -> Response:
    signals = await visit.controller.export(visit.subject)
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
    await visit.controller.erase(visit.subject)
    return see_other(f"/me/erased?language={visit.words.language}")


@router.get("/erased")
async def get_erased(request: Request, worker: ThisWorker, language: str = "") -> Response:
    words = worker.profile.page_words(language or language_of(request))
    return pages.render("erased.html", w=words, lang=words.language)
