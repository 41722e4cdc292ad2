"""Each test plants a fault in what runs, and sees `verify` name it."""

import json
from collections import Counter
from copy import copy
from dataclasses import replace
from itertools import product
from math import prod

import pytest
from typer import Typer
from typer.testing import CliRunner

from handrail.cli.commands.verify import command
from handrail.handlers import vocabulary
from handrail.handlers.briefing import LINES
from handrail.handlers.daily import offers
from handrail.handlers.failure_modes import priority as failure_modes
from handrail.handlers.machines import identity
from handrail.handlers.machines import mode as modes
from handrail.handlers.model.table import Definition
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking import gate
from handrail.review import verify as verifying
from handrail.review.situations import Sweep, axes
from handrail.review.verify import CHECKS

RULES = [f"G{n}" for n in range(1, 10)]


def counterexample(name, changes=None):
    """One check alone, since all of them take seconds."""
    check = CHECKS[name](Profile.load(changes))
    assert check.name == name
    return check.counterexample


def run(*arguments):
    app = Typer()
    app.command()(command)
    return CliRunner().invoke(app, arguments)


def drop(monkeypatch, rule):
    monkeypatch.setattr(gate, "RULES", {k: v for k, v in gate.RULES.items() if k != rule})


def altered(machine, *, states=None, edges=None):
    states, edges = states or machine.states, edges or machine.edges
    return Definition(machine.name, states, edges, write=machine.write)


def without(machine, trigger):
    return altered(machine, edges=[edge for edge in machine.edges if edge.trigger != trigger])


def plant(monkeypatch, name, alter):
    planted = [copy(mode) for mode in failure_modes.BY_PRIORITY]
    for mode in planted:
        mode.machine = alter(mode.machine) if mode.name == name else mode.machine
    monkeypatch.setattr(failure_modes, "BY_PRIORITY", tuple(planted))


def test_the_default_profile_holds_and_is_counted_in_full():
    result = run("--json")
    found = json.loads(result.stdout)
    assert (result.exit_code, found["ok"]) == (0, True)
    counts = {check["name"]: check["situations"] for check in found["checks"]}
    assert list(counts) == list(CHECKS)
    assert counts["modes"] == 2**9 * 2 * 2 * 5
    profile = Profile.load()
    situations = prod(map(len, axes(profile).values()))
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
    monkeypatch.setattr(modes, "MODE", altered(modes.MODE, states=(*modes.MODE.states, "limbo")))
    assert counterexample("reachable") == "mode: no path leads to limbo"


def test_an_unreachable_phase(monkeypatch):
    plant(monkeypatch, "voice_avoidance", lambda machine: without(machine, "entrench"))
    assert counterexample("reachable") == "voice_avoidance: no path leads to floor"


def test_a_phase_that_only_a_long_rest_would_end(monkeypatch):
    plant(monkeypatch, "identity_crisis", lambda machine: without(machine, "pass"))
    assert counterexample("leavable") == "identity_crisis: no path leads from invited to closed"


def test_an_episode_that_outlives_a_fresh_start(monkeypatch):
    plant(monkeypatch, "work_stress", lambda machine: without(machine, "start_afresh"))
    assert "work_stress: there is no edge from strained" in counterexample("edges")


def test_a_missing_edge(monkeypatch):
    first, *rest = modes.MODE.edges
    sources = tuple(source for source in first.sources if source != "weekend")
    edges = [replace(first, sources=sources), *rest]
    monkeypatch.setattr(modes, "MODE", altered(modes.MODE, edges=edges))
    assert counterexample("reachable") is None
    assert counterexample("edges") == "mode: there is no edge from weekend to caretaker"
    assert "the mode is weekend; it should be caretaker" in counterexample("modes")


def test_a_missing_identity_edge(monkeypatch):
    monkeypatch.setattr(identity, "IDENTITY", without(identity.IDENTITY, "degrade"))
    assert counterexample("identity") == (
        "from Healthy, at coherence 0.5: the status is Healthy; it should be Degraded"
    )


def test_a_wrong_priority_of_modes(monkeypatch):
    def weekend_before_ramp(edge):
        holds = edge.guard.holds
        changed = {
            "ease_in": lambda turn: holds(turn) and not turn.person.weekend,
            "wind_down": lambda turn: bool(turn.person.weekend) and modes._unburdened(turn.person),
        }
        return replace(edge, guard=replace(edge.guard, holds=changed.get(edge.trigger, holds)))

    edges = [weekend_before_ramp(edge) for edge in modes.MODE.edges]
    monkeypatch.setattr(modes, "MODE", altered(modes.MODE, edges=edges))
    assert counterexample("modes") == (
        "from caretaker, with ramp=yes, weekend=yes: "
        "the mode is weekend; it should be recovery_ramp"
    )


def test_a_wrong_priority_of_episodes(monkeypatch):
    monkeypatch.setitem(vocabulary.RANK, "build_not_do", 2.5)
    assert "they rank build_not_do > voice_avoidance" in counterexample("episodes")
    assert "with build_not_do open: G1 stops it, but should not" in counterexample("G1")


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
    assert counterexample("G10").startswith("safety.resources as a reply")


def test_g10_stretched_to_quiet_hours(monkeypatch):
    monkeypatch.setattr(gate, "waived", lambda d: tuple(RULES) if "safety" in d.tags else ())
    assert counterexample("G9").startswith("safety.resources as a notification")


def test_a_limit_that_is_off_by_one(monkeypatch):
    def late(draft, now, profile):
        return gate.over_budget(draft, now, profile) and now.notifications_today != 40

    monkeypatch.setitem(gate.RULES, "G8", late)
    assert "notifications_today=40" in counterexample("G8", {"gate": {"notifications_a_day": 40}})


def test_firm_words_under_a_gentle_tag(monkeypatch):
    in_tone = gate.in_tone
    monkeypatch.setattr(gate, "in_tone", lambda w, firm: (in_tone(w, firm)[0], w.text))
    assert "build.firm, with a gentle tone" in counterexample("G7")


def test_a_message_with_the_wrong_owner(monkeypatch):
    monkeypatch.setitem(LINES, "build.soft", replace(LINES["build.soft"], owner=None))
    assert counterexample("G1").startswith("build.soft as a reply")


def test_a_message_without_wording(monkeypatch):
    monkeypatch.setitem(LINES, "build.new", LINES["build.soft"])
    assert counterexample("messages") == "build.new has no wording"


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


def test_an_unusual_profile_holds():
    changes = {
        "defaults": {"day_start": "06:00", "quiet_hours": []},
        "calendar": {"morning": "04:30", "evening": "16:00"},
        "tasks": {"minimum": ["mood_log", "hum"]},
        "gate": {"notifications_a_day": 0, "notifications_at_weekend": 9},
        "messages": {"cap.reached": {"tags": ["pressure", "commitment", "feelings"]}},
    }
    failed = [check for check in verifying.verify(changes).checks if check.counterexample]
    assert failed == []
