"""A trial from any CSV file, with one row for each decision point."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.fsm.errors import InputError, brief, nearest
from handrail.handlers.research.decisions import choose_trial
from handrail.handlers.research.sample import ROLES, TrialSample
from handrail.reading.cells import column_key, is_absent, readings
from handrail.reading.sheet import Sheet, cell
from handrail.reading.source import Source

_TRUTHS = dict.fromkeys(("true", "t", "yes", "y"), 1.0) | dict.fromkeys(
    ("false", "f", "no", "n"), 0.0
)


def read_sample(
    path: Path, columns: Mapping[str, str], covariates: Sequence[str], trial: str | None = None
) -> TrialSample:
    """`columns` names the column of each role that is not called by that role's own name."""
    names = {role: role for role in ROLES} | dict(columns)
    try:
        sheet = Sheet(Source.of_path(path), {*map(column_key, (*names.values(), *covariates))})
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    constants: dict[str, float | None] = {}
    if "available" not in columns and _find(sheet, "available") is None:
        _check_none_is_like_available(sheet)
        constants["available"] = 1.0
    if names["available"] == "1":
        constants["available"] = 1.0
    if names["probability"].replace(".", "", 1).isdecimal():
        constants["probability"] = float(names["probability"])
    places = {
        role: _place(sheet, name, role) for role, name in names.items() if role not in constants
    }
    subject, others = places.pop("subject"), [_place(sheet, name) for name in covariates]
    for name, place in zip(covariates, others, strict=True):
        if place == places["outcome"]:
            raise InputError(f"{brief(name)} is the outcome, so it cannot also explain it")
    # Only Handrail's own table is known to mean a whole trial by `trial`.
    of_trial = _place(sheet, "trial") if trial or "window_ends_at" in sheet.header else None
    if of_trial is not None:
        trial = choose_trial(trial, sorted({cell(cells, of_trial) for _, cells in sheet.rows()}))
    numeric = [*places.values(), *others]
    texts = {cell(cells, at).removesuffix("%") for _, cells in sheet.rows() for at in numeric}
    marks = {mark for found in map(readings, texts) if len(found) == 1 for mark in found}

    def value(cells: list[str], place: int) -> float | None:
        return _value(cell(cells, place), sheet.header[place], marks)

    sample = TrialSample(covariates)
    for line, cells in sheet.rows():
        if of_trial is not None and cell(cells, of_trial) != trial:
            continue
        try:
            sheet.check_width(cells)
            if cell(cells, subject) in ("", "NA"):
                raise InputError("the subject is missing")
            if "available" in places and value(cells, places["available"]) == 0:
                sample.unavailable[cells[subject]] += 1
                continue
            roles = constants | {role: value(cells, at) for role, at in places.items()}
            sample.add(cells[subject], roles, [value(cells, at) for at in others])
        except InputError as error:
            raise sheet.source.error(line, str(error)) from None
    return sample


def _value(text: str, column: str, marks: set[str]) -> float | None:
    """None is a missing value. `marks` are the decimal marks that the file's other cells show."""
    if is_absent(text) or text.lower() in _TRUTHS:
        return _TRUTHS.get(text.lower())
    if not (found := readings(text.removesuffix("%"))):
        raise InputError(f"{column} is {brief(text)}, which is not a number")
    possible = marks or ({".", ","} if "," in text else {"."})
    meant = {value for mark, value in found.items() if mark in possible}
    if len(meant) > 1:
        raise InputError(
            f"{column} is {brief(text)}, which could be {found['.']:g} or {found[',']:g}; "
            "save the file with one decimal mark, and with no mark between thousands"
        )
    return meant.pop() / (100 if text.endswith("%") else 1)


def _check_none_is_like_available(sheet: Sheet) -> None:
    """Rows that were never randomised would count as untreated, and bias the estimate."""
    for name in sheet.header:
        if "avail" in name.lower():
            raise InputError(
                f"{sheet.source.name}: if {brief(name)} says which rows were available, name it "
                "with --column available=COLUMN; if every row was, give --column available=1"
            )


def _find(sheet: Sheet, name: str) -> int | None:
    if sheet.header.count(name) == 1:
        return sheet.header.index(name)
    return sheet.column(column_key(name))


def _place(sheet: Sheet, name: str, role: str | None = None) -> int:
    if (place := _find(sheet, name)) is not None:
        return place
    hint = nearest(name, sheet.header)
    if all(len(cells) < 2 for cells in sheet.sample) and len(sheet.header) < 2:
        hint = "its first row must name the columns, with commas, semicolons or tabs between them"
    elif role == name or not sheet.header:
        hint = f"name it with --column {role}=COLUMN"
    raise InputError(f"{sheet.source.name}: there is no column {brief(name)}; {hint}")
