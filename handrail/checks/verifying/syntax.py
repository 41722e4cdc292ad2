"""Takes a written expression apart. The engine's own compiler gives each part its meaning."""

import ast
from collections.abc import Iterator, Mapping
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from itertools import pairwise
from types import SimpleNamespace
from typing import Any

from handrail.fsm.errors import Mistakes
from handrail.fsm.expressions import Expression, compile_expression
from handrail.fsm.operations import NoResultError
from handrail.fsm.scope import Scope, Term

_NOT_VARIABLES = ("signal", "status", "machines", "min", "max", "abs", "round", "true", "false")


@lru_cache(maxsize=4096)
def tree_of(expression: Expression) -> ast.expr:
    """It is shared, so copy it to change it. A fixed value's JSON reads as Python too."""
    return ast.parse(expression.text, mode="eval").body


def name_of(node: ast.AST) -> str | None:
    """As in `Expression.reads`: `spent`, or `signal.cost`."""
    if isinstance(node, ast.Attribute):
        return ast.unparse(node)
    return node.id if isinstance(node, ast.Name) and node.id not in _NOT_VARIABLES else None


def names_in(node: ast.AST) -> list[str]:
    return list(dict.fromkeys(filter(None, map(name_of, ast.walk(node)))))


def links_of(node: ast.Compare) -> Iterator[tuple[ast.expr, ast.cmpop, ast.expr]]:
    """`a < b < c` has two."""
    for test, (left, right) in zip(node.ops, pairwise([node.left, *node.comparators]), strict=True):
        yield left, test, right


def term_of(node: ast.expr, reads: Mapping[str, Term]) -> Term:
    """It has no kind if it makes no sense."""

    def fields(owner: str) -> dict[str, Term]:
        return {k.removeprefix(owner): term for k, term in reads.items() if k.startswith(owner)}

    scope = Scope(reads, fields("status."), signal=fields("signal."), machines={})
    return compile_expression(ast.unparse(node), scope, "", Mistakes()).term


def value_of(term: Term, turn: object) -> Any:
    """None if it is absent, or cannot be worked out."""
    try:
        return term.read(turn)
    except (NoResultError, TypeError, AttributeError):  # its signal is only a sketch
        return None


def fixed_value(node: ast.expr, reads: Mapping[str, Term], params: object) -> Any:
    """The value of a part that reads nothing but params. None for any other."""
    if not set(names_in(node)) <= vars(params).keys():
        return None
    value = value_of(term_of(node, reads), SimpleNamespace(params=params))
    return float(value) if type(value) is Decimal else None if type(value) is datetime else value
