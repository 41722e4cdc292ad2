"""Runs the page for one person, on a machine that others may share."""

import asyncio
import hmac
import html
import logging
import os
import secrets
import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import structlog
import uvicorn
from starlette.types import Receive, Scope, Send

from handrail.engine import runtime_of
from handrail.fsm.errors import InputError
from handrail.handlers.controller import Controller
from handrail.handlers.notifying.courier import signer
from handrail.service.pages.errors import ALONE
from handrail.service.passes import INVITATION_PATH, invite
from handrail.service.server import BARE_UVICORN, own_app
from handrail.service.settings import Settings

LOOPBACK = "127.0.0.1"


async def _way_in(settings: Settings, subject: str) -> tuple[str, str]:
    """The page's secret prefix, and the path of an invitation below it.

    A browser sends a cookie to every port of a host, but only below the cookie's path. The prefix
    is the same at each start, so that an installed page still opens.
    """
    async with Controller(settings.db, profile=settings.profile, run_timers=False) as controller:
        runtime = runtime_of(controller)
        prefix = hmac.digest((await signer(runtime)).private_pem(), b"prefix", "sha256").hex()[:24]
        return f"/{prefix}", await runtime.write(lambda tx: invite(tx, subject, days=1))


def _open_browser(link: str, folder: str) -> None:
    """By way of a private file, since other users can read a browser's command line."""
    page = Path(folder, "open.html")
    page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">', "utf-8")
    threading.Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()


def run(
    settings: Settings, subject: str, *, browser: bool, announce: Callable[[str], None]
) -> None:
    """Returns after Ctrl-C. `announce` is given the link, which works once."""
    if settings.in_memory:
        raise InputError("--db: the page needs a file, or it would forget everything")
    try:
        listener = socket.create_server((LOOPBACK, settings.port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        advice = "stop the other `handrail app`, or choose another with --port"
        raise InputError(f"cannot listen on port {settings.port}: {cause}; {advice}") from None
    with listener, tempfile.TemporaryDirectory(prefix="handrail-") as folder:
        prefix, path = asyncio.run(_way_in(settings, subject))
        link = f"http://{LOOPBACK}:{listener.getsockname()[1]}{prefix}{path}"
        # Nobody is told this token, so the API and the desk are shut and only the link leads in.
        app = own_app(replace(settings, token=secrets.token_urlsafe(32)))

        async def alone(scope: Scope, receive: Receive, send: Send) -> None:
            if (asked := scope.get("path", "")).startswith(f"{prefix}/"):
                scope = {**scope, "root_path": prefix}
            elif asked.startswith(INVITATION_PATH):  # its cookie would be for every path
                scope = {**scope, "path": "/me", "raw_path": b"/me", "method": "GET"}
            await app({**scope, ALONE: True}, receive, send)

        server = uvicorn.Server(uvicorn.Config(alone, timeout_graceful_shutdown=5, **BARE_UVICORN))
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, server.handle_exit)
        announce(link)
        if browser:
            _open_browser(link, folder)
        # A line for each request would scroll the link away.
        structlog.configure(wrapper_class=structlog.make_filtering_bound_logger(logging.WARNING))
        server.run([listener])
