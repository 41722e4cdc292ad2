"""What the users' machines did in a replay, as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from handrail.cli.describe import length_in_words, local_time, one_line, values_in_words
from handrail.handlers.model.effects import Status
from handrail.handlers.simulation.summary import Summary


def machine_tables(
    statuses: Sequence[Status], total: Summary, *, list_subjects: bool
) -> Iterator[RenderableType]:
    if list_subjects and any(status.machines for status in statuses):
        yield _where_each_ended(statuses)
    ended_in = Counter(
        (name, found.state) for status in statuses for name, found in status.machines.items()
    )
    for machine, days in total.days_in_state.items():
        if not any(ended_in[machine, state] for state in days):
            yield Text(f"{machine} never started: it heard nothing that it waits for.", "dim")
            continue
        table = Table(box=None, pad_edge=False, header_style="bold")
        table.add_column(f"Time in each state of {machine}", overflow="fold")
        for heading in ("", "", "subjects at the end"):
            table.add_column(heading, justify="right")
        for state, spent in days.items():
            share = spent / (sum(days.values()) or 1.0)
            cells = (state, length_in_words(days=spent), f"{share:.0%}")
            table.add_row(*cells, f"{ended_in[machine, state]:,}")
        yield table
    if total.events:
        counts = ", ".join(f"{name} {n:,}" for name, n in Counter(total.events).most_common())
        yield Text.assemble(("Events: ", "bold"), counts)


def _where_each_ended(statuses: Sequence[Status]) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for heading in ("subject", "machine", "state", "since", "data"):
        table.add_column(heading, overflow="fold")
    for status in statuses:
        for name, found in status.machines.items():
            since, data = local_time(found.since, status.timezone), values_in_words(found.data)
            table.add_row(Text(one_line(status.subject)), name, found.state, since, Text(data))
    return table
