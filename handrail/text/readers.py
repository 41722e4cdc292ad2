"""Chooses the reader that a profile names."""

from handrail.fsm.errors import InputError, brief, nearest
from handrail.text.phrases import read_phrases
from handrail.text.verdict import TextReader

_KINDS = ("phrases", "model")


def make_reader(kind: str, model_path: str | None = None) -> TextReader:
    """The reader for a profile's `text_reader` and `text_model_path`. Loads nothing yet."""
    if kind not in _KINDS:
        raise InputError(f"text_reader: {brief(kind)} is unknown; {nearest(kind, _KINDS)}")
    if kind == "model":
        raise InputError("text_reader: the model reader is not available yet")
    return read_phrases
