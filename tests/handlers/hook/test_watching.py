import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from handrail import SyncController, VirtualClock
from tests.handlers.hook.steps import ASTRAY, GOAL, ON_COURSE
from tests.support import sql


def stopped(answer):
    return answer.get("continue") is False


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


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
        assert reminder["hookSpecificOutput"]["hookEventName"] == "PostToolUse"
        assert context(reminder).endswith(GOAL)


def test_a_loop_is_stopped_until_the_next_prompt(session, database):
    session.db, session.options = database, ["--db", database]
    session.prompt(GOAL)
    for _ in range(2):
        answers = [session.bash("npm test", "1 failed", f"Try {n}") for n in range(3)]
        assert list(map(stopped, answers)) == [False, False, True]
        assert "Bash npm test" in answers[2]["stopReason"]
        assert stopped(session.bash("ls"))
        refusal = session.before()
        assert stopped(refusal)
        assert refusal["hookSpecificOutput"]["permissionDecision"] == "deny"

        told = session.prompt("go on")
        assert not stopped(told)
        assert "stopped the last turn" in context(told)
        assert session.before() == {}  # and never "allow", which would skip the user's permission


def test_failures_are_steps_and_a_stopped_run_is_not_silent(session):
    session.prompt(GOAL)
    call = {"tool_name": "Bash", "tool_input": {"command": "npm test"}, "is_interrupt": False}
    error = "Exit code 1\nError: Cannot find module 'express'"
    answers = [
        session.event("PostToolUseFailure", **call, error=error, duration_ms=n, tool_use_id=f"t{n}")
        for n in range(3)
    ]
    assert list(map(stopped, answers)) == [False, False, True]
    assert session.signals("agent_step")[0]["result"] == error
    assert silent_subjects(session.db) == []


def test_a_stop_is_lifted_even_if_the_hook_missed_the_next_prompt(session):
    for _ in range(3):
        session.bash("ls", prompt_id="first")
    assert stopped(session.before(prompt_id="first"))
    assert session.before(prompt_id="second") == {}
    sql(session.db, "UPDATE journal SET received_at = received_at - 301")
    assert session.before(prompt_id="first") == {}


def test_a_tools_own_timing_hides_no_loop(session):
    call = {"tool_name": "Glob", "tool_input": {"pattern": "*.rs"}}
    answers = [
        session.event("PostToolUse", **call, tool_response={"filenames": [], "durationMs": n})
        for n in range(3)
    ]
    assert list(map(stopped, answers)) == [False, False, True]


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
    assert stopped(session.bash("ls", agent_id="a1"))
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
    answers = [session.bash("cat log \x1b[2J", edge) for _ in range(3)]
    assert stopped(answers[2])
    assert "\x1b" not in answers[2]["stopReason"]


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
    assert len(session.signals("agent_step")) >= 3
    assert stopped(session.before())
    assert silent_subjects(session.db) == []
