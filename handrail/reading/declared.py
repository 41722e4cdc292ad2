"""The signals and fields that users' machines declare, as files spell them."""

from collections.abc import Collection, Mapping

from handrail.fsm.signals import Signal
from handrail.fsm.values import Type, types_of_model
from handrail.reading.cells import column_key, quantity, tidy


def declared_fields(
    signals: Mapping[str, type[Signal]], built_in: Mapping[str, type[Signal]]
) -> dict[str, dict[str, Type]]:
    """For each signal that a machine declares or adds to, the fields that it brings."""
    return {
        name: types_of_model(model, without=built_in.get(name, Signal).model_fields)
        for name, model in signals.items()
        if model is not built_in.get(name)
    }


def spelled(text: str, known: Collection[str]) -> str | None:
    """The one known name that this is, letter case and stray spaces aside."""
    if text in known:
        return text
    matches = [name for name in known if column_key(name) == column_key(text)]
    return matches[0] if len(matches) == 1 else None


def value_of(name: str, field: Type, text: str) -> object:
    """A free label stays exactly as it is, since a guard may compare it."""
    if field.kind == "label":
        return spelled(text, field.labels or ()) or text
    text = tidy(text)
    if field.kind == "bool" or (field.kind == "decimal" and "," not in text):
        return text
    return text if (amount := quantity(name, text)) is None else amount
