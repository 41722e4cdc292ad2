"""Plays a scenario against a controller, which also has habits and tables to look at."""

from handrail.checks.scenarios.runner import Playthrough
from handrail.checks.scenarios.steps import Pattern
from handrail.checks.scenarios.verdicts import Record
from handrail.fsm.calendar import utc
from handrail.handlers.live.kind import COACH
from handrail.handlers.review.scenarios.vocabulary import COLUMNS
from handrail.persistence.records import all_records


class CoachPlaythrough(Playthrough):
    kind = COACH

    async def _records(self, pattern: Pattern, subject: str) -> list[Record]:
        if pattern.thing == "habit":
            habits = (await self._engine.today(subject)).habits
            return [
                h.model_dump() | {"subject": subject} for h in habits if h.habit == pattern.name
            ]
        if pattern.sort != "row":
            return await super()._records(pattern, subject)
        table, columns = pattern.thing, COLUMNS[pattern.thing]
        rows = await self._read(lambda tx: all_records(tx, table, columns))
        return [
            {k: utc(v) if v is not None and columns[k] == "time" else v for k, v in row.items()}
            for row in rows
        ]
