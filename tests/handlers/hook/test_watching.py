import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import SyncController, VirtualClock
from tests.handlers.hook.steps import ASTRAY, GOAL, ON_COURSE
from tests.support import bytes_on_disk, sql

LOOP = ["", "", "warn", "stop"]
NEWS = "<task-notification>\n<task-id>a1</task-id>\n<status>completed</status></task-notification>"


def stopped(answer):
    return answer.get("continue") is False


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


def outcomes(answers):
    return ["stop" if stopped(a) else "warn" if "loops" in context(a) else "" for a in answers]


def silent_subjects(db):
    """Those that would be reported as silent, a day from now."""
    with SyncController(db, clock=VirtualClock(datetime.now(UTC) + timedelta(days=1))) as handrail:
        events = [e for s in handrail.subjects() for e in handrail.history(s, kinds=["event"])]
    return [event.subject for event in events if event.event == "agent_silent"]


def test_a_drifting_agent_is_reminded_of_its_goal_and_not_stopped(session):
    assert session.prompt(GOAL) == {}
    assert [session.bash(*step, description="") for step in ON_COURSE] == [{}] * len(ON_COURSE)
    answers = [session.bash(*step, description="") for step in ASTRAY]
    reminders = [answer for answer in answers if answer]
    assert answers[0] == {}
    assert 1 <= len(reminders) <= 3
    for reminder in reminders:
        assert list(reminder) == ["hookSpecificOutput"]
        assert reminder["hookSpecificOutput"]["hookEventName"] == "PostToolBatch"
        assert context(reminder).endswith(GOAL)


def test_a_loop_is_stopped_until_the_next_prompt(session, database):
    session.db, session.options = database, ["--db", database]
    session.prompt(GOAL)
    for _ in range(2):
        answers = [session.bash("npm test", "1 failed", f"Try {n}") for n in range(4)]
        assert outcomes(answers) == LOOP
        assert "Bash npm test" in context(answers[2])
        assert "Bash npm test" in answers[3]["stopReason"]
        assert stopped(session.bash("ls"))
        refusal = session.before()
        assert stopped(refusal)
        assert refusal["hookSpecificOutput"]["permissionDecision"] == "deny"

        told = session.prompt("go on")
        assert not stopped(told)
        assert "stopped the last turn" in context(told)
        assert session.before() == {}  # and never "allow", which would skip the user's permission


def test_a_failure_is_counted_once_and_its_batch_stops_the_turn(session):
    """Claude Code goes on after `continue: false` on `PostToolUseFailure`."""
    session.prompt(GOAL)
    given, error = {"command": "npm test"}, "Exit code 1\nError: Cannot find module 'express'"
    call = {"tool_name": "Bash", "tool_input": given, "error": error, "is_interrupt": False}
    own, batches = [], []
    for n in range(4):
        own.append(session.event("PostToolUseFailure", **call, duration_ms=n, tool_use_id=f"t{n}"))
        batches.append(session.batch(("Bash", given, error, f"t{n}")))
    assert (outcomes(own), outcomes(batches)) == (LOOP, ["", "", "", "stop"])
    assert [step["result"] for step in session.signals("agent_step")] == [error] * 4
    assert silent_subjects(session.db) == []


@pytest.mark.parametrize(
    "refusal",
    ["<tool_use_error>No such string.</tool_use_error>", [{"type": "text", "text": "Denied."}]],
    ids=["invalid", "denied"],
)
def test_calls_that_never_ran_are_a_loop_and_no_notification_hides_it(session, refusal):
    session.prompt(GOAL)
    answers = []
    for _ in range(4):
        answers.append(session.batch(("Edit", {"file_path": "a.py", "old_string": "x"}, refusal)))
        assert session.prompt(NEWS) == {}
    assert outcomes(answers) == LOOP
    assert stopped(session.before())


def test_edits_with_the_same_check_after_each_are_left_alone(session):
    session.prompt("Make the linter pass.")
    for n in range(5):
        assert session.batch(("Edit", {"file_path": f"module{n}.py"}, "Updated")) == {}
        assert session.bash("ruff check .", "All checks passed!") == {}


def test_an_agent_that_heeds_the_warning_goes_on(session):
    commands = ["cat", "make", "make", "make", "cat", "vi", "make"]
    assert outcomes(map(session.bash, commands)) == ["", "", "", "warn", "", "", ""]


def test_one_batch_cannot_both_warn_and_stop(session):
    assert outcomes(session.batch(*[("Read", {}, "same")] * 5) for _ in range(2)) == LOOP[2:]


def test_a_parent_hears_why_its_subagent_was_stopped(session):
    session.prompt(GOAL)
    for agent, commands in [("a1", ["ls"] * 4), ("a2", ["ls"])]:
        for command in commands:
            session.bash(command, agent_id=agent)
        session.event("SubagentStop", agent_id=agent)

    def returned(agent):
        response = {"status": "completed", "agentId": agent, "content": []}
        return session.event("PostToolUse", tool_name="Agent", tool_response=response)

    text = [{"type": "text", "text": "Done.\nagentId: a1 (to continue this agent)"}]
    for answer in (returned("a1"), session.prompt(NEWS), session.batch(("Agent", {}, text))):
        assert "stopped the subagent a1 before it had finished" in context(answer)
        assert not stopped(answer)
    assert returned("a2") == {}
    session.bash("pwd", agent_id="a1")  # resumed, and this time it finishes
    assert returned("a1") == {}


def test_erasing_a_session_erases_its_subagents_and_nobody_else(session, database):
    session.db, session.options = database, ["--db", database]
    session.prompt(GOAL)
    session.bash("cat secrets", "saffron", agent_id="a1")
    session.bash("ls", session_id="abc1234", agent_id="a1")
    with SyncController(session.db) as handrail:
        handrail.send({"subject": "abc123/planner", "type": "agent_step", "text": "Plan"})
        assert handrail.erase("abc123")
        assert sorted(handrail.subjects()) == ["abc123/planner", "abc1234/a1"]
    if not database.startswith("postgresql:"):
        assert b"saffron" not in bytes_on_disk(Path(database))


def test_a_stop_is_lifted_even_if_the_hook_missed_the_next_prompt(session):
    for _ in range(4):
        session.bash("ls", prompt_id="first")
    assert stopped(session.before(prompt_id="first"))
    assert session.before(prompt_id="second") == {}
    sql(session.db, "UPDATE journal SET received_at = received_at - 301")
    assert session.before(prompt_id="first") == {}


def test_a_tools_own_timing_hides_no_loop(session):
    call = {"tool_name": "Glob", "tool_input": {"pattern": "*.rs"}}
    answers = [
        session.event("PostToolUse", **call, tool_response={"filenames": [], "durationMs": n})
        for n in range(4)
    ]
    assert outcomes(answers) == LOOP


def test_short_prompts_join_the_goal_and_a_long_one_replaces_it(session):
    other = "Now write the release notes for version two, and list each fix."
    news = "<task-notification>The background task has finished its work.</task-notification>"
    for prompt in [GOAL, "yes", "mach weiter", "yes", news, "", other]:
        assert session.prompt(prompt) == session.event("Stop", stop_hook_active=False) == {}
    goals = [each["goal"].split("\n\nThe user then said: ") for each in session.signals("goal_set")]
    assert goals == [
        [GOAL],
        [GOAL, "yes"],
        [GOAL, "yes", "mach weiter"],
        *[[GOAL, "mach weiter", "yes"]] * 3,
        [other],
    ]


@pytest.mark.parametrize("ending", ["Stop", "StopFailure", "SessionEnd", "Notification"])
def test_the_end_of_a_turn_ends_the_run(session, ending):
    session.prompt(GOAL)
    session.bash("ls")
    assert session.event(ending) == {}
    assert silent_subjects(session.db) == (["abc123"] if ending == "Notification" else [])


def test_a_turn_that_goes_on_with_no_prompt_keeps_its_goal(session):
    session.prompt(GOAL)
    session.event("Stop")
    session.bash("ls")
    session.bash("pwd")
    assert [each["goal"] for each in session.signals("goal_set")] == [GOAL, GOAL]


def test_each_subagent_is_watched_by_itself(session):
    session.prompt(GOAL)
    session.event(
        "PostToolUse",
        tool_name="Agent",
        tool_input={"prompt": "Find all API endpoints", "subagent_type": "Explore"},
        tool_response={"status": "async_launched", "agentId": "a1"},
    )
    assert session.signals("goal_set", "abc123/a1")[0]["goal"] == "Find all API endpoints"
    for agent in ["a1", "a2", "a3", "a1"]:
        assert session.bash("ls", agent_id=agent) == {}
    assert outcomes([session.bash("ls", agent_id="a1") for _ in range(2)]) == LOOP[2:]
    assert session.before() == session.before(agent_id="a2") == {}

    session.event("SubagentStop", agent_id="a2")
    session.event("SubagentStop")
    assert session.signals("run_ended") == []
    assert len(session.signals("run_ended", "abc123/a2")) == 1
    session.event("SessionEnd", reason="other")
    assert silent_subjects(session.db) == []


def test_long_or_odd_text_is_cut_and_still_told_apart(session):
    assert session.prompt("Read this \0 \ud800 log. " * 50_000) == {}
    edge = "a line of the log\n" * 50_000
    for middle in "123":
        assert session.bash("cat log", f"first {edge}{middle}{edge} last\0\udfff") == {}
    results = [step["result"] for step in session.signals("agent_step")]
    assert len(set(results)) == 3
    assert all(r.startswith("first") and " last" in r and len(r) < 4100 for r in results)
    assert session.bash("cat photo", "iVBORw0KGgo+/A" * 100) == {}
    assert "iVBOR" not in session.signals("agent_step")[-1]["result"]
    answers = [session.bash("cat log \x1b[2J", edge) for _ in range(4)]
    assert "\x1b" not in context(answers[2]) + answers[3]["stopReason"]


def test_parallel_hooks_share_a_new_database_and_stop_a_loop(session):
    command = [sys.executable, "-m", "handrail", "hook", *session.options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    hooks = [subprocess.Popen(command, **pipes) for _ in range(5)]
    for hook in hooks:
        hook.stdin.write(session.payload("PostToolUse", tool_name="Read", tool_response="same"))
        hook.stdin.close()
        hook.stdin = None
    answers, warnings = zip(*(hook.communicate(timeout=60) for hook in hooks), strict=True)
    assert set(warnings) == {b""}
    assert any(b'"continue": false' in answer for answer in answers)
    assert len(session.signals("agent_step")) >= 4
    assert stopped(session.before())
    assert silent_subjects(session.db) == []


KEY = "q7Xw3Lp9Zr2Vn8Kd4Hs6Tb1Mc5Yf0Ga"
SECRETS = {
    "export DB_PASSWORD={}": "hunter-two",
    'the config has "api_key": "{}"': "correct horse battery",
    "my password is {} by the way": "swordfish",
    "psql postgresql://ana:{}@db/shop": "tr0ub4dor",
    "deploy --token {} --force": "abcdefabcdef",
    "curl -H 'Authorization: Bearer {}' localhost": "opaque.value",
    "curl -s -u ana:{} localhost": "letmein",
    "use {} for it": "ghp_" + "aB" * 18,
    "the id is {}": "AKIA" + "IOSFODNN7EXAMPLE",
    "-----BEGIN OPENSSH PRIVATE"
    + " KEY-----\n{}\n-----END OPENSSH PRIVATE KEY-----": "b3BlbnNzaC1r",
    "try {} instead": KEY,
    "it printed {}": "only-in-the-environment",
    "x " * 995 + "token={}" + " y" * 9000: "across-the-place-of-the-cut",
}


def test_secrets_are_masked_before_anything_is_stored(session, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "only-in-the-environment")
    texts = [text.format(secret) for text, secret in SECRETS.items()]
    session.prompt("\n".join(texts))
    session.batch(*(("Bash", {"command": text}, text) for text in texts))
    session.batch(("Login", {"user": "ana", "password": "in-a-field"}, "Welcome"))
    stored = bytes_on_disk(session.db)
    assert [each for each in (*SECRETS.values(), "in-a-field") if each[:8].encode() in stored] == []
    assert "psql postgresql://ana:[secret]@db/shop" in session.signals("goal_set")[0]["goal"]


def test_masking_leaves_ordinary_work_alone_and_makes_no_loop(session):
    prompt = (
        "Fix the token parser in src/auth/OAuth2PasswordBearerWithCookie.py, as of commit "
        "3d9eb9b03a83b59eb41b850c4b90cece017aa001, where `if token == other` fails; max_tokens=5."
    )
    session.prompt(prompt)
    assert session.signals("goal_set")[0]["goal"] == prompt
    assert outcomes(session.bash(f"fetch {KEY}{n}", "Done") for n in range(5)) == [""] * 5
