"""The checks of users' machines: their tables, and a search of their runs."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from handrail.checks import extended
from handrail.checks.verifying import casts
from handrail.checks.verifying.checks import Check, ReportedRun, Searched, Verification
from handrail.checks.verifying.scenario_text import folded, lines_of
from handrail.checks.verifying.search import FailingRun, Search
from handrail.checks.verifying.shape_checks import TableSurvey
from handrail.fsm.machine import Machine
from handrail.fsm.passages import entry
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import joining_part
from handrail.fsm.written import WrittenGuard

# In steps. Many machines share what one would get three times over.
MOST_WORK, SHARED_WORK, LEAST_WORK = 18_000, 54_000, 6_000

CLAIMS = {
    "states": "Every state of your machines can be reached.",
    "dead_ends": "A state of theirs that has no edge is final.",
    "hidden": "No edge or timer of theirs is hidden by an earlier one.",
    "settles": "In the runs searched, every step comes to rest.",
    "steps": "In the runs searched, no expression or function of theirs fails.",
    "promises": "In the runs searched, they keep their promises.",
}


def verify(program: Runnable, only: Collection[str] = (), everything: bool = False) -> Verification:
    """With `only` some machines named, the program itself is checked only if one joins it."""
    everything = everything or not only or any(joining_part(program.own[name]) for name in only)
    checks = extended(built_in_checks, program)(program) if everything else []
    of_machines, searches = check_machines(program, only) if program.own else ([], [])
    return Verification(profile=program.digest, checks=checks + of_machines, searches=searches)


def built_in_checks(program: Runnable) -> list[Check]:
    """Of the program's own rules. Users' machines alone have none."""
    return []


def check_machines(
    program: Runnable, only: Collection[str] = ()
) -> tuple[list[Check], list[Searched]]:
    """A check that fails has every finding in its counterexample, each starting a line."""
    findings: dict[str, list[str]] = {name: [] for name in CLAIMS}
    own = {name: each for name, each in program.own.items() if name in only or not only}
    searchable = [n for n in own if n not in program.absent | program.turned_off]
    movers = {name: casts.cast_of(name, program) for name in searchable}
    groups = dict.fromkeys(movers.values())
    budget = max(LEAST_WORK, min(MOST_WORK, SHARED_WORK // max(1, len(groups))))
    searches = {group: Search(group, program, budget) for group in groups}
    reports = []
    for name, machine in own.items():
        shape = TableSurvey(machine, program)
        findings["states"] += shape.unreachable()
        findings["dead_ends"] += shape.dead_ends()
        findings["hidden"] += shape.hidden_edges()
        if name not in movers:
            reports.append(_not_searched(name, program))
            continue
        search = searches[movers[name]]
        runs = sorted(_runs_of(name, search, searches.values()), key=lambda run: len(run.steps))
        for run in runs:
            findings[run.check].append(_told(name, run))
        entered = _entered(machine, search)
        if not entered and not runs:
            search.world.bounds["no signal that was tried starts it"] = None
        missed = [state for state in machine.leaves if state not in entered]
        if not search.bounds and not runs and _every_state_should_be_met(machine, program):
            for state in (state for state in missed if state in shape.reached()):
                cause = "the guards on the way here never hold, in any run"
                findings["states"].append(f"{machine.place_of(state)}: {cause}")
        reports.append(
            Searched(
                machine=name,
                outcome="bounded" if search.bounds else "complete",
                bounds=search.bounds,
                situations=len(search.nodes),
                steps=search.world.steps,
                not_reached=missed,
                failing_runs=runs,
            )
        )
    states = sum(len(machine.paths) for machine in own.values())
    edges = sum(len(machine.edges) for machine in own.values())
    sizes = {"states": (states, states), "dead_ends": (states, states), "hidden": (edges, edges)}
    searched = (
        sum(len(each.nodes) for each in searches.values()),
        sum(each.world.steps for each in searches.values()),
    )
    checks = [
        Check(name, claim, *sizes.get(name, searched), "\n".join(findings[name]) or None)
        for name, claim in CLAIMS.items()
    ]
    return checks, reports


def _entered(machine: Machine[Any], search: Search) -> set[str]:
    """A move names a parallel state as a whole, and its regions may be left in the same step."""
    named = [state for name, state in search.world.entered if name == machine.name]
    fleeting = [n for n in named if machine.states[n].parallel and machine.has_always]
    inside = (state for name in fleeting for state in entry(machine, [name], (), {})[0])
    return {*named, *(state.name for state in inside)}


def _not_searched(name: str, program: Runnable) -> Searched:
    if name in program.turned_off:
        return Searched(machine=name, outcome="not_searched", bounds=["the profile turns it off"])
    cause = "it is written in Python, and was not given; add --machine module:name"
    return Searched(machine=name, outcome="not_searchable", bounds=[cause])


def _runs_of(name: str, own: Search, searches: Iterable[Search]) -> Iterator[ReportedRun]:
    """Another machine's search runs this one too, and may come on a fault that its own did not."""
    told = set()
    for search in (own, *searches):
        for key, run in search.failing.items():
            if run.fault.machine == name and key not in told:
                told.add(key)
                yield _as_run(run, search)


def _as_run(run: FailingRun, search: Search) -> ReportedRun:
    check, _, what, values = run.fault
    return ReportedRun(
        check=check,
        fault=what,
        values=values,
        machines=[machine.name for machine in search.world.machines],
        subject=search.world.subject,
        steps=lines_of(run.moves, search.world.began_at),
        shortest=run.is_shortest,
    )


def _told(name: str, run: ReportedRun) -> str:
    values = f", with {run.values}," if run.values else ","
    lines = [f"{name}: {run.fault}{values} after:", *folded(run.steps)]
    return "\n  ".join(lines)


def _every_state_should_be_met(machine: Machine[Any], program: Runnable) -> bool:
    """Not if a migration leads to some, or a param may be a switch that turns some off."""
    guards = [edge.guard for edge in machine.edges if isinstance(edge.guard, WrittenGuard)]
    read = {name for guard in guards for name in guard.expression.names}
    params = vars(program.params[machine.name])
    has_a_switch = any(type(params[name]) not in (int, float) for name in read & params.keys())
    return not (machine.migrate or machine.silent or has_a_switch)
