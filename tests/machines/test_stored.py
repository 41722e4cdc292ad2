"""A database's machines are built only when they are needed."""

import json
from copy import deepcopy

import pytest

from handrail import Controller, Engine, StoreError
from handrail.checks.verify import check_machines
from handrail.cli import main
from handrail.fsm import loader
from handrail.handlers.assembly import Setup, load_program
from tests.machines.definitions import EXAMPLES, toml
from tests.support import sql

WATCHER = toml("""
name = "watcher"
initial = "idle"
subjects = "*"
states.idle.always = { if = "machines.m0.state == 'b'", to = "busy" }
states.busy.after = { silence = "1h", to = "idle" }
""")


def switch(number):
    flip = f"flip{number}"
    states = {
        "a": {"on": {flip: {"to": "b"}}},
        "b": {"on": {flip: {"to": "a"}}, "after": {"wait": "1h", "to": "a"}},
    }
    return {"name": f"m{number}", "initial": "a", "signals": {flip: {}}, "states": states}


@pytest.mark.parametrize(
    "files",
    [
        *([path] for path in sorted(EXAMPLES.glob("*.toml"))),
        sorted((EXAMPLES.parent / "order_service").glob("*.toml")),
        [switch(0), WATCHER],
    ],
)
def test_what_is_known_without_building_is_what_building_gives(files):
    whole = load_program(None, files)
    stored = Setup.restore(whole.as_json)
    assert stored.digest == whole.digest
    for name, machine in stored.own.items():
        known = {k: v for k, v in vars(machine).items() if k not in ("_load", "is_checked")}
        assert known.keys() >= {"signals", "endings", "minds_silence"}
        assert machine.nesting == whole.own[name].nesting
        if "edges" not in known:
            assert known == {key: getattr(whole.own[name], key) for key in known}
        assert deepcopy(machine).leaves == whole.own[name].leaves
    assert {key: [m.name for m in each] for key, each in stored.listeners.items()} == {
        key: [m.name for m in each] for key, each in whole.listeners.items()
    }


@pytest.fixture
def built(monkeypatch):
    """The name of each machine that is compiled."""
    built, load = [], loader.load

    def noting(definitions, *more):
        built.extend(each.table["name"] for each in definitions)
        return load(definitions, *more)

    monkeypatch.setattr(loader, "load", noting)
    return built


def test_verify_builds_a_machine_for_its_own_search_only(built):
    program = load_program(None, map(switch, range(5)))
    built.clear()
    _, searches = check_machines(program)
    assert [each.outcome for each in searches] == ["complete"] * 5
    assert built == ["m0", "m1", "m2", "m3", "m4"]


@pytest.mark.parametrize("kind", [Engine, Controller])
async def test_only_the_machines_that_take_a_step_are_built(kind, tmp_path, built):
    async with kind(tmp_path / "db", machines=map(switch, range(5))) as engine:
        await engine.send({"type": "flip1"})
    built.clear()
    async with kind(tmp_path / "db") as engine:
        assert ((await engine.status()).machines["m1"].state, built) == ("b", [])
        assert (await engine.counts("m1"), built) == ({"b": 1}, [])
        for _ in range(2):
            await engine.send({"type": "flip3", "subject": "other"})
    assert built == ["m3"]


async def test_a_damaged_definition_is_reported_as_damage(tmp_path):
    async with Engine(tmp_path / "db", machines=switch(0)):
        pass
    sql(tmp_path / "db", """UPDATE profiles SET body = replace(body, '"to":"b"', '"to":"c"')""")
    async with Engine(tmp_path / "db") as engine:
        with pytest.raises(StoreError, match="damaged: m0"):
            await engine.send({"type": "flip0"})


def test_commands_that_read_store_no_definition(tmp_path, monkeypatch, capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([*arguments, "--db", "db", "--machine", "m.toml"])
        assert ending.value.code == 0
        return capsys.readouterr()

    monkeypatch.chdir(tmp_path)
    text = 'name = "m"\ninitial = "a"\nsignals.go = {}\nstates.a.on.go = {}\n'
    (tmp_path / "m.toml").write_text(text)
    run("send", "go", "--no-coach")
    (tmp_path / "m.toml").write_text(text + "data.count = 3")
    for command in (["status"], ["history"], ["explain"], ["list", "m"]):
        assert "handrail adopt" in run(*command).err
    assert sql(tmp_path / "db", "SELECT COUNT(*) FROM profiles") == [(1,)]
    run("adopt")
    assert json.loads(run("status", "--json").out)["machines"]["m"]["data"] == {"count": 3}
