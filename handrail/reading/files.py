"""Tells each file's format from its content, and reads them all into one history."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from handrail.fsm.errors import InputError, SignalError, brief, nearest
from handrail.fsm.files import read_as_windows
from handrail.fsm.signals import Signal
from handrail.reading import jsonl
from handrail.reading.cells import column_key, name_key
from handrail.reading.dates import DateReader
from handrail.reading.history import History
from handrail.reading.ledger import Ledger, Place
from handrail.reading.options import Choices, ReadOptions
from handrail.reading.report import FileReport
from handrail.reading.sheet import Sheet, cell
from handrail.reading.source import Source


def read_signals(
    paths: Sequence[Path],
    options: ReadOptions,
    *,
    signals: Mapping[str, type[Signal]],
    progress: Callable[[int], None] | None = None,
) -> History:
    """Reads and checks every row, raising `InputError` for bad ones unless `options.skip_bad`.

    `progress` is given the number of rows read so far. The path "-" is standard input.
    """
    unusable = {"scale": options.scales, "mood": options.moods, "watch": options.watch}
    for flag in filter(unusable.get, unusable):
        raise InputError(f"--{flag} is for the coach, and there is no coach here")
    choices = Choices(options, signals)
    ledger = Ledger(choices, progress)

    def read(report: FileReport) -> None:
        source = Source.of_path(report.path)
        if not source.head:
            raise InputError(f"{source.name}: is empty")
        report.format = choices.format or ("jsonl" if jsonl.starts_as_json(source) else "table")
        table = partial(_read_table, mapped=options.columns)
        reader = jsonl.read_json if report.format == "jsonl" else table
        reader(source, ledger.begin(source.name, report), choices, ledger)

    history = History(ledger, read_each(paths, read), choices, {})
    history.reports[0].warnings += lookalikes(history.subjects)
    return history


def read_each(paths: Sequence[Path], read: Callable[[FileReport], None]) -> list[FileReport]:
    reports = [FileReport(Path(path), "jsonl") for path in paths]
    for report in reports:
        read_as_windows.set(False)
        try:
            read(report)
        except OSError as error:
            cause = (error.strerror or "cannot be read").lower()
            raise InputError(f"{report.path}: {cause}") from None
        if read_as_windows.get():  # a file from a Polish or a Russian Windows is misread
            report.warnings.append("the text is not UTF-8, so it was read as Windows-1252")
        if not report.read:
            report.warnings.append("there are no rows")
    return reports


def _read_table(
    source: Source, file: int, choices: Choices, ledger: Ledger, mapped: Sequence[str]
) -> None:
    """A signal in each row, and a column for each field. An empty cell leaves its field out."""
    pairs = [pair.partition("=") for pair in mapped]
    fields_of = {column_key(name or field): field if name else "" for field, _, name in pairs}
    sheet = Sheet(source, {*Signal.model_fields, *fields_of})
    for key in fields_of.keys() - sheet.keys:
        hint = nearest(key, sheet.keys)
        raise InputError(f"--column: {source.name} has no column {brief(key)}; {hint}")
    columns = {fields_of.get(key, key): sheet.column(key) for key in sheet.keys if key}
    columns.pop("", None)
    if "type" not in columns:
        advice = "name the one that holds each signal's type with --column type=NAME"
        raise InputError(f"{source.name}: is not JSON, and has no column named type; {advice}")
    known = {column_key(name) for model in choices.signals.values() for name in model.model_fields}
    if unused := [name for name in columns if column_key(name) not in known]:
        listed = ", ".join(brief(name) for name in unused[:12])
        ledger.files[file][1].warnings.append(f"columns that no signal has were not used: {listed}")
        columns = {name: place for name, place in columns.items() if name not in unused}
    times = [columns.get(name) for name in choices.times]
    dates = DateReader(
        source.name,
        choices.date_order,
        lambda: (cell(cells, place) for _, cells in sheet.rows() for place in times),
    )
    for line, cells in sheet.rows():
        try:
            sheet.check_width(cells)
            fields = {name: text for name, at in columns.items() if (text := cell(cells, at))}
            ledger.use(Place(file, line), jsonl.signal_of(fields, choices, dates))
        except SignalError as fault:
            ledger.reject(Place(file, line), fault)


def lookalikes(subjects: list[str]) -> list[str]:
    """Two subjects' records must never be merged on a guess, so this only warns."""
    first_spelling: dict[str, str] = {}
    pairs = [
        (first, subject)
        for subject in subjects
        if (first := first_spelling.setdefault(name_key(subject).rstrip("."), subject)) != subject
    ]
    return [
        f"the subjects {brief(one)} and {brief(other)} look alike, but were read as two"
        for one, other in pairs[:10]
    ]
