"""What `handrail serve` was asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from handrail.fsm.setup import MachineSource


@dataclass(frozen=True)
class Settings:
    db: str = field(repr=False)  # a URL may hold a password
    profile: Path | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    destinations: Path | None = None
    token: str | None = field(default=None, repr=False)
    # Each is called in the process that needs it, since a Python machine is imported there.
    machines: tuple[Callable[[], "MachineSource"], ...] = ()
    no_coach: bool = False
    logs_requests: bool = True

    @property
    def in_memory(self) -> bool:
        return self.db == ":memory:"
