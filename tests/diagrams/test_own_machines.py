"""Users' machines: what their diagrams say, and where the command finds them."""

from datetime import UTC, datetime

import pytest
from pygraphviz import AGraph

from handrail.fsm.api import Edge, Machine, State, Timer, emit, guard
from handrail.fsm.clock import VirtualClock
from handrail.handlers.sync import SyncController
from tests.diagrams.conftest import APPROVAL, FULFILMENT, ORDER, PAIN_FLARE
from tests.diagrams.reading import LINES, dot_edges, mermaid_edges, words


@guard("more than {p.most} knocks")
def is_insistent(turn):
    return turn.signal.knocks > turn.params.most


SWING = Timer("swing", wait="30s")
DOOR = Machine(
    "door",
    ["shut", State("ajar", timers=SWING, enter=emit("creak"))],
    [Edge("shut", "knock", "ajar", is_insistent), Edge("ajar", SWING, "shut")],
    params={"most": 2},
    signals={"knock": {"knocks": "integer"}},
)

SAID = {
    APPROVAL: [
        "[1] tool_called if spent + signal.cost > limit where limit = 50",
        "[2] tool_called",
        "set spent = spent + signal.cost",
        "enter emit ask_human (spent = spent)",
        "a silence of 10m",
        "a wait of patience (2h)",
        "halted (final)",
        "enter emit stop_agent, snapshot halted",
        "Promise: never spent > limit, where limit = 50.",
    ],
    PAIN_FLARE: [
        "check_in if signal.pain <= 3 do activate flare_recovery",
        "limits mode: caretaker",
        "forbid: pressure",
        "intensity: 1",
        "protect_streak",
    ],
    FULFILMENT: [
        "open (parallel)",
        "H* resumed",
        "any state",
        "run charge (amount = total), 4 attempts, timeout 30s",
        "a wait of 10 * 2 ** tries seconds",
        "do raise cancel",
        "[1] always if total >= free_from where free_from = 50",
        "It is for subjects named order-*.",
    ],
    ORDER: ["enter emit reserve_stock exit emit release_stock", "do emit already_placed"],
}


@pytest.mark.parametrize("file_format", LINES)
@pytest.mark.parametrize("path", SAID, ids=lambda path: path.stem)
def test_every_part_of_a_file_can_be_read_with_no_database(diagram, tmp_path, path, file_format):
    seen = words(diagram("--machine", path, "--format", file_format), file_format)
    assert [each for each in SAID[path] if each not in seen] == []
    assert not list(tmp_path.iterdir())


def test_nested_states_are_boxes_and_inner_edges_are_asked_first(diagram):
    moves = [
        ("basket", "placed", "checkout"),
        ("fulfilling", "packing", "readdressed"),
        ("packing", "shipping", "packed"),
        ("paying", "basket", "[2] declined"),
        ("paying", "basket", "a wait of payment_window (30m)"),
        ("paying", "fulfilling", "paid"),
        ("paying", "paying", "[1] declined"),
        ("placed", "cancelled", "[2] cancel"),
        ("shipping", "delivered", "scanned"),
    ]
    stays = [("placed", "placed", "checkout"), ("shipping", "shipping", "[1] cancel")]
    mermaid, dot = diagram("--machine", ORDER), diagram("--machine", ORDER, "--format", "dot")
    assert mermaid_edges(mermaid) == moves
    assert "            [*] --> packing\n        }\n        [*] --> paying\n    }\n" in mermaid
    assert dot_edges(dot) == sorted(moves + stays)
    graph = AGraph(string=dot)
    inner = graph.get_subgraph("cluster placed").get_subgraph("cluster fulfilling")
    assert sorted(inner.nodes()) == ["fulfilling", "packing", "shipping"]
    assert graph.get_edge("placed", "cancelled").attr["ltail"] == "cluster placed"


def test_every_region_is_marked_and_a_move_of_them_all_is_counted(diagram):
    with SyncController("handrail.db", machines=[FULFILMENT]) as shop:
        shop.send({"subject": "order-1", "type": "added", "price": "9.99"})
        for signal in ("placed", "found", "hold", "go_on"):
            shop.send({"subject": "order-1", "type": signal})
    mermaid = diagram("fulfilment", "-s", "order-1")
    assert mermaid.count("        --\n") == 2
    assert "charging (now)" in mermaid and "reserved (final, now)" in mermaid
    edges = dot_edges(diagram("fulfilment", "-s", "order-1", "--format", "dot"))
    assert [edge for edge in edges if "(1×)" in edge[2] or "gift" in edge[2]] == [
        ("basket", "looking", "gift (0×)"),
        ("basket", "open", "placed (1×)"),
        ("basket", "paid", "gift (0×)"),
        ("held", "resumed", "go_on (1×)"),
        ("looking", "reserved", "found (1×)"),
        ("open", "held", "hold (1×)"),
    ]


def test_mermaid_gets_first_the_region_that_an_arrow_leaves(diagram, tmp_path):
    text = FULFILMENT.read_text().replace('{ to = "reserved" }', '{ to = "held" }')
    (tmp_path / "m.toml").write_text(text.replace('["paid", "looking"]', '"looking"'))
    drawn = diagram("--machine", "m.toml")
    assert drawn.index(" as stock {") < drawn.index(" as payment {")


def test_an_edge_from_all_of_a_boxs_children_leaves_the_box(diagram):
    edges = mermaid_edges(diagram("depression_collapse"))
    assert {source for source, target, _ in edges if target == "closed"} == {"open"}


def test_the_usual_database_gives_its_machines_and_a_subjects_state(diagram, tmp_path):
    with SyncController(
        "handrail.db", machines=[APPROVAL], profile={"approval": {"limit": 9}}
    ) as c:
        c.send({"subject": "job", "type": "tool_called", "cost": 60})
    assert "where limit = 9" in diagram("approval")
    assert "(now)" not in diagram("approval")
    marked = diagram("approval", "--subject", "job")
    assert "waiting (now)" in marked
    assert ("working", "waiting", "[1] tool_called (1×)") in mermaid_edges(marked)
    assert "has not started this machine" in words(diagram("mode", "-s", "job"), "mermaid")
    diagram("all", "-o", "out", "--format", "dot", "--machine", ORDER)
    drawn = {path.stem for path in (tmp_path / "out").iterdir()}
    assert {"approval", "order", "rest", "ramp", "deletion_hold"} <= drawn
    assert "no machine named 'order'" in diagram("order", refused=True)

    (tmp_path / "new.toml").write_text(APPROVAL.read_text().replace("waiting", "asking"))
    seen = words(diagram("--machine", "new.toml", "--subject", "job"), "mermaid")
    assert "is now in waiting, which this definition lacks" in seen


def test_a_move_from_inside_a_box_counts_for_the_boxs_edge(diagram, database):
    with SyncController(database, machines=[ORDER]) as shop:
        for signal in ("checkout", "declined", "declined", "paid", "cancel"):
            shop.send({"type": signal})
    edges = dot_edges(diagram("order", "--db", database, "--format", "dot"))
    assert [label for *_, label in edges if "×" in label and "(0×)" not in label] == [
        "checkout (1×)",
        "paid (1×)",
        "[1] declined (2×)",
        "[2] cancel (1×)",
    ]


def test_a_machine_that_records_no_moves_has_a_state_but_no_counts(diagram):
    with SyncController("handrail.db") as coach:
        coach.send({"type": "pause"})
    drawn = diagram("rest", "--subject", "me")
    assert "paused (now)" in drawn
    assert "×" not in drawn


def test_a_python_machine_is_drawn_from_its_code_or_from_its_outline(diagram):
    code = ("--machine", f"{__name__}:DOOR")
    edges = mermaid_edges(diagram(*code))
    assert edges == [("ajar", "shut", "a wait of 30s"), ("shut", "ajar", "knock")]
    long_ago = VirtualClock(datetime(2025, 3, 3, tzinfo=UTC))
    with SyncController("handrail.db", machines=[DOOR], clock=long_ago) as house:
        house.send({"type": "knock", "knocks": 3})
    outline = words(diagram("door", "--subject", "me"), "mermaid")
    assert mermaid_edges(diagram("door")) == edges
    for said in ("more than 2 knocks", "enter emit creak", "from the outline", "out of date"):
        assert said in outline
    assert "ajar (now)" in outline
    assert "shut (now)" in diagram(*code, "--subject", "me")


@pytest.mark.parametrize("file_format", LINES)
def test_two_profiles_compare_a_machines_params(diagram, profiles, file_format):
    options = profiles('[approval]\nlimit = 80\npatience = "1h"\nenabled = false')
    seen = words(diagram("--machine", APPROVAL, "--format", file_format, *options), file_format)
    assert "A where limit = 50 B where limit = 80" in seen
    assert "A on a wait of patience (2h) B on a wait of patience (1h)" in seen
    assert "approval.enabled: true → false" in seen
    assert "approval.limit" not in seen


def test_the_largest_machine_is_drawn_as_text_and_refused_as_svg(diagram, tmp_path):
    edges = "".join(
        f'states.s{n}.on.go{k}.to = "s{(n * 7 + k) % 200}"\n' for n in range(200) for k in range(5)
    )
    signals = "".join(f"signals.go{k} = {{}}\n" for k in range(5))
    (tmp_path / "big.toml").write_text(f'name = "big"\ninitial = "s0"\n{signals}{edges}')
    big = ("--machine", "big.toml")
    assert len(mermaid_edges(diagram(*big))) == 1000
    assert len(dot_edges(diagram(*big, "--format", "dot"))) == 1000
    refusal = " ".join(diagram(*big, "-o", "big.svg", refused=True).split())
    assert "1,000 edges, and an SVG may have 300 at most" in refusal
    diagram("all", *big, "-o", "out")
    assert sorted(path.name for path in tmp_path.glob("out/big.*")) == ["big.dot", "big.mmd"]
