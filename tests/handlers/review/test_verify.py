"""Each test plants a fault in what runs, and sees `verify` name it."""

import json
from collections import Counter
from copy import copy
from dataclasses import replace
from importlib import import_module
from itertools import product
from math import prod

import pytest
from typer import Typer
from typer.testing import CliRunner

from handrail.cli.commands.verify import command
from handrail.handlers import assembly
from handrail.handlers.assembly import load_program
from handrail.handlers.daily import offers
from handrail.handlers.model import occasions
from handrail.handlers.review import verify as verifying
from handrail.handlers.review.verify import CHECKS, checked
from handrail.handlers.review.verifying.situations import Sweep, axes
from handrail.handlers.speaking import gate
from handrail.machines import Coach, State

RULES = [f"G{n}" for n in range(1, 10)]


def counterexample(name, changes=None, program=None):
    """One check alone, since all of them take seconds. The program is built afresh for it."""
    return checked(name, program or load_program(changes or {})).counterexample


def run(*arguments):
    app = Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments)


def drop(monkeypatch, rule):
    monkeypatch.setattr(gate, "RULES", {k: v for k, v in gate.RULES.items() if k != rule})


def plant(monkeypatch, name, alter):
    """Puts an altered copy of a built-in machine in its place."""
    original = load_program().machines[name]
    machine = copy(original)
    alter(machine)
    if original in assembly.CORE:
        core = tuple(machine if each is original else each for each in assembly.CORE)
        monkeypatch.setattr(assembly, "CORE", core)
    else:
        module = import_module(f"handrail.handlers.failure_modes.{name}")
        monkeypatch.setattr(module, "FAILURE_MODE", machine)


def without(*names):
    def alter(machine):
        machine.edges = tuple(edge for edge in machine.edges if edge.name not in names)

    return alter


def with_edge(name, **parts):
    def alter(machine):
        machine.edges = tuple(map(copy, machine.edges))
        vars(next(edge for edge in machine.edges if edge.name == name)).update(parts)

    return alter


def test_the_default_profile_holds_and_is_counted_in_full():
    result = run("--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (0, True)
    counts = {check["name"]: check["situations"] for check in found["checks"]}
    assert [*counts, "coach"] == list(CHECKS)
    profile = load_program().profile
    situations = prod(map(len, axes(load_program()).values()))
    safety = sum("safety" in wording.tags for wording in profile.messages.values())
    assert counts["G2"] == (2 * len(profile.messages) - safety) * situations
    assert counts["G10"] == (2 * safety + 2) * situations


def test_the_command_prints_each_counterexample_and_exits_1(monkeypatch):
    monkeypatch.setattr(verifying, "CHECKS", {name: CHECKS[name] for name in ("G3", "G4", "G9")})
    drop(monkeypatch, "G4")
    result = run()
    assert result.exit_code == 1
    assert "G4 fails: briefing.plan as a reply, with post_release_crash open" in result.stdout
    assert "1 of 3 checks fail." in result.stdout


def test_a_sweep_covers_each_situation_exactly_once():
    space = {"a": (0, 1, 2), "b": (0, 1), "c": (0, 1, 2, 3), "unread": (0, 1)}
    facts, met = Sweep(space), Counter()
    for _ in facts:
        _ = (facts.c == 2 and facts.b) if facts.a else (facts.b and facts.c)
        read = facts.facts_read()
        alike = list(product(*([read[f]] if f in read else space[f] for f in space)))
        assert facts.situations_covered() == len(alike)
        met.update(alike)
    assert met == Counter(product(*space.values()))


def test_an_unreachable_state(monkeypatch):
    def add_limbo(machine):
        machine.paths = {**machine.paths, "limbo": (State("limbo"),)}
        machine.states = {name: path[-1] for name, path in machine.paths.items()}

    plant(monkeypatch, "mode", add_limbo)
    assert counterexample("reachable") == "mode: no path leads to limbo"


@pytest.mark.parametrize(
    ("machine", "edge", "check", "found"),
    [
        ("voice_avoidance", "entrench", "reachable", "no path leads to floor"),
        ("identity_crisis", "pass", "leavable", "no path leads from invited to closed"),
        (
            "work_stress",
            "start_afresh",
            "edges",
            "there is no edge from strained for a fresh start",
        ),
        ("rest", "go_quiet", "reachable", "no path leads to dormant"),
        ("rest", "resume", "leavable", "no edge leaves paused"),
        ("ramp", "stand_still", "reachable", "no path leads to standing_still"),
        ("ramp", "start_afresh", "edges", "there is no edge from ready for a fresh start"),
        ("deletion_hold", "ripen", "reachable", "no path leads to ripe"),
    ],
)
def test_an_edge_taken_out(machine, edge, check, found, monkeypatch):
    plant(monkeypatch, machine, without(edge))
    assert counterexample(check) == f"{machine}: {found}"


def test_an_episode_that_outlives_being_turned_off(monkeypatch):
    plant(monkeypatch, "work_stress", with_edge("start_afresh", on=(occasions.FRESH_START,)))
    assert counterexample("edges").endswith("no edge from strained for being turned off")


def test_a_failure_mode_that_is_turned_off_but_still_hears():
    program = load_program({"work_stress": {"enabled": False}})
    assert counterexample("enabled", program=program) is None
    program.ears_while(True, "work_stress")["check_in"].append(program.ear["work_stress"])
    found = counterexample("enabled", program=program)
    assert found == "work_stress is turned off, but hears of check_in"


def test_a_missing_edge(monkeypatch):
    sources = ("director", "work_stress", "recovery_ramp")
    plant(monkeypatch, "mode", with_edge("take_care", sources=sources))
    assert counterexample("reachable") is None
    assert counterexample("edges") == "mode: there is no edge from weekend to caretaker"
    assert "the mode is weekend; it should be caretaker" in counterexample("modes")


def test_a_missing_identity_edge(monkeypatch):
    plant(monkeypatch, "identity", without("degrade"))
    assert counterexample("identity") == (
        "from Healthy, at coherence 0.5: the status is Healthy; it should be Degraded"
    )


def test_a_wrong_priority_of_modes(monkeypatch):
    def weekend_before_ramp(person, limits):
        usual = "weekend" if person.weekend else "recovery_ramp" if person.ramp else "director"
        return limits.mode or usual

    for module in ("machines.mode", "model.turn"):
        monkeypatch.setattr(f"handrail.handlers.{module}.mode_called_for", weekend_before_ramp)
    assert counterexample("modes") == (
        "from caretaker, with ramp=yes, weekend=yes: "
        "the mode is weekend; it should be recovery_ramp"
    )


def test_a_wrong_priority_of_episodes():
    program = load_program({})
    program.rank["build_not_do"] = 2.5
    assert "they rank build_not_do > voice_avoidance" in counterexample("episodes", None, program)
    found = counterexample("G1", program=program)
    assert "with build_not_do open: G1 stops it, but should not" in found


@pytest.mark.parametrize(
    ("machine", "state", "change", "check", "found"),
    [
        ("mode", "caretaker", {"forbid": ("pressure", "reward", "cap")}, "G2", "it passes"),
        ("mode", "caretaker", {"minimum_only": False}, "offers", "breaks G2"),
        ("mode", "caretaker", {"protect_streak": False}, "modes", "streak should be protected"),
        ("mode", "work_stress", {"spares_working_hours": False}, "G5", "it passes"),
        ("identity_crisis", "open", {"forbid": ("gating",)}, "G3", "it passes"),
        ("identity_crisis", "open", {"mode": None}, "modes", "it should be caretaker"),
        ("post_release_crash", "open", {"name": "G3"}, "G4", "it passes"),
        ("post_release_crash", "open", {"forbid": ("personal",)}, "G4", "but should not"),
        ("depression_collapse", "open", {"intensity": 4}, "G11", "G11 stops it"),
    ],
)
def test_a_mistake_in_what_a_state_restricts(machine, state, change, check, found, monkeypatch):
    declared = load_program().machines[machine].states[state]
    monkeypatch.setattr(declared, "restricts", declared.restricts.model_copy(update=change))
    assert found in counterexample(check, {"messages": {"low.thanks": {"tags": ["commitment"]}}})


def test_a_restriction_planted_in_one_phase(monkeypatch):
    declared = load_program().machines["voice_avoidance"].states["pairing"]
    monkeypatch.setattr(declared, "restricts", Coach(forbid=("personal",)))
    assert "voice_avoidance phase=pairing, tasks=none: G11 stops it" in counterexample("G11")


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_dropped(rule, monkeypatch):
    drop(monkeypatch, rule)
    assert counterexample(rule).endswith("it passes, but should not")


@pytest.mark.parametrize("rule", RULES)
def test_a_gate_that_stops_everything(rule, monkeypatch):
    monkeypatch.setattr(gate, "stops", lambda *_: [rule])
    assert counterexample(rule).endswith(f"{rule} stops it, but should not")


def test_g10_dropped(monkeypatch):
    monkeypatch.setattr(gate, "waived", lambda _draft: ())
    assert counterexample("G10").startswith("safety.reassess as a reply")


def test_g10_stretched_to_quiet_hours(monkeypatch):
    monkeypatch.setattr(gate, "waived", lambda d: tuple(RULES) if "safety" in d.tags else ())
    assert counterexample("G9").startswith("safety.reassess as a notification")


def test_a_limit_that_is_off_by_one(monkeypatch):
    def late(draft, now, profile):
        return gate.over_budget(draft, now, profile) and now.notifications_today != 40

    monkeypatch.setitem(gate.RULES, "G8", late)
    assert "notifications_today=40" in counterexample("G8", {"gate": {"notifications_a_day": 40}})


def test_firm_words_under_a_gentle_tag(monkeypatch):
    in_tone = gate.in_tone
    monkeypatch.setattr(gate, "in_tone", lambda w, firm: (in_tone(w, firm)[0], w.text))
    assert "with a gentle tone: it should go out as its gentle twin" in counterexample("G7")


def test_a_message_with_the_wrong_owner():
    program = load_program({})
    program.lines["build.soft"] = replace(program.lines["build.soft"], owner=None)
    assert counterexample("G1", program=program).startswith("build.soft as a reply")


def test_a_message_without_wording():
    program = load_program({})
    program.lines["build.new"] = program.lines["build.soft"]
    assert counterexample("messages", program=program) == "build.new has no wording"


def test_a_gate_that_is_not_told_of_company(monkeypatch):
    real = gate.situation_of
    monkeypatch.setattr(gate, "situation_of", lambda *a: real(*a)._replace(company=False))
    assert "company=yes" in counterexample("wiring")


def test_a_private_task_on_offer_in_company(monkeypatch):
    real = offers.offered_tasks
    monkeypatch.setattr(offers, "offered_tasks", lambda *a: ["hum" for _ in real(*a)[:1]])
    assert counterexample("offers").endswith("offering hum breaks G6")


def test_a_profile_that_leaves_a_status_no_readings():
    found = counterexample("identity", {"identity": {"critical_below": 0.7}})
    assert found == "with this profile's limits, no reading leads to Degraded"
