"""An instance's data is the same in memory, after a restart, and in every answer."""

from dataclasses import dataclass
from datetime import datetime

import pytest

from handrail import Controller, Engine, VirtualClock
from handrail.machines import Edge, Machine, emit


@dataclass
class Booking:
    starts: datetime | None = None
    seats: tuple[int, ...] = ()


def book(turn):
    turn.data.starts, turn.data.seats = datetime.fromisoformat("2030-01-01T09:00+02:00"), (4, 5)


def remind(turn):
    turn.emit("reminder", hour=turn.data.starts.hour, is_tuple=turn.data.seats == (4, 5))


SIGNALS = {"booked": {}, "asked": {}}
IN_PYTHON = Machine(
    "booking",
    ["open"],
    [Edge("open", "booked", do=(book, emit("booked"))), Edge("open", "asked", do=remind)],
    data=Booking,
    signals=SIGNALS,
)
IN_A_FILE = {
    "name": "booking",
    "initial": "open",
    "data": {"seats": [4, 5]},
    "signals": SIGNALS,
    "states": {"open": {"on": {"booked": {"do": {"emit": "booked"}}}}},
}


@pytest.mark.parametrize("kind", [Engine, Controller])
async def test_a_time_keeps_its_offset(kind, database):
    engine = kind(database, machines=[IN_PYTHON], clock=VirtualClock())
    for signal in ("booked", "asked"):
        async with engine:
            step = await engine.send({"type": signal})
    assert (step.effects[0].hour, step.effects[0].is_tuple) == (9, True)


@pytest.mark.parametrize("machine", [IN_PYTHON, IN_A_FILE], ids=["python", "file"])
async def test_every_answer_has_the_same_data(machine):
    async with Engine(":memory:", machines=[machine], clock=VirtualClock()) as engine:
        first, repeat = [await engine.send({"type": "booked", "id": "1"}) for _ in range(2)]
        assert first.status == repeat.status == await engine.status()
        (found,) = await engine.find("booking")
    assert found.data == first.status.machines["booking"].data
    assert found.data["seats"] == [4, 5]
