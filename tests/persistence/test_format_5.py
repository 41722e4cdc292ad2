"""The file of format 5 is never written again. It has each of that format's short forms."""

from typing import get_args

from handrail import Controller, VirtualClock
from handrail.handlers.model.effects import Effect
from handrail.handlers.storage.schema import SCHEMA
from handrail.runtime.writes import IN_COLUMNS
from tests.support import assert_journal_rebuilds, restored


async def test_its_effects_read_whole_and_a_repeat_is_known(tmp_path):
    path = restored("format_5", str(tmp_path / "coach.db"))
    async with Controller(path, clock=VirtualClock("2025-01-09T09:00Z")) as coach:
        await assert_journal_rebuilds(coach)
        opened, escalated = await coach.history(kinds=["episode"])
        assert (opened.phase, escalated.phase, escalated.level) == ("opened", "escalated", 2)
        moves = [(e.machine, e.source, e.target) for e in await coach.history(kinds=["transition"])]
        assert ("mode", "director", "caretaker") in moves
        (withheld,) = await coach.history(kinds=["withheld"])
        assert withheld.rule == "G9"
        (reading,) = await coach.history("agent", kinds=["identity"])
        assert (reading.detection.identity_coherence, reading.snapshot_recorded) == (0.3, True)
        low = {"type": "check_in", "mood": 2, "energy": 2}
        await coach.send({**low, "id": "day-9", "at": "2025-01-09T08:30Z"})
        assert len(await coach.export()) == 4


def test_an_effect_that_is_stored_as_a_list_has_no_field_that_the_list_lacks():
    fields = {each.model_fields["kind"].default: {*each.model_fields} for each in get_args(Effect)}
    for kind, names in SCHEMA.listed.items():
        assert fields[kind] == {*IN_COLUMNS, *names}
