"""Chooses between the two kinds of program, for the commands and the service."""

import os
from importlib.util import find_spec
from pkgutil import resolve_name

from handrail.persistence.locations import database_exists, store_at
from handrail.runtime.kind import MACHINES, Kind


def has_coach() -> bool:
    """Handrail also runs with its `handlers` folder deleted."""
    return find_spec("handrail.handlers") is not None


def kind_of(db: str | os.PathLike[str] | None = None, *, no_coach: bool = False) -> Kind:
    """What was asked for, or else what the database remembers, or else the coach."""
    if no_coach or not has_coach():
        return MACHINES
    if db and database_exists(db) and store_at(db).stored_kind() == MACHINES.schema.kind:
        return MACHINES
    coach: Kind = resolve_name("handrail.handlers.live.kind:COACH")
    return coach
