"""What every request goes through: an id, access, admission, and then a log line and a count."""

import re
from random import getrandbits
from time import perf_counter
from urllib.parse import quote

from fastapi import FastAPI
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from handrail.service import effects, limits, signals
from handrail.service.access import OPERATOR, Caller, Headers, LocalOnly, require_same_origin
from handrail.service.bodies import JSON, read_body
from handrail.service.limits import Claim, Held
from handrail.service.logs import RequestLog
from handrail.service.pages.errors import answer_to
from handrail.service.pages.visitors import Door, is_page
from handrail.service.refusals import Refusal, refusal_for, wrong_method
from handrail.service.site import MOUNT, Mount, Site
from handrail.service.worker import Worker

HEALTH = "/healthz"

_REQUEST_ID = re.compile(rb"[A-Za-z0-9._:-]{1,64}")
_METHODS = frozenset({"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"})
_PRIVATE = (
    (b"cache-control", b"no-store"),
    (b"x-content-type-options", b"nosniff"),
    (b"cross-origin-resource-policy", b"same-origin"),
)


class _Reply:
    """Sends an answer with the headers that all of them have, and notes its status."""

    __slots__ = ("_request_id", "_send", "status")

    def __init__(self, send: Send, request_id: str) -> None:
        self._send, self._request_id, self.status = send, request_id, 0

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            request_id = (b"x-request-id", self._request_id.encode())
            message["headers"] = [*message["headers"], request_id, *_PRIVATE]
        await self._send(message)


class Gateway:
    def __init__(self, worker: Worker, site: Site, routes: FastAPI) -> None:
        self.worker, self.routes, self._door = worker, routes, Door(worker)
        self._mount = Mount(site, "")
        self.log: RequestLog | None = None  # a host has its own
        self._local_only = LocalOnly()
        self._held: Held = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.routes(scope, receive, send)
            return
        began, worker = perf_counter(), self.worker
        headers: Headers = dict(scope["headers"])
        is_given = (given := headers.get(b"x-request-id", b"")) and _REQUEST_ID.fullmatch(given)
        request_id = given.decode() if is_given else f"{getrandbits(64):016x}"
        # Routes see the path still encoded, so that a slash in a name stays in the name.
        path = raw.decode("latin-1") if (raw := scope.get("raw_path")) else quote(scope["path"])
        mount = self._mount
        if root := scope.get("root_path"):
            path, mount = _below(root, path, scope), mount._replace(root=quote(root))
        scope = {**scope, "path": path, "root_path": "", "route": None}
        mounted = MOUNT.set(mount)
        method = scope["method"] if scope["method"] in _METHODS else "OTHER"
        reply = _Reply(send, request_id)
        claim = None
        try:
            if worker.keys is None:
                self._local_only.check(method, headers, scope.get("client"))
            scope["handrail.request_id"] = request_id
            if not worker.runtime.is_open:
                raise Refusal(503, "unavailable", "the engine is not open; its host must open it")
            if path == HEALTH:  # takes no room, so that a busy worker is not taken for a dead one
                await self.routes(scope, receive, reply)
                return
            if path != signals.PATH and is_page(path):
                # The only routes where the cookie counts.
                if method not in ("GET", "HEAD"):
                    require_same_origin(headers)
                door = scope["handrail.door"] = self._door
                visitor = scope["handrail.visitor"] = await door.visitor(headers)
                claim = scope["handrail.claim"] = Claim(self._held, visitor.subject)
                claim.take(limits.REQUESTS if visitor.caller else limits.SIGN_INS)
                await self.routes(scope, receive, reply)
                return
            caller = await self._identify(headers)
            claim = Claim(self._held, caller.subject)
            if path == signals.PATH and method == "POST":
                # The busiest route is answered here, without FastAPI's layers.
                claim.take(limits.REQUESTS)
                body = await read_body(headers, receive, claim, JSON, limits.BODY_BYTES)
                body = await signals.answer(worker, caller, claim, body, request_id)
                reply.status = 200
                await send(_json_start(len(body), request_id))
                await send({"type": "http.response.body", "body": body})
            elif path == signals.PATH:
                raise wrong_method("POST")
            else:
                streaming = path == effects.PATH and effects.wants_stream(headers)
                claim.take(limits.STREAMS if streaming else limits.REQUESTS)
                scope["handrail.caller"], scope["handrail.claim"] = caller, claim
                await self.routes(scope, receive, reply)
        except Exception as error:
            refusal = refusal_for(error, request_id)
            if not reply.status:
                await answer_to(Request(scope), refusal)(scope, receive, reply)
        finally:
            MOUNT.reset(mounted)
            if claim:
                claim.release()
            # The route's pattern, never the path, which may hold a name.
            known = path in (signals.PATH, HEALTH, "/openapi.json")
            route = path if known else getattr(scope.get("route"), "path", "unrouted")
            seconds = perf_counter() - began
            if self.log:
                self.log.add(request_id, method, route, reply.status, seconds)
            worker.metrics.observe(method, route, reply.status, seconds)

    async def _identify(self, headers: Headers) -> Caller:
        if self.worker.keys is None:
            return OPERATOR
        if (caller := await self._door.bearer(headers)) is None:
            cause = "send a valid, unexpired token as Authorization: Bearer TOKEN"
            raise Refusal(401, "unauthorized", cause)
        return caller


def _below(root: str, path: str, scope: Scope) -> str:
    if not scope["path"].startswith(root):  # a proxy has taken the host's own prefix off
        root = root.removeprefix(scope.get("app_root_path", root))
    return "/" + "".join(path.split("/", root.count("/") + 1)[root.count("/") + 1 :])


def _json_start(length: int, request_id: str) -> Message:
    headers = (
        (b"content-type", b"application/json"),
        (b"content-length", b"%d" % length),
        (b"x-request-id", request_id.encode()),
    )
    return {"type": "http.response.start", "status": 200, "headers": headers}
