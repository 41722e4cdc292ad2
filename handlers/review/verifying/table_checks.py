"""Checks of the built-in machines: their shape, and the state that each settles in."""

from collections.abc import Iterator
from itertools import chain, permutations, product
from typing import Any

from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm import step
from handrail.fsm.errors import MachineFailedError
from handrail.fsm.machine import Machine
from handrail.fsm.subject import Instance
from handrail.handlers.daily.offers import task_cap
from handrail.handlers.decide import new_state
from handrail.handlers.machines.identity import Reading
from handrail.handlers.model import occasions as on
from handrail.handlers.model.person import PlanDay, Ramp
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.promises import Facts
from handrail.handlers.review.verifying.situations import (
    EITHER,
    episode_axes,
    every,
    in_parts,
    in_words,
    pairings,
    put_into,
)

# A month's rest, a new profile or a retraction is too rare a way out of a state to count as one.
LAST_RESORTS = {
    on.FRESH_START.key: "a fresh start",
    on.TURNED_OFF.key: "being turned off",
    on.UNFOUNDED.key: "a retraction",
}


def _targets(machine: Machine[Any], state: str, trigger: str | None = None) -> set[str]:
    """Where edges on one trigger lead from a state, or those on any but the last resorts."""
    return {
        route.target
        for key, (_, routes) in step.routes_of(machine, state).items()
        if key == trigger or (trigger is None and key not in LAST_RESORTS)
        for route in routes
        if route.target
    }


def _reached(machine: Machine[Any], start: str) -> set[str]:
    reached: set[str] = set()
    frontier = [start]
    while frontier:
        further = _targets(machine, frontier.pop()) - reached
        reached |= further
        frontier += further
    return reached


def _every_state(program: CoachProgram) -> Iterator[tuple[Machine[Any], str, str]]:
    """Each innermost state, with its machine and the state that this starts in."""
    for name, machine in program.machines.items():
        if name not in program.own:
            yield from ((machine, machine.leaves[0], state) for state in machine.leaves)


def reachable(program: CoachProgram, check: Check) -> None:
    for machine, initial, state in _every_state(program):
        check.ran()
        if state != initial and state not in _reached(machine, initial):
            raise Refuted(f"{machine.name}: no path leads to {state}")


def leavable(program: CoachProgram, check: Check) -> None:
    for machine, initial, state in _every_state(program):
        check.ran()
        reached = _reached(machine, state)
        if not reached:
            raise Refuted(f"{machine.name}: no edge leaves {state}")
        if state != initial and initial not in reached:
            raise Refuted(f"{machine.name}: no path leads from {state} to {initial}")


def edges(program: CoachProgram, check: Check) -> None:
    for name, states in (("mode", promises.MODES), ("identity", promises.STATUSES)):
        for source, target in permutations(states, 2):
            check.ran()
            if target not in _targets(program.machines[name], source):
                raise Refuted(f"{name}: there is no edge from {source} to {target}")
    ways_out = [*product(promises.EPISODES, LAST_RESORTS), ("ramp", on.FRESH_START.key)]
    for name, trigger in ways_out:
        closed, *phases = program.machines[name].leaves
        for phase in phases:
            check.ran()
            if closed not in _targets(program.machines[name], phase, trigger):
                raise Refuted(f"{name}: there is no edge from {phase} for {LAST_RESORTS[trigger]}")


def turned_off(program: CoachProgram, check: Check) -> None:
    for name in (*promises.EPISODES, *program.own):
        machine, enabled = program.machines[name], program.changes.get(name, {}).get("enabled")
        if name in promises.EPISODES:
            enabled = getattr(program.profile, name).enabled
        # A timer goes straight to its own machine.
        for trigger in (each for each in machine.triggers if each.key in machine.heard):
            check.ran()
            hears = program.ear[name] in program.ears_while(True, name).get(trigger.key, ())
            if hears == (enabled is False):
                how = "is turned off, but hears" if hears else "is on, but does not hear"
                raise Refuted(f"{name} {how} of {trigger.name}")
        for line in program.briefing if enabled is False else ():
            if line.owner == name:
                raise Refuted(f"{name} is turned off, but briefings still have {line.key}")


def mode_priority(program: CoachProgram, check: Check) -> None:
    person = new_state("verify", 0.0, program.profile)
    person.day.day = 1
    ramp = Ramp("streak_break", "ramp", (PlanDay(1),))
    either = dict.fromkeys((*promises.EPISODES, "ramp", "weekend"), EITHER)
    space = {**episode_axes(program), **either}
    at_risk = pairings({**space, "own": space["own"][:1], "risk": promises.RISKS[1:]})
    parts = (*in_parts({**space, "risk": ("clear",)}), *at_risk)
    for facts in chain.from_iterable(map(every, parts)):
        put_into(person, facts)
        person.ramp, person.weekend = ramp if facts.ramp else None, int(facts.weekend)
        for source in promises.MODES:
            check.ran()
            person.machines["mode"], person.day.sheltered = Instance(source, 0.0), False
            if fault := _fault_in_settling(Turn(person, program, 0.0), facts):
                raise Refuted(f"from {source}, with {in_words(vars(facts))}: {fault}")


def _fault_in_settling(turn: Turn, facts: Facts) -> str | None:
    person, wanted = turn.person, promises.mode_in(facts)
    source = person.mode
    turn.left_out = frozenset(turn.program.own)  # they stay where the facts have put them
    try:
        turn.settle()
    except MachineFailedError:
        return f"the machine does not settle; it should be {wanted}"
    moves = [effect.target for effect in turn.effects if effect.kind == "transition"]
    if len(moves) < 2 and person.mode != wanted:
        return f"the mode is {person.mode}; it should be {wanted}"
    if moves != [wanted] * (source != wanted):
        return f"it reports moves to {moves} and ends in {person.mode}; it should be {wanted}"
    if person.day.sheltered != promises.protects_the_streak(facts):
        return f"the streak should {'not ' * person.day.sheltered}be protected"
    if (lifted := task_cap(person, turn.program) is None) != promises.is_sheltered(facts):
        return f"the cap should {'not ' * lifted}be lifted"
    return None


def episode_priority(program: CoachProgram, check: Check) -> None:
    if odd := (program.rank.keys() - program.own.keys()) ^ promises.EPISODES.keys():
        raise Refuted(f"{min(odd)} needs both a machine and a place in the stated order")
    person, order = new_state("verify", 0.0, program.profile), promises.Order(program.own)
    space = {**episode_axes(program), "ramp": (False,), "weekend": (False,), "risk": ("clear",)}
    for facts in chain.from_iterable(map(every, in_parts(space))):
        check.ran()
        put_into(person, facts)
        wanted = [name for name in order.ranking(facts) if promises.is_open(name, facts)]
        if (ranked := program.open_failure_modes(person)) != wanted:
            raise Refuted(f"they rank {' > '.join(ranked)}; it should be {' > '.join(wanted)}")


def identity_bands(program: CoachProgram, check: Check) -> None:
    profile, bands = program.profile, program.profile.identity
    limits = (bands.critical_below, bands.warning_from, bands.healthy_above)
    # Readings are rounded to 9 places.
    near = {round(limit + step, 9) for limit in limits for step in (-1e-9, 0, 1e-9)}
    readings = sorted(c for c in near | {n / 100 for n in range(101)} if 0 <= c <= 1)
    person = new_state("verify", 0.0, profile)
    for source, coherence in product(promises.STATUSES, readings):
        check.ran()
        person.machines["identity"] = Instance(source, 0.0)
        Turn(person, program, 0.0).announce(on.READING, Reading(coherence))
        if person.identity_status != (wanted := promises.status_at(coherence, profile)):
            outcome = f"the status is {person.identity_status}; it should be {wanted}"
            raise Refuted(f"from {source}, at coherence {coherence}: {outcome}")
    for status in promises.STATUSES:
        if all(promises.status_at(coherence, profile) != status for coherence in readings):
            raise Refuted(f"with this profile's limits, no reading leads to {status}")
