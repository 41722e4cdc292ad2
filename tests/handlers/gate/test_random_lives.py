"""Random lives keep to the gate. For a longer run: HANDRAIL_TEST_LIVES=500 pytest tests/handlers/gate"""

import os
from collections import Counter

import pytest

from handrail.handlers.assembly import load_program
from handrail.handlers.daily import offers, reminders
from handrail.handlers.keepsakes import evidence
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.speaking import gate, speaker
from tests.handlers.gate.lives import FLARE, live, open_controller
from tests.handlers.gate.oracle import PRIORITY, Oracle

SEEDS = range(int(os.environ.get("HANDRAIL_TEST_LIVES", "5")))
DAYS = 120
BUILT_IN = [name for name in PRIORITY.values() if name != FLARE["name"]]
MODES = ("director", "caretaker", "work_stress", "weekend", "recovery_ramp")
OF_CARE = ("risk acute", "risk watchful", "G12", "G13", "a day off", "an entry handed back")
OF_HABITS = ("a private reminder", "a week that is met", "a reminder in dormancy",
             *(f"a reminder despite {rule}" for rule in ("G2", "G9", "G12")))  # fmt: skip

# The shipped messages are too polite to test some rules, and too few to use up a day's limit.
PUSHY = {
    "gate": {
        "notifications_a_day": 2,
        "notifications_at_weekend": 1,
        "notifications_by_depression_level": [1, 1, 0],
    },
    "messages": {
        "low.thanks": {"tags": ["commitment"]},
        "crisis.journal": {"tags": ["task"]},
        "release.wait": {"tags": ["feelings"]},
        "cap.reached": {"tags": ["pressure"]},
    },
}


async def judged(seed, changes, stop_at=None, machines=()):
    oracle = Oracle(load_program(changes, machines).profile)
    controller, clock = open_controller(seed, changes, machines=machines)
    async with controller:
        async for sent in live(controller, clock, seed, DAYS, in_pain=bool(machines)):
            oracle.follow(sent)
            if any(rule == stop_at for rule, _ in oracle.breaches):
                break
    return oracle


@pytest.mark.parametrize(
    ("changes", "biting"),
    [(None, ("G1", "G5", "G6", "G9")), (PUSHY, tuple(f"G{n}" for n in range(1, 10)))],
    ids=["default", "pushy"],
)
async def test_no_life_breaks_a_rule(changes, biting):
    seen = Counter()
    for seed in SEEDS:
        oracle = await judged(seed, changes)
        assert oracle.breaches == [], f"seed {seed}"
        seen += oracle.seen
    wanted = (*(f"mode {mode}" for mode in MODES), *BUILT_IN, *SIGNAL_TYPES, *biting, *OF_CARE)
    wanted += ("safety.resources", "low.support")
    assert [name for name in (*wanted, *OF_HABITS) if not seen[name]] == []


async def test_no_life_with_a_users_machine_breaks_a_rule():
    seen = Counter()
    for seed in SEEDS:
        oracle = await judged(seed, PUSHY, machines=[FLARE])
        assert oracle.breaches == [], f"seed {seed}"
        seen += oracle.seen
    assert [name for name in ("flare", "flare.rest", "G5", "G11") if not seen[name]] == []


async def test_g11_turned_off_is_caught(monkeypatch):
    monkeypatch.setitem(gate.RULES, "G11", lambda *_: False)
    await assert_caught("G11", [FLARE])


@pytest.mark.parametrize(
    ("module", "name", "planted", "rule"),
    [
        (speaker, "MOST_SECTIONS", 3, "G13"),
        (offers, "is_day_off", lambda _: False, "day off"),
        (offers, "still_open", lambda _, __, tasks: list(tasks), "settled"),
        (gate, "is_essential_reminder", lambda *_: False, "essential reminder"),
        (reminders, "offered_habits", lambda *_: [], "ordinary reminder"),
        (offers, "_allowed", lambda _, __, due: due, "offer"),
        (reminders, "offered_habits", lambda person, *_: list(person.active_habits), "reminder"),
        (evidence, "_consider_asking", evidence.curate, "consent"),
    ],
)
async def test_a_lapse_in_care_is_caught(module, name, planted, rule, monkeypatch):
    monkeypatch.setattr(module, name, planted)
    await assert_caught(rule)


async def test_a_message_with_one_wording_is_caught():
    changes = {"messages": {"low.morning": {"text": "Go gently."}}}
    for seed in range(10, 30):  # few lives have two such mornings, and this one has them early
        if "repeat" in dict((await judged(seed, changes, "repeat")).breaches):
            return
    pytest.fail("no life had the same words on two mornings running")


async def assert_caught(rule, machines=()):
    for seed in range(20):
        if rule in dict((await judged(seed, PUSHY, rule, machines)).breaches):
            return
    pytest.fail(f"no life showed that {rule} was broken")


@pytest.mark.parametrize("rule", [f"G{n}" for n in (*range(1, 10), 12)])
async def test_a_rule_turned_off_is_caught(rule, monkeypatch):
    monkeypatch.setitem(gate.RULES, rule, lambda *_: False)
    await assert_caught(rule)


@pytest.mark.parametrize("rule", [f"G{n}" for n in (*range(1, 10), 12)])
async def test_a_rule_that_stops_everything_is_caught(rule, monkeypatch):
    monkeypatch.setitem(gate.RULES, rule, lambda *_: True)
    await assert_caught(rule)


async def test_no_exemption_for_safety_is_caught(monkeypatch):
    monkeypatch.setattr(gate, "waived", lambda _draft: ())
    await assert_caught("G10")


async def test_firm_words_without_their_tag_are_caught(monkeypatch):
    in_tone = gate.in_tone
    monkeypatch.setattr(gate, "in_tone", lambda w, firm: (in_tone(w, firm)[0], w.text))
    await assert_caught("G7")
