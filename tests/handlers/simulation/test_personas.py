"""The personas reach what they are meant to, and answer what the Handler does."""

from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from handrail import InputError
from handrail.simulation import simulate

# Someone who checks in each day and does nothing by chance.
PLAIN = {
    "shows_up": 1,
    "checks_in": 1,
    "checks_in_again": 0,
    "tasks": [0, 0],
    "asks_for_more": 0,
    "session": 0,
    "writes": 0,
    "adds_evidence": 0,
    "mood_swing": 0,
    "mood_inertia": 0,
}


def life_of(habits, days=4, profile=None):
    assumptions = {"people": {"x": PLAIN | habits}}
    return simulate("x", days=days, assumptions=assumptions, profile=profile, record=True).lives[0]


def sent(life, kind):
    return [signal for signal in life.signals() if signal["type"] == kind]


def tasks_a_day(life):
    return list(Counter(signal["at"][:10] for signal in sent(life, "task_completed")).values())


@pytest.mark.parametrize("seed", [0, -7])
def test_one_of_each_persona_reaches_every_failure_mode_mode_and_status(seed):
    # A larger cohort holds these, so it reaches at least as much.
    cohort = simulate(days=180, seed=seed)
    total = cohort.summary
    assert all(total.episodes.values())
    assert all(total.days_in_mode.values())
    assert all(cohort.by_persona["drifting_agent"].days_in_status.values())
    for persona, failure_mode in {
        "prone_to_collapse": "depression_collapse",
        "binge_and_crash": "everything_at_once",
        "overworked": "work_stress",
        "builder": "build_not_do",
        "avoider": "voice_avoidance",
        "weekend_lapser": "streak_catastrophize",
        "doubter": "identity_crisis",
    }.items():
        own, steady = cohort.by_persona[persona], cohort.by_persona["steady"]
        assert own.episodes[failure_mode] > steady.episodes[failure_mode], persona


def test_a_plain_week_adds_up():
    summary = life_of({}, days=7).summary
    # Friday 18:00 to Monday is 2.25 days. Seven briefings, and the weekend's plan on Friday.
    # The one reply marks the seventh day in a row.
    assert summary.days_in_mode == {
        "director": 4.75,
        "caretaker": 0,
        "work_stress": 0,
        "weekend": 2.25,
        "recovery_ramp": 0,
    }
    assert {name: n for name, n in summary.episodes.items() if n} == {"weekend_regression": 1}
    assert (summary.days, summary.notifications, summary.replies) == (7, 8, 1)


def test_people_sometimes_keep_an_entry_when_asked():
    life = life_of({"mood": 8, "writes": 1}, days=60)
    asked = [e.items[0] for e in life.effects() if e.kind == "message" and e.keys == ["kit.ask"]]
    kept = [signal["item"] for signal in life.signals() if signal["type"] == "keepsake_chosen"]
    assert kept and set(kept) < set(asked)


def test_people_do_what_is_offered_and_stop_at_the_cap():
    eager = {"tasks": [9, 9], "task_hours": [12, 12], "asks_for_more": 1}
    assert tasks_a_day(life_of(eager)) == [2] * 4  # the check-in is the third
    roomy = {"tasks": {"caps": [{"from_day": 1, "cap": 5}]}}
    assert tasks_a_day(life_of(eager, profile=roomy)) == [4] * 4
    heedless = eager | {"ignores_cap": 1, "reactions": {"binge.enough": False}}
    assert tasks_a_day(life_of(heedless)) == [9] * 4


def test_a_reply_can_stop_a_binge():
    habits = {"tasks": [9, 9], "task_hours": [12, 12], "asks_for_more": 1, "ignores_cap": 1}
    life = life_of(habits | {"reactions": {"cap.reached": {"does": "stop"}}})
    assert tasks_a_day(life) == [2] * 4


def test_only_a_notification_brings_in_someone_who_would_not_come():
    habits = {"shows_up": 0, "comes_if_told": 1}
    late = life_of(habits, profile={"defaults": {"briefing_at": "15:00"}})
    assert [signal["at"][11:13] for signal in sent(late, "check_in")] == ["15"] * 4
    asleep = {"defaults": {"quiet_hours": ["00:00", "23:59"]}}
    assert sent(life_of(habits, days=1, profile=asleep), "check_in") == []


def test_an_avoider_does_the_task_that_a_nudge_names():
    habits = {"tasks": [2, 2], "avoids": ["voice"], "settings": {"watched_domains": ["voice"]}}
    life = life_of(habits | {"reactions": {"avoid.gentle": {"chance": 1}}})
    nudge = next(e for e in life.effects() if e.kind == "message" and "avoid.gentle" in e.keys)
    done = next(s for s in sent(life, "task_completed") if s["task"] == nudge.tasks[0])
    assert timedelta(0) < datetime.fromisoformat(done["at"]) - nudge.at <= timedelta(minutes=30)
    assert "voice_avoidance" not in life.status.open_failure_modes
    deaf = life_of(habits | {"reactions": {"avoid.gentle": False}})
    assert "voice_avoidance" in deaf.status.open_failure_modes


def test_pressure_lowers_mood_only_under_a_firm_tone():
    reactions = {"build.soft": False, "build.owed": False, "pressure": {"chance": 1, "mood": -2}}
    habits = {"mood": 6, "mood_inertia": 0.5, "building_hours": [4, 4], "reactions": reactions}
    assert life_of(habits, days=2).moods == [6, 6]
    assert life_of(habits | {"settings": {"tone": "firm"}}, days=2).moods == [6, 5]


def test_too_many_notifications_make_someone_pause_and_stay_away():
    habits = {"tolerates": 0, "pause_days": [2, 2], "reactions": {"too_many": {"chance": 1}}}
    signals = life_of(habits).signals()
    pause, after = next(p for p in pairwise(signals) if p[0]["type"] == "pause")
    assert pause["until"][:10] == "2024-01-03"
    assert after["at"] >= pause["until"]


def test_an_agent_that_heeds_stays_healthy_for_longer():
    def healthy_days(heeds):
        habits = {"heeds": heeds, "drift": 0.05}
        cohort = simulate("x", days=40, assumptions={"agents": {"x": habits}})
        assert cohort.summary.notifications == 0
        return cohort.summary.days_in_status["Healthy"]

    assert healthy_days(1) > 2 * healthy_days(0)


def test_spells_last_recur_and_follow_each_other():
    spells = {
        "high": {"every_days": [4, 4], "lasts_days": [1, 1], "mood": 9, "then": "low"},
        "low": {"lasts_days": [2, 2], "mood": 4},
    }
    moods = life_of({"mood": 6, "spells": spells}, days=15).moods
    first = moods.index(9)
    assert moods[first : first + 10] == [9, 4, 4, 6, 6] * 2


def test_the_same_weeks_come_under_any_profile():
    one, other = (
        simulate("prone_to_collapse", days=90, profile=profile).lives[0]
        for profile in (None, {"depression_collapse": {"survival_mood": 6}})
    )
    assert one.moods == other.moods
    assert one.modes != other.modes


def test_a_cohort_can_end_in_the_middle_of_any_day():
    away = {"people": {"x": PLAIN | {"weekend": {"shows_up": 0, "comes_if_told": 0}}}}
    options = {"assumptions": away, "profile": {"defaults": {"timezone": "Asia/Tokyo"}}}
    tuesday = "2025-03-11T06:00"
    life = simulate("x", days=5, until=tuesday, record=True, **options).lives[0]
    visits = [datetime.fromisoformat(each["at"]) for each in sent(life, "check_in")]
    assert [f"{at.astimezone(ZoneInfo('Asia/Tokyo')):%a %d}" for at in visits] == [
        "Fri 07",
        "Mon 10",
    ]
    assert (life.summary.days, life.signals()[-1]["at"]) == (4.25, "2025-03-10T21:00:00Z")


def test_people_keep_local_hours_when_the_clocks_change():
    zone = "America/Santiago"
    life = life_of({"visit_hours": [9, 9]}, days=100, profile={"defaults": {"timezone": zone}})
    times = [datetime.fromisoformat(signal["at"]) for signal in sent(life, "check_in")]
    assert {time.astimezone(ZoneInfo(zone)).hour for time in times} == {9}
    assert {time.hour for time in times} == {12, 13}


def steady(**habits):
    return {"people": {"steady": habits}}


@pytest.mark.parametrize(
    ("assumptions", "cause"),
    [
        ({"peple": {}}, "peple: unknown name; did you mean 'people'"),
        ({"people": 3}, "people: expected a table"),
        ({"every_person": {"shows_up": 70}}, "every_person.shows_up: should be less than"),
        (steady(mod=3), "people.steady.mod: unknown name; did you mean 'mood'"),
        (steady(mood_swing=float("nan")), "people.steady.mood_swing"),
        (steady(tasks=[3, 1]), "tasks: expected the smaller number first"),
        (steady(tasks=2), r"tasks: expected a range such as \[1, 3\]"),
        (steady(tasks=[2]), r"tasks: expected a range such as \[1, 3\]"),
        (steady(reactions={"low.mornin": {}}), "did you mean 'low.morning'"),
        (steady(reactions={"task": {"does": "dance"}}), "reactions.task.does: should be 'task'"),
        (steady(settings={"tone": "harsh"}), "people.steady.settings.tone"),
        (steady(settings={"subject": "someone"}), "settings.subject: unknown name"),
        (steady(spells={"a": {"lasts_days": [1, 1]}}), "spells.a: never begins"),
        (steady(spells={"a": {"lasts_days": [1, 1], "then": "b"}}), "a.then: names no spell"),
        (steady(habits={"a": {"per_wek": 3}}), "habits.a.per_wek: unknown name; did you mean"),
        (steady(habits={"a": {"per_week": 8}}), "people.steady.habits.a.per_week"),
        (steady(habits={"a": {"at_least": 8}}), "habits.a.amount: give the range"),
        (steady(habits={"a": {"amount": [3, 1]}}), "amount: expected the smaller number first"),
        (steady(habits={"mood_log": {}}), "mood_log is the check-in's name"),
        (steady(habits={f"h{n}": {} for n in range(101)}), "habits: a person may have 100"),
        (steady(weekend={"habits": {"a": {}}}), "weekend.habits: only a habit's chance"),
        ({"people": {"a\x1b[2J": {}}}, "printable characters"),
        ({"agents": {"steady": {}}}, "a name of its own"),
        ({"agents": {"a": {"settings": {"tone": "firm"}}}}, "agents.a.settings: unknown name"),
    ],
)
def test_bad_assumptions_are_refused_by_name(assumptions, cause):
    with pytest.raises(InputError, match=cause):
        simulate(days=1, assumptions=assumptions)
