"""Checks on real states: what the gate makes of one, and which tasks are on offer in it."""

from collections.abc import Iterator
from itertools import product
from random import Random
from types import SimpleNamespace

from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm import calendar
from handrail.handlers.daily import offers
from handrail.handlers.model.person import Person, PlanDay, Ramp
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.gate_checks import everything_said
from handrail.handlers.review.verifying.life import SATURDAY, WEDNESDAY, state_with
from handrail.handlers.review.verifying.promises import Asked, Facts
from handrail.handlers.review.verifying.situations import (
    EITHER,
    PARTS_OF_DAY,
    PHASE,
    axes,
    episode_axes,
    every,
    habits_of_each_kind,
    in_words,
)
from handrail.handlers.speaking import gate
from handrail.handlers.vocabulary import Channel

SAMPLES_A_MINUTE = 10


def _part_of_day(clock: str, profile: Profile) -> str:
    begun = [part for part in PARTS_OF_DAY if getattr(profile.calendar, part) <= clock]
    return begun[-1] if begun else "night"


def _is_quiet(clock: str, profile: Profile) -> bool:
    start, end = profile.defaults.quiet_hours or ("", "")
    return start <= clock < end if start <= end else not end <= clock < start


def _any_standing(choices: list[list[Asked | None]], chance: Random) -> tuple[Asked, ...]:
    """Any mixture of the users' machines, each in any of its states."""
    share = chance.random()
    drawn = [chance.choice(states) for states in choices if chance.random() < share]
    return tuple(asked for asked in drawn if asked)


def whole_gate(program: CoachProgram, check: Check) -> None:
    """The rules are checked one at a time on doubles. This ties them to the real thing."""
    profile, chance, messages = program.profile, Random(0), everything_said(program)
    phases = {name + PHASE: program.machines[name].leaves[1:] for name in promises.EPISODES}
    space = {**axes(program), **phases}
    own = [[promises.asked_in(m, state) for state in m.leaves] for m in program.own.values()]
    ramp, habits = Ramp("streak_break", "ramp", (PlanDay(1),)), habits_of_each_kind()
    for minute, _ in product(range(24 * 60), range(SAMPLES_A_MINUTE)):
        # Leaning towards the first value leaves room for the rules and modes of low priority.
        drawn = {f: v[0] if chance.random() < 0.4 else chance.choice(v) for f, v in space.items()}
        facts, said = SimpleNamespace(**drawn), chance.choice(messages)
        clock = calendar.clock_time(minute)
        facts.part_of_day = _part_of_day(clock, profile)
        facts.quiet_hours = _is_quiet(clock, profile)
        late = int(profile.gate.stale_after_minutes) + (facts.stale == promises.OVERDUE)
        landing = calendar.clock_time((minute + late) % (24 * 60))
        delay = 60 * late if facts.stale else 0
        if facts.stale == promises.LATE and not (late and _is_quiet(landing, profile)):
            facts.stale = False
        facts.own = _any_standing(own, chance)
        state = state_with(profile, facts, ramp if facts.ramp else None, WEDNESDAY)
        state.preferences.firm, state.preferences.reward_gating = facts.firm, facts.reward_gating
        state.today.notifications = facts.notifications_today
        state.habits = habits
        now = calendar.wall_instant(WEDNESDAY, 0, "UTC") + 60 * minute
        situation = gate.situation_of(state, program, now, delay)
        tags, _variants = gate.in_tone(profile.messages[said.key], situation.firm)
        channel: Channel = "notification" if said.pushed else "reply"
        draft = gate.Draft(said.key, program.lines[said.key].owner, channel, tags, facts.tasks)
        wanted = [rule for rule in promises.FORBIDS if promises.is_stopped(rule, said, facts)]
        check.ran()
        stopping = sorted(gate.stops(draft, situation, profile))
        if stopping != sorted(wanted):
            found, stated = (", ".join(rules) or "nothing" for rules in (stopping, wanted))
            where = f"{said.key} as a {channel} at {clock}, with {in_words(vars(facts))}"
            raise Refuted(f"{where}: it is stopped by {found}; it should be by {stated}")


def _ramps(profile: Profile) -> Iterator[Ramp | None]:
    """No ramp, and then every day of every ramp that differs from those before."""
    yield None
    seen = set()
    for name, days in profile.ramps.items():
        plan = tuple(PlanDay(d.cap, d.tasks, d.extra, d.intensity) for d in days)
        for number, day in enumerate(days, 1):
            if (alike := (day.cap, day.tasks, day.extra, day.intensity)) not in seen:
                seen.add(alike)
                yield Ramp(name, "ramp", plan, day=number)


def _fault_in(tasks: list[str], facts: Facts, state: Person, program: CoachProgram) -> str | None:
    profile = program.profile
    beyond_minimum = not set(tasks) <= set(profile.tasks.minimum)
    private = any(promises.is_private(task, profile) for task in tasks)
    sheltered = promises.is_sheltered(facts)
    cap = state.ramp.days[state.ramp.day - 1].cap if state.ramp else profile.tasks.caps[0].cap
    faults = {
        "breaks G2": state.mode == "caretaker" and beyond_minimum,
        "breaks G3": facts.identity_crisis and tasks,
        "breaks G4": facts.post_release_crash and beyond_minimum,
        "breaks G5": promises.at_work(facts) and tasks,
        "breaks G6": (facts.weekend or facts.company) and private,
        "breaks G11": any(promises.too_much_for(asked, tasks, profile) for asked in facts.own),
        "breaks G12": facts.risk == "acute" and tasks,
        "is over the cap": not sheltered and len(tasks) > cap,
        "comes during a rest": facts.resting and tasks,
        "leaves an ordinary day empty": state.mode == "director"
        and not (tasks or facts.resting or facts.post_release_crash or facts.company or facts.own),
    }
    return next((fault for fault, found in faults.items() if found), None)


def _offer_cases(program: CoachProgram) -> Iterator[tuple[Ramp | None, Facts]]:
    bearing = ("identity_crisis", "depression_collapse", "work_stress", "post_release_crash")
    episodes, ramps = episode_axes(program), list(_ramps(program.profile))
    space = {
        **episodes,
        **dict.fromkeys(promises.EPISODES, (False,)),
        **dict.fromkeys((*bearing, "company"), EITHER),
        "weekend": (False, "Saturday", "Sunday"),
        "resting": (False, "paused"),
    }
    yield from product(ramps, every({**space, "own": [()], "risk": ("clear",)}))
    # At risk, and beside users' machines, the ramp's day that asks for most stands for the others.
    fullest = max(ramps, key=lambda r: r.days[r.day - 1].extra if r else -1)
    space |= {"weekend": (False, "Saturday"), "resting": (False,)}
    at_risk = {"own": [()], "risk": promises.RISKS[1:]}
    for beside in (at_risk, {"own": episodes["own"][1:], "risk": ("clear", "acute")}):
        yield from product((None, fullest), every({**space, **beside}))


def task_offers(program: CoachProgram, check: Check) -> None:
    profile = program.profile
    starts = [calendar.minutes(getattr(profile.calendar, part)) for part in PARTS_OF_DAY]
    minutes = sorted({(start - before) % 1440 for start in starts for before in (0, 1)})
    for ramp, facts in _offer_cases(program):
        facts.ramp = ramp is not None and f"{ramp.name} day {ramp.day}"
        day = SATURDAY + (facts.weekend == "Sunday") if facts.weekend else WEDNESDAY
        state = state_with(profile, facts, ramp, day)
        state.dial = 5
        for minute in minutes:
            check.ran()
            clock = calendar.clock_time(minute)
            facts.part_of_day = _part_of_day(clock, profile)
            now = calendar.instant_in_day(day, minute, "UTC", state.preferences.day_start)
            tasks = offers.offered_tasks(state, program, now)
            if fault := _fault_in(tasks, facts, state, program):
                offer = ", ".join(tasks) or "nothing"
                raise Refuted(f"at {clock}, with {in_words(vars(facts))}: offering {offer} {fault}")
