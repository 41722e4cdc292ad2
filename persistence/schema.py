"""The general tables, declared once for every database. See docs/service/storage.md."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, NamedTuple, Protocol

FORMAT_VERSION = 5

# `time` is a timestamp for people and SQL; `real` times are exact epoch seconds for replay.
# `id` is text that sorts byte by byte.
Kind = Literal["id", "text", "int", "real", "bool", "time", "json", "blob"]


class Table(NamedTuple):
    """One with no key holds private words. Its rows are shredded, and never just deleted."""

    key: tuple[str, ...]
    columns: Mapping[str, Kind]
    of_steps: bool = False  # a subject's rows come of its steps alone
    has_rowid: bool = False  # on SQLite; otherwise it is stored in the order of its key


def record(**columns: Kind) -> Table:
    """A table that a step may write through `Turn.record`."""
    return Table(("subject", "id"), {"subject": "text", "id": "id", **columns}, of_steps=True)


class Dialect(NamedTuple):
    """The SQL that differs between databases. Each `{}` takes an expression or a name."""

    types: Mapping[Kind, str]
    stored_by_key: str
    column_names: str  # a query, for a table's name
    json_number: str  # of the journal's body
    json_text: str
    json_member: str  # of a text column, by an expression for its name
    timestamp: str  # from epoch seconds
    json_array: str  # an aggregate of objects, from `'name', value` pairs; [] for no rows
    insert: str = "INSERT"
    replaces_views: bool = False
    by_index: str = ""  # after a table's name, for a planner that has no statistics to choose by


class Packer(Protocol):
    """Keeps the bulk of a program's own effects apart from their body, within one transaction."""

    def pack(self, subject: str, bulk: Any) -> str: ...

    def unpack(self, subject: str, packed: str) -> tuple[str, str]:
        """The body, and whatever else was packed."""

    def tidy(self, subject: str) -> None:
        """Some of the subject's effects have been removed."""


class Schema(NamedTuple):
    """The general tables, with those of one kind of program."""

    kind: str  # which a database remembers
    tables: Mapping[str, Table]
    indexes: Mapping[str, str]  # by name
    views: Callable[[Dialect], Mapping[str, str]]
    # By kind of effect: the fields whose values alone are stored, as a list. Never change one.
    listed: Mapping[str, tuple[str, ...]]
    # Brings the program's own part up from a format. See `migrations.py`.
    upgrade: Callable[[Any, int], None] | None = None
    packer: Callable[[Any], Packer] | None = None
    page_bytes: int = 2048  # of a new SQLite file; small, since a step rewrites whole pages


_TABLES: dict[str, Table] = {
    # One row. `format_version` must stay readable by every version.
    "handrail_store": Table(
        ("id",),
        {
            "id": "int",
            "format_version": "int",
            "profile": "text",
            "profile_since": "real",
            "last_position": "int",
            "deletions": "int",
            "last_erasure": "int",
            "scrubbed": "int",
            "kind": "text",
        },
        has_rowid=True,
    ),
    "profiles": Table(("digest",), {"digest": "text", "body": "text"}, has_rowid=True),
    "subjects": Table(
        ("subject",),
        {
            "subject": "text",
            "id": "id",
            "revision": "int",
            "profile": "text",
            "state": "blob",
            "data": "text",  # of its users' machines, as JSON, for the view `instances`
        },
        of_steps=True,
        has_rowid=True,
    ),
    # Where each instance is. `region` is empty in its own row. An instance of a parallel state
    # has a further row for each active state below that one, whose name is in `region` too.
    "places": Table(
        ("subject", "machine", "region"),
        {"subject": "text", "machine": "text", "region": "text", "state": "text", "since": "real"},
        of_steps=True,
    ),
    "timers": Table(
        ("subject",), {"subject": "text", "due_at": "real", "parked": "text"}, of_steps=True
    ),
    "journal": Table(
        ("subject", "revision"),
        {
            "subject": "text",
            "revision": "int",
            "version": "int",
            "profile": "text",
            "type": "text",
            "received_at": "real",
            "at": "real",
            "body": "text",
            "judgement": "text",
            "text_id": "int",
            "signal_id": "text",
            "fingerprint": "text",
            "result": "blob",
        },
        of_steps=True,
        has_rowid=True,  # so a commit's rows share a page, and only their keys are scattered
    ),
    # A state now and then, so that the past is decided again from nearby. One that is `upgraded`
    # does not follow from the steps before it: an earlier release left it, or a merge.
    "checkpoints": Table(
        ("subject", "revision"),
        {"subject": "text", "revision": "int", "at": "real", "upgraded": "bool", "state": "blob"},
        of_steps=True,
        has_rowid=True,
    ),
    "snapshots": record(at="time", machine="text", context="text", state="json"),
    "outbox": Table(
        ("position",),
        {
            "position": "int",
            "id": "id",
            "subject": "text",
            "kind": "text",
            "at": "real",
            "live": "bool",
            "body": "text",
            "sections": "text",
        },
        has_rowid=True,
    ),
    "consumers": Table(
        ("name",), {"name": "text", "position": "int", "reader": "text", "lease_until": "real"}
    ),
    # Jobs, sends, and effects that a handler or a destination has yet to take, or never did.
    "deliveries": Table(
        ("destination", "position"),
        {
            "destination": "text",
            "position": "int",
            "subject": "text",
            "effect_id": "id",
            "state": "text",
            "attempts": "int",
            "next_attempt_at": "real",
            "error": "text",
            "refused_at": "real",
            "line": "text",
            "kept": "text",
            "worker": "text",
        },
    ),
    "workers": Table(
        ("name",), {"name": "text", "serves": "text", "since": "real", "alive_until": "real"}
    ),
    # Destinations that are sent nothing until `ends_at`, or with none until the operator says so.
    "holds": Table(("destination",), {"destination": "text", "cause": "text", "ends_at": "real"}),
    # Sessions and invitations, by a digest of their secret. With no subject, the operator's.
    "passes": Table(
        ("digest",), {"digest": "text", "kind": "text", "subject": "text", "expires_at": "real"}
    ),
}

_INDEXES = {
    "timers_due": "timers (due_at) WHERE parked IS NULL",
    "timers_parked": "timers (parked) WHERE parked IS NOT NULL",
    "places_waiting": "places (machine, region, state, since, subject)",
    "journal_signal_id": "journal (subject, signal_id) WHERE signal_id IS NOT NULL",
    # A subject's ids share a prefix and rise, so this also serves its history.
    "outbox_id": "outbox (id)",
    "passes_subject": "passes (subject)",
    "passes_expiry": "passes (expires_at)",
    "deliveries_subject": "deliveries (subject, destination, position)",
    "deliveries_next": "deliveries (destination, next_attempt_at, position) "
    "WHERE next_attempt_at IS NOT NULL",
}
_UNIQUE = ("journal_signal_id", "outbox_id")


def _views(dialect: Dialect) -> dict[str, str]:
    return {
        "instances": f"""
            SELECT p.subject, p.machine, p.state, {dialect.timestamp.format("p.since")} AS since,
                {dialect.json_member.format("s.data", "p.machine")} AS data
            FROM places p JOIN subjects s ON s.subject = p.subject WHERE p.region = ''"""
    }


_LISTED = {
    "transition": ("machine", "source", "target", "trigger"),
    "snapshot": ("machine", "context"),
    "protocol": ("protocol", "phase", "day"),
    "answer": ("allowed", "reason", "code"),
}

GENERAL = Schema("machines", _TABLES, _INDEXES, _views, _LISTED)


def create_table(name: str, table: Table, dialect: Dialect) -> str:
    parts = [f"{column} {dialect.types[kind]}" for column, kind in table.columns.items()]
    if table.key:
        parts.append(f"PRIMARY KEY ({', '.join(table.key)})")
    options = "" if table.has_rowid else dialect.stored_by_key
    return f"CREATE TABLE {name} ({', '.join(parts)}) {options}".strip()


def create_index(name: str, on: str) -> str:
    return f"CREATE {'UNIQUE ' * (name in _UNIQUE)}INDEX {name} ON {on}"
