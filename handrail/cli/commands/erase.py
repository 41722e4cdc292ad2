import json
from typing import Annotated

import typer

from handrail.cli import options as o
from handrail.cli.terminal import warn
from handrail.engine import runtime_of
from handrail.fsm.errors import brief
from handrail.fsm.fields import check_name
from handrail.handlers.controller import Controller
from handrail.persistence.erasure import has_anything_of
from handrail.printable import printable
from handrail.runtime.held import unknown_subject

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: o.Json = False,
) -> None:
    """Remove everything about a subject. This cannot be undone.

    Example: handrail erase --subject p1
    """

    async def is_stored(controller: Controller) -> bool:
        return await runtime_of(controller).read(lambda tx: has_anything_of(tx, subject))

    check_name("subject", subject)
    if not o.with_controller(db, None, is_stored):
        raise unknown_subject(subject)
    if not yes:
        typer.confirm(printable(f"Erase everything about {brief(subject)}?"), abort=True, err=True)

    async def erase(controller: Controller) -> bool:
        await controller.erase(subject)
        runtime = runtime_of(controller)
        return not runtime.scrub_owed or await runtime.scrub()

    if not o.with_controller(db, None, erase):
        warn(
            "warning: another process is reading the database, so its write-ahead log may still "
            "hold erased data. Handrail clears it the next time it opens the database."
        )
    print(json.dumps({"erased": subject}) if as_json else printable(f"Erased {brief(subject)}."))
