"""The choices that steer reading, as typed and as checked."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from handrail.fsm.calendar import zone_name
from handrail.fsm.errors import InputError, SignalError, brief, nearest
from handrail.fsm.signals import Signal
from handrail.handlers.importers.cells import column_key, name_key, number, tidy
from handrail.handlers.importers.declared import declared_fields, spelled
from handrail.handlers.model.signals import CheckIn, parse_signal

FORMATS = ("jsonl", "table", "daylio", "loop")
SCORES = ("mood", "energy", "anxiety", "identity_score")
TABLE_FIELDS = (*(name for name in CheckIn.model_fields if name != "type"), "date", "time")
_FORMAT_ALIASES = {
    "json": "jsonl",
    "ndjson": "jsonl",
    "transcript": "jsonl",
    "csv": "table",
    "tsv": "table",
}


@dataclass(frozen=True)
class ReadOptions:
    """The options of `handrail replay`, as they were typed."""

    format: str | None = None
    subject: str | None = None
    timezone: str | None = None
    columns: Sequence[str] = ()
    scales: Sequence[str] = ()
    moods: Sequence[str] = ()
    watch: Sequence[str] = ()
    date_order: str | None = None
    skip_bad: bool = False
    default_timezone: str = "UTC"
    now: float | None = None  # if given, a row that is dated after it is bad


class Choices:
    """`ReadOptions`, checked. An error names the flag."""

    def __init__(self, options: ReadOptions, signals: Mapping[str, type[Signal]]) -> None:
        self.signals, self.declared = signals, declared_fields(signals)
        # The fields that machines add to a check-in, which a table can hold too.
        self.added = {
            name: field
            for name, field in self.declared.get("check_in", {}).items()
            if name not in TABLE_FIELDS
        }
        self.table_fields = (*TABLE_FIELDS, *self.added)
        self.format = self.date_order = self.timezone = None
        if options.format is not None:
            chosen = _one_of("--format", options.format, (*FORMATS, *_FORMAT_ALIASES))
            self.format = _FORMAT_ALIASES.get(chosen, chosen)
        if options.date_order is not None:
            self.date_order = _one_of("--date-order", options.date_order, ("dmy", "mdy", "ymd"))
        if options.timezone is not None:
            self.timezone = _zone("--timezone", options.timezone)
        self.first_zone = self.timezone or _zone("the default zone", options.default_timezone)
        self.given_subject = options.subject
        self.subject = "me" if options.subject is None else options.subject
        self.watch = tuple(dict.fromkeys(map(tidy, options.watch)))
        _check_field("--subject", subject=self.subject)
        _check_field("--watch", watched_domains=self.watch)
        self.columns = _by_field("--column", options.columns, "mood=Q6", self.table_fields)
        numbers = [name for name, field in self.added.items() if field.kind == "number"]
        scales = _by_field("--scale", options.scales, "mood=5:1", (*SCORES, *numbers))
        self.scales = {field: _scale(field, ends) for field, ends in scales.items()}
        self.moods = dict(_mood_scores(options.moods))
        self.skip_bad, self.now = options.skip_bad, options.now


def _one_of(flag: str, value: str, known: Collection[str]) -> str:
    if column_key(value) not in known:
        raise InputError(f"{flag}: {brief(value)} is not one of {', '.join(known)}")
    return column_key(value)


def _zone(flag: str, name: str) -> str:
    try:
        return zone_name(name)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def _check_field(flag: str, **field: object) -> None:
    try:
        parse_signal({"type": "settings", **field})
    except SignalError as error:
        raise InputError(f"{flag}: {error.cause}") from None


def _by_field(
    flag: str, pairs: Sequence[str], example: str, fields: Collection[str]
) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        key = column_key(name)
        field = spelled(name, fields) or ("at" if key == "timestamp" else key)
        if not equals:
            raise InputError(f"{flag}: {brief(pair)} has no '='; write it like {example}")
        if field not in fields:
            raise InputError(f"{flag}: unknown field {brief(name)}; {nearest(field, fields)}")
        if values.setdefault(field, tidy(value)) != tidy(value):
            raise InputError(f"{flag}: {field} is given twice")
    return values


def _scale(field: str, ends: str) -> tuple[float, float]:
    first, _, second = ends.partition(":")
    low, high = number(first), number(second)
    if low is None or high is None or low == high:
        raise InputError(
            f"--scale: {field} needs two different numbers, the one that scores 1 and then "
            f"the one that scores 10, such as {field}=1:5"
        )
    return low, high


def _mood_scores(pairs: Sequence[str]) -> Iterator[tuple[str, float]]:
    for pair in pairs:
        name, _, value = pair.rpartition("=")  # a mood's name may hold a '=' too
        score = number(value)
        if not name_key(name) or score is None or not 1 <= score <= 10:
            raise InputError(
                f"--mood: {brief(pair)} should be a name and a score from 1 to 10, such as tired=4"
            )
        yield name_key(name), score
