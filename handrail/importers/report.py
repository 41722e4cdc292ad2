"""What became of each file's rows."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

_TITLES = {
    "jsonl": "JSON",
    "table": "table",
    "daylio": "Daylio",
    "loop": "Loop",
    "transcript": "transcript",
}


@dataclass
class FileReport:
    """Blank lines, titles and headers are not rows. A transcript's rows are its runs."""

    path: Path
    format: str
    read: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    @property
    def used(self) -> int:
        return self.read - self.skipped.total()

    def summary(self) -> str:
        name = "standard input" if str(self.path) == "-" else self.path.name or self.path
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(self.skipped.items()))
        read = rows(self.read, "run" if self.format == "transcript" else "row")
        return (
            f"{name} ({_TITLES[self.format]}): read {read}, used {self.used:,}, "
            f"skipped {self.skipped.total():,}" + (f" ({reasons})" if reasons else "")
        )


def rows(count: int, noun: str = "row") -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
