import sys
from datetime import UTC, datetime

import pytest

from handrail.fsm.clock import VirtualClock
from handrail.handlers.assembly import load_program
from handrail.handlers.sync import SyncController
from tests.diagrams.conftest import APPROVAL, ORDER
from tests.diagrams.reading import LINES, dot_edges, mermaid_edges, unnumbered, words

MONDAY = datetime(2025, 3, 3, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("arguments", "start"),
    [
        (["a.svg"], "<svg"),
        (["a.DOT"], 'digraph "mode"'),
        (["a.gv"], 'digraph "mode"'),
        (["a.txt"], "stateDiagram-v2"),
        (["a.svg", "--format", "mermaid"], "stateDiagram-v2"),
    ],
)
def test_the_format_follows_the_suffix_unless_it_is_given(diagram, tmp_path, arguments, start):
    path = tmp_path / arguments[0]
    assert diagram("-o", path, *arguments[1:]) == ""
    assert path.read_text("utf-8").startswith(start)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["identty"], "did you mean 'identity'?"),
        (["--format", "png"], "give mermaid, dot or svg"),
        (["-o", "a.png"], ".png cannot be drawn"),
        (["-o", "missing/a.svg"], "cannot be written"),
        (["approval.toml"], "give it with --machine"),
        (["--machine", "none.toml"], "none.toml"),
        (["--machine", APPROVAL, "--machine", ORDER], "say which machine to draw: approval, order"),
        (["all"], "name a folder"),
        (["--subject", "p1"], "--subject needs --db"),
        (["--db", "none.db"], "there is no database"),
        (["--db", "none.db", "-o", "none.db"], "is the database"),
        (["--profile", "none.toml"], "none.toml"),
        (["--profile", "a"] * 3, "two to compare"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(diagram, tmp_path, arguments, cause):
    assert cause in diagram(*arguments, refused=True)
    assert not list(tmp_path.iterdir())


def test_only_svg_needs_the_extra(diagram, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert ".[svg]" in diagram("all", "-o", tmp_path, refused=True)
    assert not list(tmp_path.iterdir())
    diagram("all", "-o", tmp_path, "--format", "dot")
    diagram("all", "-o", tmp_path, "--format", "mermaid")
    assert len(list(tmp_path.iterdir())) == 2 * len(load_program().machines)


def test_a_database_gives_one_subjects_state_and_counts(diagram, database):
    with SyncController(database, profile={"identity": {"healthy_above": 0.95}}) as coach:
        for coherence in (0.8, 1.0, 0.8, 0.2):
            coach.send({"subject": "p1", "type": "identity_reading", "coherence": coherence})
        coach.send({"subject": "p2", "type": "identity_reading", "coherence": 0.6})
    options = ("identity", "--db", database, "--subject", "p1")
    mermaid, dot = diagram(*options), diagram(*options, "--format", "dot")
    for edges in (mermaid_edges(mermaid), dot_edges(dot)):
        assert [edge for edge in unnumbered(edges) if "×" in edge[2] and "(0×)" not in edge[2]] == [
            ("Healthy", "Warning", "waver (2×)"),
            ("Warning", "Critical", "lose (1×)"),
            ("Warning", "Healthy", "cohere (1×)"),
        ]
    assert "Critical (now)" in mermaid
    assert "Critical (now)" in words(dot, "dot")
    assert "coherence above 0.95" in mermaid
    assert "no subject named 'p3'" in diagram("--db", database, "-s", "p3", refused=True)
    assert "(now)" not in diagram("--db", database)


def test_due_timers_count_but_the_database_is_left_as_it_was(diagram, profiles, tmp_path):
    db = tmp_path / "coach.db"
    with SyncController(db, clock=VirtualClock(MONDAY)) as coach:
        coach.send({"type": "release"})
        before = coach.history()
    options = ("--db", db, *profiles("post_release_crash.settle_minutes = 9")[2:])
    mermaid = diagram("post_release_crash", *options)
    assert "closed (now)" in mermaid
    assert "9 minutes have passed" in mermaid
    assert ("closed", "fresh", "dip (1×)") in mermaid_edges(mermaid)
    with SyncController(db, clock=VirtualClock(MONDAY)) as coach:
        assert coach.history() == before
    assert "15 minutes have passed" in diagram("post_release_crash", "--db", db)


def test_an_open_episode_is_marked_at_its_phase(diagram, tmp_path):
    with SyncController(tmp_path / "coach.db") as coach:
        coach.send({"type": "release"})
    assert "fresh (now)" in diagram("post_release_crash", "--db", tmp_path / "coach.db")


@pytest.mark.parametrize("file_format", LINES)
def test_two_profiles_mark_what_differs_and_name_the_rest(diagram, profiles, file_format):
    options = profiles("[depression_collapse]\nlevel_1_days = 1\nsurvival_mood = 2.5")
    seen = words(diagram("depression_collapse", "--format", file_format, *options), file_format)
    assert seen.count("≠ differs") == 1
    assert "collapse ≠ differs" in seen
    assert "A if 2 survival days in a row B if 1 survival days in a row" in seen
    assert "depression_collapse.survival_mood: 3 → 2.5" in seen
    assert "level_1_days" not in seen


@pytest.mark.parametrize(
    ("toml", "said"),
    [
        ("", "The two profiles are the same."),
        ("work_stress.anxiety = 8", "No edge of this machine reads differently"),
        ("identity.healthy_above = 0.90000001", "identity.healthy_above: 0.9 → 0.90000001"),
        ("".join(f"catalogue.t{n} = {{title='T', domain='d'}}\n" for n in range(9)), "and 3 more"),
    ],
)
def test_differences_that_no_edge_shows_are_said(diagram, profiles, toml, said):
    seen = words(diagram("identity", *profiles(toml)), "mermaid")
    assert said in seen
    assert "≠" not in seen


def test_each_open_flag_of_a_subject_is_noted(diagram, tmp_path):
    with SyncController(tmp_path / "c.db") as coach:
        coach.send({"type": "help_requested"})
    diagram("flag", "--db", tmp_path / "c.db", "--subject", "me", "-o", tmp_path / "flag.dot")
    assert "waiting for asked_for_help" in (tmp_path / "flag.dot").read_text()
