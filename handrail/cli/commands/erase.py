import json
from typing import Annotated

import typer

from handrail.cli import options as o
from handrail.cli.terminal import warn
from handrail.engine import Engine, runtime_of
from handrail.fsm.errors import brief
from handrail.fsm.fields import check_name
from handrail.persistence.erasure import has_anything_of
from handrail.printable import printable
from handrail.runtime.held import unknown_subject
from handrail.runtime.runtime import Runtime

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Remove everything about a subject. This cannot be undone.

    Example: handrail erase --subject p1
    """
    check_name("subject", subject)
    database = o.existing(db, no_coach=no_coach)
    if not database.read(lambda tx: has_anything_of(tx, subject)):
        raise unknown_subject(subject)
    if not yes:
        typer.confirm(printable(f"Erase everything about {brief(subject)}?"), abort=True, err=True)

    async def erase(engine: Engine) -> Runtime:
        await engine.erase(subject)
        return runtime_of(engine)

    if database.run(erase).scrub_owed:
        warn(
            "warning: another process is reading the database, so its write-ahead log may still "
            "hold erased data. Handrail clears it the next time it opens the database."
        )
    print(json.dumps({"erased": subject}) if as_json else printable(f"Erased {brief(subject)}."))
