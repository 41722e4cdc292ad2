"""One condition on one field, such as `tags lacks pressure`: reading it, and testing it."""

import operator
import re
from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from handrail.checks.scenarios.lines import Saved, Tokens, Value, Word, listed
from handrail.checks.scenarios.timeline import StoryClock
from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.values import exactly, unspelt

_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_MEMBERSHIP = ("has", "has any", "lacks", "within")
_NUMBER = re.compile(r"-?[0-9]{1,28}(\.[0-9]{1,40})?(e[-+]?[0-9]{1,2})?")
_POSITION = re.compile(r"[1-9][0-9]{0,5}")
_ISO_TIME = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+(Z|[+-][0-9:]+)")
_UNTYPED = ("json", "any")
_LEEWAY = Decimal("0.000001")
_FLAGS = {"true": True, "false": False}


class Shape(NamedTuple):
    """What a field can hold. `any` is a declared field whose type is not known."""

    kind: Literal["text", "number", "flag", "time", "json", "any", "record"]
    many: bool = False
    names: Collection[str] | None = None
    fields: Mapping[str, "Shape"] = {}
    is_open: bool = False  # Python code may add to its names or its fields
    parents: Collection[str] = ()  # for an innermost state, those that it never is


TEXT, NUMBER, FLAG, TIME = Shape("text"), Shape("number"), Shape("flag"), Shape("time")


class FieldTest(NamedTuple):
    path: tuple[str, ...]
    test: str
    value: Any
    free_form: bool  # inside JSON, whose names nothing declares
    undeclared: tuple[str, ...] = ()  # names that only Python code could give

    def holds(self, record: Mapping[str, Any], saved: Mapping[str, Any]) -> bool:
        actual, wanted = value_at(record, self.path), filled_in(self.value, saved)
        actual = _like(actual, wanted)
        if self.test in ("=", "!="):
            return _same(actual, wanted) == (self.test == "=")
        if self.test in _ORDER:
            timed = isinstance(actual, datetime) and isinstance(wanted, datetime)
            if _is_number(actual) and _is_number(wanted):
                return _ORDER[self.test](exactly(actual), wanted)
            return timed and _ORDER[self.test](actual, wanted)
        if self.test == "within":
            return all(_contains(wanted, member) for member in members(actual))
        found = [_contains(actual, member) for member in wanted]
        return all(found) if self.test == "has" else any(found) == (self.test == "has any")


def filled_in(value: Any, saved: Mapping[str, Any]) -> Any:
    if isinstance(value, Saved):
        return saved[value.name]
    return [filled_in(each, saved) for each in value] if isinstance(value, list) else value


def value_at(value: Any, path: tuple[str, ...]) -> Any:
    for position, name in enumerate(path):
        if isinstance(value, Mapping):
            value = value.get(name)
        elif not isinstance(value, list | tuple):
            return None
        elif name == "count":
            value = len(value)
        elif _POSITION.fullmatch(name):
            value = value[int(name) - 1] if int(name) <= len(value) else None
        else:
            return [value_at(each, path[position:]) for each in value]
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | Decimal) and not isinstance(value, bool)


def _like(actual: Any, wanted: Any) -> Any:
    """An effect spells its decimals and times as texts."""
    if isinstance(actual, tuple):
        return list(actual)
    spelt = isinstance(actual, str) and (_is_number(wanted) or isinstance(wanted, datetime))
    return unspelt(actual) if spelt else actual


def _as_time(value: Any) -> Any:
    try:
        is_time = isinstance(value, str) and _ISO_TIME.fullmatch(value)
        return datetime.fromisoformat(value) if is_time else value
    except ValueError:
        return value


def _same(actual: Any, wanted: Any) -> bool:
    if isinstance(actual, list) and isinstance(wanted, list):
        return len(actual) == len(wanted) and all(map(_same, actual, wanted))
    if _is_number(actual) or _is_number(wanted):
        both = _is_number(actual) and _is_number(wanted)
        leeway = 0 if isinstance(actual, Decimal) else _LEEWAY
        return both and abs(exactly(actual) - wanted) <= leeway
    return bool(_as_time(actual) == _as_time(wanted))


def _contains(whole: Any, part: Any) -> bool:
    if isinstance(whole, str):
        # Whole words, so that "3" is not found in "30", nor "now" in "know".
        words = f"{part:g}" if _is_number(part) else str(part)
        stem = words.removesuffix("*")
        pattern = r"(?<!\w)" + re.escape(stem) + (r"(?!\w)" if stem == words else "")
        return re.search(pattern, whole, re.IGNORECASE) is not None
    return isinstance(whole, list | Mapping) and any(_same(each, part) for each in whole)


def members(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def read_condition(words: Tokens, record: Shape, timeline: StoryClock) -> FieldTest:
    name = words.word("a condition, as in FIELD=VALUE")
    path = tuple(name.split("."))
    shape, undeclared = _shape_at(record, path)
    try:
        test = _read_test(words, shape)
        value = _wanted(words.value(), test, shape, timeline)
    except InputError as error:
        raise InputError(f"{name[:60]}: {error}") from None
    if shape.is_open:
        undeclared += [n for n in members(value) if type(n) is str and n not in (shape.names or ())]
    return FieldTest(path, test, value, shape.kind == "json", tuple(undeclared))


def _wanted(given: Value, test: str, shape: Shape, timeline: StoryClock) -> Any:
    is_list = isinstance(given, list)
    if test not in _MEMBERSHIP and is_list != shape.many and shape.kind not in _UNTYPED:
        raise InputError(
            "is a list: use `has`, or give all of it, as in =[a, b]"
            if shape.many
            else "holds one value: use `within` for a choice of several"
        )
    values = [_literal(each, shape, timeline) for each in listed(given)]
    if test in _MEMBERSHIP and (not values or "" in values or "*" in values):
        raise InputError(f"`{test}` needs something to look for")
    if test in _ORDER and (is_list or not isinstance(values[0], Decimal | datetime)):
        raise InputError(f"{test} needs a number or a time")
    return values if is_list or test in _MEMBERSHIP else values[0]


def _shape_at(shape: Shape, path: tuple[str, ...]) -> tuple[Shape, list[str]]:
    """Also gives the name on the way, if any, that only Python code could give."""
    undeclared = []
    for name in path:
        if (name and shape.kind in _UNTYPED) or (shape.many and _POSITION.fullmatch(name)):
            shape = shape._replace(many=False)
        elif shape.many and name == "count":
            shape = NUMBER
        elif name in shape.fields:
            inner = shape.fields[name]
            shape = inner._replace(many=inner.many or shape.many)
        elif name and shape.is_open and shape.kind == "record":
            shape, undeclared = Shape("any", many=shape.many), [name]
        else:
            known = [*shape.fields, *["count"] * shape.many]
            raise InputError(f"unknown field {brief(name)}; {nearest(name, known)}")
    return shape, undeclared


def _read_test(words: Tokens, shape: Shape) -> str:
    tests = ("=", "!=", *_ORDER, "has any", "has", "lacks", "within")
    test = next((test for test in tests if words.skip(*test.split())), None)
    if test is None:
        raise InputError(f"expected one of {', '.join(tests)} after the field")
    is_prose = shape.kind == "text" and shape.names is None
    if test in _ORDER and (shape.many or shape.kind not in ("number", "time", *_UNTYPED)):
        raise InputError(f"{test} is for a number or a time; a list has .count")
    if test.startswith(("has", "lacks")) and not (shape.many or is_prose or shape.kind in _UNTYPED):
        raise InputError(f"holds one value, so use = or != in place of `{test}`")
    return test


def _literal(word: Word | Saved, shape: Shape, timeline: StoryClock) -> Any:
    if isinstance(word, Saved):
        return word
    bare = "" if word.quoted else word.text.lower()
    if bare in ("none", "null"):
        return None
    if shape.kind in ("flag", *_UNTYPED) and bare in _FLAGS:
        return _FLAGS[bare]
    number = word.text if shape.kind == "number" else bare  # a decimal may be in quotes
    if shape.kind in ("number", *_UNTYPED) and _NUMBER.fullmatch(number.lower()):
        return Decimal(number)
    if shape.kind == "time":
        return utc(timeline.moment_in(word.text))
    if shape.kind not in ("text", *_UNTYPED):
        wanted = {"number": "a number", "flag": "true or false", "record": "one of its fields"}
        raise InputError(f"expected {wanted[shape.kind]}")
    if word.text in shape.parents:
        hint = f"with `expect machine`, use `states has {word.text}`"
        raise InputError(f"is an innermost state, and {word.text} holds others; {hint}")
    if shape.names is not None and word.text not in shape.names and not shape.is_open:
        raise InputError(f"unknown name {brief(word.text)}; {nearest(word.text, shape.names)}")
    return word.text
