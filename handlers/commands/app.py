from pathlib import Path
from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.fsm.errors import extra
from handrail.printable import printable
from handrail.service.settings import Settings

PANEL = "Try it"


def command(
    db: o.Db = o.DEFAULT_DB,
    subject: o.Subject = "me",
    profile: o.ProfileFile = None,
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")
    ] = 8765,
    browser: Annotated[bool, Option(help="Open the link in your browser.")] = True,
) -> None:
    """Open your own page, for moods, habits and writing. Only you can reach it.

    Example: handrail app --db mine.db
    """
    with extra("server", "your page"):
        from handrail.handlers.pages.me.local import run

    def announce(link: str) -> None:
        print(f"Your page is ready. This link works once:\n\n  {link}\n")
        if "://" not in db:
            print(printable(f"Everything is kept in {Path(db).expanduser().resolve()}"))
        print("Press Ctrl-C to stop. Starting again gives you a new link.", flush=True)

    settings = Settings(db, profile, port=port, logs_requests=False)
    run(settings, subject, browser=browser, announce=announce)
