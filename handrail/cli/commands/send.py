import json
from typing import Annotated, Any, get_args, get_origin

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.database import Database
from handrail.cli.terminal import console, print_json
from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.signals import Signal

PANEL = "Live use"


def _value(model: type[Signal] | None, field: str, text: str) -> Any:
    """Text stays text, and the signal's own checks convert it. A list is JSON, or has commas."""
    declared = model.model_fields.get(field) if model else None
    if declared is None or not _is_list(declared.annotation):
        return text
    if not text.lstrip().startswith("["):
        return [part.strip() for part in text.split(",") if part.strip()]
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise SignalError(field, "is not a valid JSON list; a,b,c also works") from None


def _is_list(annotation: object) -> bool:
    return get_origin(annotation) in (list, tuple) or any(map(_is_list, get_args(annotation)))


def command(
    signal_type: Annotated[
        str,
        Argument(
            metavar="TYPE", help="One that a machine declares, or the coach's, such as check_in."
        ),
    ],
    fields: Annotated[
        list[str] | None,
        Argument(metavar="FIELD=VALUE", help="Its fields. Write a list with commas, or as JSON."),
    ] = None,
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    preview: Annotated[
        bool, Option("--preview", "--dry-run", help="Show what would happen, and store nothing.")
    ] = False,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Send one signal, and show what it did.

    Example: handrail send check_in mood=3 energy=2 --subject p1
    """
    database = Database(db, profile, o.machines_of(machines), no_coach=no_coach)
    model = database.program.signals.get(signal_type)
    given: dict[str, Any] = {}
    for number, pair in enumerate(fields or (), 1):
        field, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"field {number} is not FIELD=VALUE; quote a value that has spaces")
        if field in given:
            raise SignalError(field, "is given twice")
        given[field] = _value(model, field, text)
    signal = database.program.parse({"subject": subject, **given, "type": signal_type})
    # A dry run, or a signal that is refused, neither creates the database nor changes its program.
    step = database.rehearse_signal(signal) if database.would_change else None
    if step is None or not preview:
        step = database.run(lambda c: c.preview(signal) if preview else c.send(signal))
    effects, status = step
    if as_json:
        print_json([*effects, status])
        return
    database.view.print_step(console(), effects, status)
