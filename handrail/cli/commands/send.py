import json
from typing import Annotated, Any

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.describe import status_table
from handrail.cli.terminal import console, print_json
from handrail.cli.timeline import print_effects
from handrail.controller import Controller
from handrail.fsm.errors import InputError, SignalError
from handrail.handlers.model.effects import Step
from handrail.handlers.model.signals import parse_signal
from handrail.persistence.locations import database_exists

PANEL = "Live use"
_LISTS = frozenset(
    {
        *("quiet_hours", "private_hours", "watched_domains", "old_self_terms", "rest_days"),
        *("evidence_ids", "day_plans", "purpose", "phases"),
    }
)


def _value(field: str, text: str) -> Any:
    """Text stays text, and the signal's own checks convert it. A list is JSON, or has commas."""
    if field not in _LISTS:
        return text
    if not text.lstrip().startswith("["):
        return [part.strip() for part in text.split(",") if part.strip()]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise SignalError(field, "is not a valid JSON list; a,b,c also works") from None


def command(
    signal_type: Annotated[str, Argument(metavar="TYPE", help="Such as check_in.")],
    fields: Annotated[list[str] | None, Argument(metavar="[FIELD=VALUE]...")] = None,
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    preview: Annotated[
        bool, Option("--preview", "--dry-run", help="Show what would happen, and store nothing.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Send one signal, and show what it did.

    Example: handrail send check_in mood=3 energy=2 --subject p1
    """
    given: dict[str, Any] = {}
    for number, pair in enumerate(fields or (), 1):
        field, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"field {number} is not FIELD=VALUE; quote a value that has spaces")
        if field in given:
            raise SignalError(field, "is given twice")
        given[field] = _value(field, text)
    signal = parse_signal({"subject": subject, **given, "type": signal_type})

    async def send(controller: Controller) -> Step:
        return await (controller.preview(signal) if preview else controller.send(signal))

    if preview:
        # A dry run must neither create the database nor change its profile.
        if profile is not None and database_exists(db):
            raise InputError("--preview uses the database's own profile; try `handrail compare`")
        db = db if database_exists(db) else ":memory:"
    effects, status = o.with_controller(
        db, profile, send, create=True, rehearsal=lambda c: c.preview(signal)
    )
    if as_json:
        print_json([*effects, status])
        return
    out = console()
    if effects:
        print_effects(
            out, [each for each in effects if each.kind != "snapshot"], status.timezone, {}
        )
        out.print()
    out.print(status_table(status, with_help=False))
