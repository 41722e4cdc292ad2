from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import warn, write_output
from handrail.fsm.errors import InputError, brief

if TYPE_CHECKING:
    from handrail.controller import Controller
    from handrail.diagrams.picture import Picture
    from handrail.review.machines import Standing

PANEL = "Review"

SUFFIXES = {"mermaid": ".mmd", "dot": ".dot", "svg": ".svg"}
FORMATS = {suffix: name for name, suffix in SUFFIXES.items()} | {".gv": "dot"}
NOT_DRAWN = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".pdf")


def command(
    machine: Annotated[
        str, Argument(metavar="MACHINE", help="mode, identity, a failure mode, or all.")
    ] = "mode",
    format_name: Annotated[
        str | None,
        Option("--format", metavar="NAME", help="mermaid, dot or svg. Default: by -o, or mermaid."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="A file; for all, a folder.")
    ] = None,
    profiles: Annotated[
        list[Path] | None,
        Option("--profile", metavar="TOML", help="Whose numbers. Twice, it marks what differs."),
    ] = None,
    db: o.OptionalDb = None,
    subject: Annotated[
        str | None,
        Option("--subject", "-s", metavar="NAME", help="Whose moves --db shows. Default: me."),
    ] = None,
) -> None:
    """Draw a machine from the table that runs, with its guards in plain words.

    Example: handrail diagram depression_collapse -o collapse.svg
    """
    from handrail.diagrams.picture import Comparison, picture_of
    from handrail.handlers.assembly import load_program

    paths = profiles or []
    if len(paths) > 2:
        raise InputError("--profile: give one, or two to compare")
    if subject is not None and db is None:
        raise InputError("--subject needs --db")
    subject = "me" if subject is None else subject
    wanted = (
        list(load_program().machines)
        if machine == "all"
        else [load_program().machine(machine).name]
    )
    files = _files(wanted, format_name, output)
    for _, _, path in files:
        o.refuse_overwriting(db, path)
    loaded = [load_program(path) for path in paths]
    comparison = None
    if len(paths) == 2:
        a, b = (path.name if paths[0].name != paths[1].name else str(path) for path in paths)
        comparison = Comparison(
            loaded[1],
            (a, b),
            (loaded[0].profile.model_dump(mode="json"), loaded[1].profile.model_dump(mode="json")),
        )
    standing = None if db is None else _standing(db, subject)
    program = loaded[0] if loaded else standing.program if standing else load_program()

    def draw(name: str, file_format: str) -> str:
        picture = picture_of(
            program.machine(name),
            program,
            current=standing.current.get(name) if standing else None,
            traffic=standing.traffic[name] if standing else None,
            subject=subject,
            comparison=comparison,
        )
        return _renderer(file_format)(picture)

    # All are drawn before any is written, so that a missing extra leaves no half-new folder.
    drawn = [(draw(name, file_format), path) for name, file_format, path in files]
    if machine == "all" and output is not None:
        try:
            output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{output}: cannot be made a folder: {error.strerror}") from None
    for content, path in drawn:
        write_output(content, path)
    if machine == "all":
        warn(f"Wrote {len(drawn)} files to {output}.")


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


def _standing(db: str, subject: str) -> "Standing":
    from handrail.controller import runtime_of
    from handrail.fsm.fields import check_name
    from handrail.review.machines import standing_of

    async def look(controller: "Controller") -> "Standing":
        runtime = runtime_of(controller)
        return await runtime.read(
            lambda tx: standing_of(tx, runtime.programs, subject, runtime.now())
        )

    check_name("subject", subject)
    # Opened with no profile: one given here is for the drawing, and must not be put in force.
    return o.with_controller(db, None, look)
