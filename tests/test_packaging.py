"""What someone gets who installs the project, away from its checkout."""

import json
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from handrail import IdentityStatus
from handrail.handlers.vocabulary import MODES

ROOT = Path(__file__).parents[1]
FOLDERS = ("fsm", "handlers", "persistence", "diagrams")
EXTRAS = "apprise fastapi httpx jinja2 matplotlib mcp numpy onnxruntime psycopg pygraphviz uvicorn"


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built without the symlinks, as from a checkout on Windows."""
    source = tmp_path_factory.mktemp("source")
    for name in ("pyproject.toml", "setup.py", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    for name in ("handrail", *FOLDERS):
        shutil.copytree(
            ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", *FOLDERS)
        )
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    return zipfile.ZipFile(next((source / "dist").glob("*.whl")))


def test_the_wheel_holds_every_source_and_data_file_under_one_name(wheel):
    expected = {
        "/".join(("handrail", *file.relative_to(ROOT).parts[folder == "handrail" :]))
        for folder in ("handrail", *FOLDERS)
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and not {"__pycache__", "generated"} & set(file.relative_to(ROOT).parts)
    }
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected


@pytest.fixture(scope="module")
def installed(wheel, tmp_path_factory):
    """Runs the wheel's command line with no extra, and with the checkout out of reach."""
    site = tmp_path_factory.mktemp("site")
    wheel.extractall(site)
    script = (
        f"import sys; sys.path[:0] = {[str(site), sysconfig.get_path('purelib')]!r}\n"
        f"sys.modules.update(dict.fromkeys({EXTRAS.split()!r}))\n"
        "from handrail.cli import main; main()"
    )

    def run(*arguments):
        command = [sys.executable, "-S", "-c", script, *arguments]
        return subprocess.run(command, cwd=site.parent, capture_output=True, text=True, timeout=120)

    return run


def test_the_demo_passes_through_every_mode_and_status(installed):
    lines = [json.loads(line) for line in installed("demo", "--json").stdout.splitlines()]
    reached = {line["target"] for line in lines if line["kind"] == "transition"}
    assert reached >= {*MODES, *IdentityStatus}


def test_a_missing_extra_is_named(installed):
    assert installed("--help").returncode == 0
    for extra, command in {
        "svg": ["diagram", "--format", "svg"],
        "server": ["serve"],
        "mcp": ["mcp"],
        "report": ["demo", "--report", "report.html"],
        "postgres": ["status", "--db", "postgresql:///none"],
    }.items():
        done = installed(*command)
        assert (done.returncode, f".[{extra}]" in done.stderr) == (2, True), done.stderr
