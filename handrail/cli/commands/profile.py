from handrail.cli import options as o
from handrail.cli.terminal import write_output
from handrail.handlers.profile.profile import shipped_text

PANEL = "Review"


def command(output: o.Output = None) -> None:
    """Write out the default profile, with its comments, as a start for your own.

    Example: handrail profile -o mine.toml
    """
    write_output(shipped_text(), output)
