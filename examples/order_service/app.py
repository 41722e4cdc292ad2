"""An order service. It has no runner and no table of its own.

    uvicorn app:app --app-dir examples/order_service
    curl -X PUT localhost:8000/orders/1 --json '{"total": "25.00", "parcels": 2}'

The desk is at http://localhost:8000/handrail/desk. Try the card "stolen", the item "unicorn", or a
total of 1000. Set ORDERS_DB to a postgresql:// URL to run several workers.
"""

import os
from contextlib import asynccontextmanager
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import outside
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel, Field

from handrail import Engine, GiveUp, SignalError, UnknownSubjectError
from handrail.service import create_app

HERE = Path(__file__).parent
engine = Engine(
    os.environ.get("ORDERS_DB", "orders.db"), machines=[HERE / "order.toml", HERE / "shipment.toml"]
)


class Declined(GiveUp):
    """Trying again would not help."""


class SoldOut(GiveUp):
    pass


# A job may run more than once, so each passes on its id, which is the same at every attempt.
@engine.work("charge")
def charge(job):
    if job.card == "stolen":
        raise Declined
    return {"receipt": outside.request("charge", job.subject, key=job.id)}


@engine.work("reserve")
def reserve(job):
    if job.item == "unicorn":
        raise SoldOut
    return {"reservation": outside.request("reserve", job.subject, key=job.id)}


@engine.work("refund")
def refund(job):
    outside.request("refund", job.subject, key=job.receipt)


@engine.work("release")
def release(job):
    outside.request("release", job.subject, key=job.reservation)


@engine.work("pack")
async def pack(job):
    for parcel in range(1, job.parcels + 1):
        shipment = f"shipment-{job.subject.removeprefix('order-')}-{parcel}"
        await engine.send(
            {"subject": shipment, "type": "packed", "order": job.subject, "id": job.id}
        )


@engine.work("book")
def book(job):
    return {"tracking": outside.request("book", job.subject, key=job.id)}


@asynccontextmanager
async def lifespan(_app):
    async with engine:
        yield


app = FastAPI(lifespan=lifespan)
app.mount("/handrail", create_app(engine, token=os.environ.get("HANDRAIL_TOKEN")))


class Order(BaseModel):
    total: Annotated[Decimal, Field(gt=0)]
    card: str = "visa"
    item: str = "teapot"
    parcels: Annotated[int, Field(ge=1, le=20)] = 1


@app.put("/orders/{number}")
async def place(number: int, order: Order):
    """It is safe to ask again: a signal with an id is taken once."""
    signal = {"subject": f"order-{number}", "type": "placed", "id": "placed", **order.model_dump()}
    try:
        await engine.send(signal)
    except SignalError as error:
        raise HTTPException(422, str(error)) from None
    return await show(number)


@app.get("/orders/{number}")
async def show(number: int):
    try:
        return (await engine.status(f"order-{number}")).machines["order"]
    except UnknownSubjectError:
        raise HTTPException(404) from None
