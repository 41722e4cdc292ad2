"""What a machine's guards and actions mention, which is where the search gets its values."""

import dis
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from handrail.fsm.actions import Action, Guard
from handrail.fsm.fields import MAX_NAME
from handrail.fsm.machine import Edge, Machine
from handrail.fsm.written import Computed, WrittenAction, WrittenGuard, expressions_of

MOST_OBJECTS = 500  # looked at, behind one machine's functions
_OPAQUE = ("set", "send", "other")


def parts_of(machine: Machine[Any], edges: Iterable[Edge[Any]]) -> list[object]:
    """All that may run when one of these edges is asked, the promises included."""
    parts: list[object] = [part for edge in edges for part in (edge.guard, edge.set, *edge.do)]
    for state in machine.states.values():
        given = [timer.at or timer.duration for timer in state.timers]
        given += state.run.arguments.values() if state.run else ()
        parts += [*state.enter, *state.exit, *filter(callable, given)]
    return [part for part in (*parts, *machine.promises) if part is not None]


def is_function(part: object) -> bool:
    """Whether nobody can tell what it reads or does without running it."""
    if isinstance(part, WrittenGuard | WrittenAction | Computed):
        return False
    return not isinstance(part, Action) or part.kind in _OPAQUE or bool(part.fields)


@dataclass
class Clues:
    """Dictionaries stand for sets, so that their order is the same in every run."""

    numbers: dict[float, None] = field(default_factory=dict)
    labels: dict[str, None] = field(default_factory=dict)
    names: set[str] = field(default_factory=set)  # such as `signal.cost`, or `cost` in a function
    has_functions: bool = False

    @classmethod
    def of(cls, parts: Iterable[object], params: object) -> "Clues":
        clues, seen = cls(), set[int]()
        for part in parts:
            for expression in expressions_of(part):
                clues.names.update(expression.names)
                clues.take(expression.term.constants)
            if is_function(part):
                clues.has_functions = True
                clues._look_into(part, seen)
        clues.take([value for name, value in vars(params).items() if clues.mention(name)])
        return clues

    def mention(self, name: str) -> bool:
        """A function may also name something in a text, as in `getattr(turn.signal, "cost")`."""
        bare = name.rpartition(".")[2]
        in_code = self.has_functions and (bare in self.names or bare in self.labels)
        return in_code or name in self.names

    def reads(self, owner: str) -> bool:
        return any(name.partition(".")[0] == owner for name in self.names)

    def take(self, value: object) -> None:
        if isinstance(value, list | tuple):
            for item in value:
                self.take(item)
        elif isinstance(value, str) and len(value) <= MAX_NAME:
            self.labels[str.__str__(value)] = None
        elif type(value) is Decimal:
            self.take(float(value))
        elif type(value) in (int, float) and abs(value) < math.inf:  # type: ignore[arg-type]
            self.numbers[value] = None  # type: ignore[index]

    def _look_into(self, thing: Any, seen: set[int]) -> None:
        if isinstance(thing, str | int | float | Decimal):
            self.take(thing)
        elif id(thing) not in seen and len(seen) < MOST_OBJECTS:
            seen.add(id(thing))
            for inner in self._within(thing):
                self._look_into(inner, seen)

    def _within(self, thing: Any) -> Iterable[object]:
        match thing:
            case Guard(holds=inner) | Action(run=inner) | MethodType(__func__=inner):
                return [inner]
            case partial():
                return [thing.func, *thing.args, *thing.keywords.values()]
            case FunctionType():
                cells = [cell.cell_contents for cell in thing.__closure__ or ()]
                if (thing.__module__ or "").startswith("handrail."):
                    return cells
                given = [*(thing.__defaults__ or ()), *(thing.__kwdefaults__ or {}).values()]
                return [*self._in_code(thing.__code__, thing.__globals__), *cells, *given]
            case Mapping():
                return [*thing.keys(), *thing.values()][:MOST_OBJECTS]
            case set() | frozenset():
                return sorted(thing, key=repr)[:MOST_OBJECTS]
            case list() | tuple():
                return thing[:MOST_OBJECTS]
        if callable(thing) and not isinstance(thing, type):  # an object that stands for a function
            return [type(thing).__call__, *getattr(thing, "__dict__", {}).values()]
        return ()

    def _in_code(self, code: CodeType, module: Mapping[str, Any]) -> Iterator[object]:
        """The constants that it loads, which leaves out its docstring, and the globals."""
        self.names.update(code.co_names)
        for step in dis.get_instructions(code):
            if isinstance(step.argval, CodeType):
                yield from self._in_code(step.argval, module)
            elif step.opcode in dis.hasconst or step.opname == "LOAD_SMALL_INT":
                yield step.argval
            elif step.opname == "LOAD_GLOBAL":
                yield module.get(step.argval)
