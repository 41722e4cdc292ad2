"""How a program is shown in a terminal. One with effects of its own has a subclass."""

import pkgutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import date
from itertools import groupby
from pathlib import Path
from types import MappingProxyType
from typing import Any

from rich.console import Console
from rich.segment import Segment, Segments
from rich.style import Style
from rich.table import Table
from rich.text import Text

from handrail.cli.describe import describe, machine_rows, table_of
from handrail.cli.terminal import progress, warn
from handrail.fsm.calendar import zone
from handrail.runtime.kind import Kind

_DIM = Style(dim=True)


class View:
    # These are named and not imported, so that a short command does not load them.
    reader = "handrail.reading.files:read_signals"
    replay = "handrail.cli.histories:Replay"

    def default_zone(self, program: Any) -> str:
        """In which a file's times are read, if nothing says otherwise."""
        return "UTC"

    def read_files(self, files: Sequence[Path], options: Any, signals: Any, **more: Any) -> Any:
        """Reads and checks everything, and says on standard error what was used."""
        read = pkgutil.resolve_name(self.reader)
        with progress("Reading", None) as rows_read:
            history = read(files, options, signals=signals, progress=rows_read, **more)
        for report in history.reports:
            warn(report.summary())
            for warning in filter(None, (*report.warnings, report.caveat)):
                warn(f"warning: {report.path.name}: {warning}")
        return history

    def describe(self, effect: Any) -> tuple[str, Text]:
        return describe(effect)

    def state_name(self, name: str) -> Text:
        return Text(name, "bold")

    def is_notable(self, effect: Any) -> bool:
        """Whether an effect belongs in the story, or is routine."""
        return not effect.allowed if effect.kind == "answer" else bool(effect.kind != "snapshot")

    def zone_of(self, status: Any) -> str:
        return "UTC"

    def status_table(self, status: Any, *, in_full: bool = False) -> Table:
        return table_of([("subject", status.subject), *machine_rows(status, "UTC")])

    def print_effects(
        self,
        out: Console,
        effects: Iterable[Any],
        timezone: str,
        day_notes: Mapping[date, str] = MappingProxyType({}),
    ) -> None:
        tz, width = zone(timezone), out.width
        for day, of_day in groupby(effects, key=lambda effect: effect.at.astimezone(tz).date()):
            heading = Text(f"{day:%a} {day.day} {day:%b %Y}", "bold")
            if day in day_notes:
                heading.append(f"   {day_notes[day]}", "not bold dim")
            segments: list[Segment] = []
            for time, at_once in groupby(of_day, key=lambda e: f"{e.at.astimezone(tz):%H:%M}"):
                for number, effect in enumerate(at_once):
                    label, text = self.describe(effect)
                    segments += _row(out, width, f"{'' if number else time:>7}  {label:10}  ", text)
            out.print(heading)
            out.print(Segments(segments), crop=False)

    def print_step(self, out: Console, effects: Iterable[Any], status: Any) -> None:
        if shown := [each for each in effects if each.kind != "snapshot"]:
            self.print_effects(out, shown, self.zone_of(status))
            out.print()
        out.print(self.status_table(status))


def _row(out: Console, width: int, margin: str, text: Text) -> Iterator[Segment]:
    """A row of a table. Rich's own takes too long over a long history."""
    width = max(10, width - len(margin))
    fits = text.cell_len <= width and text.plain.isprintable()
    for line in [text] if fits else text.wrap(out, width, overflow="fold"):
        line.rstrip()
        yield Segment(margin, _DIM)
        if out.color_system:
            yield from Segment.apply_style(line.render(out), out.get_style(line.style))
        else:  # no style is shown
            yield Segment(line.plain)
        yield Segment.line()
        margin = " " * len(margin)


VIEW = View()


def view_of(kind: Kind) -> View:
    view: View = pkgutil.resolve_name(kind.view)
    return view
