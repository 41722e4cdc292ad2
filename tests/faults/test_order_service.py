"""examples/order_service, with its workers killed again and again."""

import multiprocessing
import os
import random
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

from handrail import SyncEngine
from tests.faults import order_server

ORDERS = int(os.environ.get("HANDRAIL_ORDERS", "30"))
ORDERS_IN_A_LIFE = 10


def order_of(number):
    card, item = "stolen" if number % 5 == 0 else "visa", "unicorn" if number % 3 == 0 else "teapot"
    return {"total": "9.90", "card": card, "item": item, "parcels": 1 + number % 4}


def test_every_order_ends_rightly_under_kill_9(database, tmp_path):
    context, rng = multiprocessing.get_context("forkserver"), random.Random(1)
    context.set_forkserver_preload([order_server.__name__, "tests.faults.writer"])
    listener = socket.create_server(("127.0.0.1", 0))
    http = httpx.Client(base_url=f"http://127.0.0.1:{listener.getsockname()[1]}", trust_env=False)
    deadline = time.monotonic() + 120 + 2 * ORDERS

    def start():
        server = context.Process(target=order_server.serve, args=(listener, tmp_path, database))
        server.start()
        return server

    def ask(method, path, **more):
        while time.monotonic() < deadline:
            assert all(server.exitcode is None for server in servers)
            with suppress(httpx.TransportError):
                return http.request(method, path, **more).raise_for_status()
        raise TimeoutError

    def kill_one():
        victim = servers.pop(rng.randrange(len(servers)))
        victim.kill()
        victim.join()
        servers.append(start())

    def place(number):
        ask("PUT", f"/orders/{number}", json=order_of(number))

    def has_ended(number):
        return ask("GET", f"/orders/{number}").json()["state"] in ("completed", "cancelled")

    servers = [start() for _ in range(3 if "://" in database else 1)]
    try:
        with listener, http, ThreadPoolExecutor(4) as clients:
            for first in range(0, ORDERS, ORDERS_IN_A_LIFE):
                placing = clients.map(place, range(first, first + ORDERS_IN_A_LIFE))
                next(placing)
                kill_one()  # among the requests
                list(placing)
                time.sleep(rng.uniform(0, 0.3))
                kill_one()  # among the jobs
            for number in range(ORDERS):
                while not has_ended(number):
                    time.sleep(0.05)
            assert ask("GET", "/handrail/v1/undelivered").json() == []
            assert "/handrail/desk" in ask("GET", "/handrail/desk/machines").text
    finally:
        for server in servers:
            server.kill()
            server.join()

    done, owed = Counter(), Counter()
    done.update(tuple(path.name.split()[:2]) for path in (tmp_path / "outside").iterdir())
    with SyncEngine(database) as engine:
        for number in range(ORDERS):
            name, order = f"order-{number}", order_of(number)
            pays, finds = order["card"] == "visa", order["item"] == "teapot"
            parcels = order["parcels"] * (pays and finds)
            undone = ["refund"] * (pays and not finds) + ["release"] * (finds and not pays)
            owed.update(
                (action, name) for action in ["charge"] * pays + ["reserve"] * finds + undone
            )
            signals = ["placed", *(f"{action}.done" for action in undone)]
            signals += ["charge.done" if pays else "charge.failed", *["shipped"] * parcels]
            signals += [
                "reserve.done" if finds else "reserve.failed",
                *["pack.done"] * bool(parcels),
            ]
            assert sorted(each["type"] for each in engine.export(name)) == sorted(signals)
            ended = engine.status(name).machines["order"]
            assert ended.state == ("completed" if parcels else "cancelled")
            for shipment in (f"shipment-{number}-{n + 1}" for n in range(parcels)):
                owed["book", shipment] += 1
                assert [each["type"] for each in engine.export(shipment)] == ["packed", "book.done"]
    assert done == owed
