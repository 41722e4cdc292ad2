"""The format itself: each construct can pass, can fail, and is refused when it is misspelt."""

import re

import pytest

from handrail.fsm.errors import InputError
from tests.checks.playing import parse_scenarios, run_scenario

# A check-in at 09:00 on Monday, then a crash whose reply offers one task.
OPENING = "scenario t: A test\nsend check_in mood=7\nsend session_ended\n"


async def failures(text):
    (scenario,) = parse_scenarios(text)
    return await run_scenario(scenario)


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("status mode=director", "status mode=weekend"),
        ("status mode!=weekend", "status mode!=director"),
        ("status protocol=none", "status failure_mode=none"),
        ("status paused=false", "status paused=true"),
        ("status streak_days>=1", "status streak_days>1"),
        ("status streak_days<=1", "status streak_days<1"),
        ("status task_cap>0", "status coherence>=0"),
        ("status mode within [director, weekend]", "status mode within [weekend]"),
        ("status open_failure_modes=[post_release_crash]", "status open_failure_modes=[]"),
        ("status next_timer=09:15", 'status next_timer="tomorrow 09:15"'),
        ("reply", "notification"),
        ("no notification", "no reply"),
        ("1 message", "2 messages"),
        ("at most 1 message", "at most 0 messages"),
        ("at least 1 message", "at least 2 messages"),
        ("message tags has task", "message tags has [task, safety]"),
        ("message tags has any [task, safety]", "message tags has any [reward, safety]"),
        ("message tags lacks [reward, safety]", "message tags lacks [task, safety]"),
        ("message tasks within $minimum", "message tasks within $private"),
        ("message tasks.count=1", "message tasks.count=2"),
        ("message keys.1=release.template", "message keys.2=release.template"),
        ("message text has THING", "message text has THIN"),
        ("message text has thin*", "message text has hing*"),
        ("message at=now", "message at<now"),
        ("episode then message", "message then episode"),
        ("transition then episode then message", "episode then episode"),
        ("1 row in mood_checkins mood=7", "1 row in mood_checkins mood=7.01"),
        ("no row in flags", "row in flags urgency=now"),
        ("message actions.signal.type within [task_completed]", "message actions.count>1"),
        ("no row in crisis_kit", "row in crisis_kit"),
        (
            "row in failure_mode_events detection_signals.ended_at=$now",
            "row in failure_mode_events detection_signals.ended_at=2025-01-06T09:00:01Z",
        ),
        (
            "row in failure_mode_events detection_signals.session_ended=true",
            "row in failure_mode_events detection_signals.session_ended=1",
        ),
        ("refused check_in mood=11 naming mood", "refused check_in mood=10 naming mood"),
        ("refused check_in mod=1 naming mod", "refused check_in mod=11 naming mood"),
    ],
)
async def test_each_expectation_can_hold_and_can_fail(holds, fails):
    (failure,) = await failures(f"{OPENING}expect {holds}\nexpect {fails}")
    assert (failure.line, failure.expected) == (5, f"expect {fails}")
    assert failure.actual


@pytest.mark.parametrize(
    ("holds", "fails", "actual"),
    [
        ("habit gym week.done=1", "habit gym week.done=2 done=true", "week.done=1"),
        ("habit gym terms.per_week=2", "no habit gym", "habit=gym"),
        ("no habit gym subject=ada", "habit gym subject=ada", "gym is not a habit of theirs"),
    ],
)
async def test_an_expectation_of_a_habit_can_hold_and_can_fail(holds, fails, actual):
    story = f"{OPENING}send habit_set habit=gym per_week=2\ndone gym\nsend app_opened subject=ada\n"
    (failure,) = await failures(f"{story}expect {holds}\nexpect {fails}")
    assert (failure.line, failure.actual) == (8, [actual])


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("expect no habit gym", "no habit has been set"),
        ("send habit_set habit=gym\nexpect no habit gim", "did you mean 'gym'"),
        ("send habit_set habit=gym\nexpect habit gym streek=1", "did you mean 'streak'"),
        ("send habit_set habit=gym\nexpect 2 habit gym", "takes no count"),
    ],
)
def test_a_mistake_about_a_habit_is_refused(lines, cause):
    with pytest.raises(InputError, match=cause):
        parse_scenarios(OPENING + lines)


@pytest.mark.parametrize(
    ("between", "still_seen"),
    [
        ("expect reply", True),
        ("expect status mode=director\nwait 1 minute", True),
        ("expect row in sessions\nwait 1 minute", True),
        ("expect overall reply\nwait 1 minute", True),
        ("restart", True),
        ("expect reply\nwait 1 minute", False),
        ("from here", False),
    ],
)
async def test_which_effects_an_expectation_sees(between, still_seen):
    count = "1" if still_seen else "no"
    assert not await failures(f"{OPENING}{between}\nexpect {count} reply\nexpect overall 1 reply")


@pytest.mark.parametrize(
    ("steps", "time"),
    [
        ("at 18:00", "2025-03-28T18:00:00+01:00"),
        ("tomorrow at 8:00:30", "2025-03-29T08:00:30+01:00"),
        ("on Friday at 09:00", "2025-03-28T09:00:00+01:00"),
        ("on Friday at 08:59", "2025-04-04T08:59:00+02:00"),
        ("on day 3 at 02:30", "2025-03-30T03:30:00+02:00"),
        ("on Monday 2025-04-07 at 09:00", "2025-04-07T09:00:00+02:00"),
        ("at 2025-03-28T12:00Z", "2025-03-28T13:00:00+01:00"),
        ("wait 2 days", "2025-03-30T09:00:00+02:00"),
        ("wait 48 hours", "2025-03-30T10:00:00+02:00"),
        ("after 1 week", "2025-04-04T09:00:00+02:00"),
        ("down until tomorrow 07:00", "2025-03-29T07:00:00+01:00"),
        ("repeat 3 days\n  at 10:00", "2025-03-30T10:00:00+02:00"),
        ("repeat 2 weeks\n  repeat 2 times\n    wait 1 hour", "2025-04-04T02:00:00+02:00"),
        ("send settings timezone=Asia/Tokyo\nat 18:00", "2025-03-28T18:00:00+09:00"),
    ],
)
async def test_where_each_way_of_moving_the_clock_ends(steps, time):
    opening = "scenario t: A test\nstart Friday 2025-03-28 09:00 in Europe/Berlin\n"
    (failure,) = await failures(f"{opening}{steps}\nexpect status paused=true")
    assert failure.at.isoformat() == time


async def test_a_line_in_a_repeat_is_reported_once_for_its_first_failure():
    story = "repeat 4 days\n  at 10:00 done hum\n  expect status streak_days<2"
    (failure,) = await failures(f"scenario t: A test\n{story}")
    assert (failure.at.day, failure.actual) == (7, ["streak_days=2"])


async def test_an_unexpected_refusal_fails_the_scenario_and_ends_it():
    story = "done hum id=a\ndone walk id=a\nexpect status mode=weekend"
    (failure,) = await failures(f"scenario t: A test\n{story}")
    assert failure.line == 3
    assert failure.actual[0].startswith("the signal was refused: id:")


async def test_a_row_that_cannot_be_kept_ends_the_scenario():
    story = "expect 1 row in crisis_kit as item\nsend rating item=$item score=5"
    assert [each.line for each in await failures(OPENING + story)] == [4]


async def test_quoted_text_is_only_text():
    text = r'"$n # and \"then\" [a, b]=none"'
    story = f"send capsule_written text={text} # a comment\nexpect row in time_capsules content=x"
    (failure,) = await failures(OPENING + story)
    assert failure.actual[1].strip() == f"content={text}"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("expcet no message", "did you mean 'expect'"),
        ("expect no mesage", "did you mean 'message'"),
        ("expect no message key has low.support", "did you mean 'keys'"),
        ("expect no message keys has low.suport", "did you mean 'low.support'"),
        ("expect no message tags has presure", "did you mean 'pressure'"),
        ("expect no message tasks has humm", "did you mean 'hum'"),
        ("expect no message items has photo", "unknown name 'photo'"),
        ("expect no message subject=you", "the choices are me"),
        ("expect no message keys=low.support", "is a list"),
        ("expect no message keys has []", "needs something to look for"),
        ('expect no message text has ""', "needs something to look for"),
        ("expect no message tags hass task", "expected one of"),
        ("expect no withheld rule=G99", "unknown name 'G99'"),
        ("expect no event event=possible_harn", "did you mean 'possible_harm'"),
        ("expect no episode failure_mode=work_stres", "did you mean 'work_stress'"),
        ("expect no episode resolution=timout", "did you mean 'timeout'"),
        ("expect no transition target=caretakr", "did you mean 'caretaker'"),
        ("expect no identity detection.recoverng=true", "did you mean 'recovering'"),
        ("expect no identity actions.action has snapshot", "did you mean 'snapshot_recorded'"),
        ("expect no row in sesions", "did you mean 'sessions'"),
        ("expect no row in crisis_kit item_type=foto", "did you mean 'photo'"),
        (
            "expect no row in failure_mode_events notes has sesaon",
            "only ever expected to be absent",
        ),
        ("expect row in failure_mode_events notes.sesaon=none", "only ever expected to be absent"),
        ("expect row in failure_mode_events notes.sesaon!=3", "only ever expected to be absent"),
        ("expect status mode!=caretakr", "did you mean 'caretaker'"),
        ("expect status mode lacks caretaker", "holds one value"),
        ("expect status mode>caretaker", "for a number or a time"),
        ("expect status streak_days=five", "expected a number"),
        ("expect status paused=maybe", "expected true or false"),
        ("expect status", "takes fields"),
        ("expect no status mode=weekend", "no count"),
        ("expect at least 0 messages", "can never fail"),
        ("expect no message then episode", "takes no count"),
        ("expect overall row in sessions", "is for effects"),
        ("expect row in sessions as first", "id of one row"),
        ("expect no event event=flag_opened reason=long_lwo", "did you mean 'long_low'"),
        ("expect no message actions.signal.type has all_rihgt", "did you mean 'all_right'"),
        ("expect 1 row in sessions as minimum", "is taken"),
        ("expect refused check_in mood=11", "naming mood"),
        ("expect message tasks has $privat", "did you mean 'private'"),
        ("send chek_in", "did you mean 'check_in'"),
        ("send check_in mod=3", "did you mean 'mood'"),
        ("send check_in mood=11", "mood: should be less than or equal to 10"),
        ("send check_in mood=3 mood=4", "given twice"),
        ("send journal text=two words", "put quotes around"),
        ('send journal text="open', "not closed"),
        ("done []", "needs a task"),
        ("at 08:00", "cannot go back"),
        ("at 25:00", "a time of day"),
        ("on Tuesday 2025-01-08 at 09:00", "is a Wednesday"),
        ("on 01/02/2025 at 09:00", "a date such as"),
        ("wait 3 fortnights", "unknown unit"),
        ("restart now", "expected the end of the line"),
        ("repeat 2 days", "needs lines indented"),
        ("restart\n  restart", "only `repeat` and `together`"),
        ("start 2025-01-06 09:00", "belongs at the top"),
        ("repeat 0 times\n  restart", "1 to 20,000 rounds"),
        ("wait 3661 days", "at most 3,660 days"),
        ("wait 9999999 hours", "at most 3,660 days"),
        ("send journal text=" + "a" * 10_000, "over 10,000 characters"),
    ],
)
def test_a_mistake_is_refused_with_its_place(line, cause):
    with pytest.raises(InputError, match=rf"^story:4: .*{re.escape(cause)}"):
        parse_scenarios(f"{OPENING}{line}\nexpect reply", "story")


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "story: holds no scenario"),
        ("done hum", "story:1: expected a heading"),
        (OPENING, "story:1: the scenario expects nothing"),
        ("scenario t: T\nexpect no message", "story:2: nothing has been sent"),
        ("scenario t: T\nexpect status paused=true", "story:2: the subject 'me' has sent nothing"),
        ("scenario t: T\nstart 2025-01-06 09:00 in Europe/Berln", "story:2: unknown time zone"),
        ("scenario t: T\nstart 2025-01-06 09:00\nstart 2025-01-06 09:00", "story:3: a scenario"),
        (
            "scenario t: T\nprofile defaults.dial = 1\nprofile gate.x = 1",
            "story:3: profile: gate.x",
        ),
        ("scenario t: T\nprofile defaults.dial", "story:2: expected a line of TOML"),
        (OPENING + "together\n  wait 1 day", "story:5: only `send`"),
        (OPENING + "repeat 2 times\n    restart\n  restart", "story:6: its indentation"),
        (OPENING + "repeat 9999 times\n repeat 9999 times\n  restart", "story:6: with its repeats"),
        (OPENING + "repeat 21 times\n send tick subject=s$n", "story:5: a scenario has at most 20"),
        (OPENING + "".join(" " * n + "repeat 1 time\n" for n in range(6)), "story:9: blocks are"),
        ((OPENING + "expect reply\n") * 201, "story: holds over 200 scenarios"),
        ("#" * 1_000_001, "story: is over 1 MB"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_bad_file_is_refused(text, error):
    with pytest.raises(InputError) as refusal:
        parse_scenarios(text, "story")
    assert str(refusal.value).startswith(error)


async def test_a_flag_and_an_item_can_be_sent_back():
    story = """scenario t: A test
send check_in mood=8
send journal text="A lovely walk by the river."
expect 1 message keys has kit.ask actions.1.signal.keep=true as entry
send keepsake_chosen item=$entry keep=true
expect 1 row in crisis_kit
send help_requested
expect 1 event event=flag_opened reason=asked_for_help urgency=now as flag
send flag_taken flag=$flag by=Sam
expect 1 row in flags id=$flag taken_by=Sam
expect overall 1 message keys has safety.resources as nothing
"""
    (failure,) = await failures(story)
    assert (failure.line, failure.actual) == (11, ["it matched, but has no items for `as` to keep"])


async def test_an_event_may_have_a_field_that_nothing_declares():
    story = "scenario t: A test\n" + "send agent_step action=read result=same\n" * 8
    assert await failures(story + "expect event event=agent_looping repeats>1") == []
    with pytest.raises(InputError, match="repaets"):
        parse_scenarios(story + "expect no event event=agent_looping repaets>1")
