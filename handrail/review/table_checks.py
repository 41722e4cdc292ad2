"""Checks of the machines' tables: their shape, and the state that each settles in."""

from collections.abc import Iterator
from itertools import permutations, product
from types import SimpleNamespace
from typing import Any

from handrail.handlers.decide import new_state
from handrail.handlers.failure_modes import priority as failure_modes
from handrail.handlers.machines import identity
from handrail.handlers.machines import mode as modes
from handrail.handlers.model.person import Identity, PlanDay, Ramp
from handrail.handlers.model.table import Definition
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.review import promises
from handrail.review.checks import Check, Count
from handrail.review.situations import EITHER, EPISODE_AXES, Axes, in_words, open_episodes

FRESH_START = ("fresh_start",)


def every(axes: Axes) -> Iterator[SimpleNamespace]:
    for values in product(*axes.values()):
        yield SimpleNamespace(**dict(zip(axes, values, strict=True)))


def _episode_machines() -> list[Definition[Any]]:
    return [mode.machine for mode in failure_modes.BY_PRIORITY]


def _reached(machine: Definition[Any], start: str) -> set[str]:
    """Where edges lead from a state. The way out after a month's rest is too slow to count."""
    reached, frontier = set(), [start]
    while frontier:
        source = frontier.pop()
        for edge in machine.edges:
            usable = source in edge.sources and edge.on != FRESH_START
            if usable and edge.target and edge.target not in reached:
                reached.add(edge.target)
                frontier.append(edge.target)
    return reached


def _every_state() -> Iterator[tuple[Definition[Any], str]]:
    machines: list[Definition[Any]] = [modes.MODE, identity.IDENTITY, *_episode_machines()]
    return ((machine, state) for machine in machines for state in machine.states)


def reachable(_profile: Profile) -> Check:
    count = Count("reachable", "Every state can be reached from the initial one.")
    for machine, state in _every_state():
        count.ran()
        if state != machine.initial and state not in _reached(machine, machine.initial):
            count.refute(f"{machine.name}: no path leads to {state}")
    return count.result()


def leavable(_profile: Profile) -> Check:
    count = Count("leavable", "Every state can be left, and leads back to the initial one.")
    for machine, state in _every_state():
        count.ran()
        reached = _reached(machine, state)
        if not reached:
            count.refute(f"{machine.name}: no edge leaves {state}")
        elif state != machine.initial and machine.initial not in reached:
            count.refute(f"{machine.name}: no path leads from {state} to {machine.initial}")
    return count.result()


def edges(_profile: Profile) -> Check:
    count = Count(
        "edges", "Any mode or status can follow any other, and a long rest ends any episode."
    )
    for machine, states in ((modes.MODE, promises.MODES), (identity.IDENTITY, promises.STATUSES)):
        for source, target in permutations(states, 2):
            count.ran()
            if not any(source in e.sources and e.target == target for e in machine.edges):
                count.refute(f"{machine.name}: there is no edge from {source} to {target}")
    for machine in _episode_machines():
        ways_out = [e for e in machine.edges if e.on == FRESH_START and e.target == machine.initial]
        for phase in machine.states[1:]:
            count.ran()
            if not any(phase in edge.sources for edge in ways_out):
                count.refute(f"{machine.name}: there is no edge from {phase} for a fresh start")
    return count.result()


def mode_priority(profile: Profile) -> Check:
    count = Count("modes", "From any mode, one move leads to the mode of highest priority.")
    state = new_state("verify", 0.0, profile)
    ramp = Ramp("streak_break", "ramp", (PlanDay(1),))
    for facts in every(dict.fromkeys((*promises.EPISODES, "ramp", "weekend"), EITHER)):
        open_episodes(state, facts)
        state.ramp, state.weekend = ramp if facts.ramp else None, int(facts.weekend)
        wanted = promises.mode_in(facts)
        for source in promises.MODES:
            count.ran()
            state.mode, turn = source, Turn(state, profile, 0.0)
            try:
                modes.MODE.run(turn, source, "change")
            except (RuntimeError, KeyError):
                outcome = "the machine does not settle"
            else:
                moves = [effect.target for effect in turn.effects if effect.kind == "transition"]
                if state.mode == wanted and moves == [wanted] * (source != wanted):
                    continue
                outcome = f"it reports moves to {moves} and ends in {state.mode}"
                if len(moves) < 2 and state.mode != wanted:
                    outcome = f"the mode is {state.mode}"
            where = f"from {source}, with {in_words(vars(facts))}"
            count.refute(f"{where}: {outcome}; it should be {wanted}")
    return count.result()


def episode_priority(profile: Profile) -> Check:
    count = Count("episodes", "Open episodes are ranked in the stated order.")
    if odd := {machine.name for machine in _episode_machines()} ^ promises.EPISODES.keys():
        count.refute(f"{min(odd)} needs both a machine and a place in the stated order")
    state = new_state("verify", 0.0, profile)
    for facts in every(EPISODE_AXES):
        count.ran()
        open_episodes(state, facts)
        wanted = [name for name in promises.ranking(facts) if getattr(facts, name)]
        if (ranked := state.open_failure_modes()) != wanted:
            count.refute(f"they rank {' > '.join(ranked)}; it should be {' > '.join(wanted)}")
    return count.result()


def identity_bands(profile: Profile) -> Check:
    count = Count("identity", "A reading leads to the status of its band, and no band is empty.")
    bands = profile.identity
    limits = (bands.critical_below, bands.warning_from, bands.healthy_above)
    # Readings are rounded to 9 places.
    near = {round(limit + step, 9) for limit in limits for step in (-1e-9, 0, 1e-9)}
    readings = sorted(c for c in near | {n / 100 for n in range(101)} if 0 <= c <= 1)
    for source, coherence in product(promises.STATUSES, readings):
        count.ran()
        wanted, subject = promises.status_at(coherence, profile), Identity(source)
        reading = identity.Reading(subject, coherence, profile, lambda _: None, lambda: None)
        try:
            identity.IDENTITY.run(reading, source, "reading")
        except (RuntimeError, KeyError):
            subject.status = "unsettled"
        if subject.status != wanted:
            outcome = f"the status is {subject.status}; it should be {wanted}"
            count.refute(f"from {source}, at coherence {coherence}: {outcome}")
    for status in promises.STATUSES:
        if all(promises.status_at(coherence, profile) != status for coherence in readings):
            count.refute(f"with this profile's limits, no reading leads to {status}")
    return count.result()
