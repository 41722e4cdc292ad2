"""Any table of check-ins: research data, or a spreadsheet of one's own."""

from datetime import datetime

from handrail.fsm.errors import InputError, SignalError, brief, nearest
from handrail.fsm.signals import Signal, parse
from handrail.handlers.importers import survey_rows
from handrail.handlers.importers.options import SCORES, TABLE_FIELDS, Choices
from handrail.reading.cells import column_key, is_absent, name_key, number, quantity
from handrail.reading.dates import DateReader
from handrail.reading.declared import value_of
from handrail.reading.ledger import Ledger, Place
from handrail.reading.sheet import Sheet, cell

# A prompt that nobody answered still has a context and a sender, so those are not answers.
ANSWERS = (*SCORES, "exec_function", "odometer", "note", "trigger")
_KEYWORDS = ("exec_function", "odometer", "context", "triggered_by")
_TIMES = frozenset({"at", "date", "time"})
_SPELLINGS = {"at": ("at", "timestamp", "datetime", "date_time"), "note": ("note", "notes")}
_TEXTS = ("subject", "note", "trigger")
_PEOPLE = ("participant", "person", "user", "subject", "patient", "client", "respondent", "name")
COLUMN_NAMES = frozenset(TABLE_FIELDS).union(*_SPELLINGS.values())


def read_table(sheet: Sheet, file: int, choices: Choices, ledger: Ledger) -> None:
    places = _places(sheet, choices)
    warnings = ledger.files[file][1].warnings
    warnings += _unused_columns(sheet, places, choices)
    time = next(places[field] for field in ("at", "date", "time") if field in places)
    offset = survey_rows.offset_column(sheet)
    if offset is not None and any(survey_rows.is_unix_seconds(cell(c, time)) for c in sheet.sample):
        name = brief(sheet.header[offset])
        warnings.append(f"Unix seconds beside {name} were read as local times, as in m-Path")
    elif offset is not None and any(number(cell(cells, time)) for cells in sheet.sample):
        warnings.append(
            f"{brief(sheet.header[offset])} was not used: the times are not Unix seconds"
        )
    times = [place for field, place in places.items() if field in (*_TIMES, "received_at")]
    dates = DateReader(
        sheet.source.name,
        choices.date_order,
        lambda: (cell(cells, place) for _, cells in sheet.rows() for place in times),
    )
    kind = sheet.keys.index("type") if "type" in sheet.keys else None
    other_types = {column_key(name) for name in choices.signals} - {"check_in"}
    answers = (*ANSWERS, *choices.added)
    texts = {*_TEXTS, *(name for name, field in choices.added.items() if field.kind == "label")}
    for position, (line, cells) in enumerate(survey_rows.rows_below_labels(sheet, time)):
        values = {
            field: text
            for field, place in places.items()
            if not _is_missing(text := cell(cells, place), field in texts)
        }
        try:
            sheet.check_width(cells)
            if kind is not None and column_key(cell(cells, kind)) in other_types:
                raise SignalError("type", "a table holds only check-ins; use JSON for the rest")
            if values.keys().isdisjoint(answers):
                ledger.skip(Place(file, line), "unanswered")
            elif position < 2 and survey_rows.could_be_labels(cells, time):
                raise SignalError("row", "has no date, and looks like labels under the header")
            else:
                zone = None if offset is None else cell(cells, offset)
                ledger.use(Place(file, line), _check_in(values, dates, choices, zone))
        except SignalError as fault:
            place = places.get(fault.field)
            if place is not None and sheet.keys[place] != fault.field:
                fault = SignalError(f"{fault.field} ({brief(sheet.header[place])})", fault.cause)
            ledger.reject(Place(file, line), fault)


def _is_missing(text: str, is_text: bool) -> bool:
    # Someone may be called Nan, and "none" is a fair note.
    return text in ("", "NA", "N/A") if is_text else is_absent(text)


def _check_in(
    values: dict[str, str], dates: DateReader, choices: Choices, offset: str | None
) -> Signal:
    def moment(field: str, text: str) -> datetime:
        found = dates.moment(field, text)
        is_local = survey_rows.is_unix_seconds(text) if offset is not None else False
        return survey_rows.as_local(found, offset or "") if is_local else found

    fields: dict[str, object] = {"type": "check_in", "subject": choices.subject}
    for field, text in values.items():
        if field in SCORES or field in choices.scales:
            fields[field] = _score(field, text, choices)
        elif field in choices.added:
            fields[field] = value_of(field, choices.added[field], text)
        elif field in _KEYWORDS:
            fields[field] = column_key(text)
        elif field == "received_at":
            fields[field] = moment(field, text)
        elif field not in _TIMES:
            fields[field] = text
    if "date" in values and "time" in values:
        fields["at"] = dates.moment("date", values["date"], values["time"])
    else:
        field = next((name for name in ("date", "time") if name in values), "at")
        if field not in values:
            raise SignalError("date", "is empty")
        fields["at"] = moment(field, values[field])
    return parse(fields, choices.signals)


def _score(field: str, text: str, choices: Choices) -> float:
    if field == "mood" and choices.moods and name_key(text) in choices.moods:
        return choices.moods[name_key(text)]
    is_large = max(map(abs, choices.scales.get(field, (10,)))) >= 1000
    value = quantity(field, text) if is_large else number(text)
    if value is None:
        advice = "; give a name its score with --mood NAME=SCORE" if field == "mood" else ""
        raise SignalError(field, f"is not a number{advice}")
    if field not in choices.scales:
        if not 1 <= value <= 10:
            advice = f"for another scale, add --scale {field}=LOW:HIGH"
            raise SignalError(field, f"is outside 1 to 10; {advice}")
        return value
    low, high = choices.scales[field]
    if not min(low, high) <= value <= max(low, high):
        raise SignalError(field, f"is outside --scale {field}={low:g}:{high:g}")
    return round(1 + 9 * (value - low) / (high - low), 6)


def _places(sheet: Sheet, choices: Choices) -> dict[str, int]:
    """The column that gives each field."""
    name = sheet.source.name
    if not sheet.header:
        raise InputError(
            f"{name}: found no header with a date, time or timestamp column, and it is not JSON, "
            "Daylio or Loop; name the columns with --column at=NAME --column mood=NAME"
        )
    places = {}
    for field, column in choices.columns.items():
        if column:  # an empty name leaves the field out
            place = sheet.column(column_key(column))
            if place is None:
                hint = nearest(column, filter(None, sheet.header))
                raise InputError(f"--column {field}: {name} has no column {brief(column)}; {hint}")
            places[field] = place
    left_out = set(choices.columns)
    if places.keys() & _TIMES:
        left_out |= _TIMES if "at" in places else {"at"}
    for field in choices.table_fields:
        spellings = _SPELLINGS.get(field, (column_key(field),))
        place = None if field in left_out else sheet.column(*spellings)
        if place is not None and place not in places.values():
            places[field] = place
    if "at" in places:
        places.pop("date", None)
        if "time" in choices.columns and "time" in places:
            places["date"] = places.pop("at")
        else:
            places.pop("time", None)
    if not places.keys() & _TIMES:
        raise InputError(f"{name}: has no date, time or timestamp column; add --column at=NAME")
    if places.keys().isdisjoint((*ANSWERS, *choices.added)):
        raise InputError(
            f"{name}: has no column such as mood, energy or note; add --column mood=NAME "
            f"with one of {_listed(sheet.header)}, or --format loop if these are habits"
        )
    for field in choices.scales.keys() - places.keys():
        raise InputError(f"--scale {field}: {name} has no such column; add --column {field}=NAME")
    return places


def _unused_columns(sheet: Sheet, places: dict[str, int], choices: Choices) -> list[str]:
    used = set(places.values())
    unused = [name for place, name in enumerate(sheet.header) if name and place not in used]
    warnings = []
    if unused and not choices.columns:
        warnings.append(f"columns not used: {_listed(unused)}; map one with --column FIELD=NAME")
    people = [name for name in unused if column_key(name).startswith(_PEOPLE)]
    if people and "subject" not in places:
        warnings.append(
            f"every row was read as one person's; if {brief(people[0])} tells people apart, "
            "map it with --column subject=NAME"
        )
    return warnings


def _listed(names: list[str]) -> str:
    shown = [brief(name) for name in names if name]
    return ", ".join(shown[:12]) + (f" and {len(shown) - 12} more" if len(shown) > 12 else "")
