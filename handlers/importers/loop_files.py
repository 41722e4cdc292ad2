"""Finds the files of a Loop Habit Tracker export, in a zip or a folder, and reads its habits."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from handrail.fsm.errors import InputError, SignalError, brief
from handrail.reading.cells import column_key, number, quantity, tidy
from handrail.reading.sheet import Sheet, cell
from handrail.reading.source import Source

MAX_UNPACKED_BYTES = 50_000_000
MAX_ZIP_MEMBERS = 5_000
_HABIT_FOLDER = re.compile(r"([0-9]{3})(?: (.*))?")
_OTHER_ZIPS = {
    "[Content_Types].xml": "is an Excel workbook; save the sheet as CSV",
    "content.xml": "is an OpenDocument file; save the sheet as CSV",
    "backup.daylio": "is a Daylio backup; in the app, export the entries as CSV instead",
}
# A spreadsheet translates true and false when it saves.
_TRUE = ("true", "1", "yes", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda")
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError)


class LoopHabit(NamedTuple):
    name: str
    position: float | None = None
    target: float | None = None
    at_most: bool = False
    archived: bool = False
    times: float = 1  # in so many days
    days: float = 1
    unit: str = ""


class Export(NamedTuple):
    """`checkmarks` is the wide file or else each habit's own, with the name of its folder."""

    habits: list[LoopHabit]
    checkmarks: list[tuple[Source, str]]


def is_zip(source: Source) -> bool:
    return source.start.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def in_folder(folder: Path) -> Export:
    found = (path for depth in ("*", "*/*", "*/*/*") for path in folder.glob(depth))
    names = (path.relative_to(folder).as_posix() for path in found if path.is_file())
    export = _gather(str(folder), names, lambda name: Source.of_path(folder / name))
    if not export.habits and len(export.checkmarks) == 1 and (path := export.checkmarks[0][0].path):
        return around(Source.of_path(path))  # one habit's folder
    return export


def around(source: Source) -> Export:
    """One Checkmarks.csv, with the Habits.csv of its export if that is still beside it."""
    if source.path is None:
        return Export([], [(source, "")])
    folder = source.path.resolve().parent
    root = folder.parent if _HABIT_FOLDER.fullmatch(folder.name) else folder
    listed = root / "Habits.csv"
    habits = _habits(Source.of_path(listed)) if listed.is_file() else []
    return Export(habits, [(source, folder.name)])


def in_zip(source: Source) -> Export:
    """Reads the members that it needs into memory. Nothing is written to disk."""
    try:
        with source.open() as file, zipfile.ZipFile(file) as archive:
            members = archive.infolist()
            _check_zip(source.name, members)

            def load(name: str) -> Source:
                with archive.open(name) as member:
                    content = member.read(archive.getinfo(name).file_size + 1)
                return Source.of_bytes(f"{source.name}, {name!r}", content)

            return _gather(source.name, archive.namelist(), load)
    except InputError:
        raise
    except (*_ZIP_FAULTS, ValueError, OSError):
        raise InputError(f"{source.name}: the zip is damaged or cut short") from None


def _check_zip(name: str, members: list[zipfile.ZipInfo]) -> None:
    if len(members) > MAX_ZIP_MEMBERS:
        raise InputError(f"{name}: holds over {MAX_ZIP_MEMBERS:,} files, the limit for a zip")
    if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
        raise InputError(f"{name}: unpacks to over 50 MB, the limit for a zip")
    for member in members:
        if member.filename in _OTHER_ZIPS:
            raise InputError(f"{name}: {_OTHER_ZIPS[member.filename]}")
        # Python can bound what it unpacks from these two methods only.
        bounded = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & 1 or not bounded:
            raise InputError(f"{name}: is encrypted or packed in an unusual way; unpack it first")


def _gather(where: str, names: Iterable[str], load: Callable[[str], Source]) -> Export:
    paths = {name: PurePosixPath(name.replace("\\", "/")) for name in sorted(names)}

    def shallowest(file_name: str) -> list[str]:
        depths = {n: len(p.parts) for n, p in paths.items() if p.name.lower() == file_name}
        top = min(depths.values(), default=0)
        return [name for name, depth in depths.items() if depth == top]

    checkmarks, lists = shallowest("checkmarks.csv"), shallowest("habits.csv")
    if not checkmarks:
        raise InputError(f"{where}: holds no Checkmarks.csv, so it is not a Loop export")
    folders = [paths[name].parent.name for name in checkmarks]
    if len(lists) > 1 or (len(folders) > 1 and not all(map(_HABIT_FOLDER.fullmatch, folders))):
        raise InputError(f"{where}: holds more than one Loop export; name each of them instead")
    habits = _habits(load(lists[0])) if lists else []
    return Export(habits, list(zip(map(load, checkmarks), folders, strict=True)))


def _habits(source: Source) -> list[LoopHabit]:
    sheet = Sheet(source, {"position", "name"})
    name, position = sheet.column("name"), sheet.column("position")
    if name is None:
        raise InputError(f"{source.name}: has no Name column")
    target, bound = sheet.column("target_value"), sheet.column("target_type")
    archived = sheet.column("archived?", "archived")
    times = sheet.column(
        "frequencynumerator", "frequency_numerator", "numrepetitions", "num_repetitions"
    )
    days = sheet.column("frequencydenominator", "frequency_denominator", "interval")

    def amount(line: int, cells: list[str], place: int | None, needed: bool) -> float | None:
        try:
            value = quantity(brief(cell(sheet.header, place)), cell(cells, place))
        except SignalError as error:
            raise source.error(line, str(error)) from None
        if place is not None and needed and (value is None or value < 0):
            raise source.error(line, f"{brief(sheet.header[place])} is not a number of 0 or more")
        return value

    habits = [
        LoopHabit(
            cell(cells, name),
            number(cell(cells, position)),
            amount(line, cells, target, column_key(cell(cells, bound)).startswith("at_")),
            column_key(cell(cells, bound)) == "at_most",
            column_key(cell(cells, archived)) in _TRUE,
            max(1, amount(line, cells, times, bool(cell(cells, times))) or 1),
            max(1, amount(line, cells, days, bool(cell(cells, days))) or 1),
            cell(cells, sheet.column("unit")),
        )
        for line, cells in sheet.rows()
    ]
    return sorted(habits, key=lambda habit: habit.position or 0)


def habit_of_folder(folder: str, habits: list[LoopHabit]) -> LoopHabit | None:
    """Folder names lose their accents and punctuation, so Habits.csv is the better source."""
    match = _HABIT_FOLDER.fullmatch(folder)
    if match is None:
        return None
    listed = (habit for habit in habits if habit.position == int(match[1]))
    return next(listed, LoopHabit(tidy(match[2] or "") or f"Habit {match[1]}"))
