"""Data and signals are the same in memory, after a restart, and in every answer."""

from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Literal

import pytest
from pydantic import AfterValidator, Field, create_model

from handrail import Controller, Engine, SignalError, VirtualClock
from handrail.machines import Edge, Machine, Signal, emit
from tests.support import assert_journal_rebuilds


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


def pricing(annotation, default=...):
    """A machine that says what it saw in the `price` of a signal with a class of its own."""
    kind = (Literal["priced"], "priced")
    priced = create_model("Priced", __base__=Signal, type=kind, price=(annotation, default))
    seen = emit("seen", price=lambda turn: turn.signal.price)
    return priced, Machine("pricing", ["open"], [Edge("open", priced, do=seen)], signals=[priced])


@pytest.mark.parametrize(
    ("annotation", "default", "given", "seen"),
    [
        (int | None, 5, {"price": None}, None),
        (int | None, 5, {}, 5),
        (int | None, ..., {"price": None}, None),
        (int, Field(alias="Price"), {"Price": 3}, 3),
        (Annotated[str, AfterValidator(str.strip)], ..., {"price": " low "}, "low"),
    ],
)
async def test_a_signal_is_replayed_as_it_was_taken(annotation, default, given, seen):
    priced, machine = pricing(annotation, default)
    async with Engine(":memory:", machines=[machine], clock=VirtualClock()) as engine:
        for signal in ({"type": "priced", **given}, priced(**given)):
            assert (await engine.send(signal)).effects[0].price == seen
        for signal in await engine.export():
            assert (await engine.preview(signal)).effects[0].price == seen
        await assert_journal_rebuilds(engine)


@pytest.mark.parametrize(
    ("annotation", "price", "refusal"),
    [
        (float | None, float("inf"), "price: should be a finite number"),
        (str, "\ud800", "price: holds a NUL character or is not valid Unicode"),
        (str, "9" * 1_000_000, "signal: is over 1 MB"),
        (Annotated[int, AfterValidator(lambda euros: euros * 100)], 2, "price: changes if it is"),
    ],
    ids=["infinite", "unicode", "long", "validator"],
)
async def test_one_that_could_not_be_is_refused(annotation, price, refusal):
    async with Engine(":memory:", machines=[pricing(annotation)[1]]) as engine:
        with pytest.raises(SignalError, match=refusal):
            await engine.send({"type": "priced", "price": price})
        assert await engine.subjects() == []
