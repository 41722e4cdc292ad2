"""Tells each file's format from its content, and reads them all into one history."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.signals import Signal
from handrail.handlers.importers import daylio, loop, loop_files, table
from handrail.handlers.importers.history import History
from handrail.handlers.importers.loop_files import LoopHabit
from handrail.handlers.importers.options import Choices, ReadOptions
from handrail.handlers.importers.transcript import Transcripts
from handrail.handlers.model.signals import SIGNAL_TYPES, TaskSignal
from handrail.reading import jsonl
from handrail.reading.cells import column_key, name_key
from handrail.reading.files import lookalikes, read_each
from handrail.reading.ledger import Ledger
from handrail.reading.report import FileReport
from handrail.reading.sheet import Sheet
from handrail.reading.source import Source

_NO_OPTIONS = ReadOptions()


def read_history(
    paths: Sequence[Path],
    options: ReadOptions = _NO_OPTIONS,
    *,
    signals: Mapping[str, type[Signal]] = SIGNAL_TYPES,
    known_zones: Mapping[str, str] = MappingProxyType({}),
    progress: Callable[[int], None] | None = None,
) -> History:
    """Reads and checks every row, raising `InputError` for bad ones unless `options.skip_bad`.

    `signals` are the program's. `known_zones` has the zone of each subject that is already stored.
    `progress` is given the number of rows read so far. The path "-" is standard input.
    """
    choices = Choices(options, signals)
    ledger = Ledger(choices, progress)
    habits: list[tuple[LoopHabit, FileReport]] = []
    reports = read_each(
        paths, lambda report: habits.extend((h, report) for h in _read(report, choices, ledger))
    )
    watch = _watched(choices.watch, habits, ledger)
    history = History(ledger, reports, choices, known_zones, watch)
    if reports:
        reports[0].warnings += _idle_options(choices, reports) + lookalikes(history.subjects)
    return history


def _read(report: FileReport, choices: Choices, ledger: Ledger) -> list[LoopHabit]:
    """Reads one path and sets the report's format. Returns its habits, if it is Loop's."""
    report.format = "loop"
    if str(report.path) != "-" and report.path.is_dir():
        _expect_loop(str(report.path), "folder", choices)
        return loop.read_loop(loop_files.in_folder(report.path), report, choices, ledger)
    source = Source.of_path(report.path)
    if loop_files.is_zip(source):
        export = loop_files.in_zip(source)
        _expect_loop(source.name, "zip", choices)
        return loop.read_loop(export, report, choices, ledger)
    if not source.head:
        if loop_files.habit_of_folder(report.path.resolve().parent.name, []):
            return []  # Loop wrote nothing at all for a habit that was never checked
        raise InputError(f"{source.name}: is empty")
    habits = []
    report.format, sheet = _recognise(source, choices)
    if sheet is None:
        transcripts, file = Transcripts(choices, ledger), ledger.begin(source.name, report)
        jsonl.read_json(source, file, choices, ledger, transcripts.takes)
        transcripts.close()
    elif report.format == "loop":
        habits = loop.read_loop(loop_files.around(source), report, choices, ledger)
    else:
        reader = daylio.read_daylio if report.format == "daylio" else table.read_table
        reader(sheet, ledger.begin(source.name, report), choices, ledger)
    return habits


def _expect_loop(name: str, kind: str, choices: Choices) -> None:
    if choices.format not in (None, "loop"):
        raise InputError(f"{name}: is a {kind}, but --format {choices.format} reads one text file")


def _recognise(source: Source, choices: Choices) -> tuple[str, Sheet | None]:
    if choices.format == "jsonl" or (not choices.format and jsonl.starts_as_json(source)):
        return "jsonl", None
    mapped = {column_key(name) for name in choices.columns.values() if name}
    added = set(map(column_key, choices.added))
    sheet = Sheet(source, table.COLUMN_NAMES | daylio.COLUMN_NAMES | mapped | added)
    if choices.format:
        return choices.format, sheet
    if not sheet.header and any(map(jsonl.opens_json, source.head)):
        return "jsonl", None
    if not mapped or not mapped.issubset(sheet.keys):
        if daylio.is_daylio(sheet):
            return "daylio", sheet
        if loop.is_loop(sheet):
            return "loop", sheet
    return "table", sheet


def _watched(
    wanted: Sequence[str], habits: list[tuple[LoopHabit, FileReport]], ledger: Ledger
) -> list[str]:
    """The domains to watch, spelled as the files spell them."""
    named = {
        fields.get("domain") or fields["task"]
        for fields in map(ledger.fields, range(len(ledger)) if wanted else ())
        if "task" in fields and issubclass(SIGNAL_TYPES.get(fields["type"], Signal), TaskSignal)
    }
    domains = {name_key(domain): domain for domain in sorted(named)}
    watched = []
    for name in wanted:
        found = [pair for pair in habits if name_key(pair[0].name) == name_key(name)]
        if archived := [report for habit, report in found if habit.archived]:
            archived[0].warnings.append(f"{brief(name)} is archived, so it is not watched")
        elif found:
            watched.append(found[0][0].name)
        elif habits and name_key(name) not in domains:
            hint = nearest(name, {habit.name for habit, _ in habits})
            raise InputError(f"--watch: there is no habit {brief(name)}; {hint}")
        else:
            watched.append(name if name in named else domains.get(name_key(name), name))
    return sorted(set(watched))


def _idle_options(choices: Choices, reports: list[FileReport]) -> list[str]:
    formats = {report.format for report in reports}
    flags = (
        ("--column", choices.columns, {"table"}),
        ("--scale", choices.scales, {"table"}),
        ("--mood", choices.moods, {"table", "daylio"}),
    )
    return [
        f"{flag} has no effect on this format"
        for flag, given, applies in flags
        if given and not applies & formats
    ]
