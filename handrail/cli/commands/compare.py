import json
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import console, progress, warn, write_output
from handrail.fsm.calendar import zone_name
from handrail.fsm.errors import InputError, MachineError
from handrail.fsm.files import read_toml

if TYPE_CHECKING:
    from handrail.fsm.setup import MachineSource
    from handrail.handlers.model.program import CoachProgram

PANEL = "Review"


def command(
    files: Annotated[list[Path], Argument(help="A history, as replay reads it.")],
    a: Annotated[
        str,
        Argument(
            metavar="A.toml", help="A profile, a machine (or module:name), or the word default."
        ),
    ],
    b: Annotated[str, Argument(metavar="B.toml", help="The one to set beside it.")],
    machines: Annotated[
        list[str] | None,
        Option("--machine", metavar="FILE", help="A machine that both sides have."),
    ] = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Run through this time, not the last signal's.")
    ] = None,
    as_json: o.Json = False,
    file_format: o.Format = None,
    subject: o.RowSubject = None,
    timezone: o.Timezone = None,
    columns: o.Columns = None,
    scales: o.Scales = None,
    moods: o.Moods = None,
    watch: o.Watch = None,
    date_order: o.DateOrder = None,
    skip_bad: o.SkipBad = False,
) -> None:
    """Show what a change of profile, or of a machine, would have done to the same history.

    Example: handrail compare daylio_export.csv default patient.toml
    """
    from handrail.cli.comparison_page import CAVEAT, page
    from handrail.fsm.clock import instant_from
    from handrail.handlers.importers import ReadOptions
    from handrail.handlers.simulation.comparison import compare, signals_of_either
    from handrail.handlers.terminal.view import VIEW

    common = o.machines_of(machines)
    first, second = _program(a, common), _program(b, common)
    home = first.profile.defaults.timezone
    options = ReadOptions(
        format=file_format,
        subject=subject,
        timezone=timezone,
        columns=columns or (),
        scales=scales or (),
        moods=moods or (),
        watch=watch or (),
        date_order=date_order,
        skip_bad=skip_bad,
        default_timezone=home,
    )
    history = VIEW.read_files(files, options, signals_of_either(first, second))
    if timezone is None and second.profile.defaults.timezone != home:
        warn(f"warning: the default zones differ; times that name none were read as {home}")
    end = None if until is None else instant_from(until, "--until", zone_name(timezone or home))
    with progress("Comparing", len(history)) as show_done:
        done = count(1)
        result = compare(
            history, first, second, until=end, on_arrival=lambda _: show_done(next(done))
        )
    if left_out := len(history) - result.signals:
        warn(f"{left_out:,} signals come after --until and were left out")
    for (side, kind), number in result.unheard.items():
        warn(
            f"warning: {side} does not define {kind}, so it went without {number:,} of the signals"
        )
    if as_json:
        document = {"note": CAVEAT, "profiles": {"a": a, "b": b}, **result.to_dict()}
        write_output(json.dumps(document, indent=2) + "\n", None)
    else:
        console().print(*page(a, b, result), sep="\n")


def _program(name: str, common: list["MachineSource"]) -> "CoachProgram":
    from handrail.handlers.assembly import load_program

    if Path(name).suffix.lower() in (".csv", ".jsonl", ".json", ".zip"):
        raise InputError(
            f"{name} is not a profile or a machine; the history comes first, then those two"
        )
    if name == "default":
        return load_program(None, common)
    if not o.names_code(name) and read_toml(Path(name)).keys().isdisjoint(("states", "initial")):
        return load_program(name, common)
    machine = o.machine_of(name)
    try:
        return load_program(None, [*common, machine])
    except MachineError as error:
        # The two usually have one name, which alone would not say whose mistake it is.
        raise MachineError([f"{name}: {mistake}" for mistake in error.mistakes]) from None
