import shutil
from concurrent.futures import ThreadPoolExecutor
from xml.etree.ElementTree import fromstring

import pytest

from handrail.diagrams.occasions import WORDS
from handrail.diagrams.svg import machine_svg
from handrail.fsm.api import Edge
from handrail.fsm.errors import InputError
from handrail.handlers.model.table import Definition
from handrail.handlers.profile.profile import Profile
from handrail.review.machines import MACHINES
from tests.diagrams.reading import LINES, dot_edges, mermaid_edges, svg_lines, words

DEFAULT = Profile.load()


@pytest.mark.parametrize("name", MACHINES)
def test_dot_and_mermaid_have_exactly_the_declared_edges(diagram, name):
    declared = [(s, e.target, e.trigger) for e in MACHINES[name].edges for s in e.sources]
    assert mermaid_edges(diagram(name)) == sorted(edge for edge in declared if edge[1])
    with_loops = sorted((source, target or source, trigger) for source, target, trigger in declared)
    assert dot_edges(diagram(name, "--format", "dot")) == with_loops


@pytest.mark.parametrize("file_format", LINES)
@pytest.mark.parametrize("name", MACHINES)
def test_every_trigger_guard_and_callback_can_be_read(diagram, name, file_format):
    seen = words(diagram(name, "--format", file_format), file_format)
    for edge in MACHINES[name].edges:
        assert edge.trigger in seen
        assert edge.guard is None or edge.guard.describe(DEFAULT) in seen
        for callback in edge.callback_names:
            assert callback.replace("_", " ") in seen.replace("_", " ")


def test_every_occasion_has_plain_words():
    used = {on for machine in MACHINES.values() for edge in machine.edges for on in edge.on}
    assert used == set(WORDS)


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


def test_a_count_that_fits_several_edges_or_none_is_given_to_none():
    traffic = {("closed", "bingeing"): 3, ("bingeing", "closed"): 2, ("closed", "gone"): 1}
    seen = words(machine_svg(MACHINES["everything_at_once"], DEFAULT, traffic=traffic), "svg")
    assert "taken 3×" in seen
    assert "bingeing → closed was taken 2×, by close_day or start_afresh." in seen
    assert "closed → gone was taken 1×, by an edge that is gone." in seen
    assert "never" not in seen


@pytest.mark.parametrize("edges", [[], [Edge("push", ("shut",), "open", ("a_{push}",))]])
def test_any_definition_can_be_drawn(edges):
    door = Definition("door", ("shut", "open", "stuck"), edges, write=lambda *_: None)
    lines = svg_lines(machine_svg(door, DEFAULT))
    assert {"shut", "open", "stuck"} <= set(lines)
    assert ("a {push}" in lines) == bool(edges)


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
  const holder = text => text.closest(".node")?.firstElementChild ?? svg;
  return [
    ...touching(all("text")),
    ...touching(all(".card, .count")),
    ...all("text").filter(text => !within(box(text), box(holder(text)))),
  ].map(each => svg.querySelector("title").textContent + ": " + each.textContent);
})"""


def test_in_a_browser_no_label_overlaps_or_is_clipped(diagram, profiles, unavailable):
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        unavailable("no chromium")
    changes = profiles("identity.warning_from = 0.6\ncalendar.weekend_starts = '17:00'")
    plain = [machine_svg(machine, DEFAULT) for machine in MACHINES.values()]
    marked = [diagram(name, "--format", "svg", *changes) for name in MACHINES]
    for machine in MACHINES.values():
        busy = {(s, e.target): 1234 for e in machine.edges for s in e.sources if e.target}
        marked.append(machine_svg(machine, DEFAULT, current=machine.initial, traffic=busy))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.set_content("".join(plain + marked))
        assert page.locator("svg").count() == 3 * len(MACHINES)
        assert page.evaluate(FAULTS) == []
    for sheet in map(fromstring, plain):
        assert int(sheet.get("width")) <= 1440
        assert int(sheet.get("height")) <= 900
