from typing import Annotated

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import write_output
from handrail.handlers.profile import starters
from handrail.handlers.profile.profile import shipped_text

PANEL = "Review"


def command(
    output: o.Output = None,
    empty: Annotated[
        bool, Option("--empty", help="Write a short profile with none of the shipped tasks.")
    ] = False,
    language: Annotated[
        str | None,
        Option(
            "--language",
            metavar="TAG",
            help="Write this language's texts, or the English ones to translate.",
        ),
    ] = None,
) -> None:
    """Write out the default profile, with its comments, as a start for your own.

    Example: handrail profile -o mine.toml
    """
    parts = [starters.EMPTY] if empty else []
    parts += [] if language is None else [starters.for_language(language)]
    write_output("\n".join(parts) or shipped_text(), output)
