"""A PostgreSQL server's address, and its errors in words that show no password and no row."""

import os
import re

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from handrail.fsm.errors import BusyError, InputError, StoreError
from handrail.persistence.store import Row

# Each gives way to the URL, and to libpq's environment variable if it has one.
_DEFAULTS = {
    "fallback_application_name": "handrail",
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}
# A raw @ or / in a password makes libpq take part of it for the host, and quote it in errors.
_STRAY_AT = re.compile(r"[a-z]+://(?:[^/@]*@[^?]*@|[^/@]*/[^?]*@)")
# libpq gives no code for a failed connection. These refusals do not pass with time.
_LASTING = re.compile(
    r"authentication|password|does not exist|pg_hba|permission|invalid|certificate"
    r"|SSL(?!.*(?i:SYSCALL|eof|closed|reset|timeout|error response))"  # but for a dropped handshake
)

_CAUSES: dict[type[psycopg.Error], str] = {
    errors.DiskFull: "cannot grow: the disk is full",
    errors.UndefinedTable: "is damaged: one of Handrail's tables is missing",
    errors.DataCorrupted: "is damaged; restore it from a backup",
}
_PASSING: dict[type[psycopg.Error], str] = {
    errors.LockNotAvailable: "is locked by another process",
    errors.DeadlockDetected: "is locked by another process",
    errors.ReadOnlySqlTransaction: "is read-only",  # as in a failover
    errors.SerializationFailure: "is busy",
    errors.QueryCanceled: "cancelled a statement",
    errors.OutOfMemory: "is out of memory or locks",
    errors.IdleInTransactionSessionTimeout: "ended a transaction that had been silent too long",
}


class Server:
    def __init__(self, url: str, connect_seconds: float) -> None:
        try:
            if _STRAY_AT.match(url) or "\0" in url:
                raise ValueError
            given = conninfo_to_dict(url)
        except (psycopg.Error, ValueError):
            raise InputError(
                "the PostgreSQL URL is not valid: write postgresql://user:password@host:port/name, "
                "with any @, /, % or space in the password percent-encoded"
            ) from None
        wait = os.environ.get("PGCONNECT_TIMEOUT") or int(connect_seconds)
        settings = {**_DEFAULTS, "connect_timeout": wait, **given, "client_encoding": "UTF8"}
        self.conninfo = make_conninfo("", **settings)  # type: ignore[arg-type]
        place = ":".join(str(given[part]) for part in ("host", "port") if part in given)
        self._name = f"PostgreSQL at {place or 'localhost'}/{given.get('dbname', '')}".rstrip("/")

    def __str__(self) -> str:
        return self._name

    def connect(self) -> psycopg.Connection[Row]:
        try:
            return psycopg.connect(self.conninfo, autocommit=True)
        except (psycopg.Error, UnicodeError) as error:
            cause = " ".join(str(error).partition("\n")[0].rpartition("failed: ")[2].split())
            kind = StoreError if _LASTING.search(cause) else BusyError
            raise kind(f"{self} cannot be reached: {cause.removeprefix('FATAL: ')}") from None

    def schema_of(self, connection: psycopg.Connection[Row]) -> str:
        """The schema that holds the store: the first on the search path."""
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise StoreError(f"{self} has the encoding {encoding}; Handrail needs UTF8")
        [(schema,)] = connection.execute("SELECT current_schema()")
        if schema is None:
            raise StoreError(f"{self} has no schema on the search_path that this user may use")
        return str(schema)

    def explained(self, error: psycopg.Error) -> StoreError:
        """The server's own words may quote a row, so they are passed on only where they cannot."""
        kind, code = type(error), error.sqlstate or ""
        if kind in _PASSING:
            return BusyError(f"{self} {_PASSING[kind]}; nothing was stored")
        if code.startswith(("08", "57P")) or (not code and kind is psycopg.OperationalError):
            return BusyError(f"the connection to {self} broke; nothing was stored")
        if kind in _CAUSES:
            return StoreError(f"{self} {_CAUSES[kind]}")
        if code.startswith("42"):  # about the statement or a privilege; values are bound apart
            return StoreError(f"{self} could not be used: {error.diag.message_primary}")
        table = f" in {error.diag.table_name}" if error.diag.table_name else ""
        return StoreError(f"{self} could not be used: {kind.__name__}{table}")

    def explained_at_set_up(self, error: psycopg.Error) -> StoreError:
        if isinstance(error, errors.DuplicateTable | errors.DuplicateObject):
            return StoreError(
                f"{self} holds tables that are not Handrail's ({error.diag.message_primary}); give "
                "Handrail a schema of its own, and name it with ALTER ROLE ... SET search_path or "
                "with ?options=-csearch_path%3DNAME in the URL"
            )
        return self.explained(error)
