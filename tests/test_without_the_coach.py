"""A copy of Handrail that has no `handlers` folder runs a machine in every way."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.service import running
from tests.service.running import Service, path_of

ROOT = Path(__file__).parents[1]
MACHINE = ROOT / "examples" / "machines" / "approval.toml"
SCENARIO = MACHINE.with_name("approval_asks_before_overspending.scenario")
# -S and the paths keep the checkout, which is installed, out of reach.
PYTHON = [sys.executable, "-S"]

IN_PYTHON = """
import asyncio, importlib.util, sys
from handrail import Engine, SyncEngine

assert importlib.util.find_spec("handrail.handlers") is None
db, machine = sys.argv[1:]

async def main():
    async with Engine(db, machines=[machine]) as engine:
        await engine.send({"subject": "job-1", "type": "tool_called", "cost": 60})

asyncio.run(main())
with SyncEngine(db) as engine:
    print(engine.status("job-1").machines["approval"].state)
"""
# One process for many commands, since starting is most of their cost.
COMMANDS = """
import contextlib, json, sys
from handrail.cli import main

for arguments in json.loads(sys.argv[1]):
    try:
        main(arguments)
    except SystemExit as ending:
        assert not ending.code, arguments
    print("\\f", flush=True)
"""


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    shutil.copytree(ROOT / "handrail", site / "handrail", ignore=shutil.ignore_patterns("handlers"))
    return os.pathsep.join([str(site), sysconfig.get_path("purelib")])


@pytest.fixture(autouse=True)
def only_the_copy(copy, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", copy)
    monkeypatch.setattr(running, "HANDRAIL", [*PYTHON, "-m", "handrail"])


def python(script, *arguments):
    done = subprocess.run([*PYTHON, "-c", script, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def expect_of(commands):
    """Each command succeeds, and prints what stands beside it."""
    given = [line.replace("MACHINE", str(MACHINE)).split() for line in commands]
    outputs = python(COMMANDS, json.dumps(given)).split("\f")
    for (line, wanted), output in zip(commands.items(), outputs, strict=False):
        assert wanted in output, (line, output)


def test_a_machine_runs_from_python_the_command_line_and_http(database, tmp_path, monkeypatch):
    assert python(IN_PYTHON, database, MACHINE) == "waiting\n"
    monkeypatch.setenv("HANDRAIL_DB", database)
    expect_of(
        {
            "send tool_called cost=70 -s job-2": "ask_human",
            "status -s job-2": "waiting since",
            "history -s job-2": "working → waiting",
            "explain -s job-2": "approved",
            "list approval --state waiting": "job-2",
            "export -s job-2 -o job.jsonl": "",
            "erase -s job-2 --yes": "Erased",
            f"replay job.jsonl --db {database}": "ask_human",
            "compare job.jsonl MACHINE MACHINE": "approval",
            f"verify --db {database}": "approval",
            f"diagram approval --db {database} -s job-2 --format mermaid": "waiting",
            "prune --keep-days 1 --finished-days 1": "Removed 0",
        }
    )
    with Service(tmp_path, db=database) as service:
        status = service.send("job-1", {"type": "approved", "by": "Sam"})["status"]
        assert status.keys() == {"subject", "machines", "next_timer"}
        assert status["machines"]["approval"]["state"] == "working"
        for path, wanted in {
            path_of("job-1", "/history"): "ask_human",
            path_of("job-1", "/explain"): "tool_called",
            "/v1/machines/approval/instances?state=waiting": "job-2",
            "/v1/effects": "ask_human",
            "/metrics": 'machine="approval",state="waiting"} 1.0',
            "/openapi.json": "Signal_approved",
            "/desk/machines": "<svg",
            "/desk/instance?name=job-2": "Send approved",
        }.items():
            assert wanted in service.http.get(path).raise_for_status().text, path
        for path in ("/me", "/dashboard", "/v1/flags"):
            assert service.http.get(path).status_code == 404


def test_a_machine_is_checked_drawn_and_moved(postgres_url):
    expect_of(
        {
            "--help": "replay",
            "verify --machine MACHINE": "approval",
            f"check {SCENARIO}": "passed, 0 failed",
            "diagram approval --machine MACHINE --format mermaid": "working --> waiting",
            "send tool_called cost=70 --machine MACHINE --db jobs.db": "waiting",
            f"move jobs.db {postgres_url}": "subjects: 1",
            f"list approval --db {postgres_url}": "waiting",
        }
    )
