import json
import pkgutil
import subprocess
import sys
from io import StringIO

import pytest

from handrail import SyncController, VirtualClock
from handrail.cli import commands
from tests.support import bytes_on_disk, sql

WEEK = [
    {"type": "check_in", "mood": mood, "at": f"2025-01-{day:02}T09:00"}
    for day, mood in [(6, 7), (7, 2), (8, 2), (9, 6)]
]
FRIED = "--column subject=ID --column at=time --column mood=Q6 --scale mood=5:1"


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def write(path, signals):
    path.write_text("\n".join(map(json.dumps, signals)))
    return path


@pytest.mark.parametrize(
    "name", [module.name for module in pkgutil.iter_modules(commands.__path__)]
)
def test_every_help_has_an_example(run, name):
    code, output, _ = run(name, "--help")
    assert (code, "Example" in output) == (0, True)


def test_live_use_from_first_signal_to_erasure(run, tmp_path, monkeypatch):
    assert (
        run("send", "settings", "timezone=europe/berlin", "quiet_hours=", "rest_days=sunday")[0]
        == 0
    )
    sent = lines(run("send", "journal", "text=I am kidding myself, x=1", "--json")[1])
    assert (sent[-1]["kind"], sent[-1]["mode"]) == ("status", "caretaker")
    assert lines(run("status", "--json")[1])[0]["timezone"] == "Europe/Berlin"
    assert "988" in run("status")[1]
    assert lines(run("history", "--json")[1])[1 - len(sent) :] == sent[:-1]
    assert "identity_crisis opened" in run("history")[1]
    assert lines(run("export")[1])[1]["text"] == "I am kidding myself, x=1"

    monkeypatch.setattr(sys, "stdin", StringIO("n\n"))
    assert run("erase")[0] == 1
    assert run("status")[0] == 0
    monkeypatch.setattr(sys, "stdin", StringIO("y\n"))
    assert run("erase")[0] == 0
    assert b"kidding" not in bytes_on_disk(tmp_path / "handrail.db")
    assert run("status") == (2, "", "error: no subject named 'me' is stored\n")


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ("send check_in mood=11", "mood: should be less than or equal to 10"),
        ("send checkin", "did you mean 'check_in'?"),
        ("send check_in mood", "field 1 is not FIELD=VALUE"),
        ("send check_in mood=1 mood=2", "mood: is given twice"),
        ("send identity_reading purpose=[1,", "purpose: is not a valid JSON list"),
        ("send tick at=2099-01-01", "at: is over 5 minutes in the future"),
        ("send tick --profile none.toml", "none.toml: No such file"),
        ("send tick --db none/coach.db", "cannot be created: No such file"),
        ("send tick --db mysql://x", "mysql:// is not supported"),
        ("status", "there is no database at handrail.db"),
        ("replay none.csv --db coach.db", "none.csv"),
        ("profile -o none/mine.toml", "cannot be written"),
    ],
)
def test_bad_input_exits_2_and_leaves_nothing(run, tmp_path, arguments, error):
    code, output, errors = run(*arguments.split())
    assert (code, output, error in errors) == (2, "", True), errors
    assert list(tmp_path.iterdir()) == []


def test_a_preview_creates_nothing(run, tmp_path):
    assert (
        lines(run("send", "work_stress_reported", "--preview", "--json")[1])[-1]["mode"]
        == "work_stress"
    )
    assert list(tmp_path.iterdir()) == []


def test_an_output_never_overwrites_the_database(run):
    run("send", "tick")
    assert "is the database" in run("export", "-o", "./handrail.db")[2]
    assert run("status")[0] == 0


def test_replay_tells_the_story_and_stores_nothing(run, tmp_path):
    code, output, errors = run("replay", write(tmp_path / "week.jsonl", WEEK))
    assert (code, errors) == (0, "week.jsonl (JSON): read 4 rows, used 4, skipped 0\n")
    assert "Thu 9 Jan 2025   mood 6" in output
    assert "director → caretaker" in output
    spent = [
        line.split()[:4] for line in output.partition("Time in each mode")[2].splitlines()[1:3]
    ]
    assert spent == [["director", "2.6", "days", "88%"], ["caretaker", "9.0", "hours", "12%"]]
    assert len(list(tmp_path.iterdir())) == 1


def test_a_gap_in_a_history_is_not_time_in_a_mode(run, tmp_path):
    gap = [{"type": "check_in", "at": at} for at in ("2025-01-06T00:00", "2025-02-03T00:00")]
    output = run("replay", write(tmp_path / "gap.jsonl", gap))[1]
    # The day of the check-in and seven silent ones, out of 28.
    assert "paused or dormant 20.0 days 71%" in " ".join(output.split())


def test_replay_until(run, tmp_path):
    week = write(tmp_path / "week.jsonl", WEEK)
    _, output, errors = run("replay", week, "--until", "2025-01-07T10:00", "--json")
    assert (lines(output)[-1]["streak_days"], "2 signals come after" in errors) == (2, True)
    assert lines(run("replay", week, "--until", "2025-06-01", "--json")[1])[-1]["dormant"]


def test_replay_into_a_database_adds_each_row_once_and_delivers_nothing(run, tmp_path, database):
    week = write(tmp_path / "week.jsonl", WEEK)
    options = ("--timezone", "Asia/Tokyo", "--json")
    whole = lines(run("replay", week, *options)[1])
    first = lines(
        run("replay", write(tmp_path / "half.jsonl", WEEK[:2]), "--db", database, *options)[1]
    )
    second = lines(run("replay", week, "--db", database, *options)[1])
    assert first[:-1] + second == whole
    assert lines(run("replay", week, "--db", database, *options)[1]) == whole[-1:]
    with SyncController(database, clock=VirtualClock("2025-01-09T00:00Z")) as coach:
        assert list(coach.effects("pusher", follow=False)) == []


def test_replaying_an_export_into_its_own_database_adds_nothing(run, tmp_path):
    for signal in ("check_in mood=5", "check_in mood=5", "journal text=Tea id=k"):
        run("send", *signal.split())
    run("send", "evidence_added", "evidence_id=e", "item_type=photo", "preview=Sea", "id=gone")
    run("send", "deletion_requested", "evidence_ids=e")
    run("export", "-o", "me.jsonl")
    assert "stored 0 signals; 5 were there" in run("replay", "me.jsonl", "--db", "handrail.db")[2]


def test_a_row_that_turns_out_bad_leaves_no_output_and_no_rows(run, tmp_path):
    readings = [
        {"type": "identity_reading", "purpose": [1] * n, "at": f"2025-02-0{n}"} for n in (2, 3)
    ]
    file = write(tmp_path / "drift.jsonl", WEEK + readings)
    code, output, errors = run("replay", file, "--db", "coach.db", "--json")
    assert (code, output) == (2, "")
    assert "line 6: purpose: has 3 numbers, but the last had 2" in errors
    assert sql(tmp_path / "coach.db", "SELECT * FROM journal") == []


def test_replay_writes_the_dashboard_with_no_database(run, tmp_path):
    assert run("replay", write(tmp_path / "week.jsonl", WEEK), "--report", "report.html")[0] == 0
    assert "depression_collapse" in (tmp_path / "report.html").read_text("utf-8")
    assert {file.name for file in tmp_path.iterdir()} == {"week.jsonl", "report.html"}


def test_names_and_words_cannot_drive_the_terminal(run, tmp_path):
    hostile = "[bold]\x1b[2J\x07:smile:"
    signals = [{"type": "capsule_written", "text": hostile}, {"type": "release"}]
    file = write(
        tmp_path / "x.jsonl", [{**s, "subject": hostile, "at": "2025-01-06"} for s in signals]
    )
    output = run("replay", file)[1]
    assert output.count("[bold] [2J :smile:") == 4
    assert "\x1b" not in output


def test_a_closed_pipe_is_no_error(tmp_path):
    script = f"{sys.executable} -m handrail profile | head -c 1; {sys.executable} -m handrail demo | true"
    done = subprocess.run(script, shell=True, capture_output=True, text=True)
    assert done.stderr == "demo.jsonl (JSON): read 48 rows, used 48, skipped 0\n"


def test_the_fried_study_replays(run, real_data):
    _, output, errors = run("replay", real_data / "fried2021_ema.csv", *FRIED.split(), "--json")
    assert sum(line["kind"] == "status" for line in lines(output)) == 79
    assert "read 4,372 rows, used 3,946" in errors


def test_every_daylio_and_loop_sample_replays(run, real_data):
    samples = [*(real_data / "daylio").iterdir(), *(real_data / "loop").iterdir()]
    assert len(samples) == 7
    for sample in samples:
        code, output, _ = run("replay", sample)
        assert (code, "Time in each mode" in output) == (0, True), sample.name


def test_a_command_that_reads_or_is_refused_leaves_the_profile_as_it_was(run, tmp_path):
    (tmp_path / "own.toml").write_text("tasks.caps = [{ from_day = 1, cap = 9 }]")
    run("send", "check_in")
    assert run("status", "--subject", "nobody", "--profile", "own.toml")[0] == 2
    assert run("send", "tick", "at=2099-01-01", "--profile", "own.toml")[0] == 2
    for command in ("status", "history", "today"):
        code, _, warning = run(command, "--profile", "own.toml")
        assert (code, "`handrail adopt` stores yours" in warning) == (0, True)
    assert lines(run("status", "--json")[1])[0]["task_cap"] == 3
    assert run("adopt", "--profile", "own.toml")[:2] == (0, "It is now in force.\n")
    _, output, warning = run("status", "--json", "--profile", "own.toml")
    assert (lines(output)[0]["task_cap"], warning) == (9, "")
    assert run("adopt", "--profile", "own.toml")[:2] == (0, "It was in force already.\n")


def test_a_replay_keeps_other_words_of_the_same_moment_and_stays_out_of_the_future(run, tmp_path):
    run("send", "journal", "text=One")
    (exported,) = lines(run("export")[1])
    other = write(tmp_path / "other.jsonl", [{**exported, "text": "Two"}])
    assert (
        "in the future" in run("replay", other, "--db", "handrail.db", "--until", "2099-01-01")[2]
    )
    run("replay", other, "--db", "handrail.db")
    assert [signal["text"] for signal in lines(run("export")[1])] == ["One", "Two"]


def test_somebody_who_was_only_invited_can_be_erased(run, tmp_path):
    db = tmp_path / "coach.db"
    with SyncController(db) as coach:
        coach.send({"type": "app_opened"})
    assert run("invite", "marguerite", "--db", db)[0] == 0
    assert b"marguerite" in bytes_on_disk(db)
    assert run("erase", "--subject", "marguerite", "--yes", "--db", db)[0] == 0
    assert b"marguerite" not in bytes_on_disk(db)
