"""What each part of an expression does at run time, as a function of the turn.

None stands for an absent value. It spreads through arithmetic, makes every comparison false, and
counts as false in `and`, `or` and `not`.
"""

import decimal
import sys
from collections.abc import Callable, Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from handrail.fsm.fields import FIRST_YEAR, LAST_YEAR, MAX_INTEGER
from handrail.fsm.triggers import seconds_in

Read = Callable[[Any], Any]
Operator = Callable[[Any, Any], Any]

NUMBER_TOO_LARGE = "gives a number that is too large"
INTEGER_TOO_LARGE = f"gives a whole number beyond {MAX_INTEGER:,}"

# Not the thread's own context, which a host may have changed.
EXACT = decimal.Context(prec=28, rounding=decimal.ROUND_HALF_UP, Emin=-28, Emax=27)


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


def state_of(machine: str) -> Read:
    return lambda turn: getattr(turn.subject.machines.get(machine), "state", None)


def exact_floor(first: Any, second: Any) -> decimal.Decimal:
    return EXACT.divide(first, second).to_integral_value(decimal.ROUND_FLOOR)


def exact_modulo(first: Any, second: Any) -> decimal.Decimal:
    return EXACT.subtract(first, EXACT.multiply(second, exact_floor(first, second)))


def exact_quotient(first: Any, second: Any) -> decimal.Decimal:
    return EXACT.add(EXACT.divide(first, second), 0)  # 100, and not 1E+2


def rounded(number: Any, places: int) -> decimal.Decimal:
    """Halves go away from zero, as on a bill."""
    return EXACT.add(EXACT.quantize(decimal.Decimal(str(number)), EXACT.scaleb(1, -places)), 0)


def shifted(sign: int) -> Operator:
    def shift(moment: datetime, length: Any) -> datetime:
        if (seconds := seconds_in(length) if isinstance(length, str) else float(length)) is None:
            raise NoResultError("adds a label that is no duration")
        moment = moment + timedelta(seconds=sign * seconds)
        if not FIRST_YEAR <= moment.year <= LAST_YEAR:
            raise NoResultError(f"gives a time outside {FIRST_YEAR} to {LAST_YEAR}")
        return moment

    return shift


def seconds_between(later: datetime, earlier: datetime) -> float:
    return (later - earlier).total_seconds()


def arithmetic(operate: Operator, left: Read, right: Read, kind: str) -> Read:
    highest = {"integer": MAX_INTEGER, "number": sys.float_info.max}.get(kind)
    too_large = INTEGER_TOO_LARGE if kind == "integer" else NUMBER_TOO_LARGE

    def read(turn: Any) -> Any:
        first, second = left(turn), right(turn)
        if first is None or second is None:
            return None
        try:
            result = operate(first, second)
        except ZeroDivisionError:
            raise NoResultError("divides by zero") from None
        except (OverflowError, decimal.Overflow):
            raise NoResultError(too_large) from None
        except ValueError:  # from `math.pow`
            cause = "takes a root of a negative number" if first else "divides by zero"
            raise NoResultError(cause) from None
        except decimal.InvalidOperation:
            raise NoResultError("has no result" if second else "divides by zero") from None
        if highest is None or -highest <= result <= highest:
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


def against(first: Read, test: Operator, value: object) -> Read:
    return lambda turn: (left := first(turn)) is not None and test(left, value)


def comparison(first: Read, links: Sequence[tuple[Operator, Read]]) -> Read:
    def read(turn: Any) -> bool:
        left = first(turn)
        for link, operand in links:
            right = operand(turn)
            if left is None or right is None or not link(left, right):
                return False
            left = right
        return True

    return read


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
