from typing import Annotated

from typer import Option

from handrail.checks import extended
from handrail.cli import options as o
from handrail.cli.explanation_page import ExplanationPage
from handrail.cli.terminal import console, write_output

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
    no_coach: o.NoCoach = False,
) -> None:
    """Say why a subject is in its state, and what would change things.

    Example: handrail explain --subject order-1 --db orders.db --at 2025-03-04T09:00
    """
    database = o.existing(db, None, machine, no_coach)
    found = database.look(lambda engine: engine.explain(subject, at=at))
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        page = extended(ExplanationPage, database.program)(found, database.view)
        console().print(*page.parts(), sep="\n")
