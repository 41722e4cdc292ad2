"""Creates the schema, or brings an older one up to date. The caller holds the write lock.

A migration reshapes what is stored, and never decides history again. Whatever tables, columns and
indexes a database lacks are added from the schema, so only the moving of data is written by hand.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from handrail.fsm.errors import StoreError
from handrail.fsm.subject import Subject
from handrail.persistence import instances
from handrail.persistence.profiles import every_profile, in_force, profile_json, save_profile
from handrail.persistence.schema import FORMAT_VERSION, create_index, create_table
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import rewrite_states, subject_pages

FIRST_KIND = "coach"  # of every database before format 3
_CURES = {
    "coach": "has a coach: open it with Controller, or leave out --no-coach",
    "machines": "has no coach: open it with Engine, and give the coach a database of its own",
}
# What format 2 had for the coach alone.
_COACH_VIEWS = "user_state mood_checkins sessions time_capsules crisis_kit"
_COACH_TABLES = """
    failure_mode_events days activity_classification weekend_plans recovery_protocols capsules
    capsule_feedback kit_items evidence aftermaths flags decisions retractions monthly_analyses
    texts wordings flags_owed push_devices push_key
"""


def stored_version(tx: Transaction) -> int | None:
    """The store's format, or None if there is no store. A newer one is refused."""
    if not tx.has_table("handrail_store"):
        return None
    rows = tx.execute("SELECT format_version FROM handrail_store")
    if not rows or not isinstance(rows[0][0], int) or rows[0][0] < 1:
        raise StoreError("the database is damaged: its format version is missing")
    version: int = rows[0][0]
    if version > FORMAT_VERSION:
        raise StoreError(
            f"the database has format {version}, which is newer than this Handrail reads "
            f"({FORMAT_VERSION}); upgrade Handrail to open it"
        )
    return version


def kind_in(tx: Transaction) -> str | None:
    if (version := stored_version(tx)) is None:
        return None
    return FIRST_KIND if version < 3 else tx.execute("SELECT kind FROM handrail_store")[0][0]


def is_current(tx: Transaction) -> bool:
    """Whether `migrate` has nothing to do. A database of another kind is refused."""
    version, kind = stored_version(tx), kind_in(tx)
    if kind not in (None, tx.schema.kind) and not (version == 2 and _has_only_machines(tx)):
        raise StoreError(f"this database {_CURES.get(str(kind), 'is of an unknown kind')}")
    return version == FORMAT_VERSION


def migrate(tx: Transaction) -> None:
    if is_current(tx):
        return
    version, schema = stored_version(tx), tx.schema
    if version is None:
        create(tx)
        return
    if schema.kind != FIRST_KIND and version < 3:
        _leave_the_coach(tx)
    _add_what_is_missing(tx)
    if schema.upgrade:
        schema.upgrade(tx, version)
    if version < 3:
        _list_instances(tx)
        tx.execute("DROP INDEX IF EXISTS deliveries_due")
    if version > 1:
        tx.execute("DROP TABLE IF EXISTS revocations")
    _drop_spare_columns(tx, "subjects")
    sql = "UPDATE handrail_store SET format_version = ?, kind = ?"
    tx.execute(sql, (FORMAT_VERSION, schema.kind))


def create(tx: Transaction) -> None:
    schema = tx.schema
    for name, table in schema.tables.items():
        tx.execute(create_table(name, table, tx.dialect))
    for name, on in schema.indexes.items():
        tx.execute(create_index(name, on))
    for name, query in schema.views(tx.dialect).items():
        tx.execute(f"CREATE VIEW {name} AS {query}")
    counters = ("last_position", "deletions", "last_erasure", "scrubbed")
    row = (1, FORMAT_VERSION, schema.kind, *[0] * len(counters))
    tx.insert("handrail_store", ("id", "format_version", "kind", *counters), [row])


def _add_what_is_missing(tx: Transaction) -> None:
    schema, dialect = tx.schema, tx.dialect
    for name, table in schema.tables.items():
        present = tx.column_names(name)
        if not present:
            tx.execute(create_table(name, table, dialect))
        elif set(table.key) - {*present}:
            raise StoreError(f"Handrail now needs the name {name}; rename your table of that name")
        for column in (each for each in table.columns if present and each not in present):
            tx.execute(f"ALTER TABLE {name} ADD {column} {dialect.types[table.columns[column]]}")
    for name, on in schema.indexes.items():
        if not tx.has_table(name):
            tx.execute(create_index(name, on))
    for name, query in schema.views(dialect).items():
        # In place where that can be done, so that grants, and views built upon it, are kept.
        if not dialect.replaces_views:
            tx.execute(f"DROP VIEW IF EXISTS {name}")
        tx.execute(f"CREATE {'OR REPLACE ' * dialect.replaces_views}VIEW {name} AS {query}")


def _drop_spare_columns(tx: Transaction, table: str) -> None:
    for column in tx.column_names(table):
        if column not in tx.schema.tables[table].columns:
            tx.execute(f"ALTER TABLE {table} DROP COLUMN {column}")


def machine_names(tx: Transaction) -> set[str]:
    """Those of the users, read without building them."""
    return {each["name"] for each in _machines_in(profile_json(tx, in_force(tx)[0] or "") or "{}")}


def _machines_in(profile: str) -> Iterator[dict[str, Any]]:
    return (each for kept in json.loads(profile).get("machines", ()) for each in kept.values())


def _list_instances(tx: Transaction) -> None:
    names = machine_names(tx)
    for page in subject_pages(tx) if names else ():
        states = []
        for row in page:
            with suppress(msgspec.DecodeError):  # its steps are refused anyway
                states.append(msgspec.msgpack.decode(row.state, type=Subject))
        shown = {state.subject: instances.shown(state, names) for state in states}
        rewrite_states(tx, "data", [(data, name) for name, (_, data) in shown.items()])
        instances.save_places(tx, [row for places, _ in shown.values() for row in places])


def _has_only_machines(tx: Transaction) -> bool:
    """Whether no subject of a database of format 2 has had anything to do with the coach."""
    if tx.execute("SELECT 1 FROM outbox WHERE kind IN ('message', 'withheld') LIMIT 1"):
        return False
    names = machine_names(tx)
    try:
        for row in (row for page in subject_pages(tx) for row in page):
            state = msgspec.msgpack.decode(row.state)
            if state["day"][0] or state.get("machines", {}).keys() - names:
                return False
    except (msgspec.DecodeError, LookupError, TypeError):
        return False
    machines = (each for body in every_profile(tx) for each in _machines_in(body))
    declared = {name for machine in machines for name in machine.get("signals", ())}
    sent = tx.execute("SELECT DISTINCT type FROM journal WHERE at IS NOT NULL AND type <> 'tick'")
    return all(name in declared for (name,) in sent)


def _leave_the_coach(tx: Transaction) -> None:
    for view in _COACH_VIEWS.split():
        tx.execute(f"DROP VIEW {view}")
    for table in _COACH_TABLES.split():
        tx.execute(f"DROP TABLE {table}")
    _drop_spare_columns(tx, "snapshots")
    # The coach's `tick` only ever fired the timers.
    tx.execute(
        "UPDATE journal SET type = '_late_timers', at = NULL, body = NULL WHERE type = 'tick'"
    )
    for digest, body in tx.execute("SELECT digest, body FROM profiles"):
        stored, names = json.loads(body), {each["name"] for each in _machines_in(body)}
        params = {name: table for name, table in stored.get("profile", {}).items() if name in names}
        alone = {"profile": params, "machines": stored.get("machines", [])}
        save_profile(tx, digest, json.dumps(alone))
    # The answer to a repeated signal held the coach's status, whose fields went by position.
    sql = "SELECT subject, revision, result FROM journal WHERE result IS NOT NULL"
    for subject, revision, result in tx.execute(sql):
        first, last, *status = msgspec.msgpack.decode(result)
        kept = msgspec.msgpack.encode((first, last, subject, status[25], status[22]))
        sql = "UPDATE journal SET result = ? WHERE subject = ? AND revision = ?"
        tx.execute(sql, (kept, subject, revision))
