"""`verify`, `explain`, `check`, `diagram` and `compare`, for any program."""

from pkgutil import resolve_name
from typing import Any, TypeVar

T = TypeVar("T")


def extended(general: T, program: Any) -> T:
    """The program's own version of a class or a function, if it has one. Only then is it loaded.

    A program's `review` names a module, whose `EXTENDS` says by name where each such version is.
    """
    known = resolve_name(program.review).EXTENDS if program.review else {}
    place = known.get(general.__name__)  # type: ignore[attr-defined]
    return resolve_name(place) if place else general
