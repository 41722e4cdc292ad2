"""The daily briefing, and every line that the Handler can say."""

from handrail.handlers.daily.offers import offered_tasks
from handrail.handlers.failure_modes.low_days import resources
from handrail.handlers.failure_modes.priority import BY_PRIORITY
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import Content, Line, offering
from handrail.handlers.vocabulary import CARETAKER, WORK_STRESS, WORKING_HOURS

POINTER = "pointer.waiting"


def _plan(turn: Turn) -> Content | None:
    person = turn.person
    tasks = offered_tasks(person, turn.profile, turn.now)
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


# A briefing's sections come in this order, with the day's plan last.
LINES: dict[str, Line] = {
    line.key: line
    for line in (
        Line("safety.resources", resources),
        *(line for mode in BY_PRIORITY for line in mode.lines),
        *deletion.LINES,
        *capsules.LINES,
        *kit.LINES,
        Line("cap.reached", lasts_hours=0),
        Line(POINTER, lasts_hours=0),
        Line("briefing.plan", _plan, _plan_sent, in_briefing=True, lasts_hours=12),
    )
}
_IN_BRIEFING = tuple(line for line in LINES.values() if line.in_briefing)


def briefing_keys(person: Person) -> list[str]:
    episodes = person.episodes
    return [line.key for line in _IN_BRIEFING if not line.needs_episode or line.owner in episodes]
