"""What a cohort's trials would learn, week by week.

Learning pools people, yet lives run apart. So the cohort is first lived in step, just to find each
week's probability. With those in the profile, every life comes out the same again on its own.
"""

from collections.abc import Iterable

from handrail.handlers.live.kind import COACH
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.research import thompson
from handrail.handlers.research.decisions import stored_decisions
from handrail.handlers.simulation.dates import Dates
from handrail.handlers.simulation.life import actor_in
from handrail.handlers.simulation.traits import AnyPersona
from handrail.handlers.simulation.world import World
from handrail.runtime.replay import MemoryRun


def after_learning(
    program: CoachProgram, cast: Iterable[tuple[str, AnyPersona]], dates: Dates, seed: int
) -> CoachProgram:
    if not any(trial.learn for trial in program.profile.trials.values()):
        return program
    run, cohort = MemoryRun(program, COACH), []
    for subject, persona in cast:
        world = World(subject, program, dates, record=False, run=run)
        cohort.append((world, actor_in(world, persona, seed)))
    for day in range(dates.days):
        now = dates.midnight_before(day)
        if thompson.updates_due(program, now):
            run.ledger.flush()
            learned = thompson.updates(program, stored_decisions(run.ledger.tx, now), now)
            run.follow(program := thompson.with_learned(program, learned))
        for world, actor in cohort:
            actor.begin_day()
            world.finish_day()
    return program
