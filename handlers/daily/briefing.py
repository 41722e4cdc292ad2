"""The day's plan, which is the last section of a briefing."""

from handrail.handlers.daily.offers import offered_tasks
from handrail.handlers.model.effects import Section
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import Content, Line, offering
from handrail.handlers.vocabulary import CARETAKER, WORK_STRESS, WORKING_HOURS


def _plan(turn: Turn) -> Content | None:
    person = turn.person
    tasks = offered_tasks(person, turn.program, turn.now)
    if person.mode == WORK_STRESS:
        # By day it is drafted so that the gate records the silence. The evening has its own line.
        return offering(tasks, turn.profile) if turn.part_of_day() in WORKING_HOURS else None
    if person.mode == CARETAKER or not tasks:
        return None
    if person.ramp and (note := person.ramp.days[person.ramp.day - 1].note):
        return offering(tasks, turn.profile, note=note)._replace(case="ramp")
    content = offering(tasks, turn.profile)
    return content._replace(case="weekend") if person.weekend else content


def _plan_sent(turn: Turn, section: Section, _variant: int) -> None:
    turn.person.last_offer = (turn.now, section.tasks)


PLAN = Line("briefing.plan", _plan, _plan_sent, in_briefing=True, lasts_hours=12)
