"""Writes a report's files whole or not at all, for their owner's eyes only."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from handrail.fsm.errors import writing


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    with writing(path):
        if path.exists() and not path.is_file():  # a pipe, or a folder, which fails here
            with path.open("w", encoding="utf-8", newline="") as file:
                yield file
            return
        target = path.resolve()
        handle, name = tempfile.mkstemp(dir=target.parent, prefix=".handrail-")
        try:
            with os.fdopen(handle, "w", encoding="utf-8", newline="") as file:
                yield file
            Path(name).replace(target)
        finally:
            Path(name).unlink(missing_ok=True)
