"""The modes of a replay in the terminal: a strip for each subject, and the time in each mode."""

from collections.abc import Iterable, Mapping

from rich.table import Column, Table
from rich.text import Text

from handrail.checks.tally import Span
from handrail.cli.describe import one_line
from handrail.cli.terminal import figures, listing
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.model.effects import Status
from handrail.handlers.terminal.describe import MODE_STYLES, state_name, streak_in_words
from handrail.handlers.vocabulary import MODES

STRIP_WIDTH = 42
# Each mode has a character of its own, so that the strip reads without colour.
GLYPHS = {
    "director": "─",
    "caretaker": "█",
    "work_stress": "▒",
    "weekend": "·",
    "recovery_ramp": "╱",
}


def strips(
    statuses: list[Status],
    spans: Mapping[str, list[Span]],
    start: float,
    end: float,
) -> Table:
    whole = (
        Column(each, no_wrap=True) for each in ("modes over time", "now", "identity", "streak")
    )
    table = listing(Column("subject", max_width=20, no_wrap=True), *whole)
    for status in statuses:
        strip = Text()
        for cell in range(STRIP_WIDTH):
            moment = start + (end - start) * (cell + 0.5) / STRIP_WIDTH
            mode = next((m for a, b, m in spans.get(status.subject, ()) if a <= moment <= b), None)
            strip.append(GLYPHS.get(mode or "", " "), MODE_STYLES.get(mode or ""))
        identity = state_name(status.identity_status.value)
        name = Text(one_line(status.subject))
        table.add_row(name, strip, state_name(status.mode), identity, streak_in_words(status))
    return table


def time_in_modes(spans: Iterable[Span]) -> Table:
    seconds = dict.fromkeys(MODES, 0.0)
    for start, end, mode in spans:
        seconds[mode] = seconds.get(mode, 0.0) + end - start
    total = sum(seconds.values()) or 1.0
    table = listing("Time in each mode", *figures("", ""), Column(), header="bold")
    for mode, spent in seconds.items():
        length = f"{spent / DAY:,.1f} days" if spent >= DAY else f"{spent / HOUR:.1f} hours"
        bar = Text(
            GLYPHS.get(mode, "") * max(1, round(30 * spent / total)), MODE_STYLES.get(mode, "")
        )
        table.add_row(state_name(mode), length, f"{spent / total:.0%}", bar if spent else "")
    return table
