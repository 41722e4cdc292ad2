"""What commands write is private, is UTF-8, and cannot steer a terminal."""

import json
import os
from datetime import date

import pytest

from handrail.cli.terminal import console
from handrail.fsm.calendar import season
from tests.support import handrail

ESCAPES = "\x1b]0;title\x07\x1b[2J\x9b31m\u202e"


@pytest.mark.parametrize("was_there", [False, True])
def test_an_export_is_its_owners_alone(run, tmp_path, was_there):
    if was_there:
        (tmp_path / "me.jsonl").touch(mode=0o644)
    run("send", "journal", "text=Tea")
    assert run("export", "-o", "me.jsonl")[0] == 0
    assert (tmp_path / "me.jsonl").stat().st_mode & 0o777 == 0o600


def test_no_text_on_a_console_can_steer_the_terminal(capsys):
    from rich.table import Table
    from rich.text import Text

    table = Table.grid()
    table.add_row(Text(f"one{ESCAPES}"), f"two{ESCAPES}")
    console().print(table, f"three{ESCAPES}")
    shown = capsys.readouterr().out
    assert all(word in shown for word in ("one", "two", "three"))
    assert shown.replace("\n", "").isprintable()


def test_piped_output_is_utf_8_under_any_code_page(run, tmp_path):
    windows = {"env": {**os.environ, "PYTHONIOENCODING": "cp1252"}, "encoding": "utf-8"}
    run("send", "check_in", "-s", "Zoë 李", "--db", tmp_path / "coach.db")
    shown = handrail("explain", "-s", "Zoë 李", "--db", tmp_path / "coach.db", **windows)
    assert "Zoë 李" in shown.stdout


@pytest.mark.parametrize("command", [(), ("replay",), ("prune",)])
def test_help_shows_no_type_beside_a_flag(run, command):
    shown = run(*command, "--help")[1]
    assert ("--help" in shown, "<bool>" in shown) == (True, False)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [("hook --dbb x", 1), ("hook --db", 1), ("--db x hook", 1), ("status hook", 2)],
)
def test_a_mistyped_hook_never_blocks_its_agent(run, arguments, status):
    assert run(*arguments.split())[0] == status


def test_compare_counts_a_pause_for_no_mode(run, tmp_path):
    rows = [("check_in", 6), ("pause", 7), ("resume", 9), ("check_in", 10)]
    lines = (json.dumps({"type": kind, "at": f"2025-01-{day:02}T09:00Z"}) for kind, day in rows)
    (tmp_path / "week.jsonl").write_text("\n".join(lines))
    days = json.loads(run("compare", "week.jsonl", "default", "default", "--json")[1])["a"]
    assert days["days_in_mode"].pop("paused or dormant") == 2
    assert sum(days["days_in_mode"].values()) == 2


@pytest.mark.parametrize(
    ("zone", "january"),
    [
        *((zone, "summer") for zone in ("America/Buenos_Aires", "NZ", "Australia/ACT")),
        *((zone, "winter") for zone in ("US/Eastern", "Pacific/Truk", "Africa/Asmara", "UTC")),
    ],
)
def test_an_alias_of_a_zone_has_its_seasons(zone, january):
    assert season(date(2025, 1, 15).toordinal(), zone) == january


def test_a_status_shows_risk_unless_it_is_clear(run):
    assert "risk" not in run("send", "check_in", "mood=6")[1]
    run("send", "help_requested")
    assert ["risk", "acute"] in [line.split() for line in run("status")[1].splitlines()]
