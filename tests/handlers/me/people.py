"""People to sign in as, and a stand-in for a push service."""

import asyncio
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from handrail import Controller
from handrail.engine import runtime_of
from handrail.service.passes import invite
from tests.pages.visiting import NOON_ZONE
from tests.service.running import path_of

DAYLIO = "full_date,date,weekday,time,mood,activities,note_title,note\n2024-03-05,March 5,Tuesday,20:00,rad,walk,,A fine day\n"


def _beside(service, work, **options):
    """On a thread of its own, since Playwright keeps a loop running on this one."""
    found = []

    async def run():
        async with Controller(service.db, run_timers=False, **options) as controller:
            found.append(await work(controller))

    thread = threading.Thread(target=lambda: asyncio.run(run()))
    thread.start()
    thread.join()
    return found[0]


def link_for(service, subject):
    return service.url + _beside(
        service, lambda c: runtime_of(c).write(lambda tx: invite(tx, subject))
    )


@contextmanager
def signed_in(service, subject, **first_visit):
    with service.client({"Accept": "text/html"}) as http:
        http.follow_redirects = True
        http.post(link_for(service, subject)).raise_for_status()
        if first_visit:
            http.post("/me/start", data={"timezone": NOON_ZONE, **first_visit}).raise_for_status()
        yield http


def today(service, subject):
    return service.http.get(path_of(subject, "/today")).raise_for_status().json()


def sent(service, subject, kind):
    response = service.http.get(path_of(subject, "/export"), headers={"Accept": "application/json"})
    return [signal for signal in response.json() if signal["type"] == kind]


class StandIn(ThreadingHTTPServer):
    """Notes each push, and answers with the next status in `answers` for its path, or 201."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.received, self.answers = f"http://127.0.0.1:{self.server_port}", {}, {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.setdefault(self.path, []).append((self.headers, body))
        self.send_response((self.server.answers.get(self.path) or [201]).pop(0))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
