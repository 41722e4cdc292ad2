from types import SimpleNamespace

import pytest

from handrail.fsm.api import Edge
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.table import Definition

GO = ("go",)


def define(*edges):
    return Definition("door", ("shut", "open", "wide"), edges, write=lambda c, s: c.seen.append(s))


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ([Edge("push", ("shut",), "ajar", GO)], "undeclared state 'ajar'"),
        ([Edge("push", ("ajar",), "open", GO)], "undeclared state 'ajar'"),
        ([Edge("push", ("shut",), "open", ())], "needs a source and an occasion"),
        ([Edge("push", ("shut",), "shut", GO)], "loops"),
        ([Edge("push", ("shut",), "open", GO), Edge("push", ("shut",), "wide", GO)], "twice"),
    ],
)
def test_a_wrong_table_fails_when_it_is_defined(edges, message):
    with pytest.raises(ValueError, match=message):
        define(*edges)


def test_reactions_come_first_and_then_the_machine_runs_on():
    context = SimpleNamespace(seen=[], trace=None)
    door = define(
        Edge("push", ("shut",), "open", GO),
        Edge("swing", ("open",), "wide", GO),
        Edge("creak", ("shut", "open"), None, GO, do=(lambda c: c.seen.append("creak"),)),
    )
    assert door.run(context, "shut", "go") == "wide"
    assert context.seen == ["creak", "open", "wide"]


def test_a_machine_that_never_settles_raises():
    door = define(Edge("swing", ("open",), "wide", GO), Edge("back", ("wide",), "open", GO))
    with pytest.raises(RuntimeError, match="does not settle"):
        door.run(SimpleNamespace(seen=[], trace=None), "open", "go")


@pytest.mark.parametrize("machine", [MODE, IDENTITY], ids=lambda machine: machine.name)
def test_any_state_can_follow_any_other(machine):
    declared = {(source, edge.target) for edge in machine.edges for source in edge.sources}
    assert declared >= {(a, b) for a in machine.states for b in machine.states if a != b}
