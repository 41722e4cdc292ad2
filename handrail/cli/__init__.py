"""The command line. Each module in `commands` is one command, and only the one in use is loaded."""

import gc
import os
import pkgutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from handrail.fsm.errors import HandrailError, MachineError
from handrail.printable import printable

BAD_INPUT = 2
PANELS = ("Try it", "Live use", "Review", "Service")


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"handrail {version('handrail')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Durable state machines that coach people, watch agents, or follow rules of your own.

    Example: handrail demo
    """


def _command_names() -> dict[str, str]:
    """Each command's module. The coach's are found without importing it."""
    root = Path(__file__).parents[1]
    return {
        module.name: f"handrail.{part}.commands.{module.name}"
        for part in ("cli", "handlers")
        for module in pkgutil.iter_modules([str(root / part / "commands")])
    }


def _hide_types_of_flags(command: Any) -> None:
    """Some versions of Typer show <bool> beside a flag, as if it took a value."""
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = " "
    for each in getattr(command, "commands", {}).values():
        _hide_types_of_flags(each)


def _app(arguments: list[str]) -> typer.Typer:
    # Typer's own tracebacks show local variables, which may hold a person's words.
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    names = _command_names()
    # Importing makes no garbage, and looking for some is a tenth of a short command's time.
    gc.disable()
    wanted = [name for name in arguments[:1] if name in names] or sorted(names)
    modules = {name: import_module(names[name]) for name in wanted}
    for name, module in sorted(modules.items(), key=lambda entry: PANELS.index(entry[1].PANEL)):
        app.command(name, rich_help_panel=module.PANEL)(module.command)
    gc.freeze()
    gc.enable()
    return app


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            # Windows would give a pipe or a file its code page.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        _run(arguments)
    except SystemExit as ending:
        if ending.code == BAD_INPUT and _is_for_the_hook(arguments):
            sys.exit(1)  # a hook's host takes 2 as an order to block the agent
        raise


def _is_for_the_hook(arguments: list[str]) -> bool:
    """Also when an option was put before the command's name by mistake."""
    names = _command_names()
    return next((each for each in arguments if each in names), None) == "hook"


def _run(arguments: list[str]) -> None:
    try:
        root = typer.main.get_command(_app(arguments))
        _hide_types_of_flags(root)
        root(arguments, prog_name="handrail")
    except HandrailError as error:
        causes = error.mistakes if isinstance(error, MachineError) else [str(error)]
        for line in (*(f"error: {cause}" for cause in causes), *getattr(error, "__notes__", ())):
            print(printable(line), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except BrokenPipeError:
        # The reader has gone, as with `| head`; this keeps the final flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
