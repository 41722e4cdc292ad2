"""Every error that Handrail raises on purpose. No message repeats what a person wrote."""

from collections.abc import Iterable
from difflib import get_close_matches


class HandrailError(Exception):
    """The base of all of Handrail's errors."""


class InputError(HandrailError, ValueError):
    """A signal, file, profile or argument was refused. Nothing was stored."""


class SignalError(InputError):
    """A signal was refused; `field` names the part at fault."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(field, cause)
        self.field = field
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.field}: {self.cause}"


class ProfileError(InputError):
    """A profile could not be read or is not valid."""


class UnknownSubjectError(HandrailError, LookupError):
    """The store holds nothing about this subject."""


class StoreError(HandrailError):
    """The database could not be opened, read or written."""


class BusyError(StoreError):
    """The database is locked or out of reach, or too much is waiting. Try again shortly."""


def nearest(word: object, known: Iterable[str]) -> str:
    """A hint that names the known word closest to a mistyped one."""
    matches = get_close_matches(str(word)[:64].lower(), list(known), n=1, cutoff=0.0)
    return f"did you mean {matches[0]!r}?" if matches else "none is expected here"


def brief(value: object) -> str:
    """A name, quoted and cut to a length that suits an error message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")
