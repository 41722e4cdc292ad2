"""The command line. Each module in `commands` is one command, and only the one in use is loaded."""

import ast
import atexit
import gc
import os
import pkgutil
import shutil
import sys
import textwrap
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from pathlib import Path
from typing import Any

from handrail.fsm.errors import HandrailError, InputError, MachineError, brief, nearest
from handrail.printable import printable

BAD_INPUT = 2
PANELS = ("Try it", "Live use", "Review", "Service")
_ROOT = Path(__file__).parents[1]
_ABOUT = """Usage: handrail COMMAND [OPTIONS]

Durable state machines that follow rules of your own, coach people, or watch agents.
`handrail COMMAND --help` gives its options and an example. --version shows the version."""


def _commands() -> dict[str, str]:
    """The package that has each command. The coach's are found without importing it."""
    return {
        module.name: part
        for part in ("cli", "handlers")
        for module in pkgutil.iter_modules([str(_ROOT / part / "commands")])
    }


def _overview() -> str:
    """From the commands' source, since importing them all would take most of a second."""
    panels: dict[str, list[str]] = {panel: [f"\n{panel}:"] for panel in PANELS}
    width = max(40, min(shutil.get_terminal_size().columns, 110))
    for name, part in sorted(_commands().items()):
        found: dict[str, Any] = {}
        for node in ast.parse((_ROOT / part / "commands" / f"{name}.py").read_bytes()).body:
            match node:
                case ast.Assign([ast.Name(key)], ast.Constant(value)):
                    found[key] = value
                case ast.FunctionDef("command"):
                    found["summary"] = (ast.get_docstring(node) or "").partition("\n\n")[0]
        panels[found["PANEL"]] += textwrap.wrap(
            found["summary"], width, initial_indent=f"  {name:11}", subsequent_indent=" " * 13
        )
    return "\n".join([_ABOUT, *(line for lines in panels.values() if lines[1:] for line in lines)])


def _for_the_coach(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def run(**options: Any) -> None:
        if db := options.get("db"):
            from handrail.kinds import kind_of
            from handrail.runtime.kind import MACHINES

            if kind_of(db) is MACHINES:
                cure = "give the coach a database of its own, with --db"
                raise InputError(f"this database has no coach, and the command needs one; {cure}")
        command(**options)

    return run


def _command(name: str) -> Any:
    if name not in (commands := _commands()):
        hint = "options go after it" if name.startswith("-") else nearest(name, commands)
        raise InputError(f"no such command as {brief(name)}; {hint}")
    import typer

    # Typer's own tracebacks show local variables, which may hold a person's words.
    app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
    run = import_module(f"handrail.{commands[name]}.commands.{name}").command
    app.command(name)(run if commands[name] == "cli" or name == "hook" else _for_the_coach(run))
    command: Any = typer.main.get_command(app)
    for option in command.get_params(typer.Context(command)):
        if getattr(option, "is_flag", False):
            option.metavar = " "  # some versions of Typer show <bool>, as if it took a value
    return command


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:
        arguments = sys.argv[1:]
        # Importing makes no garbage, and looking for some is a tenth of a short command's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Pydantic's search of every package is another tenth, and a plugin would see the words.
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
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
    names = _commands()
    return next((each for each in arguments if each in names), None) == "hook"


def _run(arguments: list[str]) -> None:
    try:
        if not arguments or arguments[0] in ("--help", "-h"):
            print(_overview())
        elif arguments[0] == "--version":
            from importlib.metadata import version

            print(f"handrail {version('handrail')}")
        else:
            _command(arguments[0])(arguments[1:], prog_name=f"handrail {arguments[0]}")
        sys.exit(0 if arguments else BAD_INPUT)
    except HandrailError as error:
        causes = error.mistakes if isinstance(error, MachineError) else [str(error)]
        for line in (*(f"error: {cause}" for cause in causes), *getattr(error, "__notes__", ())):
            print(printable(line), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except BrokenPipeError:
        # The reader has gone, as with `| head`; this keeps the final flush from complaining.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
