"""Writing to a terminal or a file. Names and words are shown as text, never obeyed."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Column, Table

from handrail.fsm.errors import writing
from handrail.printable import printable

# JSON escapes the controls before these, and leaves these as they are.
_LEFT_BY_JSON = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _TextOnlyConsole(Console):
    """Styles are kept apart from text until the very end, so no text needs an escape."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for segment in super().render(renderable, options):
            harmless = segment.control or segment.text.isprintable()
            yield segment if harmless else Segment(printable(segment.text), segment.style)


def console(*, stderr: bool = False) -> Console:
    terminal = (sys.stderr if stderr else sys.stdout).isatty()
    width = None if terminal else 110
    return _TextOnlyConsole(stderr=stderr, markup=False, emoji=False, highlight=False, width=width)


def listing(*headings: str | Column, header: str = "dim") -> Table:
    """A table with no rules, whose long cells fold."""
    columns = (Column(h, overflow="fold") if isinstance(h, str) else h for h in headings)
    return Table(*columns, box=None, pad_edge=False, header_style=header)


def figures(*headings: str) -> list[Column]:
    return [Column(each, justify="right", overflow="fold") for each in headings]


def grid(*labels: Column) -> Table:
    """Columns of labels with no headings, and then one of text."""
    return Table.grid(*labels, Column(overflow="fold"), padding=(0, 2))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def json_line(model: BaseModel) -> str:
    """An effect, or a status marked with `"kind": "status"`."""
    line = model.model_dump_json()
    return line + "\n" if hasattr(model, "kind") else '{"kind":"status",' + line[1:] + "\n"


def print_json(models: Iterable[BaseModel]) -> None:
    write_output("".join(map(json_line, models)), None)


def write_output(content: str | bytes, path: Path | None, *, private: bool = False) -> None:
    """To a file, or to standard output; as UTF-8 whatever the terminal's encoding.

    A `private` file is its owner's alone, even if it was there before.
    """
    data = content.encode() if isinstance(content, str) else content
    if path is None or str(path) == "-":
        if isinstance(content, str) and sys.stdout.isatty():
            data = _LEFT_BY_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", content).encode()
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    with writing(path):
        if private:
            if not path.exists():
                path.touch(mode=0o600)
            if path.is_file():  # not a device or a pipe
                path.chmod(0o600)
        path.write_bytes(data)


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
