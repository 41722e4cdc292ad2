from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from typer import Option

from handrail.cli import options as o
from handrail.cli.describe import local_time, state_name
from handrail.cli.terminal import console, write_output
from handrail.fsm.calendar import wall_time
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.review.explanation import Condition, Explanation

PANEL = "Review"

Rows = Iterator[tuple[Text | str, Text | str]]


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.9g}" if abs(value) < 1 else f"{round(value, 2):g}"
    if isinstance(value, dict):
        return ", ".join(f"{name} {_shown(each)}" for name, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(_shown, value)) or "none"
    return "none" if value is None else printable(str(value)).replace("\n", " ")


def _values(label: str, condition: "Condition") -> Text:
    if condition.values is None:
        return Text("\nAdd --at to work out the values that it saw.", "dim")
    pairs = (f"{name.replace('_', ' ')}: {_shown(v)}" for name, v in condition.values.items())
    return Text(f"\n{label} {'; '.join(pairs)}" if condition.values else "", "dim")


def _standings(found: "Explanation") -> Rows:
    for standing in found.machines:
        since = wall_time(standing.since, found.timezone)
        began = "since" if standing.machine in ("mode", "identity") else "in an episode open since"
        head = Text.assemble(state_name(standing.state), f" {began} {since}\n{standing.reason}")
        yield Text(standing.machine, "bold"), head


def _steps(found: "Explanation") -> Rows:
    steps = [step for standing in reversed(found.machines) for step in standing.taken]
    for step in sorted(steps, key=lambda step: step.at):
        move = Text.assemble(f"{step.machine}: {step.source} → ", state_name(step.target))
        yield (
            wall_time(step.at, found.timezone),
            move + Text.assemble(f"\nGuard: {step.guard}", _values("It saw", step)),
        )


def _held_back(found: "Explanation") -> Rows:
    for held in found.withheld:
        times = "" if held.times == 1 else f", {held.times} times"
        waits = f"\nIt waits for {held.waits_for}." if held.waits_for else ""
        yield (
            wall_time(held.last_at, found.timezone),
            Text.assemble((held.key, "bold"), f"{times}, by {held.rule}: {held.reason}{waits}"),
        )


def _guards(found: "Explanation") -> Rows:
    """Guards of one machine that look at the same values show them once, after the last."""
    guards = found.guards
    for before, guard, after in zip([None, *guards], guards, [*guards[1:], None], strict=False):
        line = Text.assemble("→ ", state_name(guard.target), f": {guard.guard}")
        if not after or (after.machine, after.values) != (guard.machine, guard.values):
            line += _values("  Now", guard)
        yield "" if before and before.machine == guard.machine else guard.machine, line


def _print(found: "Explanation") -> None:
    out = console()
    name = printable(found.subject).replace("\n", " ")
    out.print(Text.assemble((name, "bold"), f" on {local_time(found.at, found.timezone)}"))
    out.print(Text(found.summary))
    sections: dict[str, Rows] = {
        "Where things stand": _standings(found),
        "What led here": _steps(found),
        "Withheld in the last week": _held_back(found),
        "What would change things": (("•", Text(change)) for change in found.would_change),
        "Guards that could fire next": _guards(found),
    }
    for title, rows in sections.items():
        table = Table.grid(padding=(0, 2))
        table.add_column(no_wrap=True)
        table.add_column(overflow="fold")
        for row in rows:
            table.add_row(*row)
        out.print(Text(f"\n{title}", "bold underline"))
        out.print(Padding(table if table.rows else "Nothing.", (0, 0, 0, 2), expand=False))


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    at: Annotated[
        str | None,
        Option("--at", metavar="TIME", help="A past moment; with no offset, the subject's time."),
    ] = None,
    as_json: o.Json = False,
) -> None:
    """Say why a subject is in its mode, what was withheld, and what would change things.

    Example: handrail explain --subject p1 --db coach.db --at 2025-03-04T09:00
    """
    found = o.with_controller(db, None, lambda controller: controller.explain(subject, at=at))
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        _print(found)
