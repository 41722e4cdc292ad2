"""Each test plants a fault in the care of someone at risk, and sees `verify` name it."""

import pytest

from handrail.handlers.assembly import load_program
from handrail.handlers.care import safety
from handrail.handlers.machines import risk
from handrail.handlers.speaking import gate, speaker
from tests.checks.verifying.verified import PAIN_FLARE, program_of
from tests.handlers.review.test_verify import counterexample, drop, plant, without


@pytest.mark.parametrize(
    ("state", "change", "check", "found"),
    [
        (
            "concerned",
            {"forbid": ("pressure", "gating")},
            "G12",
            "risk watchful, tasks=none: it passes",
        ),
        ("concerned", {"forbid": ("pressure", "gating")}, "risk", "though it is tagged reward"),
        ("concerned", {"care_only": True}, "G12", "watchful, tasks=none: G12 stops it"),
        ("acute", {"care_only": False}, "G12", "risk acute, tasks=none: it passes"),
        ("acute", {"care_only": False}, "acute", "is said"),
        ("acute", {"forbid": ("personal",)}, "offers", "breaks G12"),
        ("acute", {"forbid": ("personal",)}, "acute", "is on offer"),
        ("acute", {"mode": None}, "modes", "it should be caretaker"),
        ("acute", {"mode": "work_stress"}, "acute", "the mode is work_stress"),
    ],
)
def test_a_mistake_in_what_risk_restricts(state, change, check, found, monkeypatch):
    declared = risk.RISK.states[state]
    monkeypatch.setattr(declared, "restricts", declared.restricts.model_copy(update=change))
    assert found in counterexample(check, {"messages": {"low.thanks": {"tags": ["reward"]}}})


def test_g12_dropped(monkeypatch):
    drop(monkeypatch, "G12")
    assert counterexample("G12").endswith("it passes, but should not")


def test_a_firm_tone_that_outlives_an_alarm(monkeypatch):
    real = gate.situation_of
    monkeypatch.setattr(
        gate, "situation_of", lambda p, *rest: real(p, *rest)._replace(firm=p.preferences.firm)
    )
    assert "risk " in counterexample("wiring")


def test_a_reward_that_rides_on_an_exemption():
    program = load_program({"staffed": True})
    reminder = program.profile.messages["deletion.reminder"]
    program.profile.messages["deletion.reminder"] = reminder.model_copy(
        update={"tags": ("reward",)}
    )
    assert counterexample("risk", program=program).startswith("deletion.reminder as a reply")


def test_a_keepsake_in_a_message_that_is_allowed(monkeypatch):
    def with_a_keepsake(turn, content):
        return content._replace(items=tuple(item.id for item in turn.person.keepsakes.kit))

    monkeypatch.setattr(safety, "_with_way_out", with_a_keepsake)
    assert counterexample("acute").endswith("safety.resources hands back a keepsake")


def test_an_alarm_that_is_not_heard(monkeypatch):
    plant(monkeypatch, "risk", without("alarm"))
    assert "after ordinary days: risk is clear" in counterexample("acute")


def test_a_profile_that_all_but_turns_risk_off():
    found = counterexample("acute", {"risk": {"acute_hours": 1}})
    assert found.endswith("safety.follow_up does not come with the next briefing")


def test_a_machine_that_outranks_risk():
    program = program_of(PAIN_FLARE)
    program.own["pain_flare"].outranks = "risk"
    assert "or outranks it" in counterexample("acute", program=program)


def test_a_machine_that_silences_help(monkeypatch):
    def stops_all(_draft, now, _profile):
        return "pain_flare" in now.episodes

    monkeypatch.setitem(gate.RULES, "G11", stops_all)
    waived = gate.waived
    monkeypatch.setattr(gate, "waived", lambda draft: [r for r in waived(draft) if r != "G11"])
    found = counterexample("acute", program=program_of(PAIN_FLARE))
    assert found.endswith("with pain_flare in flare: the help resources are not given")


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({"help_by_country": {"NL": ["Call 113. " * 14]}}, "help_by_country.NL ends at character"),
        ({"help_resources": [" ", "Call 113."]}, "the first line of help_resources is blank"),
        (
            {
                "messages": {
                    "safety.follow_up": {"when": {"later": "Thinking of you. " * 4 + "{resources}"}}
                }
            },
            "in safety.follow_up (“Thinking of you. Thinking of…”)",
        ),
    ],
)
def test_help_that_a_cut_would_lose(changes, found):
    assert found in counterexample("help", changes)


def test_a_reply_may_take_its_time_to_give_help():
    changes = {"messages": {"safety.distress": {"text": "I am sorry. " * 20 + "{resources}"}}}
    assert counterexample("help", changes) is None


@pytest.mark.parametrize(
    ("name", "planted", "found"),
    [
        ("MOST_SECTIONS", 3, "one notification has 3 sections"),
        (
            "_buzzes",
            lambda sections: [[each] for each in sections[:1]],
            "neither sent nor withheld",
        ),
        ("_buzzes", lambda s: [s[n : n + 2][::-1] for n in range(0, len(s), 2)], "does not open"),
        ("_crowded_out", lambda _, drafts, __: [drafts[0][0].key], "though there is room"),
    ],
)
def test_a_mistake_in_sharing_a_notification(name, planted, found, monkeypatch):
    monkeypatch.setattr(speaker, name, planted)
    assert found in counterexample("G13")


def test_distress_that_is_answered_with_more_than_help(monkeypatch):
    real = speaker.speak

    def deaf_to_distress(turn):
        turn.judgement = type(turn.judgement)(risk=turn.judgement.risk)
        return real(turn)

    monkeypatch.setattr(speaker, "speak", deaf_to_distress)
    assert counterexample("alone").endswith("is said in reply to words about hopelessness")
