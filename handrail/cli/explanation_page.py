"""An explanation, for a terminal."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column
from rich.text import Text

from handrail.checks.edges import OTHERWISE
from handrail.checks.explanation import EngineExplanation, MachineStanding, Possible
from handrail.cli.describe import local_time, one_line
from handrail.cli.terminal import grid
from handrail.cli.view import View
from handrail.fsm.calendar import wall_time

WIDEST_LABEL = 24  # a machine's name may be far longer

Rows = Iterator[tuple[Text | str, Text | str]]


class ExplanationPage:
    """A program that explains more has a subclass."""

    def __init__(self, found: EngineExplanation, view: View) -> None:
        self._found, self._view = found, view
        self._background: list[MachineStanding] = getattr(found, "background", [])
        self._own = {each.machine for each in found.machines if each.own}

    def parts(self) -> Iterator[RenderableType]:
        found = self._found
        when = local_time(found.at, found.timezone)
        yield Text.assemble((one_line(found.subject), "bold"), f" on {when}")
        yield Text(found.summary)
        for title, rows in self._sections().items():
            table = grid(Column(max_width=WIDEST_LABEL, overflow="fold"))
            for row in rows:
                table.add_row(*row)
            if table.rows or self._matters_if_empty(title):
                yield Text(f"\n{title}", "bold underline")
                yield Padding(table if table.rows else "Nothing.", (0, 0, 0, 2), expand=False)

    def _sections(self) -> dict[str, Rows]:
        changes = self._found.would_change
        return {
            "Where things stand": self._where(),
            "What led here": self._steps(),
            "What would change things": (("•", Text(one_line(each))) for each in changes),
            "Guards that could fire next": self._guards(),
        }

    def _matters_if_empty(self, title: str) -> bool:
        return False

    def _wall(self, moment: datetime) -> str:
        return wall_time(moment, self._found.timezone)

    def _since(self, standing: MachineStanding) -> str:
        parents = f" (in {', in '.join(reversed(standing.parents))})" * bool(standing.parents)
        return f"{parents * standing.own} since {self._wall(standing.since)}"

    def _where(self) -> Rows:
        for standing in (*self._found.machines, *self._background):
            lines = [self._since(standing), one_line(standing.reason)]
            if standing.states != [standing.state]:
                lines.insert(1, f"Active: {', '.join(standing.states)}")
            if standing.data:
                lines.append(f"Data: {_pairs(standing.data, own=True)}")
            if standing.restricts:
                lines.append(f"Restrictions: {'; '.join(standing.restricts)}.")
            for due in standing.timers:
                at = self._wall(due.at) + (f":{due.at:%S}" if due.at.second else "")
                verb = "is due" if due.at > self._found.at else "could not fire, and was due"
                lines.append(f"Timer: {one_line(due.timer)} {verb} on {at}")
            lines += (f"Job: {job.state} waits for {job.work} ({job.job})" for job in standing.jobs)
            state = self._view.state_name(standing.state)
            yield Text(standing.machine, "bold"), state + Text("\n".join(lines))

    def _steps(self) -> Rows:
        standings = (*self._background, *reversed(self._found.machines))
        steps = [step for standing in standings for step in standing.taken]
        for step in sorted(steps, key=lambda step: step.at):
            move = Text(f"{step.machine}: {step.source} → ") + self._view.state_name(step.target)
            move.append(f"\nGuard: {one_line(step.guard)}")
            if step.values:
                move.append(f"\nIt saw {_pairs(step.values, step.machine in self._own)}", "dim")
            elif step.values is None and step.machine not in self._found.missing:
                move.append("\nAdd --at to work out the values that it saw.", "dim")
            yield self._wall(step.at), move

    def _guards(self) -> Rows:
        """Guards of one machine that look at the same values show them once, after the last."""
        guards, own = self._found.guards, self._own
        # The other built-in guards have words that stand alone.
        need_occasions = own | {each.machine for each in self._background}
        for before, guard, after in zip([None, *guards], guards, [*guards[1:], None], strict=False):
            words = _with_occasions(guard) if guard.machine in need_occasions else guard.guard
            line = (
                Text("stays") if guard.stays else Text("→ ") + self._view.state_name(guard.target)
            )
            line.append(f": {one_line(words)}")
            if guard.does:
                line.append(f"\n  Then {one_line('; '.join(guard.does))}", "dim")
            shared = after and (after.machine, after.values) == (guard.machine, guard.values)
            if guard.values and not shared:
                line.append(f"\n  Now {_pairs(guard.values, guard.machine in own)}", "dim")
            yield "" if before and before.machine == guard.machine else guard.machine, line


def _shown(value: object, exact: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}" if exact else f"{value if abs(value) < 1 else round(value, 2):.9g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each, exact)}" for key, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(_shown(each, exact) for each in value) or "none"
    return "none" if value is None else str(value)


def _pairs(values: dict[str, Any], own: bool) -> str:
    """A user's names and numbers are shown as they are, to be read beside the expression."""
    names = (name if own else name.replace("_", " ") for name in values)
    pairs = zip(names, values.values(), strict=True)
    return one_line("; ".join(f"{name}: {_shown(value, own)}" for name, value in pairs))


def _with_occasions(guard: Possible) -> str:
    occasions = " or ".join(guard.asked_on)
    if guard.guard == OTHERWISE:
        return f"otherwise, on {occasions}"
    return f"on {occasions}" + ("" if guard.guard == occasions else f", if {guard.guard}")
