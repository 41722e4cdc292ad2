"""Every error that Handrail raises on purpose. No message repeats what a person wrote."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

MOST_CHOICES = 14

# What people who know other libraries write. No likeness of spelling would lead to ours.
_OUR_WORD_FOR = {
    **dict.fromkeys(("guard", "cond", "condition", "when"), "if"),
    **dict.fromkeys(("target", "dest", "next", "goto"), "to"),
    **dict.fromkeys(("action", "actions", "emit", "say", "activate", "snapshot"), "do"),
    **dict.fromkeys(("str", "string", "text"), "label"),
    **dict.fromkeys(("float", "double"), "number"),
    **dict.fromkeys(("date", "datetime", "timestamp"), "time"),
}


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


class MachineError(InputError):
    """A machine's definition was refused. `mistakes` has a line for each, with its place."""

    def __init__(self, mistakes: list[str]) -> None:
        super().__init__(mistakes)
        self.mistakes = mistakes

    def __str__(self) -> str:
        return "\n".join(self.mistakes)


class MachineFailedError(SignalError):
    """A machine could not finish a step, which was therefore refused. `field` is its name."""


class MachineMissingError(MachineFailedError):
    """The step needs a Python machine that this process was not given."""


class GiveUp(HandrailError):
    """Raised by a job or a handler, so that it is not tried again."""


class UnknownSubjectError(HandrailError, LookupError):
    """The store holds nothing about this subject."""


class StoreError(HandrailError):
    """The database could not be opened, read or written."""


class BusyError(StoreError):
    """The database is locked or out of reach, or too much is waiting. Try again shortly."""


@contextmanager
def writing(path: object, aim: str = "written") -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: cannot be {aim}: {error.strerror}") from None


@contextmanager
def extra(name: str, what: str) -> Iterator[None]:
    """Around the imports that need one of the package's extras."""
    try:
        yield
    except ImportError as missing:
        if (missing.name or "").startswith("handrail"):
            raise
        raise InputError(f'{what} needs an extra: pip install ".[{name}]"') from None


def escaped(line: str) -> str:
    """A place is made of keys from a file, which could hold a terminal's escapes."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def nearest(word: object, known: Iterable[str]) -> str:
    """A hint that names the known word close to a mistyped one, or else the few that there are."""
    spelling = {name.lower(): name for name in known}
    if matches := get_close_matches(str(word)[:64].lower(), spelling, n=1, cutoff=0.6):
        return f"did you mean {spelling[matches[0]]!r}?"
    if len(spelling) > MOST_CHOICES:
        return "none is spelt like that"
    choices = ", ".join(spelling.values())
    return f"the choices are {choices}" if choices else "none is expected here"


def is_near(word: object, known: Iterable[str]) -> bool:
    """Whether it could be a slip of the hand, and not some other word."""
    return bool(get_close_matches(str(word)[:64].lower(), list(map(str.lower, known)), 1, 0.7))


def brief(value: object) -> str:
    """A name, quoted and cut to a length that suits an error message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


class Mistakes:
    """Gathers what is wrong with definitions, so that their author sees it all at once."""

    MOST_LISTED = 50

    def __init__(self) -> None:
        self.found: dict[str, None] = {}

    def add(self, place: str, cause: str) -> None:
        self.found[escaped(f"{place}: {cause}")] = None
        if len(self.found) >= self.MOST_LISTED:
            raise MachineError([*self.found, "there may be more; mend these first"])

    def unknown(self, place: str, what: str, name: object, known: Iterable[str]) -> None:
        names, ours = list(known), _OUR_WORD_FOR.get(str(name))
        meant = ours if what in ("key", "type") and ours in names else name
        self.add(place, f"unknown {what} {brief(name)}; {nearest(meant, names)}")

    def refuse(self) -> None:
        if self.found:
            raise MachineError(list(self.found))
