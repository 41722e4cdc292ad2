"""The daily cap, and which tasks are on offer under it."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import chain, filterfalse, zip_longest

from handrail.fsm import calendar
from handrail.handlers.habits import doses, records
from handrail.handlers.model.limits import Limits, ModeRule
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.gate import is_private_now
from handrail.handlers.vocabulary import (
    AFTER_A_LAPSE,
    CARETAKER,
    MOOD_LOG,
    WEEKEND,
    WORKING_HOURS,
)


def task_cap(person: Person, program: CoachProgram) -> int | None:
    return _cap(person, program, program.limits_of(person)) if person.coached else None


def _cap(person: Person, program: CoachProgram, limits: Limits) -> int | None:
    if limits.uncapped:
        return None
    if ramp := person.ramp:
        return ramp.days[ramp.day - 1].cap
    return _cap_on(program, person.tally.streak + 1)


@lru_cache(maxsize=1024)
def _cap_on(program: CoachProgram, streak_day: int) -> int | None:
    return [step.cap for step in program.profile.tasks.caps if step.from_day <= streak_day][-1]


def is_at_cap(person: Person, program: CoachProgram) -> bool:
    cap = task_cap(person, program)
    return cap is not None and len(person.extras(person.day)) >= cap


def is_day_off(person: Person) -> bool:
    day = person.day
    return day.excused or calendar.weekday(day.day) in person.preferences.rest_days


def still_open(person: Person, profile: Profile, tasks: Iterable[str]) -> list[str]:
    """Those that were not done, skipped or excused today. No message lists any other."""
    if is_day_off(person):
        return []
    day = person.day
    left = list(filterfalse({*day.tasks, *day.skipped}.__contains__, tasks))
    if not day.excused_domains:
        return left
    catalogue = profile.catalogue
    return [
        t for t in left if (catalogue[t].domain if t in catalogue else t) not in day.excused_domains
    ]


def offered_tasks(person: Person, program: CoachProgram, now: float) -> list[str]:
    """What is left of today's offer, in the order to suggest it."""
    if not person.coached:
        return []
    limits = program.limits_of(person)
    if not (person.habits and person.active_habits):
        return _suggestions(person, program, limits, now)
    habits = offered_habits(person, program, now)
    if person.preferences.suggestions:
        others = [t for t in _suggestions(person, program, limits, now) if t not in person.habits]
    elif person.resting or limits.no_tasks or limits.spares_working_hours:
        others = []
    else:
        others = still_open(person, program.profile, [MOOD_LOG])
    return sorted([*habits, *others], key=lambda task: task != MOOD_LOG)


def offered_habits(person: Person, program: CoachProgram, now: float) -> list[str]:
    """Those that are due and not yet done: the essential ones, then the owed, then the rest."""
    if person.wants_no_reminders:
        return []
    day, active = records.present_day(person, now), person.active_habits
    progress = records.due_on(person, day)
    due = [name for name in progress if name not in day.skipped]
    allowed = _allowed(person, program, due)
    return [
        name
        for name in due
        if active[name].essential or name in allowed
        if (
            doses.open_today(person, name, day, now)
            if active[name].has_doses
            else not progress[name].done
        )
    ]


def _allowed(person: Person, program: CoachProgram, due: list[str]) -> list[str]:
    """Which of the ordinary habits today has room for."""
    fitting = _fitting(person, program, due)
    if (ramp := person.ramp) is None or ramp.name in AFTER_A_LAPSE or person.mode == CARETAKER:
        return fitting
    begun, active = person.habits_kept_up, person.active_habits
    fitting.sort(key=lambda n: (n not in begun, n not in person.day.tasks, active[n].intensity))
    room = max(1, ramp.days[ramp.day - 1].cap - 1)
    return [name for place, name in enumerate(fitting) if place < room or name in begun]


def left_for_later(person: Person, program: CoachProgram) -> bool:
    """Whether a ramp is holding back habits that today would otherwise have."""
    if not (person.ramp and person.habits) or person.ramp.name in AFTER_A_LAPSE:
        return False
    due = [name for name in records.due_on(person, person.day) if name not in person.day.skipped]
    return len(_allowed(person, program, due)) < len(_fitting(person, program, due))


def _fitting(person: Person, program: CoachProgram, due: list[str]) -> list[str]:
    limits, active = program.limits_of(person), person.active_habits
    if limits.no_tasks or limits.spares_working_hours or person.resting or is_day_off(person):
        return []
    if limits.minimum_only:
        by_the_mode = all(isinstance(t, ModeRule) for t in limits.tables if t.minimum_only)
        kept_up = person.habits_kept_up if by_the_mode and person.depression_level else ()
        due = [name for name in due if name in kept_up]
    # The dial is for suggestions. Someone who chose a hard habit has said that they want it.
    able = program.profile.tasks.intensity_by_exec_function.items()
    hardest = min(
        [limits.intensity, *(n for each, n in able if each == person.today.exec_function)]
    )
    return [
        name
        for name in due
        if not (active[name].essential or active[name].intensity > hardest)
        and not (active[name].private and (person.weekend or person.company))
        and (active[name].domain or name) not in person.day.excused_domains
    ]


def held_back(person: Person, program: CoachProgram) -> tuple[str, ...]:
    """The habits that are due today, and that the coach is not asking for."""
    due, active = list(records.due_on(person, person.day)), person.active_habits
    allowed = _allowed(person, program, due)
    return tuple(name for name in due if name not in allowed and not active[name].essential)


def least_tasks(person: Person, program: CoachProgram, now: float) -> list[str]:
    """What is left of all that a very low day may ask, and of the habits that it keeps."""
    minimum = program.profile.tasks.minimum if person.uses_catalogue else [MOOD_LOG]
    tasks = still_open(person, program.profile, minimum)
    if not person.habits:
        return tasks
    habits = offered_habits(person, program, now)
    return [t for t in tasks if t not in person.habits] + nameable(person, habits)


def nameable(person: Person, tasks: Iterable[str]) -> list[str]:
    """An essential habit is offered even in company, but a message may not name a private one."""
    return [t for t in tasks if t not in person.habits or not is_private_now(t, person)]


def _suggestions(person: Person, program: CoachProgram, limits: Limits, now: float) -> list[str]:
    profile = program.profile
    if person.resting or limits.no_tasks or is_day_off(person):
        return []
    done = person.extras(person.day)
    cap = _cap(person, program, limits)
    room = len(profile.catalogue) if cap is None else cap - len(done)
    if room <= 0:
        return []
    if limits.spares_working_hours:
        tasks = [] if limits.minimum_only else _evening_task(person, profile, now)
    elif limits.minimum_only:
        tasks = list(profile.tasks.minimum)
    elif person.ramp:
        tasks = _ramp_tasks(person, program)
    elif person.mode == WEEKEND:
        tasks = _weekend_tasks(person, program)
    else:
        # The check-in comes first, so that it never lands on top of a full day.
        tasks = [MOOD_LOG, *from_catalogue(person, program, room)]
    if person.weekend or person.company:
        catalogue = profile.catalogue
        tasks = [task for task in tasks if task not in catalogue or not catalogue[task].private]
    if limits.intensity < 5:
        tasks = [task for task in tasks if not profile.is_harder(task, limits.intensity)]
    return still_open(person, profile, tasks)[:room]


def intensity_limit(person: Person, program: CoachProgram) -> int:
    allowed = program.profile.tasks.intensity_by_exec_function
    exec_function = person.today.exec_function
    limit = (
        min(person.dial, program.limits_of(person).intensity) if person.episodes else person.dial
    )
    return min(limit, allowed[exec_function]) if exec_function in allowed else limit


def from_catalogue(
    person: Person, program: CoachProgram, count: int, intensity: int = 5
) -> list[str]:
    """Tasks not done today: one from each domain, the most neglected first, then round again."""
    limit = min(intensity, intensity_limit(person, program))
    discreet, day = bool(person.weekend or person.company), person.day
    practised = tuple(person.last_practised.items())
    settled = (*day.tasks, *day.skipped)
    for domain in day.excused_domains:
        settled += tuple(name for name, _ in program.profile.tasks_by_domain.get(domain, ()))
    return list(_choice(program, limit, discreet, count, day.day, settled, practised))


@lru_cache(maxsize=2048)  # each step's status asks again, and most steps change none of this
def _choice(
    program: CoachProgram,
    intensity: int,
    discreet: bool,
    count: int,
    today: int,
    done: tuple[str, ...],
    last_practised: tuple[tuple[str, int], ...],
) -> Sequence[str]:
    pool, last = program.profile.pools[intensity, discreet], dict(last_practised)
    domains = _rotated(list(pool), today)
    domains.sort(key=(dict.fromkeys(pool, 0) | last).__getitem__)
    chosen: list[str] = []
    round_number = 0
    while domains:
        for domain in domains:
            tasks = pool[domain]
            if (task := tasks[(today + round_number) % len(tasks)]) not in done:
                chosen.append(task)
                if len(chosen) == count:
                    return chosen
        round_number += 1
        domains = [domain for domain in domains if len(pool[domain]) > round_number]
    return chosen


def _rotated(names: list[str], by: int) -> list[str]:
    start = by % len(names) if names else 0
    return names[start:] + names[:start]


def _evening_task(person: Person, profile: Profile, now: float) -> list[str]:
    preferences = person.preferences
    evening = calendar.minutes(profile.calendar.evening)
    starts = calendar.instant_in_day(
        person.day.day, evening, preferences.timezone, preferences.day_start
    )
    # A day that starts late runs on into the next morning.
    minute = calendar.minute_of(now, preferences.timezone)
    part = profile.calendar.part_at(minute, preferences.work_hours)
    if preferences.work_hours:
        ends = preferences.work_hours[1]
        starts = calendar.next_instant(now - calendar.DAY, ends, preferences.timezone)
    if now < starts or part in WORKING_HOURS or person.last_task_at >= starts:
        return []
    restorative = _rotated(profile.tasks_marked("restorative"), person.day.day)
    return still_open(person, profile, restorative)[:1]


def _ramp_tasks(person: Person, program: CoachProgram) -> list[str]:
    assert person.ramp is not None
    profile, plan = program.profile, person.ramp.days[person.ramp.day - 1]
    extra = plan.extra - sum(task not in plan.tasks for task in person.extras(person.day))
    if extra <= 0:
        return list(plan.tasks)
    choices = from_catalogue(person, program, len(profile.tasks_by_domain), plan.intensity)
    if plan.intensity < 5:
        choices.sort(key=lambda task: -profile.catalogue[task].intensity)
    return [*plan.tasks, *[task for task in choices if task not in plan.tasks][:extra]]


def weekend_plan(saturday: int, profile: Profile) -> tuple[list[str], list[str]]:
    """The discreet tasks and shared activities of one weekend; each day takes every other one."""

    def pick(mark: str, a_day: int) -> list[str]:
        names = [
            name
            for name in profile.tasks_marked(mark)
            if name not in profile.tasks.minimum and not profile.catalogue[name].private
        ]
        return _rotated(names, saturday // 7)[: 2 * a_day]

    rules = profile.weekend_regression
    return pick("discreet", rules.discreet_a_day), pick("shared", rules.shared_a_day)


def _weekend_tasks(person: Person, program: CoachProgram) -> list[str]:
    sunday = max(0, person.day.day - person.weekend) % 2
    return list(_weekend_day(program, person.weekend, sunday, intensity_limit(person, program)))


@lru_cache(maxsize=256)  # it is the same for everybody
def _weekend_day(program: CoachProgram, saturday: int, sunday: int, limit: int) -> Sequence[str]:
    profile = program.profile
    discreet, shared = weekend_plan(saturday, profile)
    mixed = chain.from_iterable(zip_longest(discreet[sunday::2], shared[sunday::2]))
    fitting = [task for task in mixed if task and profile.catalogue[task].intensity <= limit]
    return tuple(dict.fromkeys([*profile.tasks.minimum, *fitting]))


def practice_owed(person: Person, profile: Profile) -> float:
    rules, day = profile.build_not_do, person.day
    return max(0.0, day.building // rules.owed_every_minutes * rules.owed_minutes - day.practice)
