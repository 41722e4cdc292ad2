import json

import pytest

from handrail import Controller, VirtualClock
from handrail.fsm.fields import parse_moment
from handrail.handlers.assembly import load_program
from handrail.handlers.importers import read_history
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import parse_signal
from handrail.handlers.model.stored import encode_state
from handrail.persistence.outbox import newest_effects
from handrail.persistence.subjects import origin_of
from handrail.runtime.replay import MemoryRun, replay
from tests.support import MONDAY, assert_journal_rebuilds, random_history, runtime_of


async def run(db, history, *, reopen):
    clock, results = VirtualClock(MONDAY), []
    coach = await Controller(db, clock=clock).open()
    for now, signal in history:
        for step in (lambda: coach.advance(now), lambda: coach.send(signal)):  # noqa: B023
            results.append(await step())
            if reopen:
                await coach.close()
                coach = await Controller(db, clock=clock).open()
    async with coach:
        await assert_journal_rebuilds(coach)
        return results, await with_sections(coach), await coach.status()


async def with_sections(coach):
    """The history, with the sections that are stored for its messages."""

    def read(tx):
        rows = newest_effects(tx, origin_of(tx, "me"), kinds=None, since=None, limit=None)
        return [COACH.archive.effect(*row) for row in reversed(rows)]

    return [
        shown.model_copy(update={"sections": stored.sections}) if shown.kind == "message" else shown
        for shown, stored in zip(
            await coach.history(), await runtime_of(coach).read(read), strict=True
        )
    ]


@pytest.mark.parametrize("seed", range(4))
async def test_closing_between_any_two_steps_changes_nothing(seed, tmp_path):
    history = list(random_history(seed, 100))
    straight = await run(tmp_path / "straight.db", history, reopen=False)
    assert len(straight[1]) > 100
    assert await run(tmp_path / "reopened.db", history, reopen=True) == straight


@pytest.mark.parametrize("seed", range(10, 13))
async def test_every_store_and_memory_decide_alike(seed, database):
    history = list(random_history(seed, 250))
    _, stored_effects, stored_status = await run(database, history, reopen=False)
    memory, effects = MemoryRun(load_program(), COACH), []
    for now, signal in history:
        at = parse_moment(signal.get("at", now)).timestamp()
        effects += memory.receive(parse_signal(signal), now.timestamp(), at)
    assert memory.status("me", history[-1][0].timestamp()) == stored_status
    assert without_words(effects) == without_words(stored_effects)


def without_words(effects):
    """History shows words that were later deleted as deleted, so the wording is compared."""
    return [(e.model_dump(exclude={"text"}), getattr(e, "sections", None)) for e in effects]


@pytest.mark.parametrize("seed", range(20, 23))
async def test_an_export_replays_to_the_same_effects(seed, tmp_path):
    clock = VirtualClock(MONDAY)
    async with Controller(":memory:", clock=clock) as coach:
        for now, signal in random_history(seed, 200):
            await coach.advance(now)
            await coach.send(signal)
        exported, lived = await coach.export(), await with_sections(coach)
    path = tmp_path / "me.jsonl"
    path.write_text("\n".join(map(json.dumps, exported)))
    replayed = []
    replay(read_history([path]), MemoryRun(load_program(), COACH), replayed.append)
    assert without_words(replayed) == without_words(lived)


def test_the_state_stays_bounded_over_years():
    memory, sizes = MemoryRun(load_program(), COACH), []
    for now, signal in random_history(1, 4000):
        signal.pop("at", None)
        memory.receive(parse_signal(signal), now.timestamp(), now.timestamp())
        sizes.append(len(encode_state(memory.state_of("me"))))
    assert (now - MONDAY).days > 5 * 365
    assert max(sizes[2000:]) < 1.25 * max(sizes[:2000]) < 12_000
