"""The examples in the README and the docs run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from handrail.handlers.assembly import load_program
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.profile.profile import Profile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml)\n(.*?)^```", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"# ([\w./-]+\.toml)\n")
# Runs a page's blocks in order. Its Python blocks share a namespace, and may use `await`.
RUNNER = """
import ast, asyncio, inspect, subprocess, sys
namespace = {"__name__": "__main__"}
with asyncio.Runner() as runner:
    for language, source, file in ast.literal_eval(sys.stdin.read()):
        if file:
            open(file, "w", encoding="utf-8").write(source)
        elif language == "sh":
            subprocess.run(["bash", "-e", "-o", "pipefail", "-c", source], check=True)
        elif language == "python":
            code = compile(source, "example", "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            if inspect.iscoroutine(result := eval(code, namespace)):
                runner.run(result)
"""


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize(
    "page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=lambda p: p.name
)
def test_the_examples_run(page, tmp_path):
    blocks = []
    for language, source in BLOCK.findall(text_of(page)):
        named = FILE_NAME.match(source) if language == "toml" else None
        blocks.append((language, source, named and named[1]))
        if language == "toml" and not named:
            (tmp_path / "unnamed.toml").write_text(source, "utf-8")
            Profile.load(tmp_path / "unnamed.toml")
    environment = {name: value for name, value in os.environ.items() if name != "HANDRAIL_DB"}
    environment["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{environment['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", RUNNER],
        input=repr(blocks),
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', text_of(page))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [p.name for p in PAGES[1:] if f"docs/{p.name}" not in text_of(PAGES[0])] == []


def test_every_signal_field_and_episode_message_is_documented():
    signals, modes = text_of(ROOT / "docs/signals.md"), text_of(ROOT / "docs/failure-modes.md")
    names = {name for kind, model in SIGNAL_TYPES.items() for name in (kind, *model.model_fields)}
    assert [name for name in names if f"`{name}`" not in signals] == []
    keys = [key for key, line in load_program().lines.items() if line.owner]
    assert [key for key in keys if f"`{key}`" not in modes] == []
