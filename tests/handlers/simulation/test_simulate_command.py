import json
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import SyncController, VirtualClock
from handrail.simulation import simulate

CAVEAT = "not that it helps"


def by_subject(lines):
    return sorted(lines.splitlines(), key=lambda line: json.loads(line)["subject"])


@pytest.mark.parametrize("zone", ["UTC", "Pacific/Auckland"])
def test_replaying_the_signals_gives_the_same_effects(cli, zone):
    Path("p.toml").write_text(f'[defaults]\ntimezone = "{zone}"')
    simulated = cli("simulate --days 45 --json --signals s.jsonl --profile p.toml")
    kinds = [json.loads(line)["kind"] for line in simulated.out.splitlines()]
    assert kinds.index("status") == len(kinds) - 12 > 1000
    assert set(kinds[-12:]) == {"status"}
    assert CAVEAT in simulated.err
    replayed = cli("replay s.jsonl --json --profile p.toml")
    assert by_subject(replayed.out) == by_subject(simulated.out)


def test_the_summary_counts_the_effects(cli):
    ran = cli("simulate --days 30 --json --summary s.json")
    effects = [json.loads(line) for line in ran.out.splitlines()]
    document = json.loads(Path("s.json").read_text())
    summary = document["summary"]
    counts = Counter(effect.get("channel", effect["kind"]) for effect in effects)
    assert summary["notifications"] == counts["notification"] > 0
    assert summary["replies"] == counts["reply"] > 0
    assert summary["withheld"] == counts["withheld"] > 0
    opened = Counter(e["failure_mode"] for e in effects if e.get("phase") == "opened")
    assert Counter(summary["episodes"]) == opened
    people = 11  # the twelfth is an agent, which has no mode
    assert sum(summary["days_in_mode"].values()) == pytest.approx(people * 30, abs=0.001)
    assert CAVEAT in document["note"]
    assert json.loads(cli("simulate --days 30 --summary -").out) == document


def test_the_tables_are_those_of_the_library(cli):
    lines = [line.rstrip() for line in cli("simulate --days 7 --seed 2").out.splitlines()]
    assert lines == str(simulate(days=7, seed=2)).splitlines()
    assert ["steady", "67.9%", "-", "-", "32.1%", "-"] in [line.split() for line in lines]
    assert CAVEAT in lines[-1]
    assert max(map(len, lines)) <= 80


def test_a_copy_of_the_assumptions_can_be_changed_and_passed_in(cli):
    shipped = cli("simulate --show-assumptions").out
    Path("same.toml").write_text(shipped.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert cli("simulate --days 9 --assumptions same.toml") == cli("simulate --days 9")
    Path("low.toml").write_text(shipped.replace("steady]\nmood = 7", "steady]\nmood = 1"))
    ran = cli("simulate --days 9 --persona steady --assumptions low.toml --summary -")
    assert json.loads(ran.out)["summary"]["episodes"]["depression_collapse"] == 1


def test_a_cohort_is_stored_once_and_never_mixed_with_another(cli, database):
    line = f"simulate --persona doubter --persona drifting_agent --db {database}"
    assert "; 0 were there already" in cli(f"{line} --days 20").err
    assert "stored 0 signals" in cli(f"{line} --days 20").err
    clash = cli(f"{line} --days 30 --seed 1")
    assert clash.code == 2
    assert "another history of doubter-1" in clash.err
    with SyncController(database, clock=VirtualClock("2024-01-21T00:00Z")) as coach:
        for life in simulate(["doubter", "drifting_agent"], days=20, record=True).lives:
            assert coach.history(life.subject) == life.effects()


def test_a_cohort_that_ends_now_is_carried_on_by_a_live_controller(cli, database):
    began = datetime.now(UTC).replace(microsecond=0)
    cast = "--persona tablet_taker --persona night_worker --persona drifting_agent"
    assert cli(f"simulate {cast} --days 5 --until now --db {database} --signals s.jsonl").code == 0
    lines = Path("s.jsonl").read_text().splitlines()
    times = [datetime.fromisoformat(json.loads(line)["at"]) for line in lines]
    now = datetime.now(UTC)
    assert began <= max(times) <= now
    assert timedelta(days=4) < max(times) - min(times) <= timedelta(days=5)
    with SyncController(database, clock=VirtualClock(now)) as coach:
        assert max(effect.at for effect in coach.history("tablet_taker-1")) <= now
        assert coach.send({"subject": "tablet_taker-1", "type": "check_in"}).status.streak_days > 1
        coach.advance(now + timedelta(days=2))
        since = [e for e in coach.history("tablet_taker-1", kinds=["message"]) if e.at > now]
        assert sum("briefing.plan" in each.keys for each in since) == 2


def test_time_at_rest_counts_for_no_mode_as_in_a_comparison(cli):
    Path("a.toml").write_text("[people.steady]\nshows_up = 0\ncomes_if_told = 0")
    line = "simulate --persona steady --days 20 --assumptions a.toml"
    page = " ".join(cli(f"{line} --summary s.json --signals s.jsonl").out.split())
    summary = json.loads(Path("s.json").read_text())["summary"]
    # They send their settings on the first day, and are dormant after the seven that follow.
    spent = {mode: days for mode, days in summary["days_in_mode"].items() if days}
    assert spent == {"director": 5.75, "weekend": 2.25, "paused or dormant": 12}
    assert "paused or dormant steady 60.0%" in page
    assert json.loads(cli("compare s.jsonl default default --json").out)["a"] == summary


def test_a_database_keeps_its_profile(cli):
    Path("p.toml").write_text('[calendar]\nweekend_starts = "12:00"')
    cli("simulate --days 1 --persona builder --db c.db --profile p.toml")
    ran = cli("simulate --days 7 --persona steady --db c.db --summary -")
    assert json.loads(ran.out)["summary"]["days_in_mode"]["weekend"] == 2.5


def test_the_picture_is_repeatable_and_names_stay_text(cli):
    Path("a.toml").write_text('[people."[red]$\\\\x$--><script>"]')
    line = "simulate --days 14 --assumptions a.toml --plot"
    assert "[red]$\\x$--><script>" in cli(f"{line} one.svg").out
    cli(f"{line} two.svg")
    picture = Path("one.svg").read_text()
    assert picture == Path("two.svg").read_text()
    assert CAVEAT in picture
    assert "<script" not in picture
    assert picture.count("#56b4e9") > 9  # weekends, beyond the key
    cli("simulate --days 1 --subjects 1 --plot one.PNG")
    assert Path("one.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_picture_without_matplotlib_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    ran = cli("simulate --plot a.svg")
    assert (ran.code, ".[report]" in ran.err) == (2, True)


def test_the_report_needs_no_database(cli):
    assert cli("simulate --persona overworked --days 40 --report r.html").code == 0
    assert [path.name for path in Path().iterdir()] == ["r.html"]
    page = Path("r.html").read_text()
    assert "overworked-1" in page
    assert CAVEAT in page


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--days 0", "days"),
        ("--persona nobody", "There are: steady"),
        ("--assumptions missing.toml", "missing.toml"),
        ("--plot a.gif", ".svg or .png"),
        ("--signals no/such/folder.jsonl", "its folder does not exist"),
        ("--signals .", "it is a folder"),
        ("--signals c.db", "named twice"),
        ("--signals a --summary ./a", "named twice"),
        ("--json --summary -", "standard output"),
    ],
)
def test_bad_options_are_refused_before_anything_is_written(cli, options, cause):
    ran = cli(f"simulate --db c.db {options}")
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err
    assert not list(Path().iterdir())
