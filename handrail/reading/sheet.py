"""A delimited file: its separator, its header wherever that is, and its rows."""

import csv
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from handrail.fsm.errors import InputError, SignalError
from handrail.reading.cells import column_key, number, tidy
from handrail.reading.dates import is_date, is_time_of_day
from handrail.reading.source import HEAD_LINES, Source

Row = tuple[int, list[str]]

_SEPARATORS = "\t;,"
_SPACE_AFTER_QUOTE = re.compile(r'" +(?=[,;\t\n]|$)')
_OPEN_QUOTE = "a quote opens here and is never closed"


class Sheet:
    """The header is the row near the top that holds the most of the `known` column names."""

    def __init__(self, source: Source, known: Collection[str]) -> None:
        self.source = source
        heads = {separator: _head(source, separator) for separator in _SEPARATORS}
        candidates = [
            (count, sum(map(bool, cells)), -line, separator, cells)
            for separator, head in heads.items()
            for line, cells in head
            if (count := len({column_key(cell) for cell in cells if cell}.intersection(known)))
            and not _is_dated(cells)
        ]
        self.header: list[str] = []
        self.header_line = 0
        if candidates:
            _, _, line, self.separator, self.header = max(candidates)
            self.header_line = -line
        else:
            self.separator = max(heads, key=lambda s: sum(_starts_data(c) for _, c in heads[s]))
            if not any(_starts_data(cells) for _, cells in heads[self.separator]):
                self.separator = max(heads, key=lambda s: sum(len(c) > 1 for _, c in heads[s]))
        self.keys = [column_key(name) for name in self.header]
        self._top = heads[self.separator]
        self._first_line = self.header_line + 1
        if not self.header:
            data = (n for n, c in self._top if _starts_data(c) or any(map(is_time_of_day, c[2:])))
            self._first_line = next(data, 1)
        self.sample = [cells for line, cells in self._top if line >= self._first_line]

    def rows(self) -> Iterator[Row]:
        """The rows below the header that hold anything, each with its line."""
        for line, cells in _records(self.source, self.separator):
            if line >= self._first_line and cells != self.header:
                yield line, cells

    def column(self, *keys: str) -> int | None:
        """The place of the first of these columns that the sheet has."""
        for key in keys:
            if self.keys.count(key) > 1:
                raise self.source.error(self.header_line, f"two columns are named {key}")
            if key in self.keys:
                return self.keys.index(key)
        return None

    def check_width(self, cells: list[str]) -> None:
        if self.header and any(cells[len(self.header) :]):
            raise SignalError(
                "row",
                f"has {len(cells)} cells but the header has {len(self.header)}; "
                f"put quotes round a value that holds {self.separator!r}",
            )


def cell(cells: list[str], place: int | None) -> str:
    """Rows often stop at their last filled cell."""
    return cells[place] if place is not None and place < len(cells) else ""


def _starts_data(cells: list[str]) -> bool:
    """Whether a row starts with a date, or with a year and then the rest of one."""
    if len(cells) < 2:
        return False
    if number(cells[0]) is None:
        return is_date(cells[0])
    return len(cells[0]) > 4 or is_date(f"{cells[0]} {cells[1]}")


def _is_dated(cells: list[str]) -> bool:
    """A row of data, or a detail above the table such as "Date,2025-03-01", is no header."""
    return _starts_data(cells) or (sum(map(bool, cells)) == 2 and any(map(is_date, cells)))


def _head(source: Source, separator: str) -> list[Row]:
    rows: list[Row] = []
    # With the wrong separator, quotes may not pair up. With the right one, `rows` reports it.
    with suppress(_QuotingError):
        rows.extend(islice(_records(source, separator), HEAD_LINES))
    return rows


class _QuotingError(InputError):
    pass


def _records(source: Source, separator: str) -> Iterator[Row]:
    record: list[str] = []
    ended = False

    def lines() -> Iterator[str]:
        nonlocal ended
        for text in source.lines():
            record.append(text)
            yield text
        ended = True

    line = 1
    try:
        for cells in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
            # Left alone, a stray quote would swallow the rows after it without a word.
            if ended or (len(record) > 1 and not _well_quoted(record, separator)):
                raise _QuotingError(f"{source.name}, line {line}: {_OPEN_QUOTE}")
            cells = [tidy(cell) for cell in cells]
            if any(cells) and not cells[0].startswith("```"):
                yield line, cells
            line += len(record)
            record.clear()
    except csv.Error:
        cause = f"a cell is over {csv.field_size_limit():,} characters, or {_OPEN_QUOTE}"
        raise _QuotingError(f"{source.name}, line {line}: {cause}") from None


def _well_quoted(record: list[str], separator: str) -> bool:
    lines = (_SPACE_AFTER_QUOTE.sub('"', line) for line in record)
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True
