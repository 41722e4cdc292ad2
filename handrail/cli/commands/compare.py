import json
from collections.abc import Iterator, Mapping
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.console import RenderableType
from rich.rule import Rule
from rich.table import Table
from rich.text import Text
from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.describe import describe, state_name
from handrail.cli.terminal import console, progress, warn, write_output
from handrail.fsm.calendar import DAY, HOUR, zone, zone_name
from handrail.fsm.errors import InputError
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.simulation.comparison import Comparison, Difference, Parting

PANEL = "Review"

MOST_SUBJECTS = 10
MOST_PERIODS = 8
CAVEAT = "The signals are the same under both: this cannot show how people would have reacted."


def command(
    files: Annotated[list[Path], Argument(help="A history, as replay reads it.")],
    a: Annotated[str, Argument(metavar="A.toml", help="A profile, or the word default.")],
    b: Annotated[str, Argument(metavar="B.toml", help="The profile to set beside it.")],
    until: Annotated[
        str | None, Option(metavar="TIME", help="Run through this time, not the last signal's.")
    ] = None,
    as_json: o.Json = False,
    file_format: o.Format = None,
    subject: o.RowSubject = None,
    timezone: o.Timezone = None,
    columns: o.Columns = None,
    scales: o.Scales = None,
    moods: o.Moods = None,
    watch: o.Watch = None,
    date_order: o.DateOrder = None,
    skip_bad: o.SkipBad = False,
) -> None:
    """Show what a change of profile would have done to the same history.

    Example: handrail compare daylio_export.csv default patient.toml
    """
    from handrail.cli.histories import read_files
    from handrail.fsm.clock import instant_from
    from handrail.handlers.assembly import load_program
    from handrail.importers import ReadOptions
    from handrail.simulation.comparison import compare

    for name in (a, b):
        if Path(name).suffix.lower() in (".csv", ".jsonl", ".json", ".zip"):
            raise InputError(f"{name} is not a profile; the history comes first, then two profiles")
    first, second = (load_program(None if name == "default" else name) for name in (a, b))
    home = first.profile.defaults.timezone
    options = ReadOptions(
        format=file_format,
        subject=subject,
        timezone=timezone,
        columns=columns or (),
        scales=scales or (),
        moods=moods or (),
        watch=watch or (),
        date_order=date_order,
        skip_bad=skip_bad,
        default_timezone=home,
    )
    history = read_files(files, options)
    if timezone is None and second.profile.defaults.timezone != home:
        warn(f"warning: the default zones differ; times that name none were read as {home}")
    end = None if until is None else instant_from(until, "--until", zone_name(timezone or home))
    with progress("Comparing", len(history)) as show_done:
        done = count(1)
        result = compare(
            history, first, second, until=end, on_arrival=lambda _: show_done(next(done))
        )
    if left_out := len(history) - result.signals:
        warn(f"{left_out:,} signals come after --until and were left out")
    if as_json:
        document = {"note": CAVEAT, "profiles": {"a": a, "b": b}, **result.to_dict()}
        write_output(json.dumps(document, indent=2) + "\n", None)
    else:
        console().print(_line(f"A: {a}"), _line(f"B: {b}"), *_page(result), sep="\n")


def _line(text: str, style: str = "") -> Text:
    return Text(printable(text).replace("\n", " "), style)


def _page(result: "Comparison") -> Iterator[RenderableType]:
    a, b, partings = result.a, result.b, result.partings
    # Those whose modes differ for longest come first.
    for parting in sorted(partings, key=lambda each: -_seconds_apart(each))[:MOST_SUBJECTS]:
        title = _line(f"{parting.subject} ({parting.timezone})", "bold")
        yield from ("", Rule(title, style="dim", align="left"), *_parting(parting))
    verdict = f"They part for {len(partings):,} of {a.subjects:,} subjects"
    if len(partings) > MOST_SUBJECTS:
        verdict += f"; {MOST_SUBJECTS} are shown, and --json has all"
    yield ""
    yield Rule(verdict if partings else "They never part", style="dim", align="left")
    counts = ("notifications", "replies", "withheld")
    groups: dict[str, tuple[Mapping[str, float], ...]] = {
        "Days in each mode": (a.days_in_mode, b.days_in_mode),
        "Days in each status": (a.days_in_status, b.days_in_status),
        "Episodes": (a.episodes, b.episodes),
        "Messages": tuple({name: getattr(each, name) for name in counts} for each in (a, b)),
    }
    if a.days_in_status == b.days_in_status:
        del groups["Days in each status"]
    yield from (_totals(groups), CAVEAT)


def _totals(groups: Mapping[str, tuple[Mapping[str, float], ...]]) -> Table:
    table = Table.grid(padding=(0, 3))
    table.add_column()
    for _ in range(3):
        table.add_column(justify="right")
    for title, (ours, theirs) in groups.items():
        table.add_row(title, "A", "B", "change", style="bold")
        form = ",.1f" if title.startswith("Days") else ",d"
        for name, value in ours.items():
            change = theirs[name] - value
            shown = f"{change:+{form}}" if abs(change) > 1e-6 else ""
            table.add_row(name, f"{value:{form}}", f"{theirs[name]:{form}}", shown)
        table.add_row()
    return table


def _seconds_apart(parting: "Parting") -> float:
    return sum((period.end - period.start).total_seconds() for period in parting.periods)


def _length(seconds: float) -> str:
    return f"{seconds / DAY:,.1f} days" if seconds >= DAY else f"{seconds / HOUR:.1f} hours"


def _parting(parting: "Parting") -> Iterator[RenderableType]:
    def local(moment: datetime) -> str:
        return f"{moment.astimezone(zone(parting.timezone)):%a %d %b %Y %H:%M}"

    if parting.first:
        yield Text(f"First differences ({len(parting.first)} of {parting.moments:,})", "bold")
    for difference in parting.first:
        yield from (local(difference.at), _sides(difference))
    if parting.periods:
        yield Text(f"In different modes for {_length(_seconds_apart(parting))}", "bold")
        table = Table(box=None, pad_edge=False, header_style="dim")
        for heading in ("from", "for", "A", "B"):
            table.add_column(heading, justify="right" if heading == "for" else "left")
        for start, end, a, b in parting.periods[:MOST_PERIODS]:
            length = _length((end - start).total_seconds())
            table.add_row(local(start), length, state_name(a), state_name(b))
        yield table
        if (more := len(parting.periods) - MOST_PERIODS) > 0:
            yield Text(f"and {more:,} more; --json has all", "dim")
    if parting.at_the_end:
        yield Text("At the end", "bold")
        for name, (ours, theirs) in parting.at_the_end.items():
            yield _line(f"{name}: A {_plain(ours)}; B {_plain(theirs)}")


def _plain(value: object) -> str:
    if value is None or value == []:
        return "none"
    return ", ".join(value) if isinstance(value, list) else str(value)


def _sides(difference: "Difference") -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", width=3, justify="right")
    table.add_column(style="dim", width=10)
    table.add_column(overflow="fold")
    sides = [list(map(describe, side)) for side in (difference.only_a, difference.only_b)]
    for name, lines in zip("AB", sides, strict=True):
        for number, line in enumerate(lines or [("", Text("nothing of the kind", "dim"))]):
            table.add_row("" if number else name, *line)
    if sides[0] == sides[1]:
        table.add_row("", "", Text("They differ in a detail that --json shows.", "dim"))
    return table
