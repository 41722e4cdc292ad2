"""Zeroes the unused middle of a database's pages.

When SQLite rebuilds a page, it leaves old copies of rows between the page's cell pointers and its
cells, where not even `secure_delete` clears them. It never reads that space, as
https://sqlite.org/fileformat2.html#b_tree_pages lays down. VACUUM would clear it too, but holds
every writer up for as long as it takes to rewrite the whole file.
"""

import os
import struct
from io import FileIO
from pathlib import Path

# With fewer pages than this, no page of another kind starts with a byte that marks a b-tree's.
MOST_PAGES = 1 << 25
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_CELLS = struct.Struct(">3xHH")  # how many there are, and where the first starts

# Closing a file drops every lock that the process has on it, SQLite's too. So these stay open.
_OPEN: dict[tuple[int, int], FileIO] = {}


def _opened(path: str) -> FileIO:
    for key, file in [*_OPEN.items()]:
        if not os.fstat(file.fileno()).st_nlink:
            _OPEN.pop(key).close()
    found = Path(path).stat()
    if (key := (found.st_dev, found.st_ino)) not in _OPEN:
        _OPEN[key] = FileIO(path, "r+")
    return _OPEN[key]


def zero_gaps(path: str, pages: range, page_size: int) -> None:
    """The caller holds the write lock, and the log is empty. Pages are counted from 0."""
    file = _opened(path)
    for number in pages:
        file.seek(number * page_size)
        page = file.read(page_size)
        if header := _HEADER_BYTES.get(page[0]):
            cells, end = _CELLS.unpack_from(page)
            start = header + 2 * cells
            gap = page[start : end or 65536]
            if gap != (zeros := bytes(len(gap))):
                file.seek(number * page_size + start)
                file.write(zeros)
    os.fsync(file.fileno())
