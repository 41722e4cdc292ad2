"""A machine in typed Python: stop calling a service that keeps failing, and try again later.

Run it:  python examples/machines/circuit_breaker.py
Or, from this folder:
    handrail send call_ended ok=false --subject billing --machine circuit_breaker:BREAKER
"""

import asyncio
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from handrail import Controller, VirtualClock
from handrail.effects import Event
from handrail.machines import Edge, Machine, Signal, State, Timer, Turn, emit, guard


class CallEnded(Signal):
    type: Literal["call_ended"] = "call_ended"
    ok: bool


@dataclass
class Record:
    """What each service keeps for itself."""

    failures: int = 0  # in a row


def succeeded(turn: Turn[Record]) -> bool:
    """the call succeeded"""  # diagrams and `explain` show this line
    call: CallEnded = turn.signal
    return call.ok


@guard("this makes {p.most_failures} failures in a row")
def is_one_too_many(turn: Turn[Record]) -> bool:
    most: int = turn.params.most_failures
    return turn.data.failures + 1 >= most


def count_failure(turn: Turn[Record]) -> None:
    turn.data.failures += 1


def forget_failures(turn: Turn[Record]) -> None:
    turn.data.failures = 0


def is_too_patient(turn: Turn[Record]) -> bool:
    """calls go on after too many failures"""
    most: int = turn.params.most_failures
    return turn.state == "calling" and turn.data.failures >= most


COOLED = Timer("cooled", wait="cool_off")
PAGE = emit("page_someone", failures=lambda turn: turn.data.failures)

BREAKER: Machine[Turn[Record]] = Machine(
    "breaker",
    states=["calling", State("blocked", enter=PAGE, timers=COOLED), "trying"],
    edges=[
        Edge("calling", CallEnded, when=succeeded, do=forget_failures),
        Edge("calling", CallEnded, to="blocked", when=is_one_too_many, do=count_failure),
        Edge("calling", CallEnded, do=count_failure),
        Edge("blocked", COOLED, to="trying"),
        Edge("trying", CallEnded, to="calling", when=succeeded, do=forget_failures),
        Edge("trying", CallEnded, to="blocked", do=count_failure),
    ],
    data=Record,
    params={"most_failures": 3, "cool_off": "5m"},
    signals=[CallEnded],
    promises=[is_too_patient],
)


async def main() -> None:
    clock = VirtualClock("2025-01-06T09:00Z")
    coach = Controller(":memory:", machines=[BREAKER], clock=clock)
    pages: asyncio.Queue[str] = asyncio.Queue()

    @coach.on("page_someone")
    async def page(event: Event) -> None:
        await pages.put(f"{event.subject} has failed {event.model_dump()['failures']} times")

    async with coach:
        for ok in (True, False, False, False, False, True):
            step = await coach.send(CallEnded(subject="billing", ok=ok))
            state = step.status.machines["breaker"].state
            print(f"{clock.now():%H:%M}  {'ok' if ok else 'failed':7} {state}")
            if state == "blocked":
                print(f"       page: {await pages.get()}")
                await coach.advance(timedelta(minutes=5))


if __name__ == "__main__":
    asyncio.run(main())
