"""A subject's name and a profile's text stay text, in every format."""

import json
import re
from xml.etree.ElementTree import fromstring

import pytest
from pygraphviz import AGraph

from handrail.handlers.assembly import load_program
from handrail.handlers.sync import SyncController
from tests.diagrams.reading import LINES, SVG, dot_edges, mermaid_edges, words

MODE = load_program().machine("mode")
# What is given, and what a reader must then see if that is not the same.
AWKWARD = {
    '"]; x -> y [label="': None,
    "</text><script>x()</script>": None,
    '<img src="x" onerror="x()">': None,
    "]]> <!-- &amp; &#60; &x;": None,
    r"\N \G \l \" end\\": None,
    "back\\": None,
    "%%{init: {'theme':'dark'}}%%": None,
    "direction LR": None,
    "#60;b#62; **a** _b_ `c` $$d$$": None,
    "[a](b) www.a.test fa:fa-car": None,
    "{p.digest} a:::b; [*] --> c": None,
    "Zoë 李 🙂": None,
    "a\nx --> y\r\nend note": "a x --> y end note",
    "a\x1b\x08b\u202ec\u2028d\uffffe": "a b c d e",
    "x" * 200: "x" * 47 + "…",
}
SHAPES = {f"{SVG}{tag}" for tag in "svg title desc rect g text path polygon ellipse".split()}  # noqa: SIM905


def assert_only_text(drawn, file_format):
    declared = sorted((s, e.to) for e in MODE.edges for s in e.sources)
    if file_format == "svg":
        assert {element.tag for element in fromstring(drawn).iter()} <= SHAPES
    elif file_format == "dot":
        assert sorted(AGraph(string=drawn).nodes()) == sorted(MODE.states)
        assert [edge[:2] for edge in dot_edges(drawn)] == declared
    else:
        assert [edge[:2] for edge in mermaid_edges(drawn)] == declared
        assert not re.search(r"^ +(state|note) .*<br/>", drawn, re.MULTILINE)
        (notes,) = re.findall(r"^ +notes: (.*)$", drawn, re.MULTILINE)
        bare = re.sub(r"<br/>|#\d+;", "", notes)
        assert not re.search(r"""["'<>&%{}\[\]:;#*`$\\]|direction|www\.""", bare)


@pytest.fixture(scope="module")
def db(tmp_path_factory):
    path = tmp_path_factory.mktemp("names") / "coach.db"
    with SyncController(path) as coach:
        for name in AWKWARD:
            coach.send({"subject": name, "type": "tick"})
    return path


@pytest.mark.parametrize("file_format", LINES)
@pytest.mark.parametrize("text", AWKWARD, ids=range(len(AWKWARD)))
def test_a_name_and_a_profiles_text_stay_text(diagram, profiles, db, text, file_format):
    quoted = json.dumps(text, ensure_ascii=False)
    toml = f"text_model_path = {quoted}\ncatalogue.{quoted} = {{title = 'T', domain = 'd'}}"
    options = ("--db", db, "--subject", text, *profiles(toml if len(text) < 50 else ""))
    drawn = diagram("--format", file_format, *options)
    assert_only_text(drawn, file_format)
    seen, shown = words(drawn, file_format), AWKWARD[text] or text
    assert f"Subject “{shown}”" in seen
    assert len(text) >= 50 or f"catalogue.{shown}:" in seen


@pytest.mark.parametrize("file_format", LINES)
@pytest.mark.parametrize("text", [text for text, changed in AWKWARD.items() if not changed])
def test_a_machines_own_text_stays_text(diagram, tmp_path, text, file_format):
    quoted, expression = (json.dumps(t, ensure_ascii=False) for t in (text, f"word == {text!r}"))
    (tmp_path / "walk.toml").write_text(
        f"""
        name = "walk"
        initial = "here"
        data.word = ""
        signals.go = {{}}
        promises.never = {expression}
        states.here.on.go = {{ if = {expression}, to = "there" }}
        states.there.enter = {{ snapshot = {quoted} }}
        """,
        encoding="utf-8",
    )
    drawn = diagram("--no-coach", "--machine", "walk.toml", "--format", file_format)
    seen = words(drawn, file_format)
    assert seen.count(f"word == {text!r}") == 2
    assert f"snapshot {text}" in seen
    if file_format == "svg":
        assert {element.tag for element in fromstring(drawn).iter()} <= SHAPES
    else:
        edges = dot_edges(drawn) if file_format == "dot" else mermaid_edges(drawn)
        assert edges == [("here", "there", "go")]


def test_states_may_be_named_after_keywords(diagram, tmp_path):
    names = ["state", "end", "note", "node", "default", "graph", "root_start", "notes", "valueOf"]
    pairs = list(zip(names, [*names[1:], names[0]], strict=True))
    edges = "".join(f'states.{a}.on.tick.to = "{b}"\n' for a, b in pairs)
    (tmp_path / "m.toml").write_text(f'name = "digraph"\ninitial = "state"\n{edges}')
    dot = diagram("--machine", "m.toml", "--format", "dot")
    assert [edge[:2] for edge in dot_edges(dot)] == sorted(pairs)
    mermaid = diagram("--machine", "m.toml")
    shown = {name: text for text, name in re.findall(r'state "(.*)" as (\w+)', mermaid)}
    assert not set(shown) & {*names} - {"node", "graph"}
    assert sorted((shown[a], shown[b]) for a, b, _ in mermaid_edges(mermaid)) == sorted(pairs)
