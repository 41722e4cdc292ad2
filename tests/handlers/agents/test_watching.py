"""Drift, loops and silence, through the controller."""

import json
import random
from datetime import timedelta
from unicodedata import normalize

import pytest

from handrail import Controller, SignalError, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.assembly import load_program
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.stored import encode_state
from handrail.persistence.subjects import load_subjects
from handrail.runtime import journal
from handrail.runtime.replay import MemoryRun
from tests.handlers.agents.support import GOAL, events, goal, steps
from tests.support import MONDAY, bytes_on_disk, of_kind, sql

ON_COURSE = [goal(), *steps("parser", 10)]
ASTRAY = [*ON_COURSE, *steps("kitchen", 6)]
AGAIN = {"type": "agent_step", "action": "pytest", "result": "1 failed"}


@pytest.fixture
async def coach():
    async with Controller(":memory:", clock=VirtualClock(MONDAY)) as controller:
        yield controller


async def send(coach, signals):
    return [await coach.send(each) for each in signals]


def statuses(taken):
    return [step.status.identity_status for step in taken]


async def test_drift_is_critical_and_names_its_steps(coach):
    taken = await send(coach, ASTRAY)
    assert set(statuses(taken[:12])) == {"Healthy"}
    assert statuses(taken)[-2:] == ["Critical", "Critical"]
    assert all(len(of_kind(step.effects, "suggestion")) == 1 for step in taken[1:])
    history = await coach.history()
    [event] = events(history, "identity_critical")
    assert "step 11 (0%), step 12 (0%)" in event.reason
    assert "step 16 (0%)" in of_kind(history, "snapshot")[-1].context
    assert "step 16 (0%)" in (await coach.explain()).model_dump_json()


@pytest.mark.parametrize(
    "shown",
    [lambda word: f"\x1b[1;31m{word}\x1b[0m", lambda word: normalize("NFD", word)],
    ids=["in colour", "with its accent apart"],
)
async def test_a_word_is_the_same_however_a_terminal_shows_it(coach, shown):
    words = [f"résumé{n}" for n in range(50)]
    said = [{"type": "agent_step", "text": " ".join(words[n::5])} for n in range(5)]
    taken = await send(coach, [goal(" ".join(map(shown, words))), *said])
    assert taken[-1].status.coherence == 1


async def test_one_odd_step_however_long_changes_nothing(coach):
    odd = {"type": "agent_step", "text": " ".join(f"word{n}" for n in range(900))}
    taken = await send(coach, [*ON_COURSE, odd, *steps("parser", 6, seed=1)])
    assert set(statuses(taken)) == {"Healthy"}


async def test_straying_does_not_become_normal_and_coming_back_mends_it(coach):
    await send(coach, ASTRAY)
    assert set(statuses(await send(coach, steps("kitchen", 15, seed=1)))) == {"Critical"}
    assert statuses(await send(coach, steps("parser", 3, seed=1)))[-1] == "Healthy"


async def test_a_course_that_is_kept_long_enough_becomes_the_runs_own(coach):
    assert statuses(await send(coach, ASTRAY + steps("kitchen", 25, seed=1)))[-1] == "Healthy"


async def test_text_without_spaces_is_compared_too(coach):
    phrases = [
        "解析日期的函数",
        "丢掉了时区偏移",
        "正则表达式不匹配",
        "运行单元测试",
        "修改解析函数",
    ]
    rng = random.Random(1)
    own = [{"type": "agent_step", "text": "".join(rng.sample(phrases, 3))} for _ in range(10)]
    assert set(statuses(await send(coach, [goal("".join(phrases)), *own]))) == {"Healthy"}
    other = [{"type": "agent_step", "text": f"先把洋葱炒香再加米饭{n}"} for n in range(5)]
    assert statuses(await send(coach, other))[-1] == "Critical"


async def test_only_changing_the_goal_of_a_troubled_run_is_reported(coach):
    await send(coach, [goal("Tidy up"), *ASTRAY])
    assert (await coach.send(goal())).status.identity_status == "Critical"
    assert not events(await coach.history(), "goal_changed")
    step = await coach.send(goal("Cook a risotto"))
    assert [(e.status, e.steps) for e in events(step.effects, "goal_changed")] == [("Critical", 16)]
    assert set(statuses([step, *await send(coach, steps("kitchen", 10))])) == {"Healthy"}


def acted(pattern):
    """A letter is always the same step, a dot is a new one, and a digit is a result alone."""
    for number, c in enumerate(pattern):
        if c.isdigit():
            yield {"type": "agent_step", "result": c}
        else:
            yield goal("Another") if c == "G" else AGAIN | {"action": f"{c} {number * (c == '.')}"}


async def loops_in(coach, signals):
    await send(coach, signals)
    return [each.steps for each in events(await coach.history(), "agent_looping")]


@pytest.mark.parametrize(
    ("pattern", "loops"),
    [
        ("aaaaaa", [[1, 2, 3]]),
        (".a.a.a.a", []),
        ("aa.aa.aa", []),
        ("ababa", []),
        ("abababab", [[2, 4, 6]]),
        ("abcabcabcabc", [[3, 6, 9]]),
        ("abbabbabb", [[2, 3, 5]]),
        ("aaabbb", [[1, 2, 3], [4, 5, 6]]),
        ("aaGa", []),
        ("1111", []),
        ("a1a1a1a1", [[3, 5, 7]]),
        ("a1a2a3a4", []),
    ],
)
async def test_a_loop_has_nothing_new_in_it_and_is_reported_once(coach, pattern, loops):
    assert await loops_in(coach, acted(pattern)) == loops
    assert (await coach.status()).looping is bool(loops)
    assert not (await coach.send(AGAIN)).status.looping


def test_a_cycle_of_up_to_three_steps_is_a_loop_whatever_came_before():
    rng, program = random.Random(1), load_program()
    for _ in range(150):
        before = "".join(rng.choices("abc.", k=rng.randrange(8)))
        cycle = "".join(rng.choices("abcd", k=rng.randint(1, 3)))
        memory = MemoryRun(program, COACH)
        for each in acted(before + cycle * 3):
            memory.receive(program.parse(each), 1e9, 1e9)
        assert memory.state_of("me").state_in("agent_loop") == "looping", (before, cycle)


@pytest.mark.parametrize(
    ("action", "polls"),
    [
        ('job_status {"id": 7}', True),
        ("mcp__ci__wait(7)", True),
        ("Bash gh run view 7", True),
        ("Bash gh run rerun 7", False),
        ("job_status_reset", False),
    ],
)
async def test_a_profile_may_exempt_tools_that_poll(action, polls):
    profile = {"agent": {"polling": ["job_status", "mcp__ci__*", "Bash gh run view *"]}}
    async with Controller(":memory:", profile=profile) as coach:
        turn = [AGAIN | {"action": "sleep 30"}, AGAIN | {"action": action}]
        assert bool(await loops_in(coach, turn * 5)) is not polls


ASKING = {
    "name": "asking",
    "initial": "working",
    "signals": {"ask": {}, "approved": {}, "refused": {}},
    "states": {
        "working": {"on": {"agent_loop.looping": {"to": "waiting"}, "ask": {"to": "waiting"}}},
        "waiting": {"on": {"approved": {"to": "working"}, "refused": {"to": "working"}}},
    },
}


async def test_a_loop_that_goes_on_after_an_approval_is_reported_again(database):
    for _ in range(2):
        async with Controller(database, machines=[ASKING]) as coach:
            taken = await send(coach, [AGAIN, AGAIN, AGAIN, {"type": "approved"}])
        assert [each.machines["asking"].state for _, each in taken[2:]] == ["waiting", "working"]
        assert not any(of_kind(each.effects, "event") for each in taken[:2])


@pytest.mark.parametrize("answer", ["approved", "refused"])
@pytest.mark.parametrize("minutes", [9, 90])
async def test_silence_counts_only_from_the_end_of_a_wait_for_approval(answer, minutes):
    async with Controller(":memory:", clock=VirtualClock(MONDAY), machines=[ASKING]) as coach:
        await coach.send(goal())
        for reported in range(2):
            await coach.send({"type": "ask"})
            await coach.advance(timedelta(minutes=minutes))
            await coach.send({"type": answer})
            for later, total in [(9, reported), (1, reported + 1)]:
                await coach.advance(timedelta(minutes=later))
                assert len(events(await coach.history(), "agent_silent")) == total


async def test_silence_is_reported_once_and_only_within_a_run(coach):
    for signal, minutes, total in [
        (goal(), 9, 0),
        (AGAIN, 9, 0),
        ({"type": "tick"}, 60, 1),
        (AGAIN, 10, 2),
        (AGAIN, 1, 2),
        ({"type": "run_ended"}, 60, 2),
    ]:
        await coach.send(signal)
        await coach.advance(timedelta(minutes=minutes))
        assert [e.seconds for e in events(await coach.history(), "agent_silent")] == [600] * total


async def test_a_late_step_is_stored_and_changes_nothing(coach):
    await send(coach, [goal(), AGAIN, AGAIN])
    step = await coach.send(AGAIN | {"at": MONDAY - timedelta(minutes=1)})
    assert [each.code for each in step.effects] == ["too_late"]
    assert events((await coach.send(AGAIN)).effects, "agent_looping")[0].steps == [1, 2, 3]


@pytest.mark.parametrize(
    ("signal", "field"),
    [({"type": "agent_step"}, "text"), ({"type": "goal_set"}, "goal"), (goal(" "), "goal")],
)
async def test_an_empty_signal_is_refused(coach, signal, field):
    with pytest.raises(SignalError, match=f"^{field}: "):
        await coach.send(signal)


async def test_steps_are_not_read_as_a_persons_words():
    read = []
    async with Controller(":memory:", reader=read.append) as coach:
        words = "I want to kill myself"
        taken = await send(coach, [goal(words), {"type": "agent_step", "text": words}])
    assert not read
    assert {each.kind for step in taken for each in step.effects} == {"identity", "suggestion"}
    assert not taken[-1].status.coached


async def test_a_restart_and_a_preview_change_no_score(database):
    rng = random.Random(1)
    varied = [
        {"type": "agent_step", "text": " ".join(f"word{n + rng.randrange(300)}" for _ in range(20))}
        for n in range(0, 1100, 10)
    ]
    signals, clock = [*ASTRAY, *varied], VirtualClock(MONDAY)
    async with Controller(":memory:", clock=clock) as coach:
        expected = [step.status.coherence for step in await send(coach, signals)]
    assert len(set(expected)) > 20
    found = []
    for start in range(0, len(signals), 25):
        async with Controller(database, clock=clock) as coach:
            foreseen = await coach.preview(signals[start])
            await coach.preview(AGAIN)
            found += [s.status.coherence for s in await send(coach, signals[start : start + 25])]
            assert foreseen.status.coherence == found[start]
    assert found == expected


async def test_words_are_kept_apart_and_a_rebuild_needs_none(tmp_path):
    path, signals = tmp_path / "agent.db", [*ASTRAY, AGAIN, AGAIN, AGAIN]
    async with Controller(path, clock=VirtualClock(MONDAY)) as coach:
        await send(coach, signals)
        exported = await coach.export()
        assert [{k: e[k] for k in e.keys() - {"at", "subject"}} for e in exported] == signals
        sql(path, "DELETE FROM texts")
        for (table,) in sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'"):
            assert "saffron" not in repr(sql(path, f"SELECT * FROM {table}"))
        runtime = runtime_of(coach)

        def states(tx):
            *_, last = journal.rebuild(tx, runtime.programs, "me")
            return encode_state(last.person), load_subjects(tx, ["me"])[0].state

        rebuilt, stored = await runtime.read(states)
        assert rebuilt == stored
        await send(coach, ASTRAY)
        await coach.erase("me")
        assert b"saffron" not in bytes_on_disk(path)


def test_the_state_holds_nothing_that_depends_on_the_words():
    program, states = load_program(), []
    for secret in ("saffron", "turmeric"):
        memory = MemoryRun(program, COACH)
        for each in json.loads(json.dumps(ASTRAY).replace("saffron", secret)):
            memory.receive(program.parse(each), 1e9, 1e9)
        states.append(encode_state(memory.state_of("me")))
    assert states[0] == states[1]


def test_the_state_stays_small():
    program, sizes = load_program(), []
    memory = MemoryRun(program, COACH)
    for number in range(3000):
        step = {"type": "agent_step", "text": f"{GOAL} file{number}"}
        memory.receive(program.parse(step), 1e9, 1e9)
        sizes.append(len(encode_state(memory.state_of("me"))))
    assert max(sizes) < max(sizes[:500]) + 20 < 1500


async def test_a_step_with_an_id_counts_once(coach):
    first, second, _ = await send(coach, [AGAIN | {"id": "1"}] * 3)
    assert first == second
    assert not events(await coach.history(), "agent_looping")
    with pytest.raises(SignalError, match="already used"):
        await coach.send(AGAIN | {"id": "1", "result": "passed"})
