"""The service on a thread of this process, which starts far sooner than `handrail serve`."""

import asyncio
import socket
import threading

import uvicorn

from handrail import Controller
from handrail.service import create_app
from tests.service.running import Service, bearer, eventually


class OnAThread:
    def __init__(self, coach, app):
        self.coach, self._loop = coach, asyncio.new_event_loop()
        self._listener = socket.create_server(("127.0.0.1", 0))
        # Connections inherit this. Without it, each answer would wait 40 ms for an acknowledgement.
        self._listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_config=None))

    def __enter__(self):
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        self.run(self.coach.open())
        serve = self._server.serve([self._listener])
        self._serving = asyncio.run_coroutine_threadsafe(serve, self._loop)
        eventually(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self._server.should_exit = self._server.force_exit = True
        self._serving.result(60)
        self.run(self.coach.close())
        self._loop.call_soon_threadsafe(self._loop.stop)

    def run(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(60)


class Hosted(OnAThread, Service):
    """With the clients of a `Service`."""

    def __init__(self, db, token=None, **options):
        coach = Controller(db, **options)
        super().__init__(coach, create_app(coach, token=token))
        self.db, self.http = str(db), self.client(bearer(token) if token else {})

    def __exit__(self, *_):
        self.http.close()
        super().__exit__()
