import shlex
import time
from typing import Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.describe import one_line, values_in_words
from handrail.cli.terminal import console, listing, warn, write_output
from handrail.engine import Engine
from handrail.fsm.calendar import ago
from handrail.runtime.finding import MOST_FOUND, Found, age_of

PANEL = "Live use"


def command(
    machine: Annotated[str, Argument(metavar="MACHINE", help="The name of one of your machines.")],
    state: Annotated[
        str | None, Option(metavar="NAME", help="Only those in this state, or in a child of it.")
    ] = None,
    older_than: Annotated[
        str | None, Option(metavar="TIME", help="Only those that have waited so long, such as 1h.")
    ] = None,
    limit: Annotated[int, Option(min=1, max=MOST_FOUND - 1, help="The most to show.")] = 100,
    after: Annotated[
        str | None, Option(metavar="CURSOR", help="Go on after this cursor, or this subject.")
    ] = None,
    db: o.Db = o.DEFAULT_DB,
    machines: o.MachineFiles = None,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """List the instances of a machine, the longest wait first.

    Example: handrail list order --state packing --older-than 1h
    """
    age = age_of(older_than, "--older-than")

    async def look(engine: Engine) -> tuple[list[Found], dict[str, int]]:
        found = await engine.find(
            machine, state=state, older_than=age, limit=limit + 1, after=after
        )
        return found, {} if as_json or state or age or after else await engine.counts(machine)

    found, counts = o.existing(db, None, machines, no_coach).look(look)
    if as_json:
        write_output("".join(each.model_dump_json() + "\n" for each in found[:limit]), None)
    elif found:
        table = listing("subject", "state", "entered", "data", header="bold")
        for each in found[:limit]:
            entered = ago(each.since, time.time())
            table.add_row(one_line(each.subject), each.state, entered, values_in_words(each.data))
        console().print(table)
    else:
        warn("No instance is there.")
    if counts:
        warn("In all: " + ", ".join(f"{name} {count:,}" for name, count in counts.items()))
    if found[limit:]:
        warn(f"For more, add --after {shlex.quote(found[limit - 1].cursor)}")
