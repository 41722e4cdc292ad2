import random
from concurrent.futures import ThreadPoolExecutor
from xml.etree.ElementTree import fromstring

import pytest

from handrail.diagrams.svg import machine_svg
from handrail.fsm.actions import words_of
from handrail.fsm.api import Edge, Machine, Occasion, State, Timer
from handrail.fsm.errors import InputError
from handrail.fsm.program import Program
from handrail.handlers.assembly import load_program
from tests.diagrams.conftest import APPROVAL, FULFILMENT, ORDER, PAIN_FLARE
from tests.diagrams.reading import (
    LINES,
    SVG,
    dot_edges,
    mermaid_edges,
    svg_lines,
    unnumbered,
    words,
)
from tests.pages.browsing import launched

DEFAULT = load_program()
MACHINES = DEFAULT.machines


def from_innermost_states(machine, edges):
    return sorted(
        (leaf, target or leaf, name)
        for source, target, name in edges
        for leaf in machine.leaves
        if machine.states[source] in machine.paths[leaf]
    )


@pytest.mark.parametrize("name", MACHINES)
def test_dot_and_mermaid_have_exactly_the_declared_edges(diagram, name):
    machine = MACHINES[name]
    declared = [(source, e.to, e.name) for e in machine.edges for source in e.sources]
    moves = from_innermost_states(machine, [edge for edge in declared if edge[1]])
    assert from_innermost_states(machine, unnumbered(mermaid_edges(diagram(name)))) == moves
    drawn = unnumbered(dot_edges(diagram(name, "--format", "dot")))
    with_loops = [(source, None if to == source else to, label) for source, to, label in drawn]
    assert from_innermost_states(machine, with_loops) == from_innermost_states(machine, declared)


@pytest.mark.parametrize("file_format", LINES)
@pytest.mark.parametrize("name", MACHINES)
def test_every_trigger_guard_and_callback_can_be_read(diagram, name, file_format):
    seen = words(diagram(name, "--format", file_format), file_format)
    for edge in MACHINES[name].edges:
        assert edge.name in seen
        assert edge.guard is None or edge.guard.describe(DEFAULT.profile) in seen
        assert all(on.words.format(p=DEFAULT.profile) in seen for on in edge.on)
    for _, action in MACHINES[name].actions():
        assert words_of(action) in seen


def test_an_inline_svg_stands_alone():
    svg = machine_svg(MACHINES["mode"], DEFAULT)
    assert svg.startswith("<svg ")
    attributes = {name for element in fromstring(svg).iter() for name in element.attrib}
    assert not {name for name in attributes if name in ("id", "style") or "href" in name}


def test_the_current_state_and_traffic_are_marked():
    traffic = {("director", "weekend"): 1234, ("weekend", "director"): 7}
    lines = svg_lines(machine_svg(MACHINES["mode"], DEFAULT, current="weekend", traffic=traffic))
    assert lines[lines.index("(now)") - 1] == "weekend"
    assert sorted(line for line in lines if line.endswith("×")) == ["1,234×", "7×"]
    with pytest.raises(InputError, match="no state 'holiday'"):
        machine_svg(MACHINES["mode"], DEFAULT, current="holiday")


def test_each_state_can_have_a_count_and_a_link():
    program = load_program(machines=[ORDER])
    links = {"paying": '/list?state=paying&a="\\N"', "placed": "/list?state=placed"}
    counts = {"paying": 1200, "placed": 1203, "basket": 0}
    svg = fromstring(machine_svg(program.own["order"], program, counts=counts, links=links))
    assert {a.get("aria-label"): a.get("href") for a in svg.iter(f"{SVG}a")} == {
        "paying (1,200 here)": links["paying"],
        "placed (1,203 here)": links["placed"],
    }


def test_a_count_that_fits_several_edges_or_none_is_given_to_none():
    traffic = {("closed", "bingeing"): 3, ("bingeing", "closed"): 2, ("closed", "gone"): 1}
    seen = words(machine_svg(MACHINES["everything_at_once"], DEFAULT, traffic=traffic), "svg")
    assert "taken 3×" in seen
    assert "bingeing → closed was taken 2×, by close_day or start_afresh." in seen
    assert "closed → gone was taken 1×, by an edge that is gone." in seen
    assert "never" not in seen


@pytest.mark.parametrize("edges", [[], [Edge("shut", Occasion("push", "a {{push}}"), "open")]])
def test_a_program_that_is_not_the_coach_can_be_drawn(edges):
    stuck = State("stuck", timers=Timer("rust", label="a {{loose}} brace"), restricts={"oil": 2})
    door = Machine("door", ["shut", "open", stuck], edges)
    lines = svg_lines(machine_svg(door, Program([door])))
    assert {"shut", "open", "stuck", "a {loose} brace", "oil: 2"} <= set(lines)
    assert ("a {push}" in lines) == bool(edges)


def test_any_nesting_and_any_edges_can_be_drawn():
    def state(name):
        return State(name, states=[state(child) for child in children[name]])

    for chance in map(random.Random, range(25)):
        children = {"": []}
        for name in "abcdefgh":
            children[chance.choice([*children])].append(name)
            children[name] = []
        edges = [
            Edge(chance.sample("abcdefgh", chance.randint(1, 2)), "go", to, name=f"edge{number}")
            for number, to in enumerate(chance.choices([*"abcdefgh", None], k=10))
        ]
        machine = Machine("m", state("").states, edges, initial="d", signals={"go": {}})
        seen = words(machine_svg(machine, Program([machine]), current="c", traffic={}), "svg")
        assert {*"abcdefgh", *(edge.name for edge in edges)} <= set(seen.split())


def test_threads_draw_the_same():
    with ThreadPoolExecutor(4) as pool:
        drawn = set(pool.map(lambda _: machine_svg(MACHINES["mode"], DEFAULT), range(8)))
    assert len(drawn) == 1


# Text that touches other text, leaves the sheet or leaves its box; boxes that touch.
FAULTS = """() => [...document.querySelectorAll("svg")].flatMap(svg => {
  const box = e => e.getBoundingClientRect(), all = query => [...svg.querySelectorAll(query)];
  const touch = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 2;
  const within = (a, b) =>
    a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
  const touching = list =>
    list.filter((a, i) => list.slice(0, i).some(b => touch(box(a), box(b))));
  const holder = text => text.closest(".card, .count, .state, .current")?.querySelector("path, polygon, ellipse") ?? svg;
  return [
    ...touching(all("text")),
    ...touching(all(".card, .count")),
    ...all("text").filter(text => !within(box(text), box(holder(text)))),
  ].map(each => svg.querySelector("title").textContent + ": " + each.textContent);
})"""


def test_in_a_browser_no_label_overlaps_or_is_clipped(diagram, profiles, unavailable):
    changes = profiles("identity.warning_from = 0.6\ncalendar.weekend_starts = '17:00'")
    plain = [machine_svg(machine, DEFAULT) for machine in MACHINES.values()]
    marked = [diagram(name, "--format", "svg", *changes) for name in MACHINES]
    for machine in MACHINES.values():
        busy = {(s, e.to): 1234 for e in machine.edges for s in e.sources if e.to}
        marked.append(machine_svg(machine, DEFAULT, current=machine.initial, traffic=busy))
    for own in (load_program(machines=each) for each in (APPROVAL, FULFILMENT, ORDER, PAIN_FLARE)):
        plain += [machine_svg(machine, own) for machine in own.own.values()]
    with launched(unavailable) as browser:
        page = browser.new_page()
        page.set_content("".join(plain + marked))
        assert page.locator("svg").count() == 3 * len(MACHINES) + 4
        assert page.evaluate(FAULTS) == []
    for sheet in map(fromstring, plain):
        assert int(sheet.get("width")) <= 1600
        assert int(sheet.get("height")) <= 1400
