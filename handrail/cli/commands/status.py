from handrail.cli import options as o
from handrail.cli.terminal import console, print_json

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Show a subject's state in your machines, and in the coach if it has one.

    Example: handrail status --subject order-1 --db orders.db
    """
    database = o.existing(db, profile, machines, no_coach)
    status = database.look(lambda engine: engine.status(subject))
    if as_json:
        print_json([status])
    else:
        console().print(database.view.status_table(status, in_full=True))
