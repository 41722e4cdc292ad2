"""What `handrail serve` was asked for."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    db: str = field(repr=False)  # a URL may hold a password
    profile: Path | None = None
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    destinations: Path | None = None
    token: str | None = field(default=None, repr=False)

    @property
    def in_memory(self) -> bool:
        return self.db == ":memory:"
