"""`handrail check`, as it is used."""

import json

import pytest

from handrail.cli import main

STORY = """\
scenario low.1: Two very low days, café closed
profile messages."low.morning".text = ["Only if it helps: {tasks}."]
send capsule_written text="Déjà vu, and it passes."
repeat 2 days
  at 10:00 send check_in mood=2
tomorrow at 08:00
expect status mode=caretaker
expect notification keys has low.morning
  and text has "Only if it helps"
expect row in time_capsules content="Déjà vu, and it passes."
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "low.scenario").write_text(STORY, "utf-8")
    (tmp_path / "slow.toml").write_text("[depression_collapse]\nlevel_1_days = 3\n")

    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main(["check", *arguments])
        return end.value.code, *capsys.readouterr()

    return run


PASSED = (0, "ok    low.1: Two very low days, café closed\n\n1 passed, 0 failed\n", "")


def test_a_failure_shows_expected_beside_actual(check):
    code, out, _ = check("low.scenario", "--profile", "slow.toml")
    assert code == 1
    assert out.splitlines()[:8] == [
        "FAIL  low.1: Two very low days, café closed",
        "      low.scenario:7, on Wed 2025-01-08 at 08:00",
        "        expected  expect status mode=caretaker",
        "        actual    mode=director",
        "      low.scenario:8, on Wed 2025-01-08 at 08:00",
        "        expected  expect notification keys has low.morning",
        '                  and text has "Only if it helps"',
        "        actual    none matched; the closest:",
    ]
    assert "keys=[briefing.plan]" in out.splitlines()[8]
    assert out.endswith("0 passed, 1 failed\n")


def test_json_has_a_line_for_each_scenario(check):
    code, out, _ = check("low.scenario", "low.scenario", "--profile", "slow.toml", "--json")
    first, second = map(json.loads, out.splitlines())
    assert (code, first["id"], first["passed"], first["expectations"]) == (1, "low.1", False, 3)
    assert first == second
    assert first["failures"][0] == {
        "line": 7,
        "at": "2025-01-08T08:00:00+00:00",
        "expected": "expect status mode=caretaker",
        "actual": ["mode=director"],
    }


def test_a_scenario_s_profile_lines_lie_over_the_given_profile(check, tmp_path):
    own = STORY.replace(
        "send capsule", "profile depression_collapse.level_1_days = 2\nsend capsule"
    )
    (tmp_path / "low.scenario").write_text(own, "utf-8")
    assert check("low.scenario", "--profile", "slow.toml") == PASSED


def test_a_folder_is_searched_for_scenario_files_only(check, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / "Notepad.Scenario.txt").write_text(STORY, "utf-8")
    (tmp_path / "._low.scenario").write_bytes(b"\x00\x05")
    code, out, _ = check(".")
    assert (code, out.splitlines()[-1]) == (0, "2 passed, 0 failed")


def test_it_touches_no_database(check, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_DB", "mine.db")
    (tmp_path / "low.scenario").write_text(STORY + "restart\n", "utf-8")
    assert check("low.scenario") == PASSED
    assert sorted(path.name for path in tmp_path.iterdir()) == ["low.scenario", "slow.toml"]


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (None, "bad: No such file"),
        ("folder", "bad: holds no .scenario file"),
        (b"", "bad: holds no scenario"),
        (b"SQLite format 3\x00\x10\x00", "bad:1: holds a NUL character"),
        (STORY.replace("low.morning\n", "low.mornin\n").encode(), "bad:8: keys: unknown name"),
        (b"#" * 1_000_001, "bad: is over 1 MB"),
    ],
    ids=["missing", "empty folder", "empty", "binary", "misspelt", "large"],
)
def test_a_bad_file_stops_everything_before_it_runs(check, tmp_path, content, error):
    if content == "folder":
        (tmp_path / "bad").mkdir()
    elif content is not None:
        (tmp_path / "bad").write_bytes(content)
    code, out, err = check("low.scenario", "bad")
    assert (code, out) == (2, "")
    assert err.startswith(f"error: {error}")


def curled(text):
    parts = text.split('"')
    return "".join(f"“{part}”" if n % 2 else part for n, part in enumerate(parts))


SAVED = {
    "clean": STORY.encode(),
    "byte order mark": STORY.encode("utf-8-sig"),
    "utf-16": STORY.encode("utf-16"),
    "windows-1252": STORY.encode("cp1252"),
    "crlf": STORY.replace("\n", "\r\n").encode(),
    "cr": STORY.replace("\n", "\r").encode(),
    "tabs": STORY.replace("  ", "\t").encode(),
    "no-break spaces": STORY.replace("  ", "\xa0\xa0").replace("at 10", "at\xa010").encode(),
    "trailing spaces and blank lines": STORY.replace("\n", "  \n\n").encode(),
    "no final newline": STORY.rstrip().encode(),
    "indented under the heading": STORY.replace("\n", "\n    ").encode(),
    "curly quotes": curled(STORY).encode(),
    "capitals": "\n".join(line[0].upper() + line[1:] for line in STORY.splitlines()).encode(),
    "spaces around signs": STORY.replace("mood=2", "mood = 2").encode(),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_like_a_clean_one(check, tmp_path, way):
    (tmp_path / "low.scenario").write_bytes(SAVED[way])
    assert check("low.scenario") == PASSED


def test_words_cannot_drive_the_terminal(check, tmp_path):
    text = STORY.replace("café", "\x1b[2J[red]").replace("mode=caretaker", "timezone=\x1bc")
    (tmp_path / "low.scenario").write_text(text, "utf-8")
    code, out, _ = check("low.scenario")
    assert code == 1
    assert "\x1b" not in out
    assert "[2J[red]" in out
