import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from rich.console import Console
from rich.table import Column
from rich.text import Text
from typer import Exit, Option

from handrail.checks.scenarios.lines import as_word
from handrail.checks.verify import verify
from handrail.checks.verifying.casts import needed_to_load
from handrail.checks.verifying.checks import Searched, Verification
from handrail.checks.verifying.scenario_text import scenario_of, toml_of
from handrail.cli import options as o
from handrail.cli.terminal import console, listing, warn, write_output
from handrail.fsm.errors import InputError, MachineError
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import MachineSource, Setup, name_of
from handrail.kinds import kind_of
from handrail.printable import printable

PANEL = "Review"

_OUTCOMES = {
    "complete": "the search was complete",
    "bounded": "the search was bounded",
    "not_searchable": "not searchable",
    "not_searched": "not searched",
}


def _print(found: Verification) -> None:
    counts = (Column(each, justify="right", no_wrap=True) for each in ("situations", "runs"))
    table = listing(
        Column(no_wrap=True), Column("check", no_wrap=True, style="bold"), "claim", *counts
    )
    for check in found.checks:
        mark = Text("FAIL", "bold red") if check.counterexample else Text("ok", "green")
        table.add_row(mark, check.name, check.claim, f"{check.situations:,}", f"{check.runs:,}")
    out = console()
    out.print(table)
    for searched in found.searches:
        _print_search(out, searched)
    failed = [check for check in found.checks if check.counterexample]
    for check in failed:
        heading = Text(f"\n{check.name} fails", "bold red")
        example = printable(check.counterexample or "").replace("\n", "\n  ")
        out.print(Text.assemble(heading, f": {example}"), soft_wrap=True)
    total = len(found.checks)
    verdict = f"{len(failed)} of {total} checks fail" if failed else f"All {total} checks hold"
    out.print(f"\n{verdict}.")


def _print_search(out: Console, found: Searched) -> None:
    size = f" ({found.situations:,} situations, {found.steps:,} steps)" if found.steps else ""
    out.print(Text.assemble((f"\n{found.machine}", "bold"), f": {_OUTCOMES[found.outcome]}{size}."))
    notes = [*found.bounds]
    notes += [f"no run reached {', '.join(found.not_reached)}"] if found.not_reached else []
    for note in notes:
        out.print(printable(f"  {note[0].upper()}{note[1:]}."))


def _write_run(
    found: Verification, program: Runnable, given: Mapping[str, str], output: Path
) -> None:
    """`given` has the value of --machine that named each machine."""
    runs = [(each.machine, run) for each in found.searches for run in each.failing_runs]
    if not runs:
        warn(f"No run fails, so {output} was not written.")
        return
    machine, run = min(runs, key=lambda each: len(each[1].steps))
    sources, flags, notes = {}, "", []
    for name in needed_to_load(run.machines, program):
        source, definition = given.get(name), program.own[name].definition
        if source is None and definition is not None:
            copy = output.with_name(f"{output.stem}.{name}.toml")
            for kept in given.values():
                o.refuse_overwriting(kept, copy)
            write_output(toml_of(definition), copy)
            notes.append(f"{name} came from the database, so its definition was written to {copy}.")
            source = str(copy)
        elif source is None:
            source = f"module:{name}"
            notes.append(f"{name} is Python, and was not given; put its place for {source}.")
        if o.names_code(source):
            sources[name], flags = source, f"{flags} --machine {source}"
        else:
            sources[name] = _path_from(output, source)
    write_output(scenario_of(machine, run, program, sources), output)
    for note in (*notes, f"Wrote the failing run. To play it: handrail check {output}{flags}"):
        warn(note)


def _path_from(scenario: Path, file: str) -> str:
    target = Path(file).parent.resolve() / Path(file).name
    try:
        return as_word(Path(os.path.relpath(target, scenario.parent.resolve())).as_posix())
    except ValueError:  # on another drive
        return as_word(target.as_posix())


def _setup(profile: Path | None, machines: list[MachineSource], no_coach: bool) -> Setup:
    """Machines that can do without the coach are spared the time that it takes to load."""
    with suppress(MachineError):
        if machines and profile is None and (alone := Setup.of(None, machines)).program():
            return alone
    return kind_of(no_coach=no_coach).setup.of(profile, machines)


def command(
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    db: Annotated[
        str | None,
        Option("--db", metavar="DB", help="Use its machines and profile. It is not changed."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write a failing run here, as a scenario."),
    ] = None,
    as_json: o.Json = False,
    no_coach: o.NoCoach = False,
) -> None:
    """Search your machines for mistakes, or with none check the coach. Exits 1 on a finding.

    Example: handrail verify --machine approval.toml -o broken.scenario
    """
    if output is not None and (str(output) == "-" or os.path.isdir(output)):  # noqa: PTH112
        raise InputError("-o: name a file, since a scenario finds its machines from where it is")
    for kept in (db, profile, *(machines or ())):
        o.refuse_overwriting(kept, output)
    if db is None:
        setup = _setup(profile, o.machines_of(machines), no_coach)
        program = setup.program()
    else:
        database = o.existing(db, profile, machines, no_coach)
        setup, program = database.setup, database.program
    names = [str(name_of(each)) for each in setup.machines]
    if not program.machines:
        raise InputError("there is nothing to verify; name a machine with --machine, or use --db")
    found = verify(program, names, bool(profile and program.changes.keys() - program.own))
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        _print(found)
    if output is not None:
        _write_run(found, program, dict(zip(names, machines or (), strict=True)), output)
    if not found.ok:
        raise Exit(1)
