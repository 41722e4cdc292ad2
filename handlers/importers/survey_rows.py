"""What survey tools add to a table: rows of labels under the header, and a UTC offset."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from itertools import islice

from handrail.reading.cells import number
from handrail.reading.sheet import Row, Sheet, cell

_OFFSET = re.compile(r"(timezone|tz|utc|gmt)offset(s|sec|seconds)?")
_MOST_OFFSET = 14 * 3600
_QUARTER_HOUR = 900


def _squeezed(text: str) -> str:
    return re.sub(r"[\W_]", "", text).casefold()


def rows_below_labels(sheet: Sheet, time: int) -> Iterator[Row]:
    """Qualtrics puts each question's words under the header, and then a row of its own ids."""
    top = [cells for _, cells in islice(sheet.rows(), 2)]
    labels = 0
    for position, cells in enumerate(top, 1):
        repeats_header = _squeezed(cell(cells, time)) == _squeezed(sheet.header[time])
        if repeats_header or any(_squeezed(text[:20]).startswith("importid") for text in cells):
            labels = position
    return islice(sheet.rows(), labels, None)


def could_be_labels(cells: list[str], time: int) -> bool:
    has_words = any(map(str.isalpha, cell(cells, time)))
    is_timeless = not any(map(str.isdigit, cell(cells, time)))
    return has_words and is_timeless and all(number(text) is None for text in cells)


def offset_column(sheet: Sheet) -> int | None:
    return next((n for n, key in enumerate(sheet.keys) if _OFFSET.fullmatch(_squeezed(key))), None)


def is_unix_seconds(text: str) -> bool:
    return 1e8 <= (number(text) or 0) < 5e9


def as_local(moment: datetime, offset: str) -> datetime:
    """m-Path counts seconds on the local clock, and gives that clock's offset in seconds."""
    seconds = number(offset)
    if seconds is None or seconds % _QUARTER_HOUR or abs(seconds) > _MOST_OFFSET:
        return moment.replace(tzinfo=None)  # the subject's own zone will have to do
    return moment.replace(tzinfo=timezone(timedelta(seconds=seconds)))
