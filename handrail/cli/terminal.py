"""Writing to a terminal or a file. Names and words are shown as text, never obeyed."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel
from rich.console import Console

from handrail.fsm.errors import InputError
from handrail.printable import printable

MODE_STYLES = {
    "director": "green",
    "caretaker": "magenta",
    "work_stress": "yellow",
    "weekend": "cyan",
    "recovery_ramp": "blue",
}
STATUS_STYLES = {"Healthy": "green", "Warning": "yellow", "Degraded": "red", "Critical": "bold red"}


def console(*, stderr: bool = False) -> Console:
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else 110
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def json_line(model: BaseModel) -> str:
    """An effect, or a status marked with `"kind": "status"`."""
    line = model.model_dump_json()
    return line + "\n" if hasattr(model, "kind") else '{"kind":"status",' + line[1:] + "\n"


def print_json(models: Iterable[BaseModel]) -> None:
    write_output("".join(map(json_line, models)), None)


def write_output(content: str | bytes, path: Path | None) -> None:
    """To a file, or to standard output; as UTF-8 whatever the terminal's encoding."""
    data = content.encode() if isinstance(content, str) else content
    if path is None or str(path) == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        path.write_bytes(data)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. Call what it gives with the count done."""
    if not sys.stderr.isatty():
        yield lambda _done: None
        return
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(label, total=total)
        yield lambda done: bar.update(task, completed=done)
