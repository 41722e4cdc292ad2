"""Guards and actions. Any function of a turn will do; these also say what they are."""

import inspect
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from handrail.fsm.errors import brief
from handrail.fsm.triggers import literally

if TYPE_CHECKING:
    from handrail.fsm.turn import Turn

T = TypeVar("T")


def _nothing(_turn: object) -> Mapping[str, object]:
    return {}


@dataclass(frozen=True)
class Guard(Generic[T]):
    """A condition, with the words that diagrams show and the values that `explain` shows."""

    holds: Callable[[T], bool]
    words: str
    sees: Callable[[T], Mapping[str, object]] = _nothing

    def describe(self, params: object) -> str:
        return self.words.format(p=params)

    def values_in(self, turn: T) -> Mapping[str, object] | None:
        """A copy of what it sees. None if `sees` raises, which must not change how a step ends."""
        try:
            return deepcopy(dict(self.sees(turn)))
        except Exception:
            return None


def guard(
    words: str, sees: Callable[[T], Mapping[str, object]] = _nothing
) -> Callable[[Callable[[T], bool]], Guard[T]]:
    """Declares a guard. Its `words` may quote the machine's params, as in `{p.limit}`."""
    return lambda holds: Guard(holds, words, sees)


def guard_of(when: Guard[T] | Callable[[T], bool]) -> Guard[T]:
    """A plain function is described by the first line of its docstring, or else by its name."""
    if isinstance(when, Guard):
        return when
    summary = (inspect.getdoc(when) or "").partition("\n")[0] if inspect.isroutine(when) else ""
    return Guard(when, literally(summary.removesuffix(".") or words_of(when)))


@dataclass(frozen=True)
class Action(Generic[T]):
    """An action whose `target`, such as a message's key, is checked when the program is built."""

    run: Callable[[T], object]
    words: str
    kind: Literal["say", "emit", "snapshot", "activate", "set", "raise", "send", "other"] = "other"
    target: str = ""
    fields: tuple[str, ...] = ()  # of an event
    place: str = ""  # in its file

    def __call__(self, turn: T) -> None:
        self.run(turn)


def why_unfit(function: object) -> str | None:
    """An async guard, never awaited, would always hold, and an async action would never run."""
    if isinstance(function, Guard | Action):
        function = function.holds if isinstance(function, Guard) else function.run
    if not callable(function):
        return f"{brief(function)} is not a function"
    name = brief(getattr(function, "__name__", type(function).__name__))
    if function in (say, emit, snapshot, activate, raise_, send):
        return f"{name} makes an action, so call it with a name"
    tests = inspect.iscoroutinefunction, inspect.isasyncgenfunction, inspect.isgeneratorfunction
    if any(test(each) for test in tests for each in (function, type(function).__call__)):
        return f"{name} must be a plain function, with no async or yield; to wait, emit an event"
    if inspect.isfunction(function) and function.__code__.co_argcount == 1:
        return None  # the usual case, and reading a signature would slow every start
    try:
        inspect.signature(function, follow_wrapped=False).bind(None)
    except TypeError:
        return f"{name} must take one argument, the turn"
    except ValueError:  # it is written in C, and does not say
        pass
    return None


def words_of(action: Callable[[Any], object]) -> str:
    if isinstance(action, Action):
        return action.words
    return str(getattr(action, "__name__", type(action).__name__)).strip("_<>").replace("_", " ")


def say(key: str) -> Action[Any]:
    """Sends a message through the gate."""
    return Action(lambda turn: turn.say(key), f"say {key}", "say", key)


def emit(event: str, /, **fields: object) -> Action[Any]:
    """Gives an `event` effect. Each field is a value, or a function of the turn that gives one."""

    def run(turn: "Turn[Any]") -> None:
        turn.emit(event, **given(fields, turn))

    return Action(run, f"emit {event}", "emit", event, tuple(fields))


def send(signal: str, /, to: str | Callable[[Any], str], **fields: object) -> Action[Any]:
    """Sends a signal to a subject, once this step is stored. The fields are as for `emit`."""

    def run(turn: "Turn[Any]") -> None:
        turn.send(signal, to(turn) if callable(to) else to, **given(fields, turn))

    return Action(run, f"send {signal}", "send", signal, tuple(fields))


def raise_(signal: str) -> Action[Any]:
    """A signal with no fields that only this instance hears, within the same step."""

    def run(turn: "Turn[Any]") -> None:
        turn.raised += (signal,)

    return Action(run, f"raise {signal}", "raise", signal)


def given(fields: Mapping[str, Any], turn: object) -> dict[str, Any]:
    return {name: value(turn) if callable(value) else value for name, value in fields.items()}


def snapshot(context: str) -> Action[Any]:
    """Records the subject's state as it is now."""
    return Action(lambda turn: turn.snapshot(context), f"snapshot {context}", "snapshot", context)


def activate(protocol: str) -> Action[Any]:
    """Starts a protocol."""
    words = f"activate {protocol}"
    return Action(lambda turn: turn.activate(protocol), words, "activate", protocol)
