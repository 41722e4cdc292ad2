"""New definitions over instances that are waiting."""

from datetime import UTC, datetime, timedelta

import pytest

from handrail import MachineError
from tests.machines.definitions import APPROVAL, PAIN_FLARE, table_of, told, toml
from tests.support import assert_journal_rebuilds


def renamed(old="waiting", new="asking", **changes):
    return (
        toml(
            APPROVAL.read_text("utf-8")
            .replace(f'"{old}"', f'"{new}"')
            .replace(f"states.{old}", f"states.{new}")
        )
        | changes
    )


@pytest.fixture
async def waiting(opened):
    """Two jobs have waited for five minutes, and one is at work."""
    async with opened(APPROVAL) as coach:
        for subject, cost in (("a", 60), ("b", 60), ("c", 1)):
            await coach.send({"subject": subject, "type": "tool_called", "cost": cost})
        await coach.advance(timedelta(minutes=5))


@pytest.mark.parametrize(
    ("definition", "error"),
    [
        (renamed(), "approval: 2 instances are waiting in waiting, which the new definition lacks"),
        (renamed(version=2), r"2 instances .* under \[migrate.1\]"),
        (renamed(migrate={"1": {"waiting": "asking"}}), "only a version before this one"),
        (renamed(version=2, migrate={"1": {"waiting": "askin"}}), "did you mean 'asking'"),
    ],
)
async def test_a_definition_that_would_strand_them_is_refused(opened, waiting, definition, error):
    with pytest.raises(MachineError, match=error):
        await opened(definition).open()
    async with opened() as coach:
        assert (await coach.status("a")).machines["approval"].state == "waiting"


async def test_a_migration_is_a_step_that_keeps_data_and_deadlines(opened, waiting):
    data = {"spent": 0.0, "asked": 7}
    async with opened(renamed(version=2, data=data, migrate={"1": {"waiting": "asking"}})) as coach:
        move = (await coach.history("a"))[-1]
        assert (told([move]), move.trigger) == (["approval: waiting -> asking"], "migrate")
        assert (await coach.status("a")).next_timer == datetime(2025, 1, 6, 11, tzinfo=UTC)
        assert (await coach.status("c")).machines["approval"].data == {"spent": 1, "asked": 7}
        await assert_journal_rebuilds(coach)
    with pytest.raises(MachineError, match="at version 2, which is later than 1"):
        await opened(APPROVAL).open()


async def test_timers_that_are_overdue_fire_under_the_old_definition_first(opened, waiting, clock):
    clock.set(timedelta(hours=3))
    async with opened(renamed()) as coach:
        assert (await coach.status("a")).machines["approval"].state == "halted"


async def test_an_instance_that_has_finished_is_no_obstacle(opened, waiting):
    async with opened() as coach:
        await coach.advance(timedelta(hours=3))
    async with opened(renamed("halted", "stopped")) as coach:
        step = await coach.send({"subject": "a", "type": "approved", "by": "me"})
        assert (told(step.effects), step.status.machines["approval"].state) == (
            ["answer no_edge"],
            "halted",
        )


async def test_data_changes_type_only_with_a_higher_version(opened):
    def counter(initial, version):
        return {"name": "counter", "version": version, "initial": "a", "data": {"n": initial, "kept": 0},
                "signals": {"go": {}}, "states": {"a": {"on": {"go": {"set": {"kept": "kept + 1"}}}}}}  # fmt: skip

    async with opened(counter(0.5, 1)) as coach:
        await coach.send({"type": "go"})
    with pytest.raises(MachineError, match="1 instance is waiting in a with n of another type"):
        await opened(counter("none", 1)).open()
    async with opened(counter("none", 2)) as coach:
        assert (await coach.status()).machines["counter"].data == {"n": "none", "kept": 1}


async def test_a_new_timeout_reaches_instances_that_were_stuck(opened):
    patient = table_of(APPROVAL)
    del patient["states"]["waiting"]["after"]
    async with opened(patient) as coach:
        await coach.send({"type": "tool_called", "cost": 60})
        await coach.advance(timedelta(days=9))
    async with opened(APPROVAL) as coach:
        assert (await coach.status()).machines["approval"].state == "halted"


async def test_a_machine_joins_those_that_are_stored(opened, waiting):
    async with opened(PAIN_FLARE) as coach:
        step = await coach.send({"subject": "a", "type": "check_in", "pain": 1})
        assert list(step.status.machines) == ["approval", "pain_flare"]
