import warnings
from types import SimpleNamespace

import pytest

from handrail.fsm.errors import MachineFailedError, Mistakes
from handrail.fsm.expressions import DEEPEST_EXPRESSION, LONGEST_EXPRESSION, compile_expression
from handrail.fsm.fields import MAX_INTEGER
from handrail.fsm.scope import machine_scope, with_signal
from handrail.fsm.values import Type
from tests.fsm.support import HOST, HostTurn

DATA = {"spent": 7.5, "count": 3, "zero": 0, "armed": True, "who": "ann", "seen": ["a", "b"]}
PARAMS = {"limit": 50.0, "sizes": [1, 2.5], "huge": 1e308, "most": MAX_INTEGER}
FIELDS = {
    "cost": Type("number"),
    "size": Type("label", labels=("small", "large")),
    "by": Type("label"),
    "gone": Type("number", optional=True),
    "flag": Type("bool", optional=True),
}
SCOPE = with_signal(
    machine_scope(DATA, PARAMS, ["working", "waiting"], ["alive"], HOST.status), FIELDS
)


def turn(**changes):
    usual = {
        "data": SimpleNamespace(**DATA),
        "params": SimpleNamespace(**PARAMS),
        "state": "working",
        "signal": SimpleNamespace(cost=2.0, size="small", by="a secret", gone=None),
        "status": HostTurn.status,
        "failure": lambda cause: MachineFailedError("approval", cause),
    }
    return SimpleNamespace(**usual | changes)


def compiled(text):
    mistakes = Mistakes()
    expression = compile_expression(text, SCOPE, "here", mistakes)
    mistakes.refuse()
    return expression


def mistakes_in(text):
    mistakes = Mistakes()
    compile_expression(text, SCOPE, "here", mistakes)
    return [line.removeprefix("here: ") for line in mistakes.found]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("spent + signal.cost * 2 - 1", 10.5),
        ("count / 2", 1.5),
        ("-count // 2", -2),
        ("+count % 2", 1),
        ("count ** 2", 9.0),
        ("abs(1 - count)", 2),
        ("max(count, 1, -5)", 3),
        ("min(count, spent)", 3.0),
        ("1 < count <= 3 != spent", True),
        ("1 < count < 3", False),
        ("count == 3.0", True),
        ("armed and not false and True", True),
        ("False or count > 5", False),
        ("armed == true", True),
        ("state == 'working'", True),
        ("state not in ('working', 'waiting')", False),
        ("count in [-1, 1 + 2]", True),
        ("2.5 in sizes and 'b' in seen and who not in seen", True),
        ("'stress' in status.troubles and status.mode != 'caretaker'", True),
        ("who in []", False),
        ("who == '#1'", False),
        ("\n  count > 1\n  and armed\n", True),
        ("zero != 0 and count / zero > 1", False),
        ("signal.by", "a secret"),
    ],
)
def test_values(text, value):
    found = compiled(text).evaluate(turn())
    assert (found, type(found)) == (value, type(value))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("signal.gone + 1", None),
        ("signal.gone / zero", None),
        ("-abs(status.streak)", None),
        ("max(1, signal.gone)", None),
        ("signal.gone == signal.gone", False),
        ("signal.gone != 1", False),
        ("0 < 1 < signal.gone", False),
        ("signal.gone in sizes", False),
        ("signal.gone not in sizes", False),
        ("not signal.gone > 1", True),
        ("not signal.flag", True),
        ("armed and signal.flag", False),
        ("signal.flag or armed", True),
    ],
)
def test_absent_values(text, value):
    assert compiled(text).evaluate(turn()) is value


def test_an_absent_condition_does_not_hold():
    assert compiled("signal.flag").evaluate(turn()) is None
    assert compiled("signal.cost > 0").evaluate(turn(signal=None)) is False


def test_params_are_read_at_run_time():
    assert compiled("limit * 2").evaluate(turn(params=SimpleNamespace(limit=1.0))) == 2.0


def test_the_status_is_read_only_when_it_is_reached():
    without_status = turn()
    del without_status.status
    assert compiled("armed or status.streak > 1").evaluate(without_status)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spent / zero", "divides by zero"),
        ("count // 0", "divides by zero"),
        ("spent % zero", "divides by zero"),
        ("zero ** -1", "divides by zero"),
        ("(-spent) ** 0.5", "takes a root of a negative number"),
        ("huge * 10 > 0", "gives a number that is too large"),
        ("count ** most ** 2", "gives a number that is too large"),
        ("most + 1", "gives a whole number beyond 9,007,199,254,740,992"),
        ("-most - 1", "gives a whole number beyond 9,007,199,254,740,992"),
        ("signal.by != who and 1 / zero > 0", "divides by zero"),
    ],
)
def test_a_failure_names_the_expression_and_no_value(text, cause):
    with pytest.raises(MachineFailedError) as failed:
        compiled(text).evaluate(turn())
    assert str(failed.value) == f"approval: the expression {text!r} {cause}"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("spnt + 1 > limit", "unknown name 'spnt'; did you mean 'spent'?"),
        ("cost > 1", "did you mean 'signal.cost'?"),
        ("who == bob", "if it is a label, put it in quotes"),
        ("signal.cots > 1", "unknown signal field 'cots'; did you mean 'cost'?"),
        ("status.strek > 1", "unknown status field 'strek'; did you mean 'streak'?"),
        ("signal.__class__", "unknown signal field"),
        ("signal", "name one of its fields"),
        ("spent + who", "'who' is a label, where a number is needed"),
        ("armed + 1", "'armed' is true or false, where a number is needed"),
        ("'a' * 9", "is a label, where a number is needed"),
        ("seen * 9", "is a list of labels, where a number is needed"),
        ("count and armed", "'count' is a whole number, where true or false is needed"),
        ("who == 1", "they cannot be compared"),
        ("armed == 1", "they cannot be compared"),
        ("who < 'b'", "only numbers and times have an order"),
        ("seen == seen", "lists cannot be compared"),
        ("count in seen", "in a list of the same"),
        ("'a' in who", "in a list of the same"),
        ("count in [1, 'a']", "a list holds"),
        ("count in [zero]", "a list holds"),
        ("state == 'wating'", "'state' is never 'wating'; did you mean 'waiting'?"),
        ("state in ['working', 'alive']", "state is always the innermost state"),
        ("'caretakr' != status.mode", "did you mean 'caretaker'?"),
        ("signal.size not in ['small', 'larg']", "did you mean 'large'?"),
        ("'stres' in status.troubles", "never holds 'stres'; did you mean 'stress'?"),
        ("state == signal.size", "have no label in common"),
        ("spent > 9 ** 9 ** 9", "'9 ** 9 ** 9' gives a number that is too large"),
        ("spent > 1 / 0", "'1 / 0' divides by zero"),
        ("spent > 1e999", "'1e999' is too large"),
        ("count > 99999999 * 99999999", "gives a whole number beyond"),
        ("count > " + "9" * 900, "is too large"),
        ("who == '\\0'", "without NUL"),
        ("who == '\\ud800'", "valid"),
        ("min(sizes)", "min takes two or more numbers"),
        ("abs(1, 2)", "abs takes one number"),
        ("count = 1", "write == to compare"),
        ("count >", "cannot be read"),
        ("", "cannot be read"),
        ("armed) or (armed", "cannot be read"),
        ("armed # why\n and false", "a comment belongs outside"),
        ("1+" * LONGEST_EXPRESSION + "1", "1,000 characters at most"),
        ("-" * (DEEPEST_EXPRESSION + 1) + "count", "nested 40 deep at most"),
        ("-" * (LONGEST_EXPRESSION - 1) + "1", "nested 40 deep at most"),
    ],
    ids=lambda value: value[:30],
)
def test_one_mistake_gives_one_line(text, cause):
    [line] = mistakes_in(text)
    assert cause in line


@pytest.mark.parametrize(
    "text",
    [
        *("len(seen)", "who.upper()", "who.real", "signal.cost.real", "seen[0]", "lambda: 1"),
        *("[x for x in seen]", "1 if armed else 2", "(x := 1)", "f'{who}'", "{1}", "{}", "None"),
        *("1j", "b'a'", "...", "1 << 9", "~count", "count & 1", "count is zero", "max(1, *sizes)"),
    ],
)
def test_nothing_else_is_allowed(text):
    [line] = mistakes_in(text)
    assert "is not allowed" in line


def test_every_mistake_in_an_expression_is_listed():
    assert len(mistakes_in("spnt > limt and state == 'wating'")) == 3


def test_the_deepest_expression_runs():
    assert compiled("count" + " + 1" * DEEPEST_EXPRESSION).evaluate(turn()) == 43


@pytest.mark.parametrize("text", ["who == '\\d'", "count > 1and armed"])
def test_what_python_warns_of_is_refused_without_a_warning(text):
    with warnings.catch_warnings(record=True) as shown:
        warnings.simplefilter("always")
        assert "cannot be read" in mistakes_in(text)[0]
    assert not shown


def test_an_expression_says_what_it_reads_and_which_constants_it_holds():
    found = compiled("-5 < spent + signal.cost < 2 * 30 and state in ['waiting'] and armed == true")
    assert found.names == ("spent", "signal.cost", "state", "armed")
    assert (found.numbers, found.labels) == ((-5, 60), ("waiting",))


def test_what_it_sees_never_fails():
    found = compiled("spent / zero > signal.gone + status.streak")
    seen = {"spent": 7.5, "zero": 0, "signal.gone": None, "status.streak": None}
    assert found.sees(turn(status=None)) == seen
