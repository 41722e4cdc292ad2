"""Zeroes the unused middle of a database's pages.

When SQLite rebuilds a page, it leaves old copies of rows between the page's cell pointers and its
cells, where not even `secure_delete` clears them. It never reads that space, as
https://sqlite.org/fileformat2.html#b_tree_pages lays down. VACUUM would clear it too, but holds
every writer up for as long as it takes to rewrite the whole file.
"""

import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from io import FileIO
from threading import Lock

# With fewer pages than this, no page of another kind starts with a byte that marks a b-tree's.
MOST_PAGES = 1 << 25
_HEADER_BYTES = {2: 12, 5: 12, 10: 8, 13: 8}
_CELLS = struct.Struct(">3xHH")  # how many there are, and where the first starts

# On POSIX, closing a file drops every lock that the process has on it, SQLite's too.
_KEPT_OPEN: list[FileIO] = []
_IN_USE = Lock()


@contextmanager
def _opened(path: str, locked: os.stat_result) -> Iterator[FileIO]:
    with _IN_USE:
        stats = {file: os.fstat(file.fileno()) for file in _KEPT_OPEN}
        file = next((each for each in stats if os.path.samestat(stats[each], locked)), None)
        if file is None:
            _KEPT_OPEN.append(file := FileIO(path, "r+"))
        try:
            if not os.path.samestat(os.fstat(file.fileno()), locked):
                raise OSError(0, "it was replaced")
            yield file
        finally:
            for each in [*_KEPT_OPEN]:
                if os.name == "nt" or not os.fstat(each.fileno()).st_nlink:
                    _KEPT_OPEN.remove(each)
                    each.close()


def zero_gaps(path: str, locked: os.stat_result, pages: range, page_size: int) -> None:
    """The caller holds that file's write lock, and its log is empty. Pages are counted from 0."""
    with _opened(path, locked) as file:
        for number in pages:
            file.seek(number * page_size)
            page = file.read(page_size)
            if len(page) == page_size and (header := _HEADER_BYTES.get(page[0])):
                cells, end = _CELLS.unpack_from(page)
                start = header + 2 * cells
                gap = page[start : end or 65536]
                if gap != (zeros := bytes(len(gap))):
                    file.seek(number * page_size + start)
                    file.write(zeros)
        os.fsync(file.fileno())
