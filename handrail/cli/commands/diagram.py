import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import warn, write_output
from handrail.fsm.errors import InputError, brief
from handrail.kinds import kind_of
from handrail.persistence.locations import database_exists

if TYPE_CHECKING:
    from handrail.diagrams.picture import Picture
    from handrail.handlers.assembly import Setup
    from handrail.handlers.controller import Controller
    from handrail.handlers.model.program import CoachProgram
    from handrail.handlers.review.machines import Standing

PANEL = "Review"

SUFFIXES = {"mermaid": ".mmd", "dot": ".dot", "svg": ".svg"}
FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".gv": "dot"}
NOT_DRAWN = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


def command(
    machine: Annotated[
        str | None,
        Argument(
            metavar="MACHINE",
            help="A machine's name, or all. Default: the one given with --machine, or mode.",
        ),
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
        Option(
            "--profile",
            metavar="TOML",
            help="Draw with this profile. Give two to mark what differs.",
        ),
    ] = None,
    machines: Annotated[
        list[str] | None,
        Option(
            "--machine", metavar="FILE", help="A machine of your own: a TOML file, or module:name."
        ),
    ] = None,
    db: Annotated[
        str | None,
        Option(
            "--db", metavar="DB", help=f"Use its machines. Default: {o.DEFAULT_DB}, if it exists."
        ),
    ] = None,
    subject: Annotated[
        str | None,
        Option(
            "--subject",
            "-s",
            metavar="NAME",
            help="Mark this subject's state, and count its moves.",
        ),
    ] = None,
) -> None:
    """Draw a machine from the definition that runs. Nothing is stored.

    Example: handrail diagram depression_collapse -o collapse.svg
    """
    from handrail.diagrams.svg import TooLargeError
    from handrail.handlers.assembly import Setup
    from handrail.handlers.review.machines import comparison_of, picture_in

    paths = profiles or []
    if len(paths) > 2:
        raise InputError("--profile: give one, or two to compare")
    where = db if db is not None else _usual_database()
    if subject is not None and where is None:
        raise InputError(f"--subject needs --db, as there is no {o.DEFAULT_DB} here")
    o.refuse_overwriting(where, output)
    sources = o.machines_of(machines)
    setups = [Setup.of(path, sources) for path in paths] or [Setup.of(None, sources)]
    stored, standing = None, None
    if where is not None:
        stored, standing = _look(where, setups[0], subject, or_me=db is not None)
    program, *others = (setup.program(stored) for setup in setups)
    comparison = comparison_of(program, others[0], _names(*paths)) if others else None
    wanted = [*program.machines] if machine == "all" else [_chosen(machine, setups[0], program)]

    # All are drawn before any is written, so that a missing extra leaves no half-new folder.
    drawn = []
    for name, file_format, path in _files(wanted, format_name, output):
        o.refuse_overwriting(where, path)
        picture = picture_in(program, name, standing, comparison)
        try:
            drawn.append((_renderer(file_format)(picture), path))
        except TooLargeError as refusal:
            if machine != "all":
                raise
            warn(f"Left out {path}: {refusal}.")
    if machine == "all" and output is not None:
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot be made a folder: {error.strerror}") from None
    for content, path in drawn:
        write_output(content, path)
    if machine == "all":
        warn(f"Wrote {len(drawn)} files to {output}.")


def _usual_database() -> str | None:
    """The one that other commands would use. A diagram can do without it."""
    db = os.environ.get("HANDRAIL_DB") or o.DEFAULT_DB
    return db if database_exists(db) else None


def _names(a: Path, b: Path) -> tuple[str, str]:
    return (a.name, b.name) if a.name != b.name else (str(a), str(b))


def _chosen(name: str | None, setup: "Setup", program: "CoachProgram") -> str:
    from handrail.fsm.machine import Machine

    if name is not None:
        if name not in program.machines and (name.endswith(".toml") or ":" in name):
            raise InputError(f"{brief(name)} is not a machine's name; give it with --machine")
        return program.machine(name).name
    given = [m.name if isinstance(m, Machine) else m.table["name"] for m in setup.machines]
    if len(given) > 1:
        raise InputError(f"say which machine to draw: {', '.join(given)} or all")
    return given[0] if given else "mode"


def _files(
    machines: list[str], chosen: str | None, output: Path | None
) -> list[tuple[str, str, Path | None]]:
    """The machine, format and path of each thing to write."""
    if chosen is not None and chosen not in SUFFIXES:
        raise InputError(f"--format: unknown format {brief(chosen)}; give mermaid, dot or svg")
    if len(machines) > 1:
        if output is None or str(output) == "-":
            raise InputError("all writes a file for each machine: name a folder with -o")
        formats = [chosen] if chosen else SUFFIXES
        return [(m, f, output / f"{m}{SUFFIXES[f]}") for m in machines for f in formats]
    suffix = output.suffix.lower() if output else ""
    if chosen is None and suffix in NOT_DRAWN:
        raise InputError(f"{output}: {suffix} cannot be drawn; write .svg, .mmd or .dot")
    return [(machines[0], chosen or FORMATS.get(suffix, "mermaid"), output)]


def _renderer(file_format: str) -> Callable[["Picture"], str]:
    from handrail.diagrams import dot, mermaid, svg

    return {"mermaid": mermaid.to_mermaid, "dot": dot.to_dot, "svg": svg.to_svg}[file_format]


def _look(
    db: str, setup: "Setup", subject: str | None, *, or_me: bool
) -> tuple["CoachProgram", "Standing | None"]:
    """The stored program, and the subject's standing. `or_me` takes "me", if there is one."""
    from handrail.engine import runtime_of
    from handrail.fsm.fields import check_name
    from handrail.handlers.review.machines import standing_of
    from handrail.runtime.held import unknown_subject
    from handrail.runtime.programs import Programs

    programs = Programs(kind_of(), setup.python)
    whose = "me" if subject is None else subject
    check_name("subject", whose)

    async def look(controller: "Controller") -> tuple["CoachProgram", "Standing | None"]:
        runtime = runtime_of(controller)
        stored = await runtime.read(programs.current)
        if subject is None and not or_me:
            return stored, None
        standing = await runtime.read(lambda tx: standing_of(tx, programs, whose, runtime.now()))
        if standing is None and subject is not None:
            raise unknown_subject(subject)
        return stored, standing

    # A profile or a machine given here is for the drawing, and must not be put in force.
    return o.with_controller(db, None, look)
