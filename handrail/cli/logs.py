"""The library's warnings as sentences, for a command that a person runs."""

from collections.abc import Callable, Iterable, Iterator, MutableMapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn

from handrail.cli.terminal import warn

Logged = MutableMapping[str, Any]


def warn_of_missing(machines: Iterable[str]) -> None:
    for name in sorted(machines):
        warn(
            f"warning: the machine {name} is written in Python and was not given, so steps that "
            "need it are refused; add --machine module:name"
        )


def as_sentences() -> AbstractContextManager[None]:
    return _given_to(_say)


def silenced() -> AbstractContextManager[None]:
    return _given_to(lambda _logged: None)


def _say(logged: Logged) -> None:
    event = logged.pop("event")
    if event == "python_machines_missing":
        warn_of_missing(logged["machines"])
    elif event == "timer_parked" and "machine" in logged:
        warn(f"warning: a timer of the machine {logged['machine']} could not fire, so it waits")
    else:
        details = "".join(f"; {name}: {value}" for name, value in logged.items())
        warn(f"warning: {event.replace('_', ' ')}{details}")


@contextmanager
def _given_to(show: Callable[[Logged], None]) -> Iterator[None]:
    import structlog  # slow to import, so only a command that expects a warning comes here

    def process(_logger: object, _level: str, logged: Logged) -> NoReturn:
        show(logged)
        raise structlog.DropEvent

    structlog.configure(processors=[process])
    try:
        yield
    finally:
        structlog.reset_defaults()
