"""One request by a signed-in person: reading their day, sending for them, and showing a screen."""

import hashlib
from collections.abc import Callable, Coroutine
from contextlib import nullcontext
from datetime import date, datetime
from functools import partial
from typing import Annotated, Any, TypeVar
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute

from handrail.fsm import calendar
from handrail.fsm.errors import SignalError, UnknownSubjectError
from handrail.handlers.model.effects import Step
from handrail.handlers.pages.invitations import PERSONS_COOKIE_SECONDS as LASTS
from handrail.handlers.pages.me.own import Own, own_of
from handrail.handlers.pages.me.past import Past
from handrail.handlers.pages.me.turns import turn_of
from handrail.handlers.pages.worker import ThisWorker
from handrail.handlers.profile.profile import Profile
from handrail.handlers.reports.help_links import with_links
from handrail.handlers.storage.own_history import signal_ids_with
from handrail.handlers.today import Today
from handrail.service.pages import Form, Pages, Person, Visiting, language_of, see_other
from handrail.service.pages.entrance import set_cookie
from handrail.service.pages.forms import id_of, require_current, revision_of
from handrail.service.pages.rendering import LANGUAGE_COOKIE
from handrail.service.pages.visitors import COOKIE
from handrail.service.refusals import Refusal

T = TypeVar("T")

# The ids of two `settings` signals. Somebody who has only the first has yet to be welcomed.
BEFORE_SET_UP, SET_UP = "before-set-up", "set-up"

FACES = (2, 4, 6, 8, 10)


def face_of(score: float) -> int:
    """The nearest of the five faces. Halves go up, so Daylio's 1, 3, 5, 8 and 10 get one each."""
    return 1 + sum(score >= limit for limit in (3, 5, 7, 9))


pages = Pages("handrail.handlers.pages.me")
pages.environment.globals.update(
    FACES=FACES, face_of=face_of, with_links=with_links, weekdays=calendar.WEEKDAYS
)


class Visit:
    def __init__(
        self, request: Request, worker: ThisWorker, subject: Person, visitor: Visiting
    ) -> None:
        self.request, self.worker, self.subject = request, worker, subject
        self.runtime, self.controller = worker.runtime, worker.controller
        self.session, self.words = visitor.secret, self.profile.page_words(language_of(request))
        self.found: Today | None = None
        # Tells a browser's drafts and waiting taps from those of whoever used it before.
        self.owner = hashlib.sha256(subject.encode()).hexdigest()[:16]
        request.state.visit = self

    @property
    def profile(self) -> Profile:
        return self.worker.profile

    async def today(self) -> Today | None:
        """None until the person has been welcomed. From then on `words` are in their language."""
        try:
            self.found = await self.controller.today(self.subject)
        except UnknownSubjectError:
            return None
        if await self.sent(BEFORE_SET_UP, SET_UP) == {BEFORE_SET_UP}:
            return None
        self.words = self.profile.page_words(self.found.settings["language"])
        return self.found

    async def sent(self, *ids: str) -> set[str]:
        return await self.runtime.read(lambda tx: signal_ids_with(tx, self.subject, [*ids]))

    async def own(self, today: Today) -> Own:
        return await self.runtime.read(lambda tx: own_of(tx, self.subject, today.date))

    async def past(self, read: Callable[[Past], T]) -> T:
        return await self.runtime.read(lambda tx: read(Past(tx, self.subject, self.profile)))

    async def send(self, kind: str, /, **fields: Any) -> Step:
        given = {name: value for name, value in fields.items() if value is not None}
        try:
            return await self.controller.send(given | {"type": kind, "subject": self.subject})
        except SignalError as error:
            raise self.problem(error.field) from None

    async def send_once(self, form: Form, kind: str, /, **fields: Any) -> Step | None:
        """A repeat gets the first answer, or None if the same id came to mean something else."""
        # What waited on a phone says since when. A first try, whose answer was lost, did not.
        for at in dict.fromkeys([self.made_at(form), None]):
            try:
                return await self.send(kind, **{"id": id_of(form), "at": at, **fields})
            except Refusal as refusal:
                if refusal.field != "id":
                    raise
        return None

    def made_at(self, form: Form) -> datetime | None:
        try:  # a phone's clock may be fast
            return min(datetime.fromisoformat(form["at"]), calendar.utc(self.runtime.now()))
        except KeyError:
            return None
        except (ValueError, TypeError):
            raise self.problem("at") from None

    async def day_made(self, form: Form, today: Today) -> date:
        made = self.made_at(form)
        return await self.past(lambda past: past.date_of(made.timestamp())) if made else today.date

    def text_in(self, form: Form) -> str:
        if not (text := typed(form.get("text"))):
            raise self.problem("blank")
        return text

    def face_in(self, form: Form) -> int:
        if form.get("mood", "") not in map(str, FACES):
            raise self.problem("other")
        return int(form["mood"])

    def require_current(self, form: Form, *shown: object) -> None:
        require_current(form, revision_of(*shown), self.words["problems"]["changed"])

    def require_same_words(self, form: Form, words: str) -> None:
        changed = self.words["problems"]["words_changed"].format(words=words)
        require_current(form, revision_of(words), changed)

    def problem(self, name: str, **values: object) -> Refusal:
        problems = self.words["problems"]
        said = problems.get(name, problems["other"]).format(**values)
        return Refusal(422, "not_saved", said, name)

    def show(self, screen: str, status_code: int = 200, /, **values: Any) -> Response:
        query, found = self.request.query_params, self.found
        shared = {
            "w": self.words,
            "lang": self.words.language,
            "languages": self.profile.page_languages,
            "clock": partial(self.words.clock, found.settings["country"] if found else ""),
            "screen": screen,
            "owner": self.owner,
            "now": round(self.runtime.now()),
            "day_ends": instant_on(found, found.date.toordinal() + 1) if found else "",
            "has_session": self.session is not None,
            "has_begun": found is not None,
            "notice": self.words["notices"].get(query.get("said")),
            "undo": query.get("undo"),
        }
        return pages.render(f"{screen}.html", status_code, **{**shared, **values})


_WAIT_FOR_NOTHING = ("/me/help", "/me/history/search")


class _NotWelcomedError(Exception):
    pass


class _Screen(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            subject, door = request.scope["handrail.visitor"].person, request.scope["handrail.door"]
            waits = subject and request.method == "POST" and self.path not in _WAIT_FOR_NOTHING
            key = door.sessions.digest(f"turn {subject}")
            try:
                async with (
                    turn_of(request.app.state.worker.runtime, key) if waits else nullcontext()
                ):
                    response = await handle(request)
            except _NotWelcomedError:
                return home()
            if visit := getattr(request.state, "visit", None):
                set_cookie(request, response, LANGUAGE_COOKIE, visit.words.language, LASTS)
                # Renewed only by a post, which says whether the browser is on TLS.
                if visit.session and "origin" in request.headers:
                    set_cookie(request, response, COOKIE, visit.session, LASTS)
            return response

        return answer


def screens(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=f"/me{prefix}", route_class=_Screen)


async def _visit(request: Request, worker: ThisWorker, subject: Person, visitor: Visiting) -> Visit:
    visit = Visit(request, worker, subject, visitor)
    if request.headers.get("x-owner", visit.owner) != visit.owner:
        raise Refusal(401, "other_person", "this was written while somebody else was signed in")
    return visit


ThisVisit = Annotated[Visit, Depends(_visit)]


async def _today(visit: ThisVisit) -> Today:
    if (today := await visit.today()) is None:
        raise _NotWelcomedError
    return today


ThisDay = Annotated[Today, Depends(_today)]


def instant_on(today: Today, day: int, clock_time: str = "", zone: str = "") -> float:
    """A time in one of the person's days, or else its start."""
    start = calendar.minutes(today.settings["day_start"])
    minute = calendar.minutes(clock_time) if clock_time else start
    return calendar.instant_in_day(day, minute, zone or today.settings["timezone"], start)


def typed(text: str | None) -> str:
    """A form's text as the person typed it."""
    return (text or "").replace("\r\n", "\n").strip()


def offers_help(step: Step | None) -> bool:
    """Words of pain are answered with help, which must not go unseen on another screen."""
    return bool(step and any(e.kind == "message" and "safety" in e.tags for e in step.effects))


def home(screen: str = "", **query: object) -> Response:
    given = urlencode({name: value for name, value in query.items() if value})
    return see_other(f"/me{screen}{given and '?'}{given}")
