"""The options that several commands share."""

import os
import pkgutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from handrail.fsm.errors import InputError
from handrail.persistence.locations import database_exists

if TYPE_CHECKING:
    from handrail.cli.database import Database
    from handrail.fsm.setup import MachineSource

DEFAULT_DB = "handrail.db"

_DB_HELP = "A database file, or a postgresql:// URL."
Db = Annotated[str, Option("--db", envvar="HANDRAIL_DB", metavar="DB", help=_DB_HELP)]
OptionalDb = Annotated[str | None, Option("--db", metavar="DB", help=_DB_HELP)]
ProfileFile = Annotated[
    Path | None,
    Option(
        "--profile",
        metavar="TOML",
        help="Your changes to the profile, or to your machines' params. "
        "A database that is written to remembers them.",
    ),
]
MachineFiles = Annotated[
    list[str] | None,
    Option(
        "--machine",
        metavar="FILE",
        help="A machine of your own: a TOML or SCXML file, or module:name. It may repeat. "
        "A database that is written to remembers it.",
    ),
]
NoCoach = Annotated[
    bool, Option("--no-coach", help="Run your machines alone. A new database remembers this.")
]
Json = Annotated[bool, Option("--json", help="Write JSON, for a program to read.")]
Subject = Annotated[
    str, Option("--subject", "-s", metavar="NAME", help="The order, job, person or agent.")
]
Output = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Write here, not to the terminal.")
]
Report = Annotated[
    Path | None, Option("--report", metavar="FILE", help="Also write the dashboard, as HTML.")
]
Destinations = Annotated[
    Path | None, Option(metavar="TOML", help="A file of webhooks and phones to deliver to.")
]
Until = Annotated[
    str | None, Option(metavar="TIME", help="Run through this time, not the last signal's.")
]
READING = "Reading files"
SkipBad = Annotated[
    bool,
    Option("--skip-bad", help="Leave bad rows out, and use the rest.", rich_help_panel=READING),
]


def machines_of(given: list[str] | None) -> list["MachineSource"]:
    return [machine_of(each) for each in given or ()]


def machine_of(given: str) -> "MachineSource":
    """Code is imported only when the command line itself names it, as module:name."""
    return _imported(given) if names_code(given) else given


def names_code(given: str) -> bool:
    module, _, name = given.partition(":")
    parts = [*module.split("."), name]
    return all(part.isidentifier() for part in parts) and not os.path.lexists(given)


def _imported(given: str) -> "MachineSource":
    from handrail.fsm.machine import Machine

    if "" not in sys.path:
        sys.path.append("")  # the working folder, as for `python -m`
    try:
        found = pkgutil.resolve_name(given)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"--machine {given}: {type(error).__name__}: {error}") from None
    if not isinstance(found, Machine):
        raise InputError(f"--machine {given}: is a {type(found).__name__}, not a Machine")
    return found


def require_database(db: str) -> None:
    """A command that only looks must not leave an empty database at a mistyped path."""
    if not database_exists(db):
        raise InputError(f"there is no database at {db}; name one with --db")


def refuse_overwriting(kept: str | Path | None, output: Path | None) -> None:
    if kept and output and os.path.realpath(output) == os.path.realpath(kept):
        raise InputError(f"{output} is the database or an input; write to another file")


def existing(
    db: str, profile: Path | None = None, machines: list[str] | None = None, no_coach: bool = False
) -> "Database":
    from handrail.cli.database import Database

    require_database(db)
    return Database(db, profile, machines_of(machines), must_exist=True, no_coach=no_coach)
