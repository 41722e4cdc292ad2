"""Expressions: a small part of Python's syntax, checked once and turned into plain functions.

Nothing here loops or builds a value that grows, so an expression's length bounds its time.
"""

import ast
import math
import operator
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import pairwise
from typing import Any

from handrail.fsm import operations as ops
from handrail.fsm.errors import Mistakes, brief, nearest
from handrail.fsm.fields import MAX_NAME, UNSTORABLE
from handrail.fsm.operations import NoResultError, Operator, Read
from handrail.fsm.scope import MISTAKEN, Scope, Term, fixed_term
from handrail.fsm.triggers import seconds_in
from handrail.fsm.values import MOST_LISTED, Kind, exactly

LONGEST_EXPRESSION = 1000  # characters
DEEPEST_EXPRESSION = 40  # operations within one another; `a + b + c` is two deep

_SOURCE = "<expression>"
_TOO_DEEP = f"an expression may be nested {DEEPEST_EXPRESSION} deep at most"
_ALLOWED = (
    "an expression has only arithmetic, comparisons, and, or, not, in, min, max, abs and round"
)
_SLIPS = {
    r"^$": """an empty label is written "''\"""",
    r"[\u2018\u2019\u201c\u201d]": "write straight quotes, not curly ones",
    r"&&|\|\||!(?!=)|\b(AND|OR|NOT)\b": "write and, or and not as words, in small letters",
    r"(?<![=!<>])=(?![=<>])": "write == to compare",
    r"[≤≥≠]|=[<>]|<>": "write <=, >= or != to compare",
}
_TRUTHS = {"true": True, "false": False}
_EXTREMES = {"min": min, "max": max}
_SIGNS = {ast.USub: operator.neg, ast.UAdd: operator.pos}
_ARITHMETIC: dict[type, Operator] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,  # Python's own could spend minutes on a whole number
}
_EXACT: dict[object, Any] = {
    ast.Add: ops.EXACT.add,
    ast.Sub: ops.EXACT.subtract,
    ast.Mult: ops.EXACT.multiply,
    ast.Div: ops.exact_quotient,
    ast.FloorDiv: ops.exact_floor,
    ast.Mod: ops.exact_modulo,
    ast.Pow: ops.EXACT.power,
    operator.neg: ops.EXACT.minus,
    operator.pos: ops.EXACT.plus,
    abs: ops.EXACT.abs,
}
COMPARISONS: dict[type, Operator] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: ops.is_in,
    ast.NotIn: ops.is_not_in,
}


@dataclass(frozen=True, eq=False)
class Expression:
    """`reads` has each name that it reads, such as `spent` or `signal.cost`."""

    text: str
    place: str
    term: Term
    reads: Mapping[str, Term]
    may_fail: bool = False

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(self.reads)

    @property
    def numbers(self) -> tuple[float, ...]:
        """Those written in it. A part that reads no name, such as `2 * 30`, counts as one."""
        written = (float(c) if type(c) is Decimal else c for c in self.term.constants)
        return tuple(dict.fromkeys(c for c in written if type(c) in (int, float)))

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(c for c in self.term.constants if isinstance(c, str)))

    @cached_property
    def evaluate(self) -> Read:
        """Gives its value, or None if that is absent."""
        return self._calculate if self.may_fail else self.term.read

    def _calculate(self, turn: Any) -> Any:
        try:
            return self.term.read(turn)
        except NoResultError as cause:
            raise turn.failure(f"the expression {self.text!r} {cause}") from None

    def sees(self, turn: Any) -> dict[str, object]:
        seen: dict[str, object] = {}
        for name, term in self.reads.items():
            try:
                seen[name] = term.read(turn)
            except Exception:  # asking for an explanation must not change how a step ends
                seen[name] = None
        return seen


def compile_expression(
    text: str, scope: Scope, place: str, mistakes: Mistakes, exact: bool = False
) -> Expression:
    """After a mistake, the result is fit only for finding more of them.

    If it reads a decimal, or must be `exact`, every fraction in it is a decimal.
    """
    compiler = _Compiler(" ".join(re.split(r"[\r\n]+", text)).strip(), scope, place, mistakes)
    term = compiler.whole()
    if term.kind and (exact or any(each.kind == "decimal" for each in compiler.reads.values())):
        compiler.fraction = "decimal"
        term = compiler.whole()
    return Expression(compiler.text, place, term, compiler.reads, compiler.calculates)


class _Compiler:
    def __init__(self, text: str, scope: Scope, place: str, mistakes: Mistakes) -> None:
        self.text, self.scope, self.place, self.mistakes = text, scope, place, mistakes
        self.reads: dict[str, Term] = {}
        self.depth = 0
        self.calculates = False
        self.fraction: Kind = "number"

    def refuse(self, cause: str) -> Term:
        self.mistakes.add(self.place, cause)
        return MISTAKEN

    def quoted(self, node: ast.expr) -> str:
        return brief(self.source_of(node))

    def source_of(self, node: ast.expr) -> str:
        return self.text.encode()[node.col_offset : node.end_col_offset].decode()

    def whole(self) -> Term:
        if len(self.text) > LONGEST_EXPRESSION:
            return self.refuse(f"an expression may have {LONGEST_EXPRESSION:,} characters at most")
        try:
            with warnings.catch_warnings():
                # What Python only warns of today, a later one may refuse in a stored definition.
                warnings.filterwarnings("error", module=_SOURCE)
                tree = ast.parse(self.text, _SOURCE, "eval").body
        except (SyntaxError, ValueError):
            hint = next((h for slip, h in _SLIPS.items() if re.search(slip, self.text)), _ALLOWED)
            return self.refuse(f"{brief(self.text)} cannot be read; {hint}")
        except (RecursionError, MemoryError):
            return self.refuse(_TOO_DEEP)
        if b"#" in self.text.encode()[tree.end_col_offset :]:
            return self.refuse("a comment belongs outside the expression's quotes")
        return self.term(tree)

    def term(self, node: ast.expr) -> Term:
        if self.depth > DEEPEST_EXPRESSION:
            return self.refuse(_TOO_DEEP)
        self.calculates |= isinstance(node, ast.BinOp | ast.Call)
        self.depth += 1
        term = self._term(node)
        self.depth -= 1
        if self.fraction == "decimal" and term.kind == "number":
            return term._replace(read=ops.applied(exactly, term.read), kind="decimal")
        if self.fraction == "decimal" and term.items == "number":
            listed = ops.applied(lambda items: tuple(map(exactly, items)), term.read)
            return term._replace(read=listed)
        return term

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Constant(int() | float() | str() as value):
                return self.literal(node, value)
            case ast.List(items) | ast.Tuple(items):
                return self.listed(node, items)
            case ast.Name(name):
                return self.variable(name)
            case ast.Attribute(ast.Name("signal" | "status" as owner), field):
                return self.field(owner, field)
            case ast.Attribute(ast.Name("old"), field) if self.scope.old is not None:
                return self.field("old", field)
            case ast.Attribute(ast.Attribute(ast.Name("machines"), name), "state") if (
                self.scope.machines is not None
            ):
                states = tuple(self.scope.machines.get(name, ())) or None
                term = Term(ops.state_of(name), "label", states)
                return self.reads.setdefault(f"machines.{name}.state", term)
            case ast.Attribute(ast.Name("data" | "params"), name):
                return self.refuse(f"{self.quoted(node)} is not allowed; write {brief(name)} alone")
            case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
                return self.arithmetic(node, type(op), left, right)
            case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
                return self.applied(node, _SIGNS[type(sign)], operand)
            case ast.Call(ast.Name("abs"), [operand], []):
                return self.applied(node, abs, operand)
            case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as operands, []):
                parts = [self.term(operand) for operand in operands]
                self.expect("time" if parts[0].kind == "time" else "number", operands, parts)
                read = ops.extreme(_EXTREMES[name], [part.read for part in parts])
                kind = "time" if parts[0].kind == "time" else self.numeric_kind(parts)
                as_kind = {"number": float, "decimal": exactly}.get(kind)
                return self.combined(
                    node, ops.applied(as_kind, read) if as_kind else read, kind, parts
                )
            case ast.Call(ast.Name("round"), [operand, ast.Constant(int() as n)], []) if (
                0 <= n <= 10
            ):
                parts = self.operands("number", operand)
                read = ops.arithmetic(ops.rounded, parts[0].read, ops.constant(n), "decimal")
                read = read if self.fraction == "decimal" else ops.applied(float, read)
                return self.combined(node, read, self.fraction, parts)
            case ast.Call(ast.Name("round"), [operand], []):
                parts = self.operands("number", operand)
                read = ops.arithmetic(ops.rounded, parts[0].read, ops.constant(0), "integer")
                return self.combined(node, ops.applied(int, read), "integer", parts)
            case ast.Call(ast.Name("abs" | "min" | "max" as name)):
                needed = "one number" if name == "abs" else "two or more numbers"
                return self.refuse(f"{self.quoted(node)}: {name} takes {needed}")
            case ast.UnaryOp(ast.Not(), operand):
                parts = self.operands("bool", operand)
                return self.combined(node, ops.negation(parts[0].read), "bool", parts)
            case ast.BoolOp(op, operands):
                parts = self.operands("bool", *operands)
                read = ops.junction([part.read for part in parts], isinstance(op, ast.Or))
                return self.combined(node, read, "bool", parts)
            case ast.Compare(left, tests, others) if all(type(t) in COMPARISONS for t in tests):
                return self.comparison(node, [left, *others], tests)
        return self.refuse(f"{self.quoted(node)} is not allowed; {_ALLOWED}")

    def arithmetic(self, node: ast.expr, op: type, *sides: ast.expr) -> Term:
        first, second = parts = [self.term(side) for side in sides]
        kind: Kind
        operate: Operator
        if first.kind == second.kind == "time" and op is ast.Sub:
            operate, kind = ops.seconds_between, "number"
        elif first.kind == "time" and op in (ast.Add, ast.Sub):
            if second.kind != "label" or (second.fixed and not seconds_in(second.read(None))):
                self.expect("number", sides[1:], parts[1:])
            operate, kind = ops.shifted(1 if op is ast.Add else -1), "time"
        elif first.kind is None:
            return MISTAKEN
        else:
            self.expect("number", sides, parts)
            kind = self.fraction if op in (ast.Div, ast.Pow) else self.numeric_kind(parts)
            operate = _EXACT[op] if kind == "decimal" else _ARITHMETIC[op]
        return self.combined(
            node, ops.arithmetic(operate, first.read, second.read, kind), kind, parts
        )

    def numeric_kind(self, parts: Sequence[Term]) -> Kind:
        return "integer" if all(part.kind == "integer" for part in parts) else self.fraction

    def literal(self, node: ast.expr, value: float | str) -> Term:
        term = fixed_term(value)
        if term.kind == "number" and self.fraction == "decimal":
            term = fixed_term(Decimal(self.source_of(node)))
        if isinstance(value, str) and (term.kind is None or UNSTORABLE.search(value)):
            return self.refuse(f"a label has up to {MAX_NAME} characters, valid and without NUL")
        return term if term.kind else self.refuse(f"{self.quoted(node)} is too large")

    def listed(self, node: ast.expr, items: Sequence[ast.expr]) -> Term:
        parts = [self.term(item) for item in items]
        if not all(part.kind for part in parts):
            return MISTAKEN
        if all(part.fixed for part in parts):
            found = [part.read(None) for part in parts]
            term = fixed_term([float(each) if type(each) is Decimal else each for each in found])
            if term.kind:
                return term
        rule = f"a list holds up to {MOST_LISTED} numbers, or as many quoted labels, and no names"
        return self.refuse(f"{self.quoted(node)}: {rule}")

    def variable(self, name: str) -> Term:
        known = self.scope.variables
        if name in known:
            return self.reads.setdefault(name, known[name])
        if name in _TRUTHS:
            return fixed_term(_TRUTHS[name])
        if name in ("signal", "status"):
            return self.refuse(f"name one of its fields, as in {name}.FIELD")
        return self.refuse(f"unknown name {brief(name)}; {self.scope.hint_for(name)}")

    def field(self, owner: str, key: str) -> Term:
        scope, name = self.scope, f"{owner}.{key}"
        known: Mapping[str, Term] | None = getattr(scope, owner)
        if known is None:
            return self.refuse(f"{brief(name)} cannot be read: this edge is not taken on a signal")
        if owner == "signal" and key in scope.disputed:
            cause = "this machine's signals give it different types; read it in an edge"
            return self.refuse(f"{brief(name)} cannot be read here: {cause}")
        if key in known:
            return self.reads.setdefault(name, known[key])
        if not getattr(scope, f"{owner}_unknown", False):
            self.mistakes.unknown(self.place, f"{owner} field", key, known)
        return MISTAKEN

    def operands(self, family: Kind, *nodes: ast.expr) -> list[Term]:
        parts = [self.term(node) for node in nodes]
        self.expect(family, nodes, parts)
        return parts

    def expect(self, family: Kind, nodes: Sequence[ast.expr], parts: list[Term]) -> None:
        for number, (node, part) in enumerate(zip(nodes, parts, strict=True)):
            if part.family not in (family, None):
                needed = MISTAKEN._replace(kind=family).words
                cause = f"{self.quoted(node)} is {part.words}, where {needed} is needed"
                parts[number] = self.refuse(cause)

    def combined(self, node: ast.expr, read: Read, kind: Kind, parts: Sequence[Term]) -> Term:
        if not all(part.kind for part in parts):
            return MISTAKEN
        if not all(part.fixed for part in parts):
            return Term(read, kind, constants=tuple(c for part in parts for c in part.constants))
        try:
            return fixed_term(read(None))
        except NoResultError as cause:
            return self.refuse(f"{self.quoted(node)} {cause}")

    def applied(self, node: ast.expr, function: Any, operand: ast.expr) -> Term:
        parts = self.operands("number", operand)
        kind = self.numeric_kind(parts)
        read = ops.applied(_EXACT[function] if kind == "decimal" else function, parts[0].read)
        return self.combined(node, read, kind, parts)

    def comparison(self, node: ast.expr, sides: list[ast.expr], tests: list[ast.cmpop]) -> Term:
        parts = [self.term(side) for side in sides]
        for test, pair, (left, right) in zip(tests, pairwise(sides), pairwise(parts), strict=True):
            if left.kind and right.kind:
                self.check_link(test, left, right, *pair)
        links = [(COMPARISONS[type(t)], p.read) for t, p in zip(tests, parts[1:], strict=True)]
        if len(links) == 1 and parts[1].fixed:
            read = ops.against(parts[0].read, links[0][0], parts[1].read(None))
        else:
            read = ops.comparison(parts[0].read, links)
        sound = all(_comparable(t, *pair) for t, pair in zip(tests, pairwise(parts), strict=True))
        return self.combined(node, read, "bool", parts) if sound else MISTAKEN

    def check_link(self, test: ast.cmpop, left: Term, right: Term, *sides: ast.expr) -> None:
        first, second = map(self.quoted, sides)
        if not _comparable(test, left, right):
            if isinstance(test, ast.In | ast.NotIn):
                rule = "`in` looks for a number or a label in a list of the same"
            elif left.family != right.family:
                rule = "they cannot be compared"
            else:
                rule = (
                    "lists cannot be compared"
                    if left.kind == "list"
                    else "only numbers and times have an order"
                )
            self.refuse(f"{first} is {left.words} and {second} is {right.words}; {rule}")
        elif left.labels and right.labels and left.fixed != right.fixed:
            written, closed, name = (left, right, second) if left.fixed else (right, left, first)
            for label in written.labels or ():
                self.check_label(label, closed, name)
        elif left.labels and right.labels and not {*left.labels} & {*right.labels}:
            self.refuse(f"{first} and {second} have no label in common")

    def check_label(self, label: str, closed: Term, name: str) -> None:
        possible = closed.labels or ()
        if label in possible:
            return
        hint = nearest(label, possible)
        if closed is self.scope.variables.get("state") and label in self.scope.parents:
            hint = "state is always the innermost state, so name the states inside that one"
        verb = "never holds" if closed.kind == "list" else "is never"
        self.refuse(f"{name} {verb} {brief(label)}; {hint}")


def _comparable(test: ast.cmpop, left: Term, right: Term) -> bool:
    if isinstance(test, ast.In | ast.NotIn):
        sought = left.family in ("number", "label")
        return sought and right.kind == "list" and right.items in (left.family, None)
    if isinstance(test, ast.Eq | ast.NotEq):
        return left.family == right.family != "list"
    return left.family == right.family and left.family in ("number", "time")
