"""Each test plants a fault in the offer or the reminder of a habit, and sees `verify` name it."""

import pytest

from handrail.handlers.daily import offers, reminders
from handrail.handlers.model.limits import Coach
from handrail.handlers.speaking import gate, speaker
from handrail.handlers.trials import draws
from tests.checks.verifying.verified import PAIN_FLARE, program_of
from tests.handlers.review.test_verify import counterexample

FORGOTTEN = ": a habit is not reminded of"


def also_when(monkeypatch, stops):
    def planted(draft, now, profile):
        return gate.wrong_time(draft, now, profile) or (
            draft.key == "habit.reminder" and stops(now)
        )

    monkeypatch.setitem(gate.RULES, "G9", planted)


@pytest.mark.parametrize(
    ("fact", "named"), [("quiet_hours", "quiet_hours=yes"), ("stale", "stale=into quiet hours")]
)
def test_a_reminder_that_quiet_hours_stop(fact, named, monkeypatch):
    also_when(monkeypatch, lambda now: getattr(now, fact))
    assert counterexample("G9").startswith("habit.reminder as a")
    found = counterexample("reminders")
    assert named in found and found.endswith(FORGOTTEN)


def test_a_reminder_that_the_budget_stops(monkeypatch):
    monkeypatch.setattr(gate, "waived", lambda _draft: ())
    assert counterexample("reminders").endswith(f"budget_spent=yes{FORGOTTEN}")


def test_a_reminder_that_counts_against_the_budget(monkeypatch):
    monkeypatch.setattr(speaker, "REMINDER", "another")
    assert counterexample("reminders").endswith("the reminder uses up the budget")


def test_a_habit_that_nothing_holds_back(monkeypatch):
    monkeypatch.setattr(offers, "_allowed", lambda _, __, due: due)
    monkeypatch.setattr(gate, "stops", lambda *_: [])
    assert counterexample("reminders").endswith("habit is on offer")


def test_a_reminder_of_what_is_not_on_offer(monkeypatch):
    monkeypatch.setattr(reminders, "offered_habits", lambda person, *_: list(person.habits))
    monkeypatch.setattr(gate, "stops", lambda *_: [])
    assert counterexample("reminders").endswith("a private habit is reminded of")


def test_a_habit_that_a_users_machine_should_hold_back():
    program = program_of(PAIN_FLARE.replace('mode = "caretaker", ', ""))
    program.tables["pain_flare"]["flare"] = (Coach(),)
    found = counterexample("reminders", program=program)
    assert "pain_flare in flare" in found and found.endswith("intensity 2 is on offer")


def test_a_reminder_that_is_tagged_as_a_reward():
    program = program_of(profile={"staffed": True})
    messages = program.profile.messages
    messages["habit.reminder"] = messages["habit.reminder"].model_copy(update={"tags": ("reward",)})
    assert counterexample("reminders", program=program).endswith(FORGOTTEN)
    assert "an essential habit" in counterexample("risk", program=program)


def test_an_essential_reminder_that_is_treated_like_any_other(monkeypatch):
    monkeypatch.setattr(gate, "is_essential_reminder", lambda *_: False)
    assert "an essential habit, identity_crisis open: G3 stops it" in counterexample("G3")
    assert counterexample("essential").endswith("is not reminded of")


def test_an_essential_reminder_that_a_users_machine_stops(monkeypatch):
    also_when(monkeypatch, lambda now: "pain_flare" in now.episodes and now.limits.mode)
    assert "pain_flare in flare" in counterexample("essential", program=program_of(PAIN_FLARE))


def test_an_essential_habit_that_is_not_offered_at_risk(monkeypatch):
    real = offers.offered_habits
    monkeypatch.setattr(
        offers, "offered_habits", lambda p, *rest: [] if p.risk == "acute" else real(p, *rest)
    )
    assert counterexample("essential").endswith("an essential habit is not on offer")


def test_an_essential_reminder_that_a_trial_withholds(monkeypatch):
    real = speaker._through_gate

    def drawn(turn, line, content, channel, situation):
        draft = gate.Draft(line.key, line.owner, channel, ("task",), content.tasks)
        passes = draws.draw(turn, draft, 0, 1) is not None
        return real(turn, line, content, channel, situation) if passes else None

    monkeypatch.setattr(speaker, "_through_gate", drawn)
    assert counterexample("essential").endswith(FORGOTTEN)


def test_a_private_habit_that_is_named_in_company(monkeypatch):
    monkeypatch.setattr(reminders, "is_private_now", lambda *_: False)
    assert counterexample("essential").endswith("the reminder names a private habit")


def test_a_reminder_whose_timer_stops_in_dormancy(monkeypatch):
    real = reminders.schedule
    monkeypatch.setattr(reminders, "schedule", lambda turn: turn.person.dormant or real(turn))
    assert counterexample("essential").endswith("in dormancy, has 0 reminders")


def test_a_reminder_that_outlives_its_habit(monkeypatch):
    monkeypatch.setattr(reminders.changes, "archive", lambda *_: None)
    assert counterexample("essential").endswith("the day after habit_archived has 1 reminders")
