"""Why each of a person's habits is on offer today, or is not."""

from handrail.fsm.calendar import utc
from handrail.handlers.daily import offers, reminders
from handrail.handlers.habits import records
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.explanation import HabitStanding


def habits_of(state: Person, program: CoachProgram, now: float) -> list[HabitStanding]:
    offered = offers.offered_habits(state, program, now)
    times = reminders.next_times(Turn(state, program, now), now)
    return [
        HabitStanding(
            habit=name,
            essential=terms.essential,
            offered=name in offered,
            reason=_reason(state, program, now, name, name in offered),
            reminder_at=utc(times[name]) if name in times else None,
        )
        for name, terms in state.active_habits.items()
    ]


def _reason(state: Person, program: CoachProgram, now: float, name: str, offered: bool) -> str:
    day, terms = records.present_day(state, now), state.habits[name].now
    found = records.progress(state, name, day)
    if offered and terms.essential:
        return "It is on offer. It is essential, so only a pause holds it back."
    if offered:
        return f"It is on offer, {'and is' if found.owed else 'but is not'} owed today."
    if terms.has_doses and found.due and not (found.done or state.wants_no_reminders):
        return "None of today's doses is open."
    if found.done or name in day.skipped:
        return f"It was {'done' if found.done else 'skipped'} today."
    if not found.due:
        return f"{'Its week is met' if found.week_met else 'This is not one of its days'}."
    return f"It is held back, because {_obstacle(state, program, name)}."


def _obstacle(state: Person, program: CoachProgram, name: str) -> str:
    terms, limits = state.habits[name].now, program.limits_of(state)
    able = program.profile.tasks.intensity_by_exec_function.items()
    restricting = [
        machine
        for machine in state.episodes
        for table in program.tables[machine][state.machines[machine].state]
        if table.minimum_only or "task" in table.forbid or table.intensity < terms.intensity
    ]
    obstacles = {
        f"the person is {state.state_in('rest')}": state.resting,
        f"the mode is {state.mode}": limits.mode,
        f"{' and '.join(dict.fromkeys(restricting))} restricts tasks": restricting,
        "this is a day off": offers.is_day_off(state),
        "its domain is excused today": (terms.domain or name) in state.day.excused_domains,
        "it is private, and the person has company": terms.private and state.company,
        "it is private, and this is the weekend": terms.private and state.weekend,
        f"executive function is {state.today.exec_function}": any(
            level == state.today.exec_function and most < terms.intensity for level, most in able
        ),
    }
    return next((words for words, holds in obstacles.items() if holds), "the ramp has no room")
