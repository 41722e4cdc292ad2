import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import pytest
from standardwebhooks import Webhook

from handrail import Controller, Engine
from handrail.delivery.destinations import load_destinations
from handrail.fsm.clock import VirtualClock
from handrail.handlers.live.kind import COACH
from tests.delivery.steps import ORDER, SECRET


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def effect(self):
        """Raises unless the signature is right."""
        return Webhook(SECRET).verify(self.body, self.headers)["data"]


class Receiver(ThreadingHTTPServer):
    """A real server. `answer` gives each request its status, or its status and headers."""

    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.requests, self.accepted, self.clients = [], [], set()
        self.answer = lambda request: 200
        self.released = threading.Event()

    def hang(self):
        self.released.wait(60)
        return 200

    def ids(self, subject=None, path=None):
        return [
            each.headers["webhook-id"]
            for each in self.accepted
            if path in (None, each.path) and subject in (None, each.effect["subject"])
        ]

    def handle_error(self, request, client_address):
        """A client that gave up waiting is no error here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.requests.append(request)
        self.server.clients.add(self.client_address)
        answer = self.server.answer(request)
        status, headers = answer if isinstance(answer, tuple) else (answer, {})
        if status == 200:
            self.server.accepted.append(request)
        self.send_response(status)
        for name, value in {"content-length": 0, **headers}.items():
            self.send_header(name, value)
        self.end_headers()

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()


@pytest.fixture
def destinations_file(tmp_path, receiver):
    """Writes a file in which HERE is the receiver, and SECRET a signing secret."""

    def write(text):
        path = tmp_path / "destinations.toml"
        path.write_text(text.replace("HERE", receiver.address).replace("SECRET", SECRET))
        return path

    return write


@pytest.fixture
def destinations(destinations_file):
    return lambda text: load_destinations(destinations_file(text), COACH)


@pytest.fixture
def clock():
    return VirtualClock("2025-01-06T09:00:00Z")


@pytest.fixture
async def coach(database, clock):
    async with Controller(database, clock=clock) as opened:
        yield opened


@pytest.fixture(params=[Engine, Controller])
def shop(request, database, clock):
    """Makes an engine, not yet open, that runs order.toml."""
    return lambda *machines: request.param(database, machines=[ORDER, *machines], clock=clock)
