from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import console, print_json, warn
from handrail.handlers.controller import Controller
from handrail.handlers.model.effects import Effect
from handrail.handlers.terminal.describe import is_notable
from handrail.handlers.terminal.view import VIEW

PANEL = "Live use"


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    kind: Annotated[
        list[str] | None, Option(help="Only effects of this kind, such as message.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Only from this time on.")] = None,
    limit: Annotated[int | None, Option(min=0, help="Only the latest so many.")] = None,
    everything: Annotated[
        bool, Option("--all", help="Include routine effects, such as briefings.")
    ] = False,
    as_json: o.Json = False,
) -> None:
    """Show what has happened to a subject, oldest first.

    Example: handrail history --subject p1 --since 2025-03-01 --kind episode
    """

    async def look(controller: Controller) -> tuple[list[Effect], str]:
        effects = await controller.history(subject, kinds=kind or None, since=since, limit=limit)
        return effects, (await controller.status(subject)).timezone

    effects, timezone = o.with_controller(db, profile, look, machines=machines)
    if as_json:
        print_json(effects)
        return
    shown = effects if everything or kind or limit else list(filter(is_notable, effects))
    VIEW.print_effects(console(), shown, timezone)
    if hidden := len(effects) - len(shown):
        warn(f"Routine effects left out: {hidden:,}. --all shows them.")
    elif not effects:
        warn("No effects to show.")
