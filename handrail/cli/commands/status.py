from functools import partial

from handrail.cli import options as o
from handrail.cli.describe import status_table
from handrail.cli.terminal import console, print_json
from handrail.controller import Controller

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    as_json: o.Json = False,
) -> None:
    """Show a subject's mode, identity status, streak and tasks.

    Example: handrail status --subject p1 --db coach.db
    """
    status = o.with_controller(db, profile, partial(Controller.status, subject=subject))
    if as_json:
        print_json([status])
    else:
        console().print(status_table(status))
