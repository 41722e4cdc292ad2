from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import write_output

PANEL = "Review"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    at: Annotated[
        str | None,
        Option("--at", metavar="TIME", help="A past moment; with no offset, the subject's time."),
    ] = None,
    as_json: o.Json = False,
    machine: o.MachineFiles = None,
) -> None:
    """Say why a subject is in its state, what was withheld, and what would change things.

    Example: handrail explain --subject p1 --db coach.db --at 2025-03-04T09:00
    """
    found = o.with_controller(
        db, None, lambda controller: controller.explain(subject, at=at), machines=machine
    )
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        _print(found)
