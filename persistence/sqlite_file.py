"""The files of a SQLite database, and the care that SQLite itself does not take of them."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from handrail.fsm.errors import BusyError, StoreError
from handrail.persistence import sqlite_gaps

OLDEST_SQLITE = (3, 35, 0)  # the first with RETURNING
# A page that several commits change is copied from the log once, so a longer log writes less.
LONGEST_LOG_BYTES = 64_000_000
# But syncing a log that grows is slower than syncing one that is written over.
MOST_COMMITS_IN_LOG = 2000
# Reading a file's times makes Linux record its next write more finely, which slows that commit by
# a tenth. So in between, the log is only asked whether it exists.
LOG_CHECK_SECONDS = 0.02
# On macOS, only `fullfsync` makes the drive empty its own cache. Elsewhere it does nothing.
SYNC_PRAGMAS = ("synchronous = FULL", "fullfsync = ON")


def require_recent_sqlite() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (
            ".".join(map(str, each)) for each in (sqlite3.sqlite_version_info, OLDEST_SQLITE)
        )
        raise StoreError(
            f"this Python has SQLite {found}, and Handrail needs {needed} or later; "
            "use a newer Python or a newer SQLite library"
        )


@contextmanager
def waiting_at_most(connection: sqlite3.Connection, milliseconds: int) -> Iterator[None]:
    (usual,) = connection.execute("PRAGMA busy_timeout").fetchone()
    connection.execute(f"PRAGMA busy_timeout = {milliseconds}")
    try:
        yield
    finally:
        connection.execute(f"PRAGMA busy_timeout = {usual}")


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None


class Files:
    """SQLite goes on writing to a file that has been deleted or replaced, and reports success."""

    def __init__(self, path: str) -> None:
        self._name = path
        self._database = os.path.realpath(path)
        self._log = f"{self._database}-wal"
        self._opened: dict[str, os.stat_result] = {}
        self.log_bytes = 0  # when it was last checked
        self._next_log_check = 0.0

    def remember(self) -> None:
        """Takes the files that are there now for the ones that are open."""
        self._opened = {path: seen for path in (self._database, self._log) if (seen := _stat(path))}

    def are_in_place(self) -> bool:
        for path, opened in self._opened.items():
            if path == self._log and time.monotonic() < self._next_log_check:
                return os.access(path, os.F_OK)
            found = _stat(path)
            if found is None or not os.path.samestat(found, opened):
                return False
            if path == self._log:
                self._note_log(found.st_size)
            elif not found.st_size:
                return False
        return True

    def _note_log(self, size: int) -> None:
        self.log_bytes, self._next_log_check = size, time.monotonic() + LOG_CHECK_SECONDS

    def lost(self) -> StoreError:
        return StoreError(
            f"{self._name} or its -wal file was deleted, moved or replaced while it was open; "
            "restart Handrail to use what is there now"
        )

    def checkpoint(self, writer: sqlite3.Connection) -> None:
        """Copies the log into the database while no connection can commit.

        Before SQLite 3.51.3, a commit that meets the start of a checkpoint can corrupt the file
        (https://sqlite.org/wal.html#walresetbug), and SQLite's automatic checkpoints allow that.
        """
        writer.execute("BEGIN IMMEDIATE")
        try:
            with closing(sqlite3.connect(self._address("mode=rw"), uri=True)) as copier:
                for pragma in (*SYNC_PRAGMAS, "wal_checkpoint(PASSIVE)"):
                    copier.execute(f"PRAGMA {pragma}")
        finally:
            writer.execute("ROLLBACK")
        self._note_log(0)  # the next commit starts it again

    def has_log(self) -> bool:
        return bool((log := _stat(self._log)) and log.st_size)

    def zero_gaps(self, pages: range, page_size: int) -> None:
        try:
            sqlite_gaps.zero_gaps(self._database, self._opened[self._database], pages, page_size)
        except OSError as error:
            raise StoreError(f"{self._name} could not be scrubbed: {error.strerror}") from None

    def read_only(self) -> closing[sqlite3.Connection]:
        # Not `mode=ro`, which would leave a log and its index behind.
        return closing(sqlite3.connect(self._address("mode=rw"), uri=True, isolation_level=None))

    @contextmanager
    def read_untouched(self) -> Iterator[sqlite3.Connection]:
        """For a read-only folder or a full disk, where SQLite cannot make its -shm file.

        Without that file there are no locks, so a read that met a writer is refused afterwards.
        """
        before = self._versions()
        log = _stat(self._log)
        no_locks = "win32-none" if os.name == "nt" else "unix-none"
        options = f"mode=ro&vfs={no_locks}" if log and log.st_size else "immutable=1"
        with closing(sqlite3.connect(self._address(options), uri=True)) as connection:
            connection.isolation_level = None
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")  # indexes the log in memory
            connection.execute("PRAGMA temp_store = MEMORY")
            yield connection
        if self._versions() != before:
            raise BusyError(f"{self._name} was written to while it was read; try again")

    def _versions(self) -> list[tuple[int, int]]:
        found = map(_stat, (self._database, self._log))
        return [(each.st_size, each.st_mtime_ns) for each in found if each and each.st_size]

    def _address(self, options: str) -> str:
        return f"{Path(self._database).as_uri()}?{options}"
