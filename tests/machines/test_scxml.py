"""Charts in SCXML."""

import json
from datetime import timedelta

import pytest

from handrail import Engine, MachineError, SignalError
from tests.machines.definitions import APPROVAL, told


@pytest.fixture
def chart(tmp_path):
    def write(body, root="", before="", encoding="utf-8"):
        head = f'{before}<scxml xmlns="http://www.w3.org/2005/07/scxml" {root}>\n'
        (path := tmp_path / "my-chart.scxml").write_text(f"{head}{body}\n</scxml>", encoding)
        return path

    return write


async def states_after(engine, event):
    [found] = (await engine.send({"type": event})).status.machines.values()
    return found.states


async def test_scions_structural_charts_with_a_restart_after_every_event(real_data, tmp_path):
    paths = sorted((real_data / "scxml").glob("*.scxml"))
    assert paths
    for path in paths:
        script, database = json.loads(path.with_suffix(".json").read_bytes()), tmp_path / path.stem
        async with Engine(database, machines=[path]) as engine:
            found = await states_after(engine, "unheard_of")
            assert set(found) == set(script["initialConfiguration"]), path.name
        for each in script["events"]:
            async with Engine(database) as engine:
                found = await states_after(engine, each["event"]["name"])
                assert set(found) == set(each["nextConfiguration"]), path.name


async def test_data_conditions_events_and_completion(chart):
    path = chart(
        """<datamodel><data id="n" expr="0"/><data id="sure" expr="true"/></datamodel>
        <parallel id="both" xmlns:qt="urn:editor" qt:x="3"><qt:info>layout</qt:info>
          <state id="left">
            <initial><transition target="l.1"><assign location="n" expr="10"/></transition></initial>
            <state id="l.1">
              <transition event="door" cond="n &lt; 12"><assign location="n" expr="n + 1"/></transition>
              <transition event="door.shut" cond="In('r-2') and sure" target="l.2"/>
            </state>
            <final id="l.2"/>
          </state>
          <state id="right">
            <state id="r-1"><transition event="door.open" target="r-2"/></state><final id="r-2"/>
          </state>
          <transition event="done.state.both" target="end"><send event="all.done"/></transition>
        </parallel>
        <final id="end"><onentry><log expr="anything(at, all)"/></onentry></final>"""
    )
    async with Engine(":memory:", machines=[path]) as engine:
        assert await states_after(engine, "door.open") == ["l.1", "r-2"]
        assert await states_after(engine, "door.ajar.slightly") == ["l.1", "r-2"]
        assert await states_after(engine, "doorbell") == ["l.1", "r-2"]
        step = await engine.send({"type": "door.shut"})
        assert told(step.effects)[-2:] == ["my-chart: both -> end", "event all.done"]
        assert step.status.machines["my-chart"].data == {"n": 12, "sure": True}


async def test_a_delayed_event_outlives_its_state_and_a_restart(chart, database, clock):
    path = chart(
        """<state id="a"><transition event="go" target="b"><send event="late" delay="1500ms"/>
        </transition></state><state id="b"><transition target="c"/></state>
        <state id="c"><transition event="late" target="d"/></state><state id="d"/>""",
        root='name="relay"',
    )
    async with Engine(database, machines=[path], clock=clock) as engine:
        assert await states_after(engine, "go") == ["c"]
    async with Engine(database, clock=clock) as engine:
        for state in "cd":
            await engine.advance(timedelta(seconds=1))
            assert (await engine.status()).machines["relay"].state == state


async def test_an_initial_may_name_deep_states_and_a_target_several_histories(chart):
    regions = "".join(
        f"""<state id="{r}"><history id="{r}h"/><state id="{r}1"/>
        <state id="{r}2"><transition event="{r}" target="{r}3"/></state><state id="{r}3"/></state>"""
        for r in "xy"
    )
    path = chart(
        f"""<state id="away"><transition event="back" target="xh yh"/></state>
        <parallel id="p">{regions}<transition event="leave" target="away"/></parallel>""",
        root='initial="x2 y2"',
        encoding="utf-16",
    )
    async with Engine(":memory:", machines=[path]) as engine:
        seen = [await states_after(engine, event) for event in ("x", "leave", "back")]
    assert seen == [["x3", "y2"], ["away"], ["x3", "y2"]]


async def test_beside_another_machine_an_unknown_event_is_a_slip(chart):
    path = chart('<state id="a"/>', root='xmlns:h="urn:handrail" h:subjects="x-*" h:version="2"')
    async with Engine(":memory:", machines=[path, APPROVAL]) as engine:
        with pytest.raises(SignalError, match="did you mean 'approved'"):
            await engine.send({"type": "aproved"})


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("<script>go()</script>", "line 2: <script> is not supported"),
        ('<state id="a">\n<invoke src="x"/></state>', "line 3: <invoke> is not supported"),
        ('<state id="a"><raise event="e"/></state>', "<raise> is not supported inside <state>"),
        ('<state><transition event="a.*"/></state>', r"line 2: .* wildcard in the event 'a\.\*'"),
        ('<state><onexit><send event="e" target="#_parent"/></onexit></state>', "'target' of <send>"),
        ('<state><transition event="e" cond="x === 1"/></state>', "line 2: .* cannot be read"),
        ('<state id="a"><transition event="e" target="aa"/></state>', "line 2: .* did you mean 'a'"),
        ('<state id="a"/>\n<state id="a"/>', "line 3: <state>: another state has the id 'a'"),
        ('<datamodel><data id="x" expr="f()"/></datamodel>', "line 2: <data>: 'f..' is not a number"),
        ("<state><onentry><raise/></onentry></state>", "needs the attribute event"),
        ("<state>", "line 3: not valid XML: mismatched tag"),
        ("<state>" * 100, "32 deep at most"),
        pytest.param("<state/>" * 201, "200 states and 1,000 edges at most", id="too many"),
        ("", "states: is required"),
    ],
)  # fmt: skip
async def test_what_is_not_read_is_refused_by_name_and_line(chart, tmp_path, body, cause):
    with pytest.raises(MachineError, match=cause):
        await Engine(tmp_path / "new.db", machines=[chart(body)]).open()
    assert not (tmp_path / "new.db").exists()


async def test_a_dtd_is_refused_before_any_entity_is_read(chart):
    path = chart('<state id="&e;"/>', before='<!DOCTYPE scxml [<!ENTITY e "a">]>')
    with pytest.raises(MachineError, match="line 1: a DTD"):
        await Engine(":memory:", machines=[path]).open()
