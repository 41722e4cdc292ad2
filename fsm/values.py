"""The values that a machine declares: its params, its data, and its signals' fields."""

import keyword
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

import msgspec
import msgspec.inspect
from msgspec.inspect import AnyType
from pydantic import AwareDatetime, BaseModel, Field, create_model

from handrail.fsm import fields as f
from handrail.fsm.errors import Mistakes, brief
from handrail.fsm.signals import Signal

LONGEST_NAME = 64
MOST_LISTED = 100
_NAME = re.compile(rf"[A-Za-z][A-Za-z0-9_]{{0,{LONGEST_NAME - 1}}}")
_ID = re.compile(rf"[\w.-]{{1,{f.MAX_NAME}}}")

Kind = Literal["number", "integer", "decimal", "time", "bool", "label", "list"]
FieldSpec = str | list[str] | tuple[str, ...]  # as in a file: "number?", or the labels allowed

_ANNOTATIONS: dict[str, Any] = {
    "number": f.Number,
    "integer": f.Integer,
    "decimal": f.Exact,
    "time": f.Instant,
    "bool": bool,
    "label": f.Label,
}
_KINDS: dict[Any, Kind] = {float: "number", int: "integer", bool: "bool", str: "label"}
_KINDS |= {Decimal: "decimal", datetime: "time", AwareDatetime: "time"}
_DECIMAL = re.compile(r"[+-]?[0-9]{1,28}(\.[0-9]{1,34})?([eE][+-][0-9]{1,2})?")
NO_TIME = {"time": ""}


class Type(NamedTuple):
    kind: Kind
    optional: bool = False
    labels: tuple[str, ...] | None = None  # all that a label, or a list's items, can be


def is_name(name: object) -> bool:
    return isinstance(name, str) and bool(_NAME.fullmatch(name))


def check_name(name: object, place: str, mistakes: Mistakes) -> bool:
    if not is_name(name):
        rule = f"up to {LONGEST_NAME} letters, digits and underscores, starting with a letter"
        mistakes.add(place, f"{brief(name)} cannot be a name; use {rule}")
    return is_name(name)


def check_id(name: object, place: str, mistakes: Mistakes) -> bool:
    """A name that comes from SCXML."""
    if not (fits := isinstance(name, str) and bool(_ID.fullmatch(name))):
        rule = f"up to {f.MAX_NAME} letters, digits, underscores, dots and hyphens"
        mistakes.add(place, f"{brief(name)} cannot be a name; use {rule}")
    return fits


def check_variable(name: object, place: str, mistakes: Mistakes) -> bool:
    """A name that an expression must be able to spell."""
    if isinstance(name, str) and keyword.iskeyword(name):
        mistakes.add(place, f"{name!r} is a reserved word; choose another name")
        return False
    return check_name(name, place, mistakes)


def exactly(number: Any) -> Decimal:
    """A float stands for its shortest spelling, which is what a person wrote."""
    return Decimal(str(number))


def unspelt(value: Any) -> Any:
    """The decimal or the time that a text spells, if it spells one."""
    if isinstance(value, str) and _DECIMAL.fullmatch(value):
        return Decimal(value)
    with suppress(ValueError):
        return f.in_utc(f.parse_moment(value))
    return value


def native(value: Any) -> Any:
    """A declared value as a machine holds it. A file writes `{ decimal = "0" }`, and so a time."""
    if isinstance(value, Mapping) and len(value) == 1:
        [(kind, text)] = value.items()
        found = unspelt(str(text)) if isinstance(text, str | int | float) else None
        if kind in ("decimal", "time") and _KINDS.get(type(found)) == kind:
            return found
    if isinstance(value, datetime):
        return f.in_utc(value)
    return tuple(value) if isinstance(value, list) else value


def declared(value: Any) -> Any:
    """The other way round."""
    is_spelt = isinstance(value, Decimal | datetime)
    return {_KINDS[type(value)]: msgspec.to_builtins(value)} if is_spelt else value


def types_within(fields: Mapping[str, Any]) -> Iterator[list[str | int]]:
    """For each decimal and time, which JSON makes texts of, its kind and the keys that reach it."""
    plain = msgspec.to_builtins(fields, builtin_types=(Decimal, datetime), str_keys=True)
    waiting: list[tuple[list[str | int], Any]] = [([], plain)]
    while waiting:
        keys, value = waiting.pop()
        if isinstance(value, Decimal | datetime):
            yield ["decimal" if isinstance(value, Decimal) else "time", *keys]
        elif isinstance(value, dict | list | tuple):
            parts = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [([*keys, key], part) for key, part in parts]


def type_of_value(value: object) -> Type | None:
    """The type that a param or an initial value gives. None if it is not one that can be kept."""
    if isinstance(value := native(value), datetime) or value == NO_TIME:
        return Type("time")
    if isinstance(value, Decimal):
        fits = value.is_finite() and len(value.as_tuple().digits) <= 28 and value.adjusted() < 28
        return Type("decimal") if fits else None
    if isinstance(value, list | tuple):
        if len(value) > MOST_LISTED or any(isinstance(item, list | tuple) for item in value):
            return None
        kinds = {found.kind if (found := type_of_value(item)) else None for item in value}
        return Type("list") if kinds <= {"label"} or kinds <= {"number", "integer"} else None
    if isinstance(value, str):
        return Type("label") if len(value) <= f.MAX_NAME and "\0" not in value else None
    if isinstance(value, bool):
        return Type("bool")
    if isinstance(value, int):
        return Type("integer") if abs(value) <= f.MAX_INTEGER else None
    return Type("number") if isinstance(value, float) and math.isfinite(value) else None


def like(usual: Any, value: Any) -> Any:
    """`value`, if it can stand in for a declared one; otherwise None."""
    wanted, value = type_of_value(usual), native(value)
    if wanted in (Type("decimal"), Type("time")) and isinstance(value, str | int | float):
        value = unspelt(str(value))
    given = type_of_value(value)
    if wanted == Type("number") and given == Type("integer"):
        return float(value)
    if wanted != given or wanted != Type("list"):
        return value if wanted == given else None
    return tuple(value) if type_of_value([*usual[:1], *value[:1]]) else None


def check_values(values: Mapping[str, Any], place: str, mistakes: Mistakes) -> dict[str, Any]:
    """Those of the params, or of the initial values, that are sound."""
    sound = {}
    for name, value in values.items():
        if type_of_value(value) is None:
            mistakes.add(
                f"{place}.{name}",
                f"must be a number, true or false, a text of up to {f.MAX_NAME} characters, "
                f"a list of up to {MOST_LISTED} numbers or texts, "
                'or else like { decimal = "0.50" } or { time = "2030-01-31T09:00Z" }',
            )
        elif check_variable(name, place, mistakes):
            sound[name] = None if value == NO_TIME else native(value)
    return sound


def struct_of(name: str, values: Mapping[str, Any]) -> type:
    """A class for data that is given as initial values."""
    return msgspec.defstruct(name, [(key, _annotation(each), each) for key, each in values.items()])


def _annotation(value: object) -> Any:
    if isinstance(value, tuple):
        return tuple[int | float | str, ...]
    return datetime | None if value is None or isinstance(value, datetime) else type(value)


def untyped_fields(data: type) -> list[str]:
    """Those that hold `Any` somewhere, as a bare `list` does. Only a type says how to read back."""
    seen: set[int] = set()

    def is_untyped(part: object) -> bool:
        if isinstance(part, tuple):
            return any(map(is_untyped, part))
        if not isinstance(part, msgspec.inspect.Type | msgspec.inspect.Field) or id(part) in seen:
            return False
        if hasattr(part, "fields"):
            seen.add(id(part))
        return isinstance(part, AnyType) or is_untyped(msgspec.structs.astuple(part))

    fields = getattr(msgspec.inspect.type_info(data), "fields", ())
    return [field.name for field in fields if is_untyped(field)]


def type_of_spec(spec: object, place: str, mistakes: Mistakes) -> Type | None:
    if isinstance(spec, list | tuple):
        if spec and type_of_value(spec) and isinstance(spec[0], str):
            return Type("label", labels=tuple(dict.fromkeys(spec)))
        mistakes.add(place, f"must list from 1 to {MOST_LISTED} short texts")
    elif isinstance(spec, str) and (kind := spec.removesuffix("?")) in _ANNOTATIONS:
        return Type(kind, optional=spec.endswith("?"))  # type: ignore[arg-type]
    else:
        mistakes.unknown(place, "type", spec, _ANNOTATIONS)
    return None


def type_of_annotation(annotation: Any) -> Type | None:
    """What an expression can make of a pydantic field. None if it cannot use it."""
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_of_annotation(parts[0])
    if origin in (Union, UnionType):
        given = [part for part in parts if part is not NoneType]
        found = type_of_annotation(given[0]) if len(given) == 1 else None
        return found and found._replace(optional=True)
    if origin is Literal:
        return Type("label", labels=parts) if all(isinstance(p, str) for p in parts) else None
    if origin in (list, tuple):
        item = type_of_annotation(parts[0])
        return item and Type("list", labels=item.labels)
    if isinstance(annotation, type) and issubclass(annotation, str) and annotation is not str:
        return Type("label", labels=tuple(map(str, annotation)))  # type: ignore[call-overload]
    return Type(_KINDS[annotation]) if annotation in _KINDS else None


def types_of_model(model: type[BaseModel], without: Iterable[str | None] = ()) -> dict[str, Type]:
    hidden = set(without)
    return {
        name: found
        for name, field in model.model_fields.items()
        if name not in hidden and (found := type_of_annotation(field.annotation))
    }


def visible_fields(model: type[Signal]) -> dict[str, Type]:
    """A person's own words are not among them: they may be deleted, and a step must repeat."""
    return types_of_model(model, (*Signal.model_fields, model.text_field, *model.private_fields))


@lru_cache(maxsize=2048)  # a change of params or of one machine builds the whole program anew
def signal_model(name: str, base: type[Signal], *fields: tuple[str, Type]) -> type[Signal]:
    """`base`, with this type and those of the fields that it lacks."""
    declared: dict[str, Any] = {"type": (Literal[name], name)}
    for key, found in fields:
        if key not in base.model_fields:
            annotation = Literal[found.labels] if found.labels else _ANNOTATIONS[found.kind]
            declared[key] = (annotation | None, None) if found.optional else (annotation, Field())
    title = base.__name__ if base is not Signal else f"Signal_{name}"
    model: type[Signal] = create_model(title, __base__=base, __doc__=base.__doc__, **declared)
    return model


def signal_fields(
    signals: Mapping[str, Mapping[str, FieldSpec]],
    place: str,
    mistakes: Mistakes,
    check_name: Callable[[object, str, Mistakes], bool] = check_name,
) -> dict[str, dict[str, Type]]:
    """The signals that a file declares, without those parts that are mistaken."""
    declared: dict[str, dict[str, Type]] = {}
    for name, fields in signals.items():
        if check_name(name, place, mistakes):
            declared[name] = {}
            for key, spec in fields.items():
                where = f"{place}.{name}.{key}"
                if hasattr(Signal, str(key)) or key in Signal.model_fields or key[:6] == "model_":
                    mistakes.add(where, f"every signal has a use for {key!r}; choose another name")
                elif check_variable(key, where, mistakes) and (
                    found := type_of_spec(spec, where, mistakes)
                ):
                    declared[name][key] = found
    return declared


def class_fields(model: type[Signal], place: str, mistakes: Mistakes) -> dict[str, Type]:
    fields = {key: found for key, found in visible_fields(model).items() if found.kind != "list"}
    for key in model.model_fields.keys() - Signal.model_fields.keys() - fields.keys():
        cause = "must be a float, int, Decimal, datetime, bool, str or Literal"
        mistakes.add(f"{place}.{key}", cause)
    return {
        key: found._replace(optional=not model.model_fields[key].is_required())
        for key, found in fields.items()
    }
