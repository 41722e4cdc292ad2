"""The checks of the gate, the modes, the ranks and the offers, with users' machines."""

from dataclasses import replace

import pytest

from handrail import Controller
from handrail.fsm.clock import VirtualClock
from handrail.handlers import own_machines
from handrail.handlers.model.limits import Coach, Limits
from handrail.handlers.review.verify import built_in_checks, checked
from handrail.handlers.speaking import gate
from tests.checks.verifying.verified import PAIN_FLARE, program_of

# Its key starts like those of a built-in failure mode, which it does not speak for.
EXAMS = """
name = "exams"
initial = "free"
outranks = "pain_flare"
signals.exam = {}
messages."low.revise" = { tags = ["pressure", "task"], text = "Revise.", gentle = "Revise?" }
messages.nag = { tags = ["pressure"], text = "Now." }
states.free.on.exam = { to = "sitting" }

[states.sitting]
initial = "early"
coach = { mode = "work_stress", forbid = ["cap", "gating", "personal"] }
states.early.on.exam = { to = "late" }
states.late = { coach = { minimum_only = true, intensity = 3 }, on.exam = { to = "free" } }
"""


@pytest.fixture
def program():
    return program_of(PAIN_FLARE, EXAMS)


def test_sound_machines_and_an_unusual_profile_pass_every_check():
    changes = {
        "defaults": {"day_start": "06:00", "quiet_hours": []},
        "identity_crisis": {"enabled": False},
        "calendar": {"morning": "04:30", "evening": "16:00"},
        "tasks": {"minimum": ["mood_log", "hum"]},
        "gate": {"notifications_a_day": 0, "notifications_at_weekend": 9},
        "messages": {"cap.reached": {"tags": ["pressure", "commitment", "feelings"]}},
    }
    checks = built_in_checks(program_of(PAIN_FLARE, EXAMS, profile=changes))
    assert [check for check in checks if check.counterexample] == []


@pytest.mark.parametrize(
    ("table", "check", "found"),
    [
        (Coach(mode="caretaker", intensity=1), "G11", "with pain_flare in flare"),
        (Coach(forbid=("pressure",), intensity=1), "modes", "it should be caretaker"),
    ],
)
def test_a_table_that_the_program_has_misread(program, table, check, found):
    program.tables["pain_flare"]["flare"] = (table,)
    assert found in checked(check, program).counterexample


def test_an_offer_that_a_machine_forbids():
    program = program_of(PAIN_FLARE.replace('mode = "caretaker", ', ""))
    program.tables["pain_flare"]["flare"] = (Coach(),)
    assert checked("offers", program).counterexample.endswith("breaks G11")


def test_a_machine_in_the_wrong_place(program):
    program.rank["pain_flare"] = 99
    assert "it should be pain_flare > work_stress" in checked("episodes", program).counterexample


def test_a_message_that_speaks_for_nobody(program):
    program.lines["flare.gentle"] = replace(program.lines["flare.gentle"], owner=None)
    assert checked("wiring", program).counterexample.startswith("flare.gentle as a")


def test_a_mode_that_lifts_another_modes_rule():
    program = program_of(PAIN_FLARE)

    def of_the_mode_alone(person):
        active = [("mode", person.mode), *((n, person.state_in(n)) for n in person.episodes)]
        return Limits.of([each for name, state in active for each in program.tables[name][state]])

    program.limits_of = of_the_mode_alone
    assert (
        "G5 stops it, but not with pain_flare in flare" in checked("coach", program).counterexample
    )


def test_a_safety_message_that_a_machine_stops(monkeypatch):
    program = program_of(PAIN_FLARE.replace('"work_stress"', '"identity_crisis"'))
    waived = gate.waived
    monkeypatch.setattr(gate, "waived", lambda draft: [r for r in waived(draft) if r != "G1"])
    assert "G1 stops this safety message only with" in checked("coach", program).counterexample


@pytest.mark.parametrize(("rule", "obstacle"), [("G7", "the need for consent"), ("G9", "a pause")])
def test_a_machines_message_that_gets_past_a_rule(program, rule, obstacle, monkeypatch):
    monkeypatch.setitem(gate.RULES, rule, lambda *_: False)
    assert f"gets past {obstacle}" in checked("coach", program).counterexample


def test_a_machine_that_replies_in_a_pause(program, monkeypatch):
    monkeypatch.setattr(own_machines, "hear", own_machines.step.run)
    found = checked("coach", program).counterexample
    assert found.startswith("flare.gentle gets past a pause") and "replying=yes" in found


async def test_a_call_for_care_leaves_working_hours_spared(program):
    clock = VirtualClock("2025-01-06T10:00Z")
    async with Controller(":memory:", machines=[program.own["pain_flare"]], clock=clock) as coach:
        at_work = (await coach.send({"type": "work_stress_reported"})).status
        in_pain = (await coach.send({"type": "check_in", "pain": 8})).status
    assert (at_work.mode, in_pain.mode) == ("work_stress", "caretaker")
    assert at_work.offered_tasks == in_pain.offered_tasks == []
