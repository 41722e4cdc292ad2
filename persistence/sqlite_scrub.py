"""Clearing deleted rows out of a SQLite file and its log."""

import sqlite3
from collections.abc import Callable

from handrail.persistence.sqlite_file import Files, waiting_at_most
from handrail.persistence.sqlite_gaps import MOST_PAGES
from handrail.persistence.store import Transaction

SCRUB_WAIT_MILLISECONDS = 500
# Rewriting the file stops every writer, so it is done only while that takes a moment.
VACUUM_UP_TO_BYTES = 64_000_000
BYTES_IN_A_SLICE = 16_000_000


def _number(connection: sqlite3.Connection, pragma: str) -> int:
    return int(connection.execute(f"PRAGMA {pragma}").fetchone()[0])


def empty_log(connection: sqlite3.Connection) -> bool:
    """False: a reader was in the way."""
    with waiting_at_most(connection, SCRUB_WAIT_MILLISECONDS):
        blocked, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not blocked


def shrink(connection: sqlite3.Connection) -> None:
    if _number(connection, "page_count") * _number(connection, "page_size") <= VACUUM_UP_TO_BYTES:
        connection.execute("VACUUM")


class Scrub:
    """Goes through the file a slice at a time, so that no writer waits long."""

    def __init__(self) -> None:
        self._erasure = 0  # the latest that it has begun on
        self._slices: dict[int, None] = {}  # the first pages of those that it has yet to clear

    def clear_a_slice(
        self,
        erasure: int,
        connection: sqlite3.Connection,
        files: Files,
        write: Callable[[Callable[[Transaction], None]], None],
    ) -> bool | None:
        """Says whether that was the last. None: a reader was in the way."""
        if _number(connection, "auto_vacuum") or _number(connection, "page_count") >= MOST_PAGES:
            connection.execute("VACUUM")  # its pages cannot be told apart
            return empty_log(connection) or None

        def clear(tx: Transaction) -> None:
            size, pages = _number(connection, "page_size"), _number(connection, "page_count")
            in_a_slice = BYTES_IN_A_SLICE // size
            if erasure != self._erasure:
                # What was still owed comes first, or frequent erasures would keep it waiting.
                self._erasure = erasure
                self._slices |= dict.fromkeys(range(0, pages, in_a_slice))
            if not self._slices or files.has_log():  # another writer came between
                return
            start = next(iter(self._slices))
            files.zero_gaps(range(start, min(pages, start + in_a_slice)), size)
            # No connection may write its cached pages back. Any commit makes the others drop them.
            tx.execute("PRAGMA shrink_memory")
            tx.execute(f"PRAGMA user_version = {_number(connection, 'user_version')}")
            del self._slices[start]

        if not empty_log(connection):
            return None
        try:
            write(clear)
        except BaseException:
            self._erasure = 0
            raise
        return not self._slices
