"""Values, times, effects and statuses of any machine in words, for a terminal."""

import json
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from rich.table import Column, Table
from rich.text import Text

from handrail.cli.terminal import grid
from handrail.fsm.calendar import DAY, HOUR, MINUTE, wall_time
from handrail.printable import printable

Row = tuple[str, Text | str | None]


def one_line(text: str) -> str:
    return printable(text).replace("\n", " ")


def values_in_words(values: Mapping[str, object]) -> str:
    """As FIELD=VALUE. Text is in quotes, so that "007" is not taken for a number."""

    def shown(value: object) -> str:
        if isinstance(value, float):
            return f"{value:.12g}"
        return json.dumps(value, ensure_ascii=False, default=str)

    return printable(", ".join(f"{name}={shown(value)}" for name, value in values.items()))


def length_in_words(*, seconds: float = 0.0, days: float = 0.0) -> str:
    seconds += days * DAY
    for unit, name in ((DAY, "days"), (HOUR, "hours"), (MINUTE, "minutes")):
        if seconds >= unit:
            return f"{seconds / unit:,.1f} {name}"
    return f"{seconds:.1f} seconds"


def local_time(moment: datetime, timezone: str) -> str:
    return f"{wall_time(moment, timezone)} ({timezone})"


def describe(effect: Any) -> tuple[str, Text]:
    """A short label, and what happened."""
    match effect.kind:
        case "transition":
            move = (f"{effect.machine}: ", (effect.source, "dim"), " → ", (effect.target, "bold"))
            return "machine", Text.assemble(*move, (f" ({one_line(effect.trigger)})", "dim"))
        case "event":
            fields = values_in_words(effect.model_extra or {})
            return "event", Text.assemble((effect.event, "bold"), fields and f": {fields}")
        case "answer":
            return "allows" if effect.allowed else "declines", Text(effect.reason)
        case "job":
            given = values_in_words(effect.arguments)
            return "job", Text.assemble((effect.work, "bold"), given and f": {given}")
        case "job_cancelled":
            return "job", Text(f"{effect.job} is cancelled", "dim")
        case "send":
            given = values_in_words(effect.fields)
            to = f" to {one_line(effect.to)}"
            return "sends", Text.assemble((effect.signal, "bold"), to, given and f": {given}")
        case "snapshot":
            return "snapshot", Text(one_line(effect.context), "dim")
    own = effect.model_dump(mode="json", exclude={"kind", "id", "subject", "at"})
    return effect.kind, Text(values_in_words(own))


def machine_rows(status: Any, timezone: str) -> Iterator[Row]:
    for name, found in status.machines.items():
        since, data = f" since {local_time(found.since, timezone)}", values_in_words(found.data)
        yield name, Text.assemble((", ".join(found.states), "bold"), since, data and f"\n{data}")
    yield "next timer", status.next_timer and local_time(status.next_timer, timezone)


def table_of(rows: Iterable[Row]) -> Table:
    """A row with no value is left out."""
    table = grid(Column(style="dim", no_wrap=True))
    for label, value in rows:
        if value:
            table.add_row(label, Text(printable(value)) if isinstance(value, str) else value)
    return table
