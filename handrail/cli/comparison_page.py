"""A comparison in words and tables, for a terminal."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from rich.console import RenderableType
from rich.rule import Rule
from rich.table import Column, Table
from rich.text import Text

from handrail.checks.comparison import Comparison, Difference, Parting, Period
from handrail.cli.describe import length_in_words, one_line, values_in_words
from handrail.cli.terminal import figures, grid, listing
from handrail.cli.view import View
from handrail.fsm.calendar import zone

MOST_SUBJECTS = 10
MOST_PERIODS = 8
CAVEAT = "The signals are the same under both: this cannot show how people would have reacted."

Sides = tuple[Mapping[str, float], ...]


def _line(text: str, style: str = "") -> Text:
    return Text(one_line(text), style)


def page(name_a: str, name_b: str, result: Comparison, view: View) -> Iterator[RenderableType]:
    partings = result.partings
    yield from (_line(f"A: {name_a}"), _line(f"B: {name_b}"))
    # Those whose modes or states differ for longest come first.
    for parting in sorted(partings, key=lambda each: -_seconds_apart(each))[:MOST_SUBJECTS]:
        title = _line(f"{parting.subject} ({parting.timezone})", "bold")
        yield from ("", Rule(title, style="dim", align="left"), *_parting(parting, view))
    verdict = f"They part for {len(partings):,} of {result.a.subjects:,} subjects"
    if len(partings) > MOST_SUBJECTS:
        verdict += f"; {MOST_SUBJECTS} are shown, and --json has all"
    yield ""
    yield Rule(verdict if partings else "They never part", style="dim", align="left")
    yield from (_totals(result.figures), CAVEAT)


def _totals(groups: Mapping[str, Sides]) -> Table:
    def figure(title: str, value: float) -> str:
        if title.startswith("Time"):
            return length_in_words(days=value)
        return f"{value:,.1f}" if title.startswith("Days") else f"{value:,}"

    table = Table.grid("", *figures("", "", ""), padding=(0, 3))
    for title, (ours, theirs) in groups.items():
        table.add_row(title, "A", "B", "change", style="bold")
        for name in {**ours, **theirs}:
            one, other = ours.get(name, 0), theirs.get(name, 0)
            change = ("+" if other > one else "-") + figure(title, abs(other - one))
            shown = change if abs(other - one) > 1e-6 else ""
            table.add_row(name, figure(title, one), figure(title, other), shown)
        table.add_row()
    return table


def _seconds_apart(parting: Parting) -> float:
    return sum(map(_seconds_in, (parting.periods, *parting.machine_periods.values())))


def _seconds_in(periods: list[Period]) -> float:
    return sum((period.end - period.start).total_seconds() for period in periods)


def _parting(parting: Parting, view: View) -> Iterator[RenderableType]:
    def local(moment: datetime) -> str:
        return f"{moment.astimezone(zone(parting.timezone)):%a %d %b %Y %H:%M}"

    if parting.first:
        yield Text(f"First differences ({len(parting.first)} of {parting.moments:,})", "bold")
    for difference in parting.first:
        yield from (local(difference.at), _sides(difference, view))
    states = {f"states of {name}": each for name, each in parting.machine_periods.items()}
    for what, periods in {"modes": parting.periods, **states}.items():
        if not periods:
            continue
        length = length_in_words(seconds=_seconds_in(periods))
        yield Text(f"In different {what} for {length}", "bold")
        table = listing("from", *figures("for"), "A", "B")
        for start, end, a, b in periods[:MOST_PERIODS]:
            length = length_in_words(seconds=(end - start).total_seconds())
            table.add_row(local(start), length, view.state_name(a), view.state_name(b))
        yield table
        if (more := len(periods) - MOST_PERIODS) > 0:
            yield Text(f"and {more:,} more; --json has all", "dim")
    if endings := list(_endings(parting)):
        yield Text("At the end", "bold")
        for name, (ours, theirs) in endings:
            yield _line(f"{name}: A {_plain(ours)}; B {_plain(theirs)}")


def _endings(parting: Parting) -> Iterator[tuple[str, tuple[object, object]]]:
    def standing(found: Mapping[str, Any] | None) -> str:
        if found is None:
            return "not started"
        state, data = "+".join(found["states"]), values_in_words(found["data"])
        return f"{state} ({data})" if data else f"{state}"

    for name, (ours, theirs) in parting.at_the_end.items():
        if name == "machines":
            for machine in ours | theirs:
                one, other = standing(ours.get(machine)), standing(theirs.get(machine))
                if one != other:
                    yield machine, (one, other)
        else:
            yield name, (ours, theirs)


def _plain(value: object) -> str:
    if value is None or value == []:
        return "none"
    return ", ".join(value) if isinstance(value, list) else str(value)


def _sides(difference: Difference, view: View) -> Table:
    table = grid(Column(style="bold", width=3, justify="right"), Column(style="dim", width=10))
    sides = [list(map(view.describe, side)) for side in (difference.only_a, difference.only_b)]
    for name, lines in zip("AB", sides, strict=True):
        for number, line in enumerate(lines or [("", Text("nothing of the kind", "dim"))]):
            table.add_row("" if number else name, *line)
    if sides[0] == sides[1]:
        table.add_row("", "", Text("They differ in a detail that --json shows.", "dim"))
    return table
