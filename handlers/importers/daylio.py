"""Daylio's CSV export: one check-in a row, with the mood as a name."""

import html
import re
import shlex
from collections import Counter
from collections.abc import Set
from typing import NamedTuple

from handrail.fsm.errors import InputError, SignalError, brief
from handrail.fsm.fields import MAX_NAME
from handrail.fsm.plurals import counted
from handrail.handlers.importers.options import Choices
from handrail.handlers.model.signals import MOST_ACTIVITIES, parse_signal
from handrail.reading.cells import is_absent, name_key, number, tidy
from handrail.reading.dates import DateReader, is_date, is_time_of_day
from handrail.reading.ledger import Ledger, Place
from handrail.reading.report import Coverage, unscored_caveat
from handrail.reading.sheet import Sheet, cell

COLUMN_NAMES = frozenset({"full_date", "year", "weekday", "activities", "note_title"})

_SCORES = (10.0, 8.0, 5.0, 3.0, 1.0)
_DEFAULT_NAMES = (
    ("rad", "good", "meh", "bad", "awful"),
    ("wspaniale", "dobrze", "tak sobie", "źle", "okropnie"),
    ("alla grande", "bene", "così così", "male", "malissimo"),
    ("super", "gut", "ok", "schlecht", "lausig"),
    ("super", "bien", "mouais", "mauvais", "horrible"),
    ("increíble", "bien", "meh", "mal", "horrible"),
)
# These show no other language: an English export may have them too, and scored otherwise.
_ALSO_ENGLISH = frozenset({"super", "ok", "horrible", "meh"})
# Only the editor's own tags, with whole attributes: a person may write "<3" or "<I give up>".
# Groups are atomic, since Python before 3.11.5 mismatches a possessive one.
_ATTRIBUTES = r"""(?>(?:\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*)\s*+/?"""
_INLINE_TAG = re.compile(rf"(?i)</?(?:[abisu]|em|strong|strike|del|span|font){_ATTRIBUTES}>")
_BLOCK_TAGS = re.compile(rf"(?i)(?>(?:</?(?:p|div|ul|ol|li|h[1-6]|blockquote){_ATTRIBUTES}>\s*+)+)")
_LINE_BREAK = re.compile(r"(?i)<br\s*+/?>")
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][\da-fA-F]{1,6}|[A-Za-z]\w{1,30});")
_NAMES_SHOWN = 100


class _Layout(NamedTuple):
    year: int | None
    date: int
    time: int | None
    mood: int | None
    activities: int | None
    notes: tuple[int | None, ...]

    def day(self, cells: list[str]) -> str:
        day = cell(cells, self.date)
        if self.year is None or is_date(day):
            return day
        return f"{cell(cells, self.year).removesuffix('.0')} {day}"


def is_daylio(sheet: Sheet) -> bool:
    if not sheet.header:
        return _layout_without_header(sheet) is not None
    if "mood" not in sheet.keys:
        return "full_date" in sheet.keys
    moods = {name_key(cell(cells, sheet.keys.index("mood"))) for cells in sheet.sample}
    if "full_date" in sheet.keys or {"weekday", "activities"} <= set(sheet.keys):
        return "full_date" in sheet.keys or all(number(mood) is None for mood in moods)
    # Too few columns are left to tell it by, unless they are all Daylio's and so are the moods.
    own_columns = COLUMN_NAMES | {"date", "time", "mood", "scales", "note", ""}
    return own_columns.issuperset(sheet.keys) and bool(moods & _default_scores(moods).keys())


def read_daylio(sheet: Sheet, file: int, choices: Choices, ledger: Ledger) -> None:
    layout = _layout(sheet)
    names = {name_key(cell(cells, layout.mood)) for _, cells in sheet.rows()}
    scores = _default_scores(names) | choices.moods
    dates = DateReader(
        sheet.source.name, choices.date_order, lambda: (layout.day(c) for _, c in sheet.rows())
    )
    unscored: Counter[str] = Counter()
    days: set[str] = set()
    for line, cells in sheet.rows():
        mood, clock = name_key(cell(cells, layout.mood)), cell(cells, layout.time)
        note = "\n".join(filter(None, (cell(cells, place) for place in layout.notes)))
        try:
            sheet.check_width(cells)
            at = dates.moment("date", layout.day(cells), "" if is_absent(clock) else clock)
            check_in = {
                "type": "check_in",
                "subject": choices.subject,
                "at": at,
                "mood": scores.get(mood),
                "activities": _activities(cell(cells, layout.activities)) or None,
                "note": plain(note) or None,
            }
            ledger.use(Place(file, line), parse_signal(check_in))
        except SignalError as fault:
            ledger.reject(Place(file, line), fault)
            continue
        days.add(at.date().isoformat())
        if mood and mood not in scores:
            unscored[mood] += 1
    report = ledger.files[file][1]
    if days:
        has_notes = layout.notes[-1] is not None
        report.coverage = Coverage(min(days), max(days), has_notes=has_notes)
    report.caveat = unscored_caveat(unscored.total(), report.used)
    warnings = report.warnings
    if layout.mood is None:
        warnings.append("there is no mood column, so these check-ins have no mood")
    commonest = sorted(unscored, key=lambda name: (-unscored[name], name))
    report.unscored = unscored
    warnings += [_ask_for_score(name, unscored[name]) for name in commonest[:_NAMES_SHOWN]]
    if len(commonest) > _NAMES_SHOWN:
        warnings.append(f"{len(commonest) - _NAMES_SHOWN:,} more moods have no score")


def plain(note: str) -> str:
    """The note as Daylio showed it. Entities come last, so that a typed "<b>" stays."""
    note = _LINE_BREAK.sub("\n", _BLOCK_TAGS.sub("\n", _INLINE_TAG.sub("", note)))
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), note).replace("\xa0", " ").strip()


def _activities(text: str) -> list[str]:
    names = filter(None, (tidy(name)[:MAX_NAME] for name in text.split("|")))
    return [] if is_absent(text) else [*names][:MOST_ACTIVITIES]


def _default_scores(names: Set[str]) -> dict[str, float]:
    """The default moods of each language that these names show to be in use."""
    return {
        name: score
        for language in _DEFAULT_NAMES
        if names & (set(language) - (_ALSO_ENGLISH if "rad" not in language else set()))
        for name, score in zip(language, _SCORES, strict=True)
    }


def _ask_for_score(name: str, count: int) -> str:
    printable = len(name) <= 60 and name.replace("\u200d", "").isprintable()
    flag = shlex.quote(f"{name if printable else 'NAME'}=SCORE")
    rows = counted(count, "row")
    return f"the mood {brief(name)} has no score ({rows}); add --mood {flag}, from 1 to 10"


def _layout(sheet: Sheet) -> _Layout:
    name = sheet.source.name
    if not sheet.header:
        if layout := _layout_without_header(sheet):
            return layout
        raise InputError(f"{name}: is not a Daylio export, which has a date, a time and a mood")
    date = sheet.column("full_date", "date")
    if date is None:
        raise InputError(f"{name}: has no full_date or date column")
    year = None if "full_date" in sheet.keys else sheet.column("year")
    notes = sheet.column("note_title"), sheet.column("note")
    return _Layout(
        year, date, sheet.column("time"), sheet.column("mood"), sheet.column("activities"), notes
    )


def _layout_without_header(sheet: Sheet) -> _Layout | None:
    """In every version the date comes first, and the mood follows the time."""
    for cells in sheet.sample:
        year = 0 if len(cells[0]) == 4 and cells[0].isdigit() else None
        date = 0 if year is None else 1
        time = next((place for place, text in enumerate(cells[:4]) if is_time_of_day(text)), None)
        if time is not None:
            mood = time + 1
        else:
            defaults = _default_scores({name_key(text) for text in cells[:4]})
            mood = next((n for n, text in enumerate(cells[:4]) if name_key(text) in defaults), 0)
        if mood > date and cell(cells, mood) and number(cells[mood]) is None:
            # After the mood: activities, scales (since 2026), a title (since 2020), the note.
            has_scales = max(map(len, sheet.sample)) - mood > 4
            first_note = mood + 2 + has_scales
            return _Layout(year, date, time, mood, mood + 1, (first_note, first_note + 1))
    return None
