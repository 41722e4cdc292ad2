from typing import TYPE_CHECKING

from rich.table import Table
from rich.text import Text
from typer import Exit

from handrail.cli import options as o
from handrail.cli.terminal import console, write_output
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.review.verifying.checks import Verification

PANEL = "Review"


def _print(found: "Verification") -> None:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(no_wrap=True)
    table.add_column("check", no_wrap=True, style="bold")
    table.add_column("claim", overflow="fold")
    table.add_column("situations", justify="right", no_wrap=True)
    table.add_column("runs", justify="right", no_wrap=True)
    for check in found.checks:
        mark = Text("FAIL", "bold red") if check.counterexample else Text("ok", "green")
        table.add_row(mark, check.name, check.claim, f"{check.situations:,}", f"{check.runs:,}")
    out = console()
    out.print(table)
    failed = [check for check in found.checks if check.counterexample]
    for check in failed:
        example = printable(check.counterexample or "").replace("\n", " ")
        out.print(Text.assemble((f"\n{check.name} fails", "bold red"), f": {example}"))
    total = len(found.checks)
    out.print(
        f"\n{len(failed)} of {total} checks fail." if failed else f"\nAll {total} checks hold."
    )


def command(profile: o.ProfileFile = None, as_json: o.Json = False) -> None:
    """Check the machines and the gate exhaustively. Exits 1 with a counterexample.

    Example: handrail verify --profile gentle.toml
    """
    from handrail.review.verify import verify

    found = verify(profile)
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        _print(found)
    if not found.ok:
        raise Exit(1)
