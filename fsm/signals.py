"""What every signal has, and how one is checked."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any, ClassVar, Self, get_args

from msgspec.json import decode, encode
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import SignalError, brief, nearest

STRICT = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)
FEW_FIELDS = 32


class Signal(BaseModel):
    """What every signal has."""

    model_config = STRICT

    # The field that holds the person's own words. It is stored apart from the rest.
    text_field: ClassVar[str | None] = None
    # Fields that are stored apart in the same way, but are not a person's and are not read as such.
    private_fields: ClassVar[tuple[str, ...]] = ()
    own_labels: ClassVar[tuple[str, ...]] = ()  # stored with the rest, until it is retracted
    from_person: ClassVar[bool] = True
    stored_if_none: ClassVar[Collection[str]] = ()  # since None is not their default

    type: str
    subject: f.Name = "me"
    at: f.Moment | None = None
    id: f.Name | None = None
    received_at: f.Moment | None = None

    @property
    def own_words(self) -> str | None:
        return getattr(self, self.text_field) if self.text_field else None

    @property
    def stored_words(self) -> str | None:
        """All that is stored apart, as one text. `fields_in` takes it to pieces again."""
        if len(self.private_fields) < 2:
            return getattr(self, self.private_fields[0]) if self.private_fields else self.own_words
        return encode([getattr(self, name) for name in self.private_fields]).decode()

    @classmethod
    def fields_in(cls, words: str) -> dict[str, Any]:
        """Words that are not `stored_words`, such as a mark for deleted ones, fill every field."""
        names = cls.private_fields or (cls.text_field or "text",)
        if len(names) > 1 and words.startswith(('["', "[null")):
            return {n: v for n, v in zip(names, decode(words), strict=True) if v is not None}
        return dict.fromkeys(names, words)

    def _within_size(self) -> Self:
        if len(self.model_dump_json().encode()) > f.MAX_SIGNAL_BYTES:
            raise SignalError("signal", "is over 1 MB")
        return self


def parse(raw: object, types: Mapping[str, type[Signal]]) -> Signal:
    """A typed signal from a JSON object, or a `SignalError` that names the field and the cause."""
    if type(raw) is not dict:
        if isinstance(raw, Signal):
            if isinstance(raw, types.get(raw.type, ())):
                return raw
            # The program has a class of its own for this type, which may have further fields.
            given = raw.model_fields_set
            raw = {name: v for name, v in vars(raw).items() if v is not None or name in given}
        if not isinstance(raw, Mapping):
            raise SignalError("signal", f"expected a JSON object, not {type(raw).__name__}")
    kind = raw.get("type")
    if not isinstance(kind, str):
        raise SignalError("type", 'is required, as text such as "check_in"')
    model = types.get(kind)
    if model is None:
        raise SignalError("type", f"unknown type {brief(kind)}; {nearest(kind, types)}")
    if len(raw) > FEW_FIELDS and len(raw) > len(model.model_fields):
        # Refused here because pydantic would list every stray field, however many there are.
        raise _unknown_field(model, next(k for k in raw if k not in model.model_fields))
    try:
        return model.__pydantic_validator__.validate_python(raw)  # type: ignore[no-any-return]
    except ValidationError as invalid:
        raise first_fault(model, invalid) from None


@lru_cache(maxsize=2048)
def replayable(declared: type[Signal]) -> type[Signal]:
    """A user's class, made to refuse a signal that the journal could not give back as it is."""
    fields = declared.model_fields

    class Replayable(declared):  # type: ignore[valid-type, misc]
        model_config = ConfigDict(validate_by_name=True, allow_inf_nan=False)
        stored_if_none = frozenset(n for n, each in fields.items() if each.default is not None)

        @model_validator(mode="after")
        def _reads_back(self) -> Self:
            given = {name: getattr(self, name) for name in fields}
            for name, value in given.items():
                if isinstance(value, str) and f.UNSTORABLE.search(value):
                    raise SignalError(name, "holds a NUL character or is not valid Unicode")
            again = declared.model_validate(decode(encode(given)), by_name=True)
            for name, value in given.items():
                if encode(getattr(again, name)) != encode(value):
                    raise SignalError(name, "changes if it is validated again, as a replay does")
            return self._within_size()  # type: ignore[no-any-return]

    Replayable.__name__, Replayable.__doc__ = declared.__name__, declared.__doc__
    return Replayable


def _unknown_field(model: type[BaseModel], name: object, within: str = "") -> SignalError:
    shown = str(name)[:60].encode(errors="replace").decode()
    return SignalError(within + shown, f"unknown field; {nearest(name, model.model_fields)}")


def first_fault(model: type[BaseModel], invalid: ValidationError) -> SignalError:
    errors = invalid.errors(include_input=False, include_url=False)
    # A mistyped name also shows up as a missing field; the mistyped one is the better clue.
    error = next((e for e in errors if e["type"] == "extra_forbidden"), errors[0])
    raised = error.get("ctx", {}).get("error")
    if isinstance(raised, SignalError):
        return raised
    location = error["loc"]
    if error["type"] == "extra_forbidden":
        if len(location) > 1:
            entry = get_args(model.model_fields[str(location[0])].annotation)[0]
            return _unknown_field(entry, location[-1], within=f"{location[0]}.")
        return _unknown_field(model, location[0])
    cause = f.cause_of(error)
    if len(location) > 1 and isinstance(location[1], int):
        cause = f"item {location[1] + 1}: " + " ".join([*map(str, location[2:]), cause])
    return SignalError(str(location[0]) if location else "signal", cause)
