"""Which store a path or a URL names."""

import os

from handrail.fsm.errors import InputError
from handrail.persistence.schema import GENERAL, Schema
from handrail.persistence.store import Store


def is_postgres(location: object) -> bool:
    return isinstance(location, str) and location.startswith(("postgresql://", "postgres://"))


def store_at(
    location: str | os.PathLike[str], schema: Schema = GENERAL, *, create: bool = True
) -> Store:
    """The store for a path, ":memory:" or a postgresql:// URL. It is not open yet."""
    if is_postgres(location):
        try:
            from handrail.persistence.postgres import PostgresStore
        except ImportError:
            raise InputError('PostgreSQL needs an extra: pip install ".[postgres]"') from None
        return PostgresStore(str(location), schema, create=create)
    from handrail.persistence.sqlite import SqliteStore

    path = os.fspath(location)
    if "://" in path:
        scheme = path.partition("://")[0]
        raise InputError(f"{scheme}:// is not supported: give a file path or a postgresql:// URL")
    return SqliteStore(path, schema, create=create)


def database_exists(location: str | os.PathLike[str]) -> bool:
    """A server is taken to have one."""
    path = os.fspath(location)
    return "://" in path or os.path.exists(os.path.expanduser(path))  # noqa: PTH110, PTH111
