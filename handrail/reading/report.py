"""What became of each file's rows."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from handrail.fsm.plurals import counted

_TITLES = {"jsonl": "JSON", "daylio": "Daylio", "loop": "Loop"}


class Coverage(NamedTuple):
    """What an app's export speaks for. Whatever it lacks in there is not in the app."""

    first: str  # ISO dates, both included
    last: str
    habits: frozenset[str] = frozenset()
    has_terms: bool = False
    lists_every_habit: bool = False
    has_notes: bool = True


@dataclass
class FileReport:
    """Blank lines, titles and headers are not rows. A transcript's rows are its runs."""

    path: Path
    format: str
    read: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    coverage: Coverage | None = None
    unscored: Counter[str] = field(default_factory=Counter)  # a diary's moods, by name
    caveat: str | None = None  # a warning that whatever is concluded from the file should carry

    @property
    def used(self) -> int:
        return self.read - self.skipped.total()

    def summary(self) -> str:
        name = "standard input" if str(self.path) == "-" else self.path.name or self.path
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in sorted(self.skipped.items()))
        title = _TITLES.get(self.format, self.format)
        read = counted(self.read, "run" if self.format == "transcript" else "row")
        return (
            f"{name} ({title}): read {read}, used {self.used:,}, "
            f"skipped {self.skipped.total():,}" + (f" ({reasons})" if reasons else "")
        )


def unscored_caveat(unscored: int, total: int) -> str | None:
    if unscored * 5 <= total:
        return None
    return (
        f"{unscored:,} of the diary's {counted(total, 'row')} have a mood with no score, "
        "so episodes may be missed or misjudged"
    )
