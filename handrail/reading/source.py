"""A file's text, whatever its encoding and line ends, as often as a reader needs it."""

import gzip
import io
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Self

from handrail.fsm.errors import InputError
from handrail.fsm.files import decoded

MAX_LINE = 1_000_000
MAX_PIPED_BYTES = 500_000_000
HEAD_LINES = 60

_GZIP = b"\x1f\x8b"
_NOT_TEXT = {
    _GZIP: "is compressed twice; unpack it first",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook; save the sheet as CSV",
    b"SQLite format 3": "is a database; give a CSV or JSON export instead",
    b"%PDF": "is a PDF; give a CSV or JSON export instead",
}


class Source:
    def __init__(self, name: str, opener: Callable[[], BinaryIO], path: Path | None = None) -> None:
        self.name = name
        self.path = path
        self._opener = opener

    @classmethod
    def of_bytes(cls, name: str, content: bytes) -> Self:
        return cls(name, lambda: io.BytesIO(content))

    @classmethod
    def of_path(cls, path: Path) -> Self:
        source = cls._as_it_is(path)
        if not source.start.startswith(_GZIP):
            return source
        try:
            with source.open() as packed, gzip.open(packed) as plain:
                return cls._of_pipe(source.name, plain)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            cause = "is compressed with gzip, and is damaged or cut short"
            raise InputError(f"{source.name}: {cause}") from None

    @classmethod
    def _as_it_is(cls, path: Path) -> Self:
        if str(path) == "-":
            return cls._of_pipe("standard input", sys.stdin.buffer)
        if path.is_file():
            return cls(str(path), lambda: path.open("rb"), path)
        with path.open("rb") as pipe:
            return cls._of_pipe(str(path), pipe)

    @classmethod
    def _of_pipe(cls, name: str, pipe: BinaryIO | gzip.GzipFile) -> Self:
        """A pipe cannot be read twice, so it is kept, in memory because it is private."""
        kept = io.BytesIO()
        while chunk := pipe.read(1 << 20):
            kept.write(chunk)
            if kept.tell() > MAX_PIPED_BYTES:
                raise InputError(f"{name}: is over 500 MB, the limit for a pipe; give a plain file")
        return cls.of_bytes(name, kept.getvalue())

    def open(self) -> BinaryIO:
        return self._opener()

    @cached_property
    def start(self) -> bytes:
        with self.open() as file:
            return file.read(1024)

    @cached_property
    def head(self) -> list[str]:
        """The start of each of the first lines that are not blank."""
        with self._text() as text:
            lines = islice(iter(lambda: text.readline(MAX_LINE), ""), 100_000)
            filled = filter(None, (line[:200].strip().lstrip("\ufeff") for line in lines))
            return list(islice(filled, HEAD_LINES))

    def lines(self) -> Iterator[str]:
        for number, line in enumerate(self.lines_up_to(MAX_LINE), 1):
            if line is None:
                raise self.error(number, "is over 1 MB, the limit for a line")
            yield line

    def lines_up_to(self, longest: int) -> Iterator[str | None]:
        """None stands for a line that is longer."""
        with self._text() as text:
            while line := text.readline(longest + 2):
                if len(line) <= longest + 1:
                    # Files that were joined end to end have a byte order mark in the middle.
                    yield line.lstrip("\ufeff")
                    continue
                yield None
                while line and not line.endswith("\n"):
                    line = text.readline(MAX_LINE)

    def chunks(self) -> Iterator[str]:
        with self._text() as text:
            yield from iter(lambda: text.read(MAX_LINE), "")

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {cause}")

    @contextmanager
    def _text(self) -> Iterator[io.TextIOWrapper]:
        for mark, cause in _NOT_TEXT.items():
            if self.start.startswith(mark):
                raise InputError(f"{self.name}: {cause}")
        with decoded(self.open()) as text:
            controls = sum(byte < 9 for byte in self.start)
            if text.encoding == "utf-8" and controls > max(8, len(self.start) / 50):
                raise InputError(f"{self.name}: is not a text file")
            try:
                yield text
            except UnicodeError:
                cause = f"is not a text file, or is damaged or cut short, as {text.encoding} text"
                raise InputError(f"{self.name}: {cause}") from None
