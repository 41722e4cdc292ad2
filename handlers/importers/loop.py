"""Loop Habit Tracker's checkmarks: a row for each day, and a column for each habit."""

import re
from collections.abc import Iterator
from datetime import datetime
from itertools import islice, zip_longest

from handrail.fsm.errors import InputError, SignalError, brief
from handrail.handlers.importers.loop_files import Export, LoopHabit, habit_of_folder
from handrail.handlers.importers.loop_habits import Fields, habit_signals
from handrail.handlers.importers.options import Choices
from handrail.handlers.importers.table import ANSWERS
from handrail.handlers.model.signals import parse_signal
from handrail.reading.cells import column_key, is_absent, name_key, readings, tidy
from handrail.reading.dates import DateReader
from handrail.reading.ledger import NO_ROW, Ledger, Place
from handrail.reading.report import Coverage, FileReport
from handrail.reading.sheet import Sheet, cell

_Day = tuple[Place, datetime, list[Fields]]

MAX_HABITS = 1_000
_WORDS = {"yes_manual": 2, "yes_auto": 1, "skip": 3, "no": 0, "unknown": -1}
_ENTRY_END = re.compile(r"value ?= ?(-?[0-9]+)\)$", re.IGNORECASE)
_MOST_COMMAS = 12


def is_loop(sheet: Sheet) -> bool:
    if sheet.header and "date" not in sheet.keys:
        return False
    skipped = {sheet.keys.index("date")} if sheet.header else {0}
    if _is_one_habit(sheet) and "notes" in sheet.keys:
        skipped.add(sheet.keys.index("notes"))
    skipped |= _remarks(sheet)
    texts = [
        text
        for cells in sheet.sample
        for place, text in enumerate(_rejoined(cells))
        if not is_absent(text) and place not in skipped
    ]
    if any(column_key(text) in ("yes_manual", "yes_auto") for text in texts):
        return True
    if sheet.source.path and sheet.source.path.name.lower().startswith("checkmarks"):
        return True
    # Otherwise it must not be mistaken for a table of ratings, which is small numbers too.
    values = [_value(text) for text in texts]
    fitting = sum(value is not None and not 3 < value < 100 for value in values)
    if not values or fitting < 0.9 * len(values):
        return False
    if not sheet.header:
        return _is_one_habit(sheet)
    if not {"subject", "id", "time"}.isdisjoint(sheet.keys):
        return False
    if set(sheet.keys).isdisjoint(ANSWERS):
        only_ticks = 3 not in values and (0 in values or set(values) == {2})
        return -1 in values or not sheet.keys[-1] or only_ticks
    return values.count(-1) > len(values) / 4 and not {"date", "", *ANSWERS} >= set(sheet.keys)


def _remarks(sheet: Sheet) -> set[int]:
    """Columns of words, which someone added in a spreadsheet."""
    columns = zip_longest(*map(_rejoined, sheet.sample), fillvalue="")
    filled = ([text for text in column if not is_absent(text)] for column in columns)
    return {
        place
        for place, texts in enumerate(filled)
        if len(texts) > 1 and all(text[0].isalpha() and _value(text) is None for text in texts)
    }


def read_loop(
    export: Export, report: FileReport, choices: Choices, ledger: Ledger
) -> list[LoopHabit]:
    """Returns the habits that the export has."""
    habits: list[LoopHabit] = []
    days: list[_Day] = []
    for source, folder in export.checkmarks:
        sheet = Sheet(source, {"date"})
        columns = _columns(sheet, export.habits, folder, report)
        if sheet.header:
            for column in sorted(_remarks(sheet) & columns.keys()):
                name = brief(columns[column].name)
                report.warnings.append(f"the column {name} holds no checkmarks, and was left out")
                columns[column] = LoopHabit("")
        habits += (habit for habit in columns.values() if habit.name)
        days += _days(sheet, columns, ledger.begin(source.name, report), choices, ledger)
    for place, at, marks in days:
        shared = {"subject": choices.subject, "at": at}
        try:
            if marks:
                ledger.use(place, *(parse_signal(mark | shared) for mark in marks))
            else:
                ledger.skip(place, "with nothing done")
        except SignalError as fault:
            ledger.reject(place, fault)
    if days:
        _set_habits(habits, days, report, choices, ledger)
        names = frozenset(habit.name for habit in habits)
        listed = {habit.name for habit in export.habits}
        dates = [at.date().isoformat() for _, at, _ in days]
        report.coverage = Coverage(min(dates), max(dates), names, bool(listed), listed == names)
        if not listed:
            report.warnings.append(
                "with no Habits.csv, each habit is daily and has no target; give the whole export"
            )
        for name in sorted(names - listed) if listed else ():
            report.warnings.append(
                f"{brief(name)} is not in Habits.csv, so it is daily, with no target"
            )
    return [*export.habits, *habits]


def _set_habits(
    habits: list[LoopHabit], days: list[_Day], report: FileReport, choices: Choices, ledger: Ledger
) -> None:
    marked: dict[str, list[datetime]] = {}
    for _, at, marks in days:
        for mark in marks:
            marked.setdefault(str(mark["domain"]), []).append(at)
    places = {at: place for place, at, _ in days}
    for name, fields in habit_signals(habits, marked, max(places), report.warnings):
        try:
            signal = parse_signal(fields | {"subject": choices.subject})
        except SignalError as fault:
            report.warnings.append(f"{brief(name)} was not set as a habit: {fault}")
        else:
            ledger.add(places.get(signal.at or max(places), days[0][0]), signal, NO_ROW)


def _days(
    sheet: Sheet, columns: dict[int, LoopHabit], file: int, choices: Choices, ledger: Ledger
) -> Iterator[_Day]:
    date = sheet.keys.index("date") if sheet.header else 0
    dates = DateReader(
        sheet.source.name,
        choices.date_order,
        lambda: (cell(_rejoined(cells), date) for _, cells in sheet.rows()),
    )
    width = None if _is_one_habit(sheet) else max(date, *columns) + 1
    for line, cells in sheet.rows():
        cells = _rejoined(cells)
        try:
            at = dates.moment("date", cell(cells, date))
            if width and any(cells[width:]):
                raise SignalError("row", "has more cells than there are habits")
            marks = [
                mark
                for place, habit in columns.items()
                if habit.name and (mark := _mark(cell(cells, place), habit))
            ]
        except SignalError as fault:
            ledger.reject(Place(file, line), fault)
            continue
        yield Place(file, line), datetime(at.year, at.month, at.day, 12), marks


def _rejoined(cells: list[str]) -> list[str]:
    """Version 2.0 writes Entry(timestamp=..., value=2), which its comma splits in two."""
    return [text for text in cells if text[:6].lower() != "entry(" or text.endswith(")")]


def _value(text: str) -> int | None:
    if text in ("-1", "0", "1", "2"):
        return int(text)
    if is_absent(text):
        return -1
    if entry := _ENTRY_END.search(text[-40:]):
        return int(entry[1])
    amount = next(iter(readings(text).values()), None)  # it is whole, so 2,000 is thousands
    if amount is None:
        return _WORDS.get(column_key(text))
    return int(amount) if amount.is_integer() and amount >= -1 else None


def _mark(text: str, habit: LoopHabit) -> Fields | None:
    value = _value(text)
    if value is None:
        raise SignalError(brief(habit.name), "expected a checkmark such as 2 or YES_MANUAL")
    if value in (1, 3):
        return {"type": "day_excused", "domain": habit.name}
    done: Fields = {"type": "task_completed", "task": habit.name, "domain": habit.name}
    if value > 3 or (value == 0 and habit.at_most):
        return done | {"amount": value / 1000}
    return done if value == 2 else None


def _is_one_habit(sheet: Sheet) -> bool:
    if sheet.header:
        return "value" in sheet.keys and {"date", "value", "notes", ""} >= set(sheet.keys)
    return not any(any(_rejoined(cells)[2:]) for cells in sheet.sample)


def _columns(
    sheet: Sheet, listed: list[LoopHabit], folder: str, report: FileReport
) -> dict[int, LoopHabit]:
    source = sheet.source
    if _is_one_habit(sheet):
        habit = habit_of_folder(folder, listed)
        if habit is None:
            habit = LoopHabit("habit")
            report.warnings.append(
                "the file does not name its habit, so it is called 'habit'; "
                "keep it in its folder, such as '001 Meditate', to name it"
            )
        return {sheet.keys.index("value") if sheet.header else 1: habit}
    if not sheet.header:
        raise InputError(f"{source.name}: has no header with Date and the names of the habits")
    if len(sheet.header) > MAX_HABITS + 2:
        raise source.error(sheet.header_line, f"has over {MAX_HABITS:,} habits, the limit")
    date = sheet.keys.index("date")
    # Habits in front of the date were moved by a spreadsheet, which quotes their names.
    before = [_named([name], listed)[0] for name in sheet.header[:date]]
    after = _named(sheet.header[date + 1 :], listed)
    columns = {
        place: habit for place, habit in enumerate([*before, LoopHabit(""), *after]) if habit.name
    }
    if not columns:
        raise source.error(sheet.header_line, "names no habits")
    rows = [_rejoined(cells) for cells in sheet.sample]
    # Loop ends each line with a comma, so the header has just as many cells as a row.
    width = len(before) + 1 + len(after)
    if (
        rows
        and not before
        and all(len(cells) < width and not any(cells[max(columns) :]) for cells in rows)
    ):
        return _split_again(sheet, max(map(len, rows)))
    return columns


def _squeezed(name: str) -> str:
    return re.sub(r'[\s,"]', "", name_key(name))


def _named(pieces: list[str], listed: list[LoopHabit]) -> list[LoopHabit]:
    """The header is not quoted, so a name with a comma in it arrives in pieces."""
    unmatched: dict[str, list[LoopHabit]] = {}
    for habit in listed:
        unmatched.setdefault(_squeezed(habit.name), []).append(habit)
    keys = [_squeezed(piece) for piece in pieces]
    habits, start = [], 0
    while start < len(pieces):
        ends = range(start + 1, min(start + _MOST_COMMAS, len(pieces)) + 1)
        matches = [
            (waiting[0].position or 0, end, waiting)
            for end in ends
            if keys[start]
            and keys[end - 1]
            and (waiting := unmatched.get("".join(keys[start:end])))
        ]
        if matches:
            _, start, waiting = min(matches, key=lambda match: match[:2])
            habits.append(waiting.pop(0))
        else:
            habits.append(LoopHabit(pieces[start]))
            start += 1
    return habits


def _split_again(sheet: Sheet, width: int) -> dict[int, LoopHabit]:
    """With no Habits.csv to go by, a comma with a space after it is taken as part of a name."""
    header = next(islice(sheet.source.lines(), sheet.header_line - 1, None)).strip()
    names = [tidy(name) for name in re.split(r",(?! )", header)]
    if len(names) != width or not any(names[1:]):
        raise sheet.source.error(
            sheet.header_line,
            "names more habits than the rows have cells, as when a name holds a comma; "
            "give the whole export, whose Habits.csv has the names",
        )
    return {place: LoopHabit(name) for place, name in enumerate(names) if place and name}
