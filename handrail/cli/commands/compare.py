import json
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from handrail.checks.comparison import compare, signals_of_either
from handrail.cli import options as o
from handrail.cli.comparison_page import CAVEAT, page
from handrail.cli.histories import end_of, reading_files, warn_of_left_out
from handrail.cli.terminal import console, progress, warn, write_output
from handrail.cli.view import view_of
from handrail.fsm.errors import InputError, MachineError
from handrail.fsm.files import read_toml
from handrail.fsm.setup import CHARTS, MachineSource, Setup
from handrail.kinds import kind_of
from handrail.reading.options import ReadOptions

PANEL = "Review"


@reading_files
def command(
    options: ReadOptions,
    files: Annotated[list[Path], Argument(help="A history, as replay reads it.")],
    a: Annotated[str, Argument(metavar="A.toml", help="A machine, a profile, or `default`.")],
    b: Annotated[str, Argument(metavar="B.toml", help="The one to set beside it.")],
    machines: Annotated[
        list[str] | None, Option("--machine", metavar="FILE", help="One that both sides have.")
    ] = None,
    until: o.Until = None,
    as_json: o.Json = False,
    no_coach: o.NoCoach = False,
) -> None:
    """Show what a change of profile, or of a machine, would have done to the same history.

    Example: handrail compare orders.jsonl order.toml order_v2.toml
    """
    kind, common = kind_of(no_coach=no_coach), o.machines_of(machines)
    first, second = (_program(each, common, kind.setup) for each in (a, b))
    home = (view := view_of(kind)).default_zone(first)
    options = replace(options, default_timezone=home)
    history = view.read_files(files, options, signals_of_either(first, second))
    if options.timezone is None and view.default_zone(second) != home:
        warn(f"warning: the default zones differ; times that name none were read as {home}")
    end = end_of(until, options)
    with progress("Comparing", len(history)) as show_done:
        done = count(1)
        result = compare(
            history, first, second, kind, until=end, on_arrival=lambda _: show_done(next(done))
        )
    warn_of_left_out(len(history) - result.signals)
    for (side, name), lost in result.unheard.items():
        warn(f"warning: {side} does not define {name}, so it went without {lost:,} of the signals")
    if as_json:
        document = {"note": CAVEAT, "profiles": {"a": a, "b": b}, **result.to_dict()}
        write_output(json.dumps(document, indent=2) + "\n", None)
    else:
        console().print(*page(a, b, result, view), sep="\n")


def _program(name: str, common: list[MachineSource], setup: type[Setup]) -> Any:
    if Path(name).suffix.lower() in (".csv", ".jsonl", ".json", ".zip"):
        raise InputError(
            f"{name} is not a profile or a machine; the history comes first, then those two"
        )
    if name == "default":
        return setup.of(None, common).program()
    is_toml = not (o.names_code(name) or name.lower().endswith(CHARTS))
    if is_toml and read_toml(Path(name)).keys().isdisjoint(("states", "initial")):
        return setup.of(name, common).program()
    machine = o.machine_of(name)
    try:
        return setup.of(None, [*common, machine]).program()
    except MachineError as error:
        # The two usually have one name, which alone would not say whose mistake it is.
        raise MachineError([f"{name}: {mistake}" for mistake in error.mistakes]) from None
