"""Reading the small files that people write by hand."""

import codecs
import io
import json
import re
import tomllib
from collections.abc import Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from handrail.fsm.errors import InputError

MAX_FILE_BYTES = 1_000_000
read_as_windows = ContextVar("read_as_windows", default=False)  # any bytes, since it was cleared


class Lineage(NamedTuple):
    """What a database remembers of the definitions that came before this one."""

    timers: Mapping[str, str] = {}  # the names by which instances know its timers, if others
    is_format_2: bool = False  # it was stored before `subjects`, and shares its signals


class Definition(NamedTuple):
    origin: str  # the file's name, for errors when the machine's own is missing or bad
    table: Mapping[str, Any]
    lineage: Lineage = Lineage()
    is_stored: bool = False  # in a database, with all the others that are given


def read_text(path: Path) -> str:
    """A file of up to 1 MB, in any encoding that an editor is likely to have saved it in."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{path}: is over 1 MB")
    try:
        return decoded(io.BytesIO(content), newline="").read()
    except UnicodeError:
        raise InputError(f"{path}: is damaged or cut short") from None


def decoded(file: BinaryIO, newline: str | None = None) -> io.TextIOWrapper:
    """The one place where a file's bytes become text. The first bytes say which UTF it is."""
    encoding = json.detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, "handrail", newline)


def _as_windows_meant(error: UnicodeError) -> tuple[str, int]:
    """Excel saves CSV as Windows-1252. Libraries that guess misread a short one."""
    if not isinstance(error, UnicodeDecodeError) or error.encoding != "utf-8":
        raise error
    read_as_windows.set(True)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("handrail", _as_windows_meant)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}{_hint(text, str(error))}") from None
    except RecursionError:
        raise InputError(f"{path}: not valid TOML: it is nested too deeply") from None


def _hint(text: str, error: str) -> str:
    """The parser names a place and a rule of its grammar, which seldom says what to change."""
    if not (place := re.search(r"at line (\d+), column (\d+)", error)):
        return ""
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
    if rest[:1] in tuple("\u2018\u2019\u201c\u201d"):
        return "; write straight quotes, not curly ones"
    if rest[:1] == "\xa0":
        return "; that is a no-break space, so type an ordinary one"
    if error.startswith("Cannot overwrite"):
        return "; a key is given twice, so put its values in one list: [{...}, {...}]"
    if error.startswith(("Unclosed inline", "Invalid initial character")) and not rest.strip():
        return "; a table in braces must open and close on one line"
    return ""
