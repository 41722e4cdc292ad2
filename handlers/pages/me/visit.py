"""One request by a signed-in person: reading their day, sending for them, and showing a screen."""

import hashlib
import secrets
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from handrail.fsm.calendar import WEEKDAYS
from handrail.fsm.errors import UnknownSubjectError
from handrail.handlers.live import own_life
from handrail.handlers.model.effects import Answer, Step
from handrail.handlers.pages.me.words import LANGUAGES, face_of, words_in
from handrail.handlers.reports.help_links import with_links
from handrail.handlers.today import Today
from handrail.service.pages import Pages, Person, Visiting, language_of, see_other
from handrail.service.worker import ThisWorker

pages = Pages("handrail.handlers.pages.me")
pages.environment.globals.update(
    face_of=face_of,
    with_links=with_links,
    weekdays=WEEKDAYS,
    languages={code: words_in(code)["language"] for code in LANGUAGES},
)


class Visit:
    def __init__(
        self, request: Request, worker: ThisWorker, subject: Person, visitor: Visiting
    ) -> None:
        self.request, self.worker, self.subject = request, worker, subject
        self.session = visitor.secret
        self.words = words_in(language_of(request))
        # Tells a browser's waiting ticks from those of whoever used it before.
        self.owner = hashlib.sha256(subject.encode()).hexdigest()[:16]

    async def today(self) -> Today | None:
        """None until the person has begun. From then on `words` are in their language."""
        try:
            today = await self.worker.controller.today(self.subject)
        except UnknownSubjectError:
            return None
        self.words = words_in(today.settings["language"])
        return today

    async def own(self, today: Today) -> own_life.Own:
        return await self.worker.runtime.read(lambda tx: own_life.own(tx, self.subject, today.date))

    async def send(self, kind: str, /, **fields: Any) -> Step:
        given = {name: value for name, value in fields.items() if value is not None}
        return await self.worker.controller.send({**given, "type": kind, "subject": self.subject})

    def show(self, screen: str, status_code: int = 200, /, **values: Any) -> Response:
        query = self.request.query_params
        shared = {
            "w": self.words,
            "lang": self.words.language,
            "screen": screen,
            "owner": self.owner,
            "has_session": self.session is not None,
            "notice": self.words["notices"].get(query.get("said")),
            "undo": query.get("undo"),
            "problem": None,
        }
        return pages.render(f"{screen}.html", status_code, **{**shared, **values})


async def _visit(request: Request, worker: ThisWorker, subject: Person, visitor: Visiting) -> Visit:
    return Visit(request, worker, subject, visitor)


ThisVisit = Annotated[Visit, Depends(_visit)]


def new_id() -> str:
    return secrets.token_hex(12)


def typed(text: str | None) -> str:
    """A form's text as the person typed it."""
    return (text or "").replace("\r\n", "\n").strip()


def refused(step: Step) -> bool:
    return any(isinstance(effect, Answer) and not effect.allowed for effect in step.effects)


def home() -> Response:
    return see_other("/me")
