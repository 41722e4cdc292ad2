"""Long work on some subjects, done on a copy of them so that it holds up no other writer.

The copy is a database in memory. Whatever then differs from what was copied is written to the real
database in one short transaction, so that all of it is stored or none.
"""

from collections.abc import Callable, Collection
from operator import itemgetter

from handrail.fsm.errors import BusyError, brief
from handrail.persistence.erasure import request_scrub, scrub_owed
from handrail.persistence.migrations import create
from handrail.persistence.profiles import in_force
from handrail.persistence.queries import for_keys
from handrail.persistence.schema import Schema, create_index
from handrail.persistence.sqlite_transaction import SqliteTransaction, connect_in_memory
from handrail.persistence.store import Row, Transaction

_SHARED = ("handrail_store", "profiles")
_AGAIN = "while the import ran, so nothing was stored; run it again"


def scratch(schema: Schema, *, unique_ids: bool = True) -> Transaction:
    """An empty database in memory, which lasts for as long as it is referred to."""
    tx = SqliteTransaction(connect_in_memory(), schema, writable=True)
    tx.begin(write=True)
    create(tx)
    if not unique_ids:
        tx.execute("DROP INDEX journal_signal_id")
        tx.execute(create_index("signal_ids", schema.indexes["journal_signal_id"]))
    return tx


def _of_subjects(tx: Transaction, table: str, subjects: Collection[str]) -> list[Row]:
    kinds = tx.schema.tables[table].columns
    rows = for_keys(tx, f"SELECT {','.join(kinds)} FROM {table} WHERE subject IN {{}}", subjects)
    # SQLite gives these as numbers, which PostgreSQL would refuse.
    for n in (n for n, kind in enumerate(kinds.values()) if kind == "bool"):
        rows = [row if row[n] is None else (*row[:n], bool(row[n]), *row[n + 1 :]) for row in rows]
    return rows


def _versions(tx: Transaction, subjects: Collection[str]) -> dict[str, Row]:
    return {row[0]: row[:3] for row in _of_subjects(tx, "subjects", subjects)}


class Draft:
    """Making one ends `source`, which must have written nothing. Work is done in `tx`."""

    def __init__(self, source: Transaction, subjects: Collection[str]) -> None:
        self._source, self._subjects = source, subjects
        self._tables = [name for name, table in source.schema.tables.items() if table.of_steps]
        self.tx = tx = scratch(source.schema)
        source.let_go()
        source.begin(write=False)
        for table in _SHARED:
            columns = list(tx.schema.tables[table].columns)
            tx.execute(f"DELETE FROM {table}")
            tx.insert(table, columns, source.execute(f"SELECT {','.join(columns)} FROM {table}"))
        self._copied, self._program = _versions(source, subjects), in_force(source)
        for table in self._tables:
            columns = list(tx.schema.tables[table].columns)
            tx.insert(table, columns, _of_subjects(source, table, self._copied))
        source.let_go()

    def begin(self) -> None:
        """What has been done so far, the caller will do to the real database by itself."""
        self.tx.execute("DELETE FROM outbox")
        self._before = {table: self._rows(table) for table in self._tables}
        self._scrub = scrub_owed(self.tx)

    def _key(self, table: str) -> tuple[str, ...]:
        return self.tx.schema.tables[table].key or ("subject", "id")

    def _rows(self, table: str) -> dict[object, Row]:
        key = itemgetter(*map([*self.tx.schema.tables[table].columns].index, self._key(table)))
        return {key(row): row for row in _of_subjects(self.tx, table, self._subjects)}

    def stage(self) -> None:
        """Does what needs no lock, before the real transaction begins again."""
        self._staged: list[tuple[str, list[Row], list[Row], Callable[[int], None]]] = []
        for table, before in self._before.items():
            after = self._rows(table)
            gone = [row for key, row in before.items() if key not in after]
            changed = [row for key, row in after.items() if before.get(key, row) != row]
            added = [row for key, row in after.items() if key not in before]
            self._staged.append((table, gone, changed, self._source.stage(table, added)))
        columns = list(self.tx.schema.tables["outbox"].columns)
        self._effects = self.tx.select("outbox", columns, "ORDER BY position")
        self._add_effects = self._source.stage("outbox", self._effects)

    def claim(self) -> None:
        """Locks the subjects that the draft changed, and refuses if anybody else has too."""
        tx, drafted = self._source, _versions(self.tx, self._subjects)
        changed = [name for name in drafted if drafted[name] != self._copied.get(name)]
        tx.lock_subjects(changed)
        if in_force(tx) != self._program:
            raise BusyError(f"the profile or a machine was changed {_AGAIN}")
        stored = _versions(tx, changed)
        for name in changed:
            if stored.get(name) != self._copied.get(name):
                raise BusyError(f"the subject {brief(name)} was changed or erased {_AGAIN}")

    def publish(self) -> None:
        tx = self._source
        for table, gone, changed, add in self._staged:
            declared, key = tx.schema.tables[table], self._key(table)
            columns, where = list(declared.columns), " AND ".join(f"{name} = ?" for name in key)
            for row in gone if declared.key else (*gone, *changed):
                values = [row[columns.index(name)] for name in key]
                if declared.key:
                    tx.execute(f"DELETE FROM {table} WHERE {where}", values)
                else:
                    tx.shred(table, values[0], values[1:])
            tx.insert(table, columns, changed, update=bool(declared.key))
            add(0)
        # The rest takes the store's one row, which every writer needs, so it comes last.
        if scrub_owed(self.tx) != self._scrub:
            request_scrub(tx, thorough=False)
        if effects := self._effects:
            first, last = effects[0][0], effects[-1][0]
            self._add_effects(tx.reserve_positions(last - first + 1) - first)
