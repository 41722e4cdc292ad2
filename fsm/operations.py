"""What each part of an expression does at run time, as a function of the turn.

None stands for an absent value. It spreads through arithmetic, makes every comparison false, and
counts as false in `and`, `or` and `not`.
"""

import sys
from collections.abc import Callable, Collection, Sequence
from typing import Any

from handrail.fsm.fields import MAX_INTEGER

Read = Callable[[Any], Any]
Operator = Callable[[Any, Any], Any]

NUMBER_TOO_LARGE = "gives a number that is too large"
INTEGER_TOO_LARGE = f"gives a whole number beyond {MAX_INTEGER:,}"


class NoResultError(Exception):
    """Arithmetic has failed. The text says how, and holds none of the values."""


def constant(value: object) -> Read:
    return lambda _turn: value


def signal_field(field: str, only_of: Collection[str] | None = None) -> Read:
    """Outside `only_of`, a field of this name may have another type, or hold a person's words."""
    if only_of is None:
        return lambda turn: getattr(turn.signal, field, None)

    def read(turn: Any) -> Any:
        signal = turn.signal
        return getattr(signal, field, None) if getattr(signal, "type", None) in only_of else None

    return read


def arithmetic(operate: Operator, left: Read, right: Read, whole: bool) -> Read:
    highest = MAX_INTEGER if whole else sys.float_info.max
    lowest, too_large = -highest, INTEGER_TOO_LARGE if whole else NUMBER_TOO_LARGE

    def read(turn: Any) -> Any:
        first, second = left(turn), right(turn)
        if first is None or second is None:
            return None
        try:
            result = operate(first, second)
        except ZeroDivisionError:
            raise NoResultError("divides by zero") from None
        except OverflowError:
            raise NoResultError(too_large) from None
        except ValueError:  # from `math.pow`
            cause = "takes a root of a negative number" if first else "divides by zero"
            raise NoResultError(cause) from None
        if lowest <= result <= highest:
            return result
        raise NoResultError(too_large)

    return read


def applied(function: Callable[[Any], Any], operand: Read) -> Read:
    return lambda turn: None if (value := operand(turn)) is None else function(value)


def extreme(choose: Callable[[list[Any]], Any], operands: Sequence[Read]) -> Read:
    def read(turn: Any) -> Any:
        found = [operand(turn) for operand in operands]
        return None if None in found else choose(found)

    return read


def comparison(first: Read, links: Sequence[tuple[Operator, Read]]) -> Read:
    test, second = links[0]

    def read_pair(turn: Any) -> Any:
        left, right = first(turn), second(turn)
        return left is not None and right is not None and test(left, right)

    def read_chain(turn: Any) -> bool:
        left = first(turn)
        for link, operand in links:
            right = operand(turn)
            if left is None or right is None or not link(left, right):
                return False
            left = right
        return True

    return read_pair if len(links) == 1 else read_chain


def is_in(item: object, listed: Collection[object]) -> bool:
    return item in listed


def is_not_in(item: object, listed: Collection[object]) -> bool:
    return item not in listed


def negation(operand: Read) -> Read:
    return lambda turn: not operand(turn)


def junction(operands: Sequence[Read], decided_by: bool) -> Read:
    """`or` is decided by its first operand that is true, and `and` by its first that is false."""

    def read(turn: Any) -> bool:
        for operand in operands:
            if bool(operand(turn)) is decided_by:
                return decided_by
        return not decided_by

    return read
