"""What a cohort's trials would learn, week by week.

Learning pools people, yet lives run apart. So the cohort is first lived in step, just to find each
week's probability. With those in the profile, every life comes out the same again on its own.
"""

from collections.abc import Iterable

from handrail.handlers.model.effects import Effect
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.research import thompson
from handrail.handlers.research.decisions import Row, as_of
from handrail.handlers.simulation.dates import Dates
from handrail.handlers.simulation.life import actor_in
from handrail.handlers.simulation.traits import AnyPersona
from handrail.handlers.simulation.world import World
from handrail.runtime.memory import MemoryRun


def after_learning(
    program: CoachProgram, cast: Iterable[tuple[str, AnyPersona]], dates: Dates, seed: int
) -> CoachProgram:
    if not any(trial.learn for trial in program.profile.trials.values()):
        return program
    decisions: dict[str, Row] = {}

    class Recording(MemoryRun):
        def _kept(self, turn: Turn) -> list[Effect]:
            for (table, row), columns in turn.records.items():
                if table == "decisions" and columns:
                    decisions.setdefault(row, {"subject": turn.person.subject}).update(columns)
            return super()._kept(turn)

    run, cohort = Recording(program), []
    for subject, persona in cast:
        world = World(subject, program, dates, record=False, run=run)
        cohort.append((world, actor_in(world, persona, seed)))
    for day in range(dates.days):
        now = dates.midnight_before(day)
        if thompson.updates_due(run.program, now):
            rows = [as_of(row, now) for row in decisions.values()]
            run.program = thompson.with_learned(
                run.program, thompson.updates(run.program, rows, now)
            )
        for world, actor in cohort:
            actor.begin_day()
            world.finish_day()
    return run.program
