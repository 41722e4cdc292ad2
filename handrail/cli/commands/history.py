from collections.abc import Sequence
from typing import Annotated, Any

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import console, print_json, warn
from handrail.engine import Engine

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    kind: Annotated[
        list[str] | None, Option(help="Only effects of this kind, such as transition.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Only from this time on.")] = None,
    limit: Annotated[int | None, Option(min=0, help="Only the latest so many.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Include routine effects, such as snapshots and briefings.")
    ] = False,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Show what has happened to a subject, oldest first.

    Example: handrail history --subject order-1 --since 2025-03-01 --kind transition
    """

    database = o.existing(db, profile, machines, no_coach)
    view = database.view

    async def look(engine: Engine) -> tuple[Sequence[Any], str]:
        effects = await engine.history(subject, kinds=kind or None, since=since, limit=limit)
        return effects, view.zone_of(await engine.status(subject))

    effects, timezone = database.look(look)
    if as_json:
        print_json(effects)
        return
    shown = effects if everything or kind or limit else list(filter(view.is_notable, effects))
    view.print_effects(console(), shown, timezone)
    if hidden := len(effects) - len(shown):
        warn(f"Routine effects left out: {hidden:,}. --all shows them.")
    elif not effects:
        warn("No effects to show.")
