import csv
import json

import pytest

from handrail.handlers.assembly import load_program
from handrail.handlers.review.verify import checked
from handrail.handlers.trials import draws
from tests.support import handrail, sql

TRIAL = '[trials."<b>plan"]\nmessage = "briefing.plan"\n'
IGNORING = "[every_person]\nsettings = { research = true }\ntasks = [0, 1]\ncomes_if_told = 0\n"
HEEDING = IGNORING + 'reactions."briefing.plan" = { chance = 0.8, does = "task" }\n'


def output(folder, command):
    done = handrail(*command.split(), cwd=folder)
    assert done.returncode == 0, done.stderr
    return done.stdout


def simulated(folder, trial, people):
    (folder / "trial.toml").write_text(trial)
    (folder / "people.toml").write_text(people)
    files = "--profile trial.toml --assumptions people.toml --db handrail.db --json"
    lines = output(folder, f"simulate --persona steady --subjects 16 --days 28 {files}")
    return [each for each in map(json.loads, lines.splitlines()) if each["kind"] == "decision"]


def test_a_planted_effect_is_learned_found_and_reported(tmp_path):
    decisions = simulated(tmp_path, TRIAL + "learn = true\n", HEEDING)
    assert (decisions[0]["probability"], decisions[-1]["probability"]) == (0.5, 0.8)
    stored = sql(tmp_path / "handrail.db", "SELECT id, probability, treated FROM decisions")
    assert set(stored) == {(e["id"], e["probability"], e["treated"]) for e in decisions}

    (effect,) = json.loads(output(tmp_path, "effect --json"))["effects"]
    assert 0 < effect["low"] < 0.588 < effect["high"]  # 0.9 against 0.5
    (trial,) = json.loads(output(tmp_path, "report --json --csv tables -o page.html"))["trials"]
    (from_file,) = json.loads(output(tmp_path, "effect tables/decisions.csv --json"))["effects"]
    assert trial["effect"] == pytest.approx(effect) == from_file
    assert sum(arm["windows"] for arm in trial["arms"].values()) > 400
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "times</b> as likely" in page and "&lt;b&gt;plan" in page and "<b>plan" not in page
    with (tmp_path / "tables/messages.csv").open() as file:
        plans = [row for row in csv.DictReader(file) if row["key"] == "briefing.plan"]
    assert len(plans) == sum(each["variant"] is not None for each in decisions)


def test_none_is_found_in_people_who_ignore_it(tmp_path):
    simulated(tmp_path, TRIAL, IGNORING)
    (effect,) = json.loads(output(tmp_path, "effect --json"))["effects"]
    assert effect["low"] < 0 < effect["high"]


@pytest.mark.parametrize(
    ("name", "broken", "fault"),
    [("why_exempt", lambda *_: None, "a trial withholds"), ("CARETAKER", "none", "in caretaker")],
)
def test_verify_finds_a_draw_that_withholds_too_much(monkeypatch, name, broken, fault):
    assert checked("trials", load_program()).counterexample is None
    monkeypatch.setattr(draws, name, broken)
    assert fault in checked("trials", load_program()).counterexample
