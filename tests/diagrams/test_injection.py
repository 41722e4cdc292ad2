"""A subject's name and a profile's text stay text, in every format."""

import json
import re
from xml.etree.ElementTree import fromstring

import pytest
from pygraphviz import AGraph

from handrail.diagrams.svg import machine_svg
from handrail.fsm.api import Edge, Guard
from handrail.handlers.model.table import Definition
from handrail.handlers.profile.profile import Profile
from handrail.review.machines import MACHINES
from handrail.sync import SyncController
from tests.diagrams.reading import LINES, SVG, dot_edges, mermaid_edges, words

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
    declared = sorted((s, e.target) for e in MACHINES["mode"].edges for s in e.sources)
    if file_format == "svg":
        assert {element.tag for element in fromstring(drawn).iter()} <= SHAPES
    elif file_format == "dot":
        assert sorted(AGraph(string=drawn).nodes()) == sorted(MACHINES["mode"].states)
        assert [edge[:2] for edge in dot_edges(drawn)] == declared
    else:
        assert [edge[:2] for edge in mermaid_edges(drawn)] == declared
        (notes,) = re.findall(r'^ +state "(.*)" as notes$', drawn, re.MULTILINE)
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


@pytest.mark.parametrize("text", [text for text, changed in AWKWARD.items() if not changed])
def test_a_guard_that_quotes_the_profile_and_a_states_name_stay_text(text):
    quoting = Guard(bool, "{p.text_model_path}", dict)
    edges = [Edge("go", ("here",), text, ("tick",), quoting)]
    machine = Definition("walk", ("here", text), edges, write=lambda *_: None)
    drawn = machine_svg(machine, Profile.load({"text_model_path": text}))
    assert_only_text(drawn, "svg")
    assert LINES["svg"](drawn).count(text) == 2
