import os
from functools import partial
from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.fsm.errors import extra
from handrail.service.settings import Settings

PANEL = "Service"


def command(
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    no_coach: o.NoCoach = False,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but loopback needs HANDRAIL_TOKEN.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")
    ] = 8000,
    workers: Annotated[int, Option(min=1, max=64, help="Processes that share the port.")] = 1,
    destinations: o.Destinations = None,
) -> None:
    """Run the HTTP service and its pages. With HANDRAIL_TOKEN set, callers need a token.

    Example: handrail serve --db coach.db --port 8000
    """
    with extra("server", "the HTTP service"):
        from handrail.service.server import serve

    token = os.environ.get("HANDRAIL_TOKEN", "").strip() or None
    own = tuple(partial(o.machine_of, each) for each in machines or ())
    serve(Settings(db, profile, host, port, workers, destinations, token, own, no_coach))
