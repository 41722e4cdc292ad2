"""Checks on real states: what the gate makes of one, and which tasks are on offer in it."""

from collections.abc import Iterator
from datetime import date
from itertools import product
from random import Random
from types import SimpleNamespace

from handrail.fsm import calendar
from handrail.handlers.briefing import LINES
from handrail.handlers.daily import offers
from handrail.handlers.decide import new_state
from handrail.handlers.model.person import Person, PlanDay, Ramp
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking import gate
from handrail.handlers.vocabulary import Channel
from handrail.review import promises
from handrail.review.checks import Check, Count
from handrail.review.gate_checks import everything_said
from handrail.review.promises import Facts
from handrail.review.situations import EITHER, PARTS_OF_DAY, axes, in_words, open_episodes
from handrail.review.table_checks import every

WEDNESDAY = date(2025, 1, 15).toordinal()
SATURDAY = WEDNESDAY + 3
SAMPLES_A_MINUTE = 10


def _state(profile: Profile, facts: Facts, ramp: Ramp | None, day: int) -> Person:
    state = new_state("verify", 0.0, profile)
    state.preferences.timezone = "UTC"
    open_episodes(state, facts)
    state.mode, state.ramp, state.day.day = promises.mode_in(facts), ramp, day
    state.weekend, state.company = SATURDAY if facts.weekend else 0, facts.company
    state.paused, state.dormant = facts.resting == "paused", facts.resting == "dormant"
    return state


def _part_of_day(clock: str, profile: Profile) -> str:
    begun = [part for part in PARTS_OF_DAY if getattr(profile.calendar, part) <= clock]
    return begun[-1] if begun else "night"


def _is_quiet(clock: str, profile: Profile) -> bool:
    start, end = profile.defaults.quiet_hours or ("", "")
    return start <= clock < end if start <= end else not end <= clock < start


def whole_gate(profile: Profile) -> Check:
    """The rules are checked one at a time on stand-ins. This ties them to the real thing."""
    count = Count("wiring", "Sampled on real states, the whole gate is the sum of its rules.")
    chance, space, messages = Random(0), axes(profile), everything_said(profile)
    ramp = Ramp("streak_break", "ramp", (PlanDay(1),))
    for minute, _ in product(range(24 * 60), range(SAMPLES_A_MINUTE)):
        # Leaning towards the first value leaves room for the rules and modes of low priority.
        drawn = {f: v[0] if chance.random() < 0.4 else chance.choice(v) for f, v in space.items()}
        facts, said, clock = (
            SimpleNamespace(**drawn),
            chance.choice(messages),
            calendar.clock_time(minute),
        )
        facts.part_of_day, facts.quiet_hours = (
            _part_of_day(clock, profile),
            _is_quiet(clock, profile),
        )
        state = _state(profile, facts, ramp if facts.ramp else None, WEDNESDAY)
        state.preferences.firm, state.preferences.reward_gating = facts.firm, facts.reward_gating
        state.today.notifications = facts.notifications_today
        delay = profile.gate.stale_after_minutes * 60 + 1 if facts.stale else 0
        now = calendar.wall_instant(WEDNESDAY, 0, "UTC") + 60 * minute
        situation = gate.situation_of(state, profile, now, delay)
        tags, _variants = gate.in_tone(profile.messages[said.key], situation.firm)
        channel: Channel = "notification" if said.pushed else "reply"
        draft = gate.Draft(said.key, LINES[said.key].owner, channel, tags, facts.tasks)
        wanted = [
            rule
            for rule, forbids in promises.FORBIDS.items()
            if forbids(said, facts) and not promises.is_exempt(said, rule)
        ]
        count.ran()
        stopping = sorted(gate.stops(draft, situation, profile))
        if stopping != wanted and not count.counterexample:
            found, stated = (", ".join(rules) or "nothing" for rules in (stopping, wanted))
            where = f"{said.key} as a {channel} at {clock}, with {in_words(vars(facts))}"
            count.refute(f"{where}: it is stopped by {found}; it should be by {stated}")
    return count.result()


def _ramps(profile: Profile) -> Iterator[Ramp | None]:
    yield None
    for name, days in profile.ramps.items():
        plan = tuple(PlanDay(d.cap, d.tasks, d.extra, d.intensity) for d in days)
        yield from (Ramp(name, "ramp", plan, day=day + 1) for day in range(len(plan)))


def _fault_in(tasks: list[str], facts: Facts, state: Person, profile: Profile) -> str | None:
    beyond_minimum = not set(tasks) <= set(profile.tasks.minimum)
    private = any(promises.is_private(task, profile) for task in tasks)
    sheltered = state.mode in ("caretaker", "work_stress")
    cap = state.ramp.days[state.ramp.day - 1].cap if state.ramp else profile.tasks.caps[0].cap
    faults = {
        "breaks G2": state.mode == "caretaker" and beyond_minimum,
        "breaks G3": facts.identity_crisis and tasks,
        "breaks G4": facts.post_release_crash and beyond_minimum,
        "breaks G5": promises.at_work(facts) and tasks,
        "breaks G6": (facts.weekend or facts.company) and private,
        "is over the cap": not sheltered and len(tasks) > cap,
        "comes during a rest": facts.resting and tasks,
        "leaves an ordinary day empty": state.mode == "director"
        and not (tasks or facts.resting or facts.post_release_crash or facts.company),
    }
    return next((fault for fault, found in faults.items() if found), None)


def task_offers(profile: Profile) -> Check:
    count = Count("offers", "The tasks on offer keep to G2 to G6, the cap and a pause.")
    bearing = ("identity_crisis", "depression_collapse", "work_stress", "post_release_crash")
    space = {
        **dict.fromkeys(promises.EPISODES, (False,)),
        **dict.fromkeys((*bearing, "company"), EITHER),
        "weekend": (False, "Saturday", "Sunday"),
        "resting": (False, "paused"),
    }
    starts = [calendar.minutes(getattr(profile.calendar, part)) for part in PARTS_OF_DAY]
    minutes = sorted({(start - before) % 1440 for start in starts for before in (0, 1)})
    for ramp, facts in product(_ramps(profile), every(space)):
        facts.ramp = ramp is not None and f"{ramp.name} day {ramp.day}"
        day = SATURDAY + (facts.weekend == "Sunday") if facts.weekend else WEDNESDAY
        state = _state(profile, facts, ramp, day)
        state.dial = 5
        for minute in minutes:
            count.ran()
            clock = calendar.clock_time(minute)
            facts.part_of_day = _part_of_day(clock, profile)
            now = calendar.instant_in_day(day, minute, "UTC", state.preferences.day_start)
            tasks = offers.offered_tasks(state, profile, now)
            if fault := _fault_in(tasks, facts, state, profile):
                offer = ", ".join(tasks) or "nothing"
                count.refute(f"at {clock}, with {in_words(vars(facts))}: offering {offer} {fault}")
    return count.result()
