"""What every signal has, and how one is checked."""

from collections.abc import Mapping
from typing import ClassVar, Self, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from handrail.fsm import fields as f
from handrail.fsm.errors import SignalError, brief, nearest

STRICT = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)


class Signal(BaseModel):
    """What every signal has."""

    model_config = STRICT

    # The field that holds the person's own words. It is stored apart from the rest.
    text_field: ClassVar[str | None] = None
    from_person: ClassVar[bool] = True

    type: str
    subject: f.Name = "me"
    at: f.Moment | None = None
    id: f.Name | None = None
    received_at: f.Moment | None = None

    @property
    def own_words(self) -> str | None:
        return getattr(self, self.text_field) if self.text_field else None

    def _within_size(self) -> Self:
        if len(self.model_dump_json().encode()) > f.MAX_SIGNAL_BYTES:
            raise SignalError("signal", "is over 1 MB")
        return self


def parse(raw: object, types: Mapping[str, type[Signal]]) -> Signal:
    """A typed signal from a JSON object, or a `SignalError` that names the field and the cause."""
    if type(raw) is not dict and isinstance(raw, Signal):
        if isinstance(raw, types.get(raw.type, ())):
            return raw
        raw = raw.model_dump(exclude_none=True)  # machines have added fields to its type
    if not isinstance(raw, dict | Mapping):
        raise SignalError("signal", f"expected a JSON object, not {type(raw).__name__}")
    kind = raw.get("type")
    if not isinstance(kind, str):
        raise SignalError("type", 'is required, as text such as "check_in"')
    model = types.get(kind)
    if model is None:
        raise SignalError("type", f"unknown type {brief(kind)}; {nearest(kind, types)}")
    if len(raw) > len(model.__pydantic_fields__):
        # Refused here because pydantic would list every stray field, however many there are.
        raise _unknown_field(model, next(k for k in raw if k not in model.model_fields))
    try:
        return model.model_validate(raw)
    except ValidationError as invalid:
        raise _first_fault(model, invalid) from None


def _unknown_field(model: type[BaseModel], name: object, within: str = "") -> SignalError:
    shown = str(name)[:60].encode(errors="replace").decode()
    return SignalError(within + shown, f"unknown field; {nearest(name, model.model_fields)}")


def _first_fault(model: type[Signal], invalid: ValidationError) -> SignalError:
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
