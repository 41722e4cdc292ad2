"""The values of a signal's fields at which a written guard or promise changes its mind."""

import ast
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

from handrail.checks.verifying import syntax
from handrail.checks.verifying.clues import parts_of
from handrail.fsm.expressions import Expression
from handrail.fsm.machine import Machine
from handrail.fsm.scope import Term
from handrail.fsm.values import exactly
from handrail.fsm.written import Computed, WrittenAction, expressions_of

LARGEST = 1e12  # beyond it, a value would only show that numbers can overflow
_ZERO = ast.Constant(0)


def _passes_on(part: object) -> bool:
    is_argument = isinstance(part, Computed) and not part.is_length
    return is_argument or getattr(part, "kind", "") in ("emit", "send")


def fixed_points(field: str, parts: Iterable[object], params: object) -> list[Any] | None:
    """The fixed values that a field is compared with. None if any other use is made of it.

    Two values that compare alike with all of these then have the same effect on the machine.
    """
    name, points = f"signal.{field}", list[Any]()
    for part in parts:
        for expression in expressions_of(part):
            if name not in expression.reads:
                continue
            tree = syntax.tree_of(expression)
            if syntax.name_of(tree) == name and _passes_on(part):
                continue
            uses = {id(node) for node in ast.walk(tree) if syntax.name_of(node) == name}
            for node in (node for node in ast.walk(tree) if isinstance(node, ast.Compare)):
                for left, _, right in syntax.links_of(node):
                    for side, other in ((left, right), (right, left)):
                        if syntax.name_of(side) == name:
                            value = syntax.fixed_value(other, expression.reads, params)
                            if value is None:
                                return None
                            points += value if isinstance(value, tuple) else [value]
                            uses.discard(id(side))
            if uses:
                return None
    return points


class Gap(NamedTuple):
    """The difference between the two sides of a comparison."""

    term: Term
    fields: tuple[str, ...]  # of the signal
    exact: bool  # it is worked out in decimals

    def closed_by(self, field: str, turn: Any) -> float | None:
        """The field's value that makes the sides equal, while any other field is 1."""
        turn.signal.__dict__.update(dict.fromkeys(self.fields, 1))

        def gap(x: float) -> Any:
            setattr(turn.signal, field, exactly(x) if self.exact else x)
            return None if (value := syntax.value_of(self.term, turn)) is None else float(value)

        for a, b in ((1.0, 2.0), (3.0, 1000.0), (-3.0, -1000.0)):  # min and max have flat parts
            at_a, at_b = gap(a), gap(b)
            for _ in range(30):  # the secant method, which solves a straight line in one step
                if at_a is None or at_b is None or at_a == at_b or abs(b) > LARGEST:
                    break
                a, at_a, b = b, at_b, b - at_b * (b - a) / (at_b - at_a)
                if (at_b := gap(b)) is not None and abs(at_b) < 1e-7 and abs(b) <= LARGEST:
                    tidy = round(b, 6)
                    near = (tidy, b, math.nextafter(b, math.inf), math.nextafter(b, -math.inf))
                    return next((x for x in near if gap(x) == 0), tidy)
        return None


def _sides_in(tree: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Besides comparisons, arithmetic turns or fails where two values meet."""
    for node in ast.walk(tree):
        match node:
            case ast.Compare():
                yield from ((left, right) for left, _, right in syntax.links_of(node))
            case ast.BinOp(_, ast.Div() | ast.FloorDiv() | ast.Mod(), turning):
                yield turning, _ZERO
            case ast.BinOp(turning, ast.Pow()) | ast.Call(_, [turning]):
                yield turning, _ZERO
            case ast.Call(_, operands):
                yield from combinations(operands[:4], 2)


class _Assigned(ast.NodeTransformer):
    def __init__(self, sides: Mapping[str, Expression]) -> None:
        self._sides = sides

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return syntax.tree_of(self._sides[node.id]) if node.id in self._sides else node


def _reads_the_signal(expression: Expression) -> bool:
    return any(name.startswith("signal.") for name in expression.reads)


def gaps_in(parts: Sequence[object], machine: Machine[Any]) -> list[Gap]:
    """Those that a signal decides now, and those anywhere else once a `set` has stored it."""
    now = (each for part in parts for each in expressions_of(part) if _reads_the_signal(each))
    gaps = _gaps_of((syntax.tree_of(each), each.reads) for each in now)
    for part in parts:
        if isinstance(part, WrittenAction) and part.kind == "set":
            gaps |= {k: v for k, v in _once_stored(part, machine).items() if k not in gaps}
    return [gap for gap in gaps.values() if gap.term.family == "number"]


def _once_stored(setting: WrittenAction, machine: Machine[Any]) -> dict[str, Gap]:
    sides = setting.expressions
    if not (fed := {name for name, side in sides.items() if _reads_the_signal(side)}):
        return {}
    stored = {name: term for side in sides.values() for name, term in side.reads.items()}
    every = (each for part in parts_of(machine, machine.edges) for each in expressions_of(part))
    later = {e.text: e for e in every if fed & e.reads.keys() and not _reads_the_signal(e)}
    trees = (_Assigned(sides).visit(ast.parse(text, mode="eval").body) for text in later)
    return _gaps_of(zip(trees, ({**e.reads, **stored} for e in later.values()), strict=True))


def _gaps_of(trees: Iterable[tuple[ast.expr, Mapping[str, Term]]]) -> dict[str, Gap]:
    gaps: dict[str, Gap] = {}
    for tree, reads in trees:
        for left, right in _sides_in(tree):
            node = ast.BinOp(left, ast.Sub(), right)
            fields = [n[len("signal.") :] for n in syntax.names_in(node) if n.startswith("signal.")]
            exact = any(reads[n].kind == "decimal" for n in syntax.names_in(node) if n in reads)
            if fields and ast.dump(node) not in gaps:
                gaps[ast.dump(node)] = Gap(syntax.term_of(node, reads), tuple(fields), exact)
    return gaps
