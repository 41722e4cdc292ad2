import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import SyncController, VirtualClock
from tests.cli.test_commands import lines, write
from tests.machines.definitions import APPROVAL, PAIN_FLARE, door
from tests.support import sql

DOOR = door()
AS_CODE = f"{__name__}:DOOR"
COACHING = ("mode", "director", "streak", "task", "help", "988", "coach", "identity", "healthy")
# Its fields have the names of built-in ones, which are read in ways of their own.
ECHO = """
name = "echo"
initial = "on"
[signals]
Said = { by = "label", until = "label?", level = "label?", context = "label?", purpose = "label?", task = "integer?", isLoud = "bool?", per = "number?" }
[states.on]
on.Said = [
  { if = "signal.per != 1 and 1 / signal.per > 0" },
  { do = { emit = "heard", with = { by = "signal.by", until = "signal.until", level = "signal.level", context = "signal.context", purpose = "signal.purpose", task = "signal.task", loud = "signal.isLoud" } } },
]
"""
JOB = [
    {"type": "tool_called", "cost": 30, "at": "2025-01-06T09:00Z"},
    {"type": "tool_called", "cost": 30, "at": "2025-01-06T09:05Z"},
    {"type": "approved", "by": "ana", "at": "2025-01-06T09:35Z"},
]


@pytest.fixture(autouse=True)
def echo(run):
    Path("echo.toml").write_text(ECHO)


def changed(name, *pairs):
    text = APPROVAL.read_text()
    for old, new in pairs:
        assert old in text
        text = text.replace(old, new)
    Path(name).write_text(text)
    return name


def words(output):
    return " ".join(output.split())


def coaching_in(output):
    return [word for word in COACHING if word in output.lower()]


def everything_in(db="handrail.db"):
    return [
        sql(db, f"SELECT * FROM {table}") for table in ("handrail_store", "profiles", "journal")
    ]


def test_a_job_is_told_with_no_word_of_coaching(run, database):
    where = ("--subject", "job-1", "--db", database)
    sent = run("send", "tool_called", "cost=60", "--machine", APPROVAL, *where)[1]
    status, history = run("status", *where)[1], run("history", *where)[1]
    assert "approval: working → waiting (tool_called) event ask_human: spent=0" in words(history)
    assert words(history) in words(sent)
    assert "approval waiting since" in words(status)
    assert "spent=0" in status
    assert coaching_in(sent + status + history) == []
    run("send", "identity_reading", "coherence=0.8", *where)
    assert coaching_in(run("status", *where)[1]) == ["identity"]


def test_a_field_added_to_a_check_in_joins_the_coach(run):
    output = words(run("send", "check_in", "pain=8", "--machine", PAIN_FLARE)[1])
    assert "pain_flare: calm → flare" in output
    assert "mode caretaker" in output
    assert "pain: should be a valid number" in run("send", "check_in", "pain=lots")[2]


@pytest.mark.parametrize("label", ["007", "true", "1e3", "a,b", "[1]", " Two  Words ", ""])
def test_a_label_stays_text_through_send_export_and_replay(run, label):
    labels = dict.fromkeys(("by", "until", "level", "context", "purpose"), label)
    fields = [*(f"{name}={label}" for name in labels), "task=007", "isLoud=true"]
    live = lines(run("send", "Said", *fields, "--machine", "echo.toml", "--json")[1])
    assert {**labels, "task": 7, "loud": True}.items() <= live[0].items()
    run("export", "-o", "me.jsonl")
    assert lines(run("replay", "me.jsonl", "--machine", "echo.toml", "--json")[1]) == live
    assert "stored 0 signals; 1 were" in run("replay", "me.jsonl", "--db", "handrail.db")[2]


def test_a_label_cannot_drive_the_terminal(run):
    output = run("send", "Said", "by=[bold]\x1b[2J\x9b\n", "--machine", "echo.toml")[1]
    assert r'by="[bold]\u001b[2J \n"' in output


@pytest.mark.parametrize(
    ("signal", "error"),
    [
        ("Sad by=a", "did you mean 'Said'?"),
        ("Said", "by: is required"),
        ("Said by=a task=1.5", "task: should be a valid integer"),
        ("Said by=a per=0", "echo: "),
        ("Said by=a at=2099-01-01", "in the future"),
    ],
)
def test_a_refused_signal_stores_neither_a_database_nor_a_definition(run, signal, error):
    refused = ("send", *signal.split(), "--machine", "echo.toml")
    code, output, errors = run(*refused)
    assert (code, output, error in errors) == (2, "", True), errors
    assert not Path("handrail.db").exists()
    run("send", "check_in")
    before = everything_in()
    assert run(*refused) == (2, "", errors)
    assert everything_in() == before


def test_a_refused_signal_makes_no_tables_in_postgresql(run, postgres_url):
    assert (
        run("send", "Said", "by=a", "per=0", "--machine", "echo.toml", "--db", postgres_url)[0] == 2
    )
    assert "holds no Handrail database" in run("status", "--db", postgres_url)[2]


def test_a_preview_or_a_refused_look_keeps_the_stored_definitions(run):
    run("send", "tick")
    before = everything_in()
    output = run("send", "tool_called", "cost=60", "--machine", APPROVAL, "--preview")[1]
    assert "ask_human" in output
    assert run("status", "--subject", "nobody", "--machine", APPROVAL)[0] == 2
    assert run("history", "--kind", "evnt", "--machine", AS_CODE)[0] == 2
    assert everything_in() == before


def test_every_mistake_gets_a_line(run):
    bad = changed(
        "bad.toml", ('to = "waiting"', 'to = "wating"'), ("cost > max(limit", "cost > max(limt")
    )
    code, output, errors = run("send", "tick", "--machine", bad)
    assert (code, output) == (2, "")
    assert [(line[:17], line.split()[-1]) for line in errors.splitlines()] == [
        ("error: approval: ", "'limit'?"),
        ("error: approval: ", "'waiting'?"),
    ]
    assert not Path("handrail.db").exists()


def test_a_migration_is_kept_only_with_a_signal_that_is_accepted(run):
    run("send", "tool_called", "cost=60", "--machine", APPROVAL)
    before = everything_in()
    renamed = [("states.waiting", "states.asking"), ('"waiting"', '"asking"')]
    assert (
        "1 instance is waiting in waiting"
        in run("send", "tick", "--machine", changed("a.toml", *renamed))[2]
    )
    migrate = ("[promises]", '[migrate.1]\nwaiting = "asking"\n[promises]')
    later = changed("b.toml", *renamed, ("version = 1", "version = 2"), migrate)
    assert run("send", "tick", "at=2099-01-01", "--machine", later)[0] == 2
    assert everything_in() == before
    assert "asking → working" in run("send", "approved", "by=ana", "--machine", later)[1]


def test_a_missing_python_machine_is_named_in_a_sentence(run):
    code, output, errors = run("send", "knocked", "times=3", "--machine", AS_CODE)
    assert (code, errors, "opened: total=3" in output) == (0, "", True)
    code, output, errors = run("status")
    assert (code, "door ajar" in words(output)) == (0, True)
    assert errors == (
        "warning: the machine door is written in Python and was not given, so steps that need it "
        "are refused; add --machine module:name\n"
    )
    assert run("send", "knocked", "times=1", "--subject", "other")[0] == 2
    assert run("status", "--machine", AS_CODE)[2] == ""


def test_a_replay_gives_the_time_in_each_state(run, tmp_path):
    job = write(tmp_path / "job.jsonl", JOB)
    output = run("replay", job, "--machine", APPROVAL, "--until", "2025-01-06T10:40Z")[1]
    assert "09:45 machine approval: working → halted (silence) event stop_agent" in words(output)
    assert words(output).endswith(
        "working 15.0 minutes 15% 0 waiting 30.0 minutes 30% 0 halted 55.0 minutes 55% 1 "
        "Events: ask_human 1, stop_agent 1"
    )
    assert coaching_in(output) == []
    assert "unknown type 'tool_called'" in run("replay", job)[2]


def test_a_replay_of_many_lists_each_and_keeps_jobs_out_of_the_modes(run, tmp_path):
    jobs = [{**JOB[0], "subject": f"job-{n}"} for n in range(4)]
    person = {"type": "check_in", "subject": "ann", "at": "2025-01-06T10:00Z"}
    file = write(tmp_path / "all.jsonl", [*jobs, person])
    output = words(run("replay", file, "--machine", APPROVAL, "--until", "2025-01-06T12:00Z")[1])
    assert "director 2.0 hours 100%" in output
    assert "job-3 approval halted Mon 06 Jan 2025, 09:10 (UTC) spent=30" in output


def test_a_replay_uses_the_stored_definitions(run, tmp_path, database):
    first, whole = write(tmp_path / "a.jsonl", JOB[:2]), write(tmp_path / "b.jsonl", JOB)
    assert run("replay", first, "--db", database, "--machine", APPROVAL)[0] == 0
    _, output, errors = run("replay", whole, "--db", database)
    assert "stored 1 signals; 2 were there already" in errors
    assert "waiting → working" in output


def test_the_demo_says_when_a_machine_never_starts(run):
    assert "approval never started" in run("demo", "--machine", APPROVAL)[1]


def test_a_table_holds_a_field_that_a_machine_adds(run):
    Path("study.csv").write_text("at,Q3\n2025-01-06 09:00,8\n2025-01-07 09:00,NA\n")
    _, output, errors = run("replay", "study.csv", "--column", "pain=Q3", "--machine", PAIN_FLARE)
    assert ("calm → flare" in output, "1 unanswered" in errors) == (True, True)
    assert "unknown field 'pain'" in run("replay", "study.csv", "--column", "pain=Q3")[2]


def test_move_carries_definitions_instances_and_their_timers(run, postgres_url):
    began = datetime.now(UTC) - timedelta(minutes=1)
    with SyncController("jobs.db", machines=[APPROVAL, DOOR], clock=VirtualClock(began)) as jobs:
        for subject in ("asked", "forgotten"):
            before = jobs.send({"type": "tool_called", "cost": 60, "subject": subject}).status
        jobs.send({"type": "knocked", "times": 3, "subject": "house"})
    assert run("move", "jobs.db", postgres_url)[0] == 0
    moved = run("status", "--db", postgres_url, "--subject", "forgotten", "--json")[1]
    assert json.loads(moved) == {"kind": "status", **before.model_dump(mode="json")}
    with SyncController(postgres_url, machines=[DOOR], clock=VirtualClock(began)) as jobs:
        assert jobs.send({"type": "approved", "by": "ana", "subject": "asked"}).effects
        jobs.advance(timedelta(hours=3))
        ended = {name: jobs.history(name, kinds="transition")[-1] for name in jobs.subjects()}
    assert {name: (each.target, each.at - began) for name, each in ended.items()} == {
        "asked": ("halted", timedelta(minutes=10)),
        "forgotten": ("halted", timedelta(hours=2)),
        "house": ("shut", timedelta(hours=1)),
    }
