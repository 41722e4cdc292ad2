"""The examples in the README and the docs run, and their links lead somewhere."""

import ast
import codeop
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

import handrail
from handrail import effects, machines, reports, simulation
from handrail.handlers.assembly import load_program
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.effects import Answer
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.pages import api
from handrail.handlers.profile.profile import Profile
from handrail.handlers.storage.schema import TABLES
from handrail.handlers.vocabulary import EVENTS, FAILURE_MODES
from handrail.service import effects as effect_routes
from handrail.service import machines as machine_routes
from handrail.service import operations, subjects

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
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


def name_of(page):
    return page.relative_to(ROOT).as_posix()


def text_of(page):
    return page.read_text("utf-8")


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(text_of(p))], ids=name_of)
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


def test_the_tutorial_can_be_pasted_into_a_prompt():
    """A prompt, unlike a file, needs a blank line after a compound statement and none within."""
    prompt = codeop.CommandCompiler()
    prompt.compiler.flags |= ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
    blocks = BLOCK.findall(text_of(ROOT / "docs/coach/tutorial.md"))
    typed = []
    for line in "\n".join(source for language, source in blocks if language == "python").split(
        "\n"
    ):
        typed.append(line)
        if prompt("\n".join(typed)):
            typed = []
    assert typed == []


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_the_links_lead_somewhere(page):
    links = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"#\s]*)#?([^)"\s]*)', text_of(page))
    for path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            unlinked = re.sub(r"\]\([^)]*\)", "", text_of(target))
            headings = re.findall(r"^#+ (.*)", unlinked, re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    assert [p for p in PAGES[1:] if p.relative_to(ROOT).as_posix() not in text_of(PAGES[0])] == []


def unmentioned(names, *pages):
    text = "".join(text_of(ROOT / "docs" / page) for page in pages)
    return sorted(name for name in set(names) if not re.search(f"`{re.escape(name)}[`(]", text))


def test_every_signal_effect_event_and_status_field_is_documented():
    kinds = get_args(effects.Effect)
    models = [*SIGNAL_TYPES.values(), *(k for k in kinds if k is not effects.IdentityResult)]
    fields = {name for model in (*models, handrail.Status) for name in model.model_fields}
    codes = get_args(Answer.model_fields["code"].annotation)
    names = [*SIGNAL_TYPES, *COACH.archive.effect_kinds, *EVENTS, *codes, *fields - {"sections"}]
    names += [kind.__name__ for kind in kinds]
    pages = ("engine/python.md", "coach/signals.md", "coach/habits.md", "coach/trials.md")
    assert unmentioned(names, *pages) == []


def test_every_message_of_an_episode_is_documented():
    keys = [key for key, line in load_program().lines.items() if line.owner]
    assert unmentioned(keys, "coach/failure-modes.md") == []


def test_every_public_name_is_documented():
    methods = [name for name in dir(handrail.Controller) if not name.startswith("_")]
    names = [*handrail.__all__, *methods, *simulation.__all__, *reports.__all__]
    pages = ("engine/python.md", "engine/work.md", "coach/python.md", "coach/agents.md")
    assert unmentioned(names, *pages) == []
    pages = ("engine/machines-in-python.md", "coach/joining-the-coach.md")
    assert unmentioned(machines.__all__, *pages) == []


@pytest.mark.parametrize(
    ("folder", "page"),
    [("handrail/cli/commands", "engine/command-line.md"), ("handlers/commands", "coach/python.md")],
)
def test_every_command_is_documented(folder, page):
    names = [module.name for module in pkgutil.iter_modules([str(ROOT / folder)])]
    assert len(names) > 10
    assert unmentioned(names, page) == []


def test_every_route_of_the_api_is_documented():
    modules = (subjects, api, effect_routes, machine_routes, operations)
    routes = [route for each in modules for route in each.router.routes if route.include_in_schema]
    names = [f"{method} {route.path}" for route in routes for method in route.methods]
    assert len(names) > 10
    assert unmentioned(names, "service/http.md") == []


def test_every_table_is_documented():
    assert unmentioned(TABLES, "service/storage.md") == []


def test_every_table_of_the_profile_is_documented():
    tables = [
        name for name, value in Profile.load(None).model_dump().items() if type(value) is dict
    ]
    assert unmentioned(set(tables) - set(FAILURE_MODES), "coach/profile.md") == []
