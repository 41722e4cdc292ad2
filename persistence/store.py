"""The contract that each database keeps.

Work is a blocking function of a `Transaction`. A store runs it on a thread, so a whole batch of
steps costs the event loop one hop.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import lru_cache, reduce
from operator import iadd
from typing import Any, ClassVar, Literal, TypeVar

from handrail.persistence.schema import Dialect, Kind, Schema

T = TypeVar("T")
Row = tuple[Any, ...]
Order = Literal["ASC", "DESC"]

ROWS_AT_ONCE = 128
# Long work pauses for other writers. SQLite has no queue for its lock, and one that is waiting
# looks again only this often.
BREATH_SECONDS, WORK_SECONDS = 0.1, 0.3
KEYS_AT_ONCE = 500
RESERVE_POSITIONS = "UPDATE handrail_store SET last_position = last_position + ?"


def marks(count: int) -> str:
    return ",".join("?" * count)


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


@lru_cache(maxsize=1024)
def insertion(
    verb: str, table: str, columns: tuple[str, ...], rows: int, key: tuple[str, ...]
) -> str:
    values = ",".join([f"({marks(len(columns))})"] * rows)
    sql = f"{verb} INTO {table}({','.join(columns)}) VALUES {values}"
    if not key:
        return sql
    changes = ",".join(f"{name}=excluded.{name}" for name in columns if name not in key)
    return f"{sql} ON CONFLICT({','.join(key)}) DO UPDATE SET {changes}"


class Transaction(ABC):
    """Reads see one snapshot, or at least the subjects that were locked. SQL takes `?` marks."""

    dialect: ClassVar[Dialect]
    # How a value of these kinds is bound, and how it is read back as epoch seconds or an object.
    encoders: ClassVar[dict[Kind, Callable[[Any], Any]]]
    decoders: ClassVar[dict[Kind, Callable[[Any], Any]]]

    writable: bool
    schema: Schema
    # Told whether it is about to commit or to roll back, in a store that has a `write_mark`.
    before_end: Callable[[bool], object] | None = None

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def finds(self, sql: str, parameters: Row) -> bool:
        """Whether a query has any rows, where it seldom does."""
        return bool(self.execute(sql, parameters))

    @abstractmethod
    def let_go(self) -> None:
        """Rolls back and frees every lock, for long work that will `begin` again."""

    @abstractmethod
    def begin(self, *, write: bool) -> None: ...

    @abstractmethod
    def has_table(self, name: str) -> bool:
        """Or an index or a view."""

    def column_names(self, table: str) -> list[str]:
        return [name for (name,) in self.execute(self.dialect.column_names, (table,))]

    @abstractmethod
    def lock_subjects(self, subjects: Collection[str]) -> None:
        """Keeps other writers off these subjects, known or new, until the transaction ends."""

    def write_mark(self) -> object:
        """A value that differs once anything is written or undone. None: there is no telling."""
        return None

    def try_subjects(self, subjects: Collection[str]) -> Collection[str]:
        """Locks those that no other writer holds, and gives them. It never waits."""
        return subjects

    @abstractmethod
    def lock_all(self) -> None:
        """Waits for the writers that hold subjects, and keeps all others off."""

    @abstractmethod
    def claim_due(self, now: float, limit: int, order: Order = "ASC") -> list[str]:
        """Locks subjects whose timers are due, passing over any that another writer holds."""

    @abstractmethod
    def shred(self, table: str, subject: str, ids: Sequence[int] | None) -> None:
        """Removes some of a subject's rows from a table of private words, or all of them."""

    def insert(
        self, table: str, columns: Sequence[str], rows: Sequence[Row], *, update: bool = False
    ) -> None:
        """Adds rows of bound values. With `update`, a row that exists has these columns set."""
        # One statement for many rows: each statement gives up the GIL and must wait to get it back.
        if (count := len(rows)) > ROWS_AT_ONCE:
            for chunk in chunks(rows, ROWS_AT_ONCE):
                self.insert(table, columns, chunk, update=update)
        elif count:
            key = self.schema.tables[table].key if update else ()
            sql = insertion(self.dialect.insert, table, tuple(columns), count, key)
            self.execute(sql, reduce(iadd, rows, []))

    def reserve_positions(self, count: int) -> int:
        """The first of `count` outbox positions.

        The counter's row stays locked until the commit. Positions therefore become visible in
        order, which a sequence would not promise, and no consumer reads past one still to come.
        """
        last: int = self.execute(f"{RESERVE_POSITIONS} RETURNING last_position", (count,))[0][0]
        return last - count + 1

    def add_to_outbox(self, columns: tuple[str, ...], rows: Sequence[Row]) -> None:
        """Gives each row the next position."""
        numbered = enumerate(rows, self.reserve_positions(len(rows)))
        self.insert("outbox", ("position", *columns), [(n, *row) for n, row in numbered])

    def stage(self, table: str, rows: Sequence[Row]) -> Callable[[int], None]:
        """Readies whole rows before `begin`, so that adding them holds the lock for less time.

        What it returns adds them, and is given a number to add to their first column, or 0.
        """

        def add(shift: int) -> None:
            shifted = [(row[0] + shift, *row[1:]) for row in rows] if shift else rows
            self.insert(table, list(self.schema.tables[table].columns), shifted)

        return add

    def select(
        self, table: str, columns: Sequence[str], where: str = "", parameters: Sequence[Any] = ()
    ) -> list[Row]:
        """Rows that read the same on every database: times as epoch seconds, JSON as objects."""
        rows = self.execute(f"SELECT {','.join(columns)} FROM {table} {where}", parameters)
        kinds = self.schema.tables[table].columns
        decoders = [self.decoders.get(kinds[name]) for name in columns]
        if not any(decoders):
            return rows
        return [
            tuple(
                value if decode is None or value is None else decode(value)
                for decode, value in zip(decoders, row, strict=True)
            )
            for row in rows
        ]


class Store(ABC):
    """Raises `StoreError`, or `BusyError` where trying again may help."""

    # Set when the database refuses a write for a cause other than a lock. See `health.can_write`.
    writes_failing = False
    is_scrubbing = False
    commit_seconds = 0.0  # of late, in a store that has a `write_mark`

    @abstractmethod
    def stored_kind(self) -> str | None:
        """Of the program that the database holds. None if it is new; `open` reports any fault."""

    @abstractmethod
    async def open(self) -> None:
        """Connects, and creates or migrates the schema under a lock."""

    @abstractmethod
    async def close(self) -> None:
        """Lets work that has begun finish first."""

    @abstractmethod
    async def write(self, work: Callable[[Transaction], T], hopeful: bool = False) -> T:
        """Returns once the work is durable. If it raises, nothing is stored.

        A `hopeful` one may assume that nobody else has written since the last `write_mark`, and
        that `finds` will not. It is quicker, but raises `TooEarlyError` if either proves false.
        """

    def write_here(self, work: Callable[[Transaction], T]) -> T | None:
        """`write` on the caller's own thread. None: not now, and the work has not been begun."""
        return None

    @abstractmethod
    async def read(self, work: Callable[[Transaction], T]) -> T:
        """Runs on one snapshot, without holding up writers."""

    @abstractmethod
    async def scrub(self, erasure: int) -> bool:
        """Clears deleted data out of logs, and after an `erasure` out of unused space too.

        False: it was blocked, or `is_scrubbing` and has done only a slice. Try again later.
        """

    async def shrink(self) -> None:
        """Gives free space back, if that takes only a moment."""
        return
