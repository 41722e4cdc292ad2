import asyncio
import json
from typing import Annotated

from typer import Argument

from handrail.cli import options as o
from handrail.cli.terminal import progress, warn
from handrail.kinds import kind_of
from handrail.persistence.transfer import move

PANEL = "Service"


def command(
    source: Annotated[str, Argument(metavar="SOURCE", help="A SQLite database.")],
    target: Annotated[str, Argument(metavar="URL", help="An empty PostgreSQL database or schema.")],
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Move a SQLite database into PostgreSQL, whole. Stop whatever uses it first.

    Example: handrail move coach.db postgresql://handrail@localhost/coach
    """
    schema = kind_of(source, no_coach=no_coach).schema
    with progress("Moving rows", None) as advance:
        counts = asyncio.run(move(source, target, advance, schema))
    summary = f"Moved {sum(counts.values()):,} rows; subjects: {counts['subjects']:,}."
    print(json.dumps(counts) if as_json else summary)
    warn(f"{source} is unchanged. Erasing a subject will not reach it, so delete it when you can.")
