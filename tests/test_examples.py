import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.checks.playing import read_scenarios, run_scenario
from tests.support import handrail

EXAMPLES = Path(__file__).parents[1] / "examples"
MACHINES = EXAMPLES / "machines"
PUBLIC = {
    "handrail",
    *(f"handrail.{n}" for n in ("signals", "effects", "simulation", "machines", "service")),
}


def run(name, folder):
    command = [sys.executable, EXAMPLES / name]
    return subprocess.check_output(command, cwd=folder, text=True, timeout=300).splitlines()


def test_the_embedded_app_pushes_each_briefing_once_across_a_restart(tmp_path):
    lines = run("embedded_app.py", tmp_path)
    pushes = [line[:9] for line in lines if " push to p1: " in line]
    assert pushes == ["Tue 08:00", "Wed 08:00", "Thu 08:00"]
    restart = next(number for number, line in enumerate(lines) if "restarts" in line)
    assert lines[restart + 1].startswith("Thu 08:00 push")
    assert lines[-1] == "The mode is caretaker, and on offer are: mood_log, skincare"


def test_the_sweep_shows_a_higher_threshold_sheltering_more_days(tmp_path):
    *rows, caveat = run("threshold_sweep.py", tmp_path)
    shares = [float(re.search(r"prone_to_collapse ([\d.]+)%", row)[1]) for row in rows]
    assert len(shares) == 5
    assert 0 < shares[0] < shares[-1] / 2
    assert "not that it helps" in caveat
    assert (tmp_path / "sweep.png").read_bytes().startswith(b"\x89PNG")


def test_the_agent_drifts_until_it_is_critical_and_then_recovers(tmp_path):
    lines = run("agent_loop.py", tmp_path)
    steps = [line.split()[1:] for line in lines if line[0].isdigit()]
    # The cosines of 11, 55 and 66 degrees.
    assert steps[0] == steps[6] == ["0.98", "Healthy", "ready"]
    assert steps[4:6] == [["0.57", "Degraded", "explore"], ["0.41", "Critical", "prune"]]
    assert lines[6:8] == ["   clears its context", "   reads its brief again"]


@pytest.mark.parametrize("machine", sorted(MACHINES.glob("*.toml")), ids=lambda path: path.stem)
async def test_each_machine_does_what_the_scenario_beside_it_says(machine):
    (file,) = MACHINES.glob(f"{machine.stem}_[!v]*.scenario")
    for scenario in read_scenarios(file):
        assert list(scenario.program.own) == [machine.stem.removesuffix("_v2")]
        assert await run_scenario(scenario) == []


def test_the_breaker_pages_each_time_that_it_blocks(tmp_path):
    lines = [" ".join(line.split()) for line in run("machines/circuit_breaker.py", tmp_path)]
    assert lines[2:] == [
        "09:00 failed calling",
        "09:00 failed blocked",
        "page: billing has failed 3 times",
        "09:05 failed blocked",
        "page: billing has failed 4 times",
        "09:10 ok calling",
    ]


def test_the_breaker_runs_on_the_command_line(tmp_path):
    options = ["--db", tmp_path / "calls.db", "--machine", "circuit_breaker:BREAKER", "--json"]
    done = handrail("send", "call_ended", "ok=false", *options, cwd=MACHINES)
    assert done.returncode == 0, done.stderr
    status = json.loads(done.stdout.splitlines()[-1])
    assert status["machines"]["breaker"]["data"] == {"failures": 1}


def test_the_breaker_passes_strict_mypy():
    command = [sys.executable, "-m", "mypy", "--strict", MACHINES / "circuit_breaker.py"]
    done = subprocess.run(command, cwd=EXAMPLES.parent, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout


def test_the_examples_import_only_what_is_public():
    nodes = [n for path in EXAMPLES.rglob("*.py") for n in ast.walk(ast.parse(path.read_bytes()))]
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    assert {"handrail"} <= {name for name in modules if name.startswith("handrail")} <= PUBLIC
