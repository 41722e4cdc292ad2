import os
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from handrail.checks.drawing import Whereabouts, comparison_of, picture_in, whereabouts_of
from handrail.cli import options as o
from handrail.cli.terminal import warn, write_output
from handrail.diagrams import dot, mermaid, svg
from handrail.fsm.errors import InputError, brief, writing
from handrail.fsm.fields import check_name
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import CHARTS, Setup, name_of
from handrail.kinds import kind_of
from handrail.persistence.locations import database_exists
from handrail.runtime.held import unknown_subject
from handrail.runtime.programs import Programs

PANEL = "Review"

SUFFIXES = {"mermaid": ".mmd", "dot": ".dot", "svg": ".svg"}
FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".gv": "dot"}
RENDERERS = {"mermaid": mermaid.to_mermaid, "dot": dot.to_dot, "svg": svg.to_svg}
NOT_DRAWN = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


def command(
    machine: Annotated[
        str | None, Argument(metavar="MACHINE", help="A name, or all. Default: yours, or mode.")
    ] = None,
    format_name: Annotated[
        str | None,
        Option("--format", metavar="NAME", help="mermaid, dot or svg. Default: by -o, or mermaid."),
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="The file to write, or for all a folder."),
    ] = None,
    profiles: Annotated[
        list[Path] | None,
        Option("--profile", metavar="TOML", help="Params or a profile. Give two to compare."),
    ] = None,
    machines: o.MachineFiles = None,
    db: Annotated[
        str | None, Option("--db", metavar="DB", help=f"Default: {o.DEFAULT_DB}, if it exists.")
    ] = None,
    subject: Annotated[
        str | None, Option("--subject", "-s", metavar="NAME", help="Mark its state and its moves.")
    ] = None,
    no_coach: o.NoCoach = False,
) -> None:
    """Draw a machine from the definition that runs. Nothing is stored.

    Example: handrail diagram --machine order.toml -o order.svg
    """
    paths = profiles or []
    if len(paths) > 2:
        raise InputError("--profile: give one, or two to compare")
    where = db if db is not None else _usual_database(no_coach)
    if subject is not None and where is None:
        raise InputError(f"--subject needs --db, as there is no {o.DEFAULT_DB} here")
    o.refuse_overwriting(where, output)
    sources, kind = o.machines_of(machines), kind_of(where, no_coach=no_coach)
    setups = [kind.setup.of(each, sources) for each in paths or (None,)]
    stored, standing = None, None
    if where is not None:
        stored, standing = _look(where, setups[0], subject, no_coach, or_me=db is not None)
    program, *others = (setup.program(stored) for setup in setups)
    comparison = comparison_of(program, others[0], _names(*paths)) if others else None
    wanted = [*program.machines] if machine == "all" else [_chosen(machine, setups[0], program)]

    # All are drawn before any is written, so that a missing extra leaves no half-new folder.
    drawn = []
    for name, file_format, path in _files(wanted, machine == "all", format_name, output):
        o.refuse_overwriting(where, path)
        picture = picture_in(program, name, standing, comparison)
        try:
            drawn.append((RENDERERS[file_format](picture), path))
        except svg.TooLargeError as refusal:
            if machine != "all":
                raise
            warn(f"Left out {path}: {refusal}.")
    if machine == "all" and output is not None:
        with writing(output, "made a folder"):
            output.mkdir(parents=True, exist_ok=True)
    for content, path in drawn:
        write_output(content, path)
    if machine == "all":
        warn(f"Wrote {len(drawn)} files to {output}.")


def _usual_database(no_coach: bool) -> str | None:
    """The one that other commands would use. A diagram can do without it."""
    db = os.environ.get("HANDRAIL_DB") or o.DEFAULT_DB
    return db if database_exists(db) and kind_of(db) is kind_of(db, no_coach=no_coach) else None


def _names(a: Path, b: Path) -> tuple[str, str]:
    return (a.name, b.name) if a.name != b.name else (str(a), str(b))


def _chosen(name: str | None, setup: Setup, program: Runnable) -> str:
    if name is not None:
        if name not in program.machines and (name.endswith((".toml", *CHARTS)) or ":" in name):
            raise InputError(f"{brief(name)} is not a machine's name; give it with --machine")
        return program.machine(name).name
    given = [str(name_of(each)) for each in setup.machines]
    given = given or [each for each in program.machines if each == "mode"] or [*program.own]
    if not given:
        raise InputError("there is nothing to draw; name a machine with --machine, or use --db")
    if len(given) > 1:
        raise InputError(f"say which machine to draw: {', '.join(given)} or all")
    return given[0]


def _files(
    machines: list[str], every: bool, chosen: str | None, output: Path | None
) -> list[tuple[str, str, Path | None]]:
    """The machine, format and path of each thing to write."""
    if chosen is not None and chosen not in SUFFIXES:
        raise InputError(f"--format: unknown format {brief(chosen)}; give mermaid, dot or svg")
    if every:
        if output is None or str(output) == "-":
            raise InputError("all writes a file for each machine: name a folder with -o")
        formats = [chosen] if chosen else SUFFIXES
        return [(m, f, output / f"{m}{SUFFIXES[f]}") for m in machines for f in formats]
    suffix = output.suffix.lower() if output else ""
    if chosen is None and suffix in NOT_DRAWN:
        raise InputError(f"{output}: {suffix} cannot be drawn; write .svg, .mmd or .dot")
    return [(machines[0], chosen or FORMATS.get(suffix, "mermaid"), output)]


def _look(
    db: str, setup: Setup, subject: str | None, no_coach: bool, *, or_me: bool
) -> tuple[Runnable, Whereabouts | None]:
    """The stored program, and where the subject is. `or_me` takes "me", if there is one."""
    check_name("subject", whose := "me" if subject is None else subject)
    # A profile or a machine given here is for the drawing, and must not be put in force.
    database = o.existing(db, None, None, no_coach)
    programs, found = Programs(database.kind, setup), None
    if subject is not None or or_me:
        found = database.read(lambda tx: whereabouts_of(tx, programs, whose, time.time()))
    if found is None and subject is not None:
        raise unknown_subject(subject)
    return database.read(programs.current), found
