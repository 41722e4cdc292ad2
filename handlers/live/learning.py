"""The weekly update of the trials that learn.

It is a change of the stored profile, which each subject takes up as a journalled step.
"""

from collections.abc import Awaitable, Callable

from handrail.fsm.setup import Changes
from handrail.handlers.assembly import Setup
from handrail.handlers.research import thompson
from handrail.handlers.research.decisions import stored_decisions
from handrail.persistence.store import Store, Transaction
from handrail.runtime.adoption import adopt
from handrail.runtime.programs import Programs


async def learn(store: Store, programs: Programs, now: float) -> None:
    """Does nothing if this week has had its update."""
    if not (programs.latest and thompson.updates_due(programs.latest, now)):
        return

    def plan(tx: Transaction) -> tuple[str, Changes]:
        program = programs.current(tx)
        schedules = thompson.updates(program, stored_decisions(tx, now), now)
        return program.digest, Changes("profile", thompson.with_learned(program, schedules).changes)

    def write(tx: Transaction) -> None:
        tx.lock_all()
        if programs.current(tx).digest == digest:  # otherwise another worker was first
            adopt(tx, programs, Setup(changes), now)

    # The table is read first, so that no signal waits for that.
    digest, changes = await store.read(plan)
    await store.write(write)


async def learn_on_the_way(
    store: Store,
    programs: Programs,
    now: float,
    until: float,
    fire: Callable[[float], Awaitable[None]],
) -> None:
    """For a clock that jumps: each week is lived through, and then learned from."""
    while programs.latest and thompson.updates_due(programs.latest, until):
        now = thompson.week_of(now) + thompson.WEEK
        if now > until:
            return
        await fire(now)
        await learn(store, programs, now)
