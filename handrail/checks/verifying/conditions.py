"""Decides whether a guard can hold while others do not.

Whatever is compared with a fixed value counts as one unknown, which is tried at each such value and
between them. Unknowns are taken to be independent. That can only add ways to hold, so "never" is
always true, though some guards that never hold are missed.
"""

import ast
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from fractions import Fraction
from itertools import chain, pairwise, product
from math import prod
from typing import Any

from handrail.checks.verifying.syntax import fixed_value, links_of, names_in, tree_of
from handrail.fsm.actions import Guard
from handrail.fsm.expressions import COMPARISONS
from handrail.fsm.scope import Term
from handrail.fsm.written import WrittenGuard

MOST_TESTS = 5000  # for one question

Case = dict[Hashable, Any]
Test = Callable[[Case], bool]
Points = dict[Hashable, list[Any]]  # by unknown, what it is compared with


class Conditions:
    """The guards on one trigger. `required` names the fields that its signal always has."""

    def __init__(self, params: object, required: Collection[str], has_code: bool) -> None:
        self._params, self._required = params, required
        self._has_code = has_code  # a stand-in's guards all share one function
        self._read: dict[int, tuple[Test, Points]] = {}
        self._may_be_absent: set[Hashable] = set()
        # Of the guard that is being read.
        self._points: Points = {}
        self._reads: Mapping[str, Term] = {}

    def can_hold(self, guard: Guard[Any] | None, unless: Sequence[Guard[Any] | None] = ()) -> bool:
        """Also true if there are too many cases to tell. No guard is one that always holds."""
        (holds, own), others = self._test(guard), [self._test(each) for each in unless]
        points: Points = {}
        for key, each in chain(own.items(), *(theirs.items() for _, theirs in others)):
            points.setdefault(key, []).extend(each)
        # Counted before the domains are built, which takes longer.
        sizes = [2 * len({*each}) + 1 for each in points.values()]
        if prod(sizes) * (1 + len(others)) > MOST_TESTS:
            return True
        domains = [self._domain(key, each) for key, each in points.items()]
        cases = (dict(zip(points, values, strict=True)) for values in product(*domains))
        return any(holds(case) and not any(test(case) for test, _ in others) for case in cases)

    def _test(self, guard: Guard[Any] | None) -> tuple[Test, Points]:
        if guard is None:
            return (lambda _: True), {}
        if id(guard) not in self._read:
            self._points = {}
            if isinstance(guard, WrittenGuard):
                self._reads = guard.expression.reads
                test = self._formula(tree_of(guard.expression))
            else:
                test = self._either(id(guard.holds if self._has_code else guard))
            self._read[id(guard)] = test, self._points
        return self._read[id(guard)]

    def _domain(self, key: Hashable, compared_with: list[Any]) -> list[Any]:
        points = list(dict.fromkeys(compared_with))
        if not points or isinstance(points[0], str):
            points.append(object())  # anything else
        elif isinstance(points[0], bool):
            points = [False, True]
        else:
            known = sorted(map(Fraction, points))
            points += [known[0] - 1, *((a + b) / 2 for a, b in pairwise(known)), known[-1] + 1]
        return [*points, None] if key in self._may_be_absent else points

    def _unknown(self, key: Hashable, points: Collection[Any], *sides: ast.expr) -> None:
        self._points.setdefault(key, []).extend(points)
        if any(self._is_optional(name) for side in sides for name in names_in(side)):
            self._may_be_absent.add(key)

    def _is_optional(self, name: str) -> bool:
        """Of a machine's own values, only a time can be absent."""
        if "." in name:
            return name.removeprefix("signal.") not in self._required
        return name != "now" and self._reads[name].kind == "time"

    def _either(self, key: Hashable, *sides: ast.expr) -> Test:
        self._unknown(key, [True], *sides)
        return lambda case: bool(case[key])

    def _formula(self, node: ast.expr) -> Test:
        if not names_in(node):
            truth = bool(fixed_value(node, self._reads, self._params))
            return lambda _: truth
        match node:
            case ast.UnaryOp(ast.Not(), operand):
                negated = self._formula(operand)
                return lambda case: not negated(case)
            case ast.BoolOp(op, operands):
                parts = [self._formula(operand) for operand in operands]
                join = any if isinstance(op, ast.Or) else all
            case ast.Compare():
                parts, join = [self._link(*link) for link in links_of(node)], all
            case _:
                return self._either(ast.dump(node), node)
        return lambda case: join(part(case) for part in parts)

    def _link(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> Test:
        first, second = (fixed_value(side, self._reads, self._params) for side in (left, right))
        test, texts = COMPARISONS[type(op)], (ast.dump(left), ast.dump(right))
        looks_in_the_unknown = isinstance(op, ast.In | ast.NotIn) and second is None
        # A comparison of params alone is a switch, which another profile may set the other way.
        if looks_in_the_unknown or None not in (first, second):
            return self._either((*texts, ast.dump(op)))
        if second is not None:
            self._unknown(texts[0], second if isinstance(second, tuple) else [second], left)
            return lambda case: case[texts[0]] is not None and test(case[texts[0]], second)
        if first is not None:
            self._unknown(texts[1], [first], right)
            return lambda case: case[texts[1]] is not None and test(first, case[texts[1]])
        key, sign = tuple(sorted(texts)), 1 if texts[0] < texts[1] else -1
        self._unknown(key, [0], left, right)  # their difference
        return lambda case: case[key] is not None and test(sign * case[key], 0)
