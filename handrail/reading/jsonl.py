"""Signals as JSON: one to a line, in an array, or laid out over several lines."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from typing import Any

import msgspec

from handrail.fsm.errors import InputError, SignalError
from handrail.fsm.signals import Signal, parse
from handrail.reading.cells import column_key, number, quantity, tidy
from handrail.reading.dates import ISO_TIME, DateReader
from handrail.reading.declared import spelled, value_of
from handrail.reading.ledger import Ledger, Place
from handrail.reading.options import Choices
from handrail.reading.source import MAX_LINE, Source

# The line, the position in an array or 0, and the value or what is wrong with it.
_Value = tuple[int, int, object]

_OPENING = re.compile(r"\{|\[\s*([\[\]{\"]|\d+ ?,|null|$)")
_COMMENT = ("#", "//", "```")
_BETWEEN = re.compile(r"[\s,\ufeff]+|(#|//|```).*")
END_OF_ARRAY = object()
MAX_VALUE = 64_000_000  # a signal has a lower limit, but an agent's run may hold pictures
_TOO_LONG = "is over 64 MB"
_TOO_DEEP = "is nested too deeply"
_TWICE = "has one field twice, in different spellings"


def opens_json(line: str) -> bool:
    return _OPENING.match(line) is not None


def starts_as_json(source: Source) -> bool:
    """Whether JSON comes before anything that could be a row of a table."""
    for line in source.head:
        if opens_json(line):
            return True
        if not line.startswith(_COMMENT) and re.search("[,;\t]", line):
            break
    return False


def read_json(
    source: Source,
    file: int,
    choices: Choices,
    ledger: Ledger,
    takes: Callable[[Place, object], bool] = lambda _place, _value: False,
) -> None:
    """A value that `takes` has dealt with is not read as a signal."""
    dates = DateReader(source.name, choices.date_order, lambda: _times(source, choices))
    top = takewhile(_is_title, source.head)
    if any(map(opens_json, source.head)) and not all(line.startswith(_COMMENT) for line in top):
        ledger.files[file][1].warnings.append("the text above the first signal was left out")
    for line, item, value in _values(source):
        place = Place(file, line, item)
        try:
            if isinstance(value, SignalError):
                raise value
            if not takes(place, value) and value is not END_OF_ARRAY:
                ledger.use(place, signal_of(value, choices, dates))
        except SignalError as fault:
            ledger.reject(place, fault)


def signal_of(value: object, choices: Choices, dates: DateReader) -> Signal:
    if isinstance(value, dict):
        rest, own = _apart(value, choices) if choices.declared else (value, {})
        value = _tidied(rest, choices, dates) | own
        if value.get("subject") is None:
            value["subject"] = choices.subject
    return parse(value, choices.signals)


def _apart(raw: dict[str, Any], choices: Choices) -> tuple[dict[str, Any], dict[str, Any]]:
    """The built-in fields, and then those that go by a machine's declaration and not by name."""
    type_key = spelled("type", raw)
    given = raw[type_key] if type_key else None
    kind = spelled(given, choices.signals) if isinstance(given, str) else None
    if kind is None or kind not in choices.declared:
        return raw, {}
    declared = choices.declared[kind]
    rest: dict[str, Any] = {}
    own: dict[str, Any] = {"type": kind}
    for name, value in raw.items():
        key = spelled(name, choices.signals[kind].model_fields)
        if key is None or key not in declared:
            rest[name] = value
        elif key in own:
            raise SignalError("signal", _TWICE)
        else:
            own[key] = value_of(key, declared[key], value) if isinstance(value, str) else value
    return rest, own


def _tidied(raw: dict[str, Any], choices: Choices, dates: DateReader) -> dict[str, Any]:
    # A signal with an id may be stored already, so its names and words stay exactly as they are.
    verbatim = "id" in raw
    of_agent = raw.get("type") in choices.verbatim_types
    fields = {}
    for name, value in raw.items():
        key = name if name.islower() and name.isidentifier() else column_key(name)
        if key in fields:
            raise SignalError("signal", _TWICE)
        if isinstance(value, list) and key in choices.keywords:
            value = [column_key(item) if isinstance(item, str) else item for item in value]
        elif not isinstance(value, str):
            pass
        elif key in choices.keywords:
            value = value if value.islower() and value.isidentifier() else column_key(value)
        elif key in choices.times:
            value = value if ISO_TIME.fullmatch(value) else dates.moment(key, tidy(value))
        elif key in choices.numbers:
            amount = quantity(key, value) if key in choices.quantities else number(value)
            value = tidy(value) if amount is None else amount
        elif not verbatim and not (of_agent and key != "subject"):
            value = tidy(value)
        fields[key] = value
    return fields


def _times(source: Source, choices: Choices) -> Iterator[str]:
    for _, _, value in _values(source):
        if not isinstance(value, dict):
            continue
        with suppress(SignalError):  # reading the row reports it
            for name, text in _apart(value, choices)[0].items():
                if isinstance(text, str) and column_key(name) in choices.times:
                    yield text


def _is_title(line: str) -> bool:
    """A line with braces in it is more likely the broken end of a signal."""
    return line.startswith(_COMMENT) or not (opens_json(line) or "{" in line or "}" in line)


def _values(source: Source) -> Iterator[_Value]:
    body = [line for line in source.head if not _is_title(line)]
    if not body:
        return _by_line(source, titles=False)
    is_array = body[0].startswith("[") and opens_json(body[0])
    is_laid_out = "}" not in body[0] and (
        body[0].endswith("[") or any(line.startswith('"') for line in source.head)
    )
    if is_array or is_laid_out or _spans_lines(next(source.chunks())):
        return _by_value(source)
    return _by_line(source, titles=True)


def _spans_lines(text: str) -> bool:
    """Whether the first object is sound, as far as the text goes, past the end of its line."""
    start = end = max(0, text.find("{"))
    try:
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (ValueError, RecursionError) as error:
        if len(text) == MAX_LINE and _is_cut_short(error, text):
            end = getattr(error, "pos", start)
    return text.find("\n", start, end) >= 0


def _is_cut_short(error: Exception, text: str) -> bool:
    return isinstance(error, json.JSONDecodeError) and (
        error.msg.startswith("Unterminated") or error.pos > len(text) - 16
    )


def _by_line(source: Source, titles: bool) -> Iterator[_Value]:
    decode = msgspec.json.Decoder().decode
    for line, text in enumerate(source.lines_up_to(MAX_VALUE), 1):
        if text is None:
            yield line, 0, SignalError("signal", _TOO_LONG)
            continue
        text = text.strip().removesuffix(",")
        if not text or text.startswith(_COMMENT) or (titles and _is_title(text)):
            continue
        titles = False
        try:
            value = decode(text)
        except (ValueError, RecursionError, msgspec.MsgspecError):
            value = _second_opinion(text)
        yield line, 0, value


def _second_opinion(text: str) -> object:
    """The standard parser says where the fault is, and lets NaN through to be named by field."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        return SignalError("signal", _cause(error))


def _cause(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        return f"is not valid JSON ({error.msg.removesuffix(' at')} at column {error.colno})"
    return _TOO_DEEP if isinstance(error, RecursionError) else "holds a number that is too long"


def _by_value(source: Source) -> Iterator[_Value]:
    """Reads through a window, as an array may be one line of any length. After a fault in the
    syntax there is no telling where the next value starts, so that ends the reading."""
    decode = json.JSONDecoder().raw_decode
    chunks = source.chunks()
    text, position, line, item = "", 0, 1, 0
    started = in_array = ended = False
    window = MAX_LINE
    while True:
        while not ended and len(text) - position <= window:
            chunk = "".join(islice(chunks, window // MAX_LINE))
            text, position, ended = text[position:] + chunk, 0, not chunk
        if position == len(text):
            break
        end = position + 1
        if gap := _BETWEEN.match(text, position):
            end = gap.end()
        elif not started and _is_title(title := text[position : position + 200].split("\n")[0]):
            end = position + len(title)
        elif text[position] == ("]" if in_array else "["):
            started, in_array = True, not in_array
            if not in_array:
                yield line, 0, END_OF_ARRAY
        else:
            started = True
            try:
                value, end = decode(text, position)
            except (ValueError, RecursionError) as error:
                if ended or not _is_cut_short(error, text):
                    raise _broken(source, error, text, position, line) from None
                if (window := window * 8) > MAX_VALUE:
                    raise source.error(line, f"a value {_TOO_LONG}") from None
                continue
            item, window = item + 1, MAX_LINE
            yield line, item if in_array else 0, value
        line += text.count("\n", position, end)
        position = end
    if in_array:
        raise source.error(line, "the array is never closed; the file may be cut short")


def _broken(source: Source, error: Exception, text: str, start: int, line: int) -> InputError:
    if isinstance(error, json.JSONDecodeError):
        line += text.count("\n", start, error.pos)
        return source.error(line, f"is not valid JSON ({error.msg.removesuffix(' at')})")
    return source.error(line, _cause(error))
