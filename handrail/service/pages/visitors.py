"""Who is at a page: by a session's cookie, by a token, or by being on this machine."""

import re
import time
from typing import Annotated, NamedTuple

from fastapi import Depends

from handrail.service.access import OPERATOR, Caller, Headers
from handrail.service.passes import DAY, PERSON_SECONDS, Sessions
from handrail.service.refusals import Refusal
from handrail.service.site import this_site
from handrail.service.worker import Worker, from_scope

COOKIE = "handrail_session"

_PAGES = frozenset({"", "desk", "sign-in", "sign-out", "files"})
_SECRET = re.compile(rb"(?:^|;) *" + COOKIE.encode() + rb"=([\w-]{43}) *(?:;|$)")


def is_page(path: str) -> bool:
    first = path[1:].partition("/")[0]
    return first in _PAGES or first in this_site().page_names


class Visitor(NamedTuple):
    caller: Caller | None = None  # None: nobody is signed in
    person: str | None = None  # the subject, if it may do all that a subject may
    secret: str | None = None  # of the session, if there is one

    @property
    def subject(self) -> str | None:
        return self.caller.subject if self.caller else None


class Door:
    def __init__(self, worker: Worker) -> None:
        self._keys, self._runtime = worker.keys, worker.runtime
        self.sessions = Sessions(worker.keys.session_key if worker.keys else b"")

    async def holder_of(self, token: bytes) -> Caller | None:
        caller = self._keys.holder_of(token) if self._keys else None
        return None if caller is None or await caller.is_revoked(self._runtime) else caller

    async def bearer(self, headers: Headers) -> Caller | None:
        scheme, _, token = headers.get(b"authorization", b"").partition(b" ")
        return await self.holder_of(token.strip()) if scheme.lower() == b"bearer" else None

    async def visitor(self, headers: Headers) -> Visitor:
        if caller := await self.bearer(headers):
            return Visitor(caller, caller.subject if caller.signals is None else None)
        return await self._by_cookie(headers) if self._keys else Visitor(OPERATOR)

    async def _by_cookie(self, headers: Headers) -> Visitor:
        if not (cookie := _SECRET.search(headers.get(b"cookie", b""))):
            return Visitor()
        secret = cookie[1].decode()
        if not (found := await self._runtime.read(lambda tx: self.sessions.find(tx, secret))):
            return Visitor()
        if found.kind == "person" and found.expires_at < time.time() + PERSON_SECONDS - DAY:
            await self._runtime.write(lambda tx: self.sessions.renew(tx, secret))
        person = None if found.kind == "report" else found.subject
        return Visitor(Caller(found.subject, found.expires_at), person, secret)


ThisDoor = Annotated[Door, from_scope("door")]
Visiting = Annotated[Visitor, from_scope("visitor")]


async def _reader(visitor: Visiting) -> Caller:
    if visitor.caller is None:
        raise Refusal(401, "unauthorized", "sign in first")
    return visitor.caller


Reader = Annotated[Caller, Depends(_reader)]


async def _operator(caller: Reader) -> Caller:
    caller.require_operator()
    return caller


async def _person(visitor: Visiting) -> str:
    if visitor.person is None:
        raise Refusal(401, "uninvited", "open your invitation link to sign in")
    return visitor.person


Operator = Annotated[Caller, Depends(_operator)]
Person = Annotated[str, Depends(_person)]
