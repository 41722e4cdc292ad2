from functools import partial

from handrail.cli import options as o
from handrail.cli.terminal import console, print_json
from handrail.handlers.controller import Controller
from handrail.handlers.terminal.describe import status_table

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    as_json: o.Json = False,
) -> None:
    """Show a subject's mode, risk, identity, streak and tasks, and its state in your machines.

    Example: handrail status --subject p1 --db coach.db
    """
    look = partial(Controller.status, subject=subject)
    status = o.with_controller(db, profile, look, machines=machines)
    if as_json:
        print_json([status])
    else:
        console().print(status_table(status))
