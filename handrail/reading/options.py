"""The choices that steer reading, as typed and as checked."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from handrail.fsm.calendar import zone_name
from handrail.fsm.errors import InputError, SignalError, brief
from handrail.fsm.signals import Signal, parse
from handrail.reading.cells import column_key
from handrail.reading.declared import declared_fields

_FORMAT_ALIASES = dict.fromkeys(("json", "ndjson", "transcript"), "jsonl")
_FORMAT_ALIASES |= dict.fromkeys(("csv", "tsv"), "table")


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

    formats: ClassVar[tuple[str, ...]] = ("jsonl", "table")
    # A program's built-in signals, and how their fields are tidied. Machines' go by their types.
    built_in: ClassVar[Mapping[str, type[Signal]]] = {}
    times: ClassVar[Collection[str]] = ("at", "received_at")
    keywords: ClassVar[Collection[str]] = ("type",)
    numbers: ClassVar[Collection[str]] = ()
    quantities: ClassVar[Collection[str]] = ()  # those numbers that may be in the thousands
    verbatim_types: ClassVar[Collection[str]] = ()

    def __init__(self, options: ReadOptions, signals: Mapping[str, type[Signal]]) -> None:
        self.signals, self.declared = signals, declared_fields(signals, self.built_in)
        self.format = self.date_order = self.timezone = None
        if options.format is not None:
            chosen = _one_of("--format", options.format, (*self.formats, *_FORMAT_ALIASES))
            self.format = _FORMAT_ALIASES.get(chosen, chosen)
        if options.date_order is not None:
            self.date_order = _one_of("--date-order", options.date_order, ("dmy", "mdy", "ymd"))
        if options.timezone is not None:
            self.timezone = _zone("--timezone", options.timezone)
        self.first_zone = self.timezone or _zone("the default zone", options.default_timezone)
        self.given_subject = options.subject
        self.subject = "me" if options.subject is None else options.subject
        check_field("--subject", Signal, subject=self.subject)
        self.skip_bad, self.now = options.skip_bad, options.now


def check_field(flag: str, model: type[Signal], kind: str = "any", **field: object) -> None:
    try:
        parse({"type": kind, **field}, {kind: model})
    except SignalError as error:
        raise InputError(f"{flag}: {error.cause}") from None


def _one_of(flag: str, value: str, known: Collection[str]) -> str:
    if column_key(value) not in known:
        raise InputError(f"{flag}: {brief(value)} is not one of {', '.join(known)}")
    return column_key(value)


def _zone(flag: str, name: str) -> str:
    try:
        return zone_name(name)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None
