"""All that the runtime knows of a kind of program, beyond the pure protocol of `fsm/`."""

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from handrail.fsm.setup import Setup
from handrail.persistence.schema import GENERAL, Schema
from handrail.runtime.archive import Archive
from handrail.runtime.ledger import Ledger


@dataclass(frozen=True)
class Kind:
    schema: Schema  # its tables
    setup: type[Setup]  # builds its programs
    ledger: type[Ledger]  # takes its steps within a transaction
    archive: Archive  # reads back what they stored
    events: Collection[str]  # that it emits by itself
    engine_class: str  # it lies above the runtime, so it is imported by name when it is wanted
    # Given a new program and the stored one, the program that is to take the stored one's place.
    in_place_of: Callable[[Any, Any], Any] = lambda new, _stored: new
    # Named in the same way: how the commands show it, and what it adds to the service.
    view: str = "handrail.cli.view:VIEW"
    site: str = "handrail.service.site:SITE"
    stored_run: str = "handrail.runtime.replay:StoredRun"  # what imports a history
    destinations: str = "handrail.delivery.destinations:SECTIONS"  # of the operator's file

    def engine(self, db: str | os.PathLike[str], setup: Setup | None = None, **options: Any) -> Any:
        """Not yet open. `options` are the engine's other arguments."""
        return resolve_name(self.engine_class)(db, machines=setup, **options)


MACHINES = Kind(GENERAL, Setup, Ledger, Archive(), (), "handrail.engine:Engine")
