import json
from collections import Counter
from pathlib import Path

import pytest

# From Monday 3 March 2025. Ann has three very low days, and Bo has none.
MOODS = {"ann": [2, 2, 2, 4], "bo": [7, 7, 7, 7]}


@pytest.fixture(autouse=True)
def files(cli):
    rows = [
        f"{name},2025-03-0{day} 09:00,{mood}\n"
        for name, moods in MOODS.items()
        for day, mood in enumerate(moods, 3)
    ]
    Path("h.csv").write_text("subject,at,mood\n" + "".join(rows))
    Path("slow.toml").write_text("[depression_collapse]\nlevel_1_days = 3")


def test_a_later_threshold_costs_one_day_of_caretaker(cli):
    result = json.loads(cli("compare h.csv default slow.toml --json").out)
    [ann] = result["partings"]
    assert ann["subject"] == "ann"
    # The second low day closes as Wednesday begins, and the third as Thursday does.
    wednesday, thursday = "2025-03-05T00:00:00Z", "2025-03-06T00:00:00Z"
    assert ann["periods"] == [
        {"from": wednesday, "to": thursday, "a": "caretaker", "b": "director"}
    ]
    first = ann["first_differences"][0]
    assert (first["at"], first["only_b"]) == (wednesday, [])
    assert "caretaker" in [effect.get("target") for effect in first["only_a"]]
    assert [result[side]["days_in_mode"]["caretaker"] for side in "ab"] == [1.375, 0.375]
    assert result["a"]["days"] == result["b"]["days"] == 6


def test_the_page_is_in_the_subjects_own_time(cli):
    ran = cli("compare h.csv default slow.toml --timezone Asia/Tokyo")
    lines = [" ".join(line.split()) for line in ran.out.splitlines()]
    assert ran.code == 0
    assert "Wed 05 Mar 2025 00:00 1.0 days caretaker director" in lines
    assert "caretaker 1.4 0.4 -1.0" in lines
    assert "They part for 1 of 2 subjects" in ran.out


def test_equal_profiles_never_part(cli):
    assert "They never part" in cli("compare h.csv slow.toml slow.toml").out
    early = cli("compare h.csv default slow.toml --until 2025-03-04T23:00")
    assert "They never part" in early.out
    assert "4 signals come after --until" in early.err


def test_timers_that_only_one_profile_has_fire_on_time(cli):
    Path("late.toml").write_text('[defaults]\nbriefing_at = "08:30"')
    bo = json.loads(cli("compare h.csv default late.toml --json").out)["partings"][1]
    seen = [(d["at"][8:16], len(d["only_a"]), len(d["only_b"])) for d in bo["first_differences"]]
    assert seen == [("04T08:00", 1, 0), ("04T08:30", 0, 1), ("05T08:00", 1, 0)]
    assert (bo["moments"], bo["periods"]) == (6, [])


def test_a_difference_in_the_status_alone_is_shown(cli):
    Path("help.toml").write_text('help_resources = ["Ring [bold]us"]')
    assert "B Ring [bold]us" in cli("compare h.csv default help.toml").out


def test_each_side_agrees_with_a_replay_of_its_own(cli):
    Path("b.toml").write_text(
        "[streak_catastrophize]\nlong_days = 2\n[build_not_do]\nenabled = false"
    )
    cli("simulate --days 30 --signals s.jsonl --summary s.json")
    result = json.loads(cli("compare s.jsonl default b.toml --json").out)
    assert result["a"] == json.loads(Path("s.json").read_text())["summary"]
    lines = cli("replay s.jsonl --profile b.toml --json").out.splitlines()
    effects = [json.loads(line) for line in lines]
    opened = Counter(e["failure_mode"] for e in effects if e.get("phase") == "opened")
    assert Counter(result["b"]["episodes"]) == opened != Counter(result["a"]["episodes"])
    assert result["b"]["replies"] == sum(e.get("channel") == "reply" for e in effects)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("h.csv default missing.toml", "missing.toml"),
        ("missing.csv default slow.toml", "missing.csv"),
        ("default slow.toml h.csv", "the history comes first"),
        ("h.csv default slow.toml --until soon", "--until"),
        ("h.csv default slow.toml --timezone Mars", "Mars"),
    ],
)
def test_bad_input_is_named(cli, arguments, cause):
    ran = cli(f"compare {arguments}")
    assert (ran.code, ran.out) == (2, "")
    assert cause in ran.err


def test_a_subject_has_no_mode_until_it_is_coached(cli):
    rows = [
        {"subject": "agent", "type": "identity_reading", "coherence": 1, "at": "2025-03-03T09:00Z"},
        {"subject": "late", "type": "identity_reading", "coherence": 1, "at": "2025-03-03T09:00Z"},
        {"subject": "late", "type": "check_in", "mood": 7, "at": "2025-03-05T09:00Z"},
    ]
    Path("h.jsonl").write_text("\n".join(map(json.dumps, rows)))
    ran = cli("compare h.jsonl default slow.toml --until 2025-03-06T09:00Z --json")
    totals = json.loads(ran.out)["a"]
    assert totals["days"] == 6
    assert {mode: days for mode, days in totals["days_in_mode"].items() if days} == {"director": 1}
    told = [
        " ".join(line.split())
        for line in cli("replay h.jsonl --until 2025-03-06T09:00Z").out.splitlines()
    ]
    assert any(line.startswith("director 1.0 days 100%") for line in told)
