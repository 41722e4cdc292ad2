import asyncio
import json
import os
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Annotated, Any

from typer import Option

from handrail.cli import options as o
from handrail.cli.database import Database
from handrail.cli.terminal import console, json_line, progress, warn, write_output
from handrail.fsm.errors import InputError, writing
from handrail.handlers.simulation import cohort, personas, picture, running, tables
from handrail.handlers.simulation.life import Life
from handrail.handlers.simulation.running import Plan
from handrail.handlers.simulation.summary import CAVEAT

PANEL = "Try it"


def _file(text: str) -> Any:
    return Option(metavar="FILE", help=text, rich_help_panel="Also write")


def command(
    persona: Annotated[
        list[str] | None,
        Option(
            metavar="NAME",
            help="steady, prone_to_collapse, binge_and_crash, overworked, builder, avoider, "
            "weekend_lapser, doubter, routine_keeper, tablet_taker, night_worker or "
            "drifting_agent. Repeat it for a mix. Default: all.",
        ),
    ] = None,
    days: Annotated[int, Option(metavar="N", help="How long each subject lives.")] = 180,
    until: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="End then; now gives a live desk. Default: begin on Monday 1 January 2024.",
        ),
    ] = None,
    subjects: Annotated[
        int | None, Option(metavar="N", help="Default: one for each persona.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same output.")] = 0,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    assumptions: Annotated[
        Path | None, Option(metavar="TOML", help="Laid over the shipped personas.")
    ] = None,
    show_assumptions: Annotated[
        bool, Option("--show-assumptions", help="Print the shipped personas, to copy and change.")
    ] = False,
    workers: Annotated[
        int | None, Option(metavar="N", help="Default: every core, unless the cohort is small.")
    ] = None,
    as_json: Annotated[
        bool, Option("--json", help="Write each effect, then each status, as JSON Lines.")
    ] = False,
    summary: Annotated[Path | None, _file("The tables' figures as JSON; - prints them.")] = None,
    plot: Annotated[Path | None, _file("A timeline of mood and mode, as .svg or .png.")] = None,
    signals: Annotated[Path | None, _file("The signals, as JSON Lines for replay.")] = None,
    report: Annotated[Path | None, _file("The dashboard, as HTML.")] = None,
    db: o.OptionalDb = None,
) -> None:
    """Run simulated people. They show how the controller behaves, not that it helps.

    Example: handrail simulate --subjects 30 --days 180 --plot cohort.svg
    """
    if show_assumptions:
        return write_output(personas.shipped_text(), None)
    prints_summary = str(summary) == "-"
    if as_json and prints_summary:
        raise InputError("--json and --summary - would share standard output; name a file")
    outputs = [None if prints_summary else summary, plot, signals, report]
    _check_outputs(
        [path for path in outputs if path], [db, profile, assumptions, *(machines or ())]
    )
    if plot:
        picture.check_drawable(plot)
    if report:
        import_module("handrail.handlers.reports.dashboard")  # names a missing extra before the run
    cast = personas.load_personas(assumptions, persona or ())
    rules = Database(db, profile, o.machines_of(machines)).program
    keeps_signals = bool(signals or db or report)
    size = len(cast) if subjects is None else subjects
    plan = Plan(cast, size, days, seed, rules, as_json or keeps_signals, workers, until)

    with TemporaryFile() as signal_lines, TemporaryFile() as statuses:
        # A bar would be torn apart by lines that go to the same terminal.
        shows_bar = not (as_json and sys.stdout.isatty())
        with closing(running.run(plan, None, progress=shows_bar)) as lives:
            written = _written(
                lives, signal_lines if keeps_signals else None, statuses if as_json else None
            )
            result = cohort.gather(plan, written, keep=picture.MOST_ROWS if plot else 0)
        statuses.seek(0)
        shutil.copyfileobj(statuses, sys.stdout.buffer)
        if db or report:
            _store(plan, signal_lines, db, report)
        if signals:
            signal_lines.seek(0)
            with writing(signals), signals.open("wb") as file:
                shutil.copyfileobj(signal_lines, file)
    if plot:
        result.plot(plot)
    if summary:
        write_output(json.dumps(result.to_dict(), indent=2) + "\n", summary)
    if as_json:
        warn(CAVEAT)
    elif not prints_summary:
        console().print(tables.tables(result))
    return None


def _check_outputs(outputs: list[Path], inputs: list[str | Path | None]) -> None:
    """Before the run, which may be long."""
    taken = {os.path.realpath(Path(path).expanduser()) for path in inputs if path}
    for path in outputs:
        if str(path) == "-":
            raise InputError("only --summary can go to standard output; name a file")
        real = os.path.realpath(path)
        if real in taken:
            raise InputError(f"{path} is named twice; write to another file")
        taken.add(real)
        folder = Path(real).parent
        if os.path.isdir(real) or not os.path.isdir(folder):  # noqa: PTH112
            cause = "it is a folder" if os.path.isdir(real) else "its folder does not exist"  # noqa: PTH112
            raise InputError(f"{path}: cannot be written: {cause}")


def _written(
    lives: Iterable[Life], signals: IO[bytes] | None, statuses: IO[bytes] | None
) -> Iterator[Life]:
    for life in lives:
        if signals:
            signals.write(life._signal_lines or b"")
        if statuses:
            write_output(life._effect_lines or b"", None)
            statuses.write(json_line(life.status).encode())
        yield life


def _store(plan: Plan, signals: IO[bytes], db: str | None, report: Path | None) -> None:
    from handrail.handlers.simulation.storing import store_cohort, write_report

    with ExitStack() as stack:
        location = db or str(Path(stack.enter_context(TemporaryDirectory()), "cohort.db"))
        with progress("Storing", plan.subjects) as show_done:
            new, repeats = asyncio.run(store_cohort(location, plan, signals, show_done))
        if db:
            warn(f"stored {new:,} signals; {repeats:,} were there already")
        if report:
            write_report(location, plan, report)
