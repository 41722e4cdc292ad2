"""A workflow of three jobs, beside DBOS doing the same. Each client awaits one before the next."""

import asyncio
import gc
import sqlite3
import time
import uuid
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

from benchmarks.peers import settings_of
from benchmarks.workload import show
from handrail import Engine

CLIENTS = 64
WORK = ("reserve", "charge", "ship")
Run = Callable[[int, int], object]  # given how many clients, and how many workflows for each


def _handrail(folder: Path, stack: ExitStack) -> dict[str, Run]:
    loop = stack.enter_context(asyncio.Runner())
    engine = Engine(folder / "jobs.db", machines=[Path(__file__).with_suffix(".toml")])
    ended: dict[str, asyncio.Event] = {}

    async def work(job) -> dict:
        return {"receipt": f"paid {job.total}"}

    for name in WORK:
        engine.work(name, concurrency=CLIENTS)(work)

    # A client hears of the end once it is committed, by a handler that is itself durable.
    @engine.on("transition", target="shipped", concurrency=CLIENTS)
    async def tell_client(move) -> None:
        ended.pop(move.subject).set()

    async def client(workflows: int) -> None:
        for _ in range(workflows):
            end = ended[name := uuid.uuid4().hex] = asyncio.Event()
            await engine.send({"subject": name, "type": "placed", "total": 25})
            await end.wait()

    async def run(clients: int, workflows: int) -> None:
        await asyncio.gather(*(client(workflows) for _ in range(clients)))

    loop.run(engine.open())
    stack.callback(lambda: loop.run(engine.close()))
    return {"Handrail": lambda *sizes: loop.run(run(*sizes))}


def _dbos(folder: Path, stack: ExitStack) -> dict[str, Run]:
    from dbos import DBOS

    with closing(sqlite3.connect(folder / "dbos.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")  # faster than its default
    url = f"sqlite:///{folder / 'dbos.db'}"
    instance = DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})
    steps = [DBOS.step(name=name)(lambda total: {"receipt": f"paid {total}"}) for name in WORK]

    @DBOS.workflow()
    def order(total: int) -> list[dict]:
        return [step(total) for step in steps]

    def run(clients: int, workflows: int) -> None:
        with ThreadPoolExecutor(clients) as pool:
            list(pool.map(order, [25] * clients * workflows))

    DBOS.launch()
    stack.callback(DBOS.destroy)
    with instance._sys_db.engine.connect() as connection:
        show("DBOS", settings_of(lambda pragma: connection.exec_driver_sql(pragma).scalar()))
    return {"DBOS": run}


def jobs(folder: Path, scale: float, rounds: int) -> None:
    rates, costs = defaultdict(list), defaultdict(list)
    sizes = {
        ("Handrail", 1): 200,
        ("DBOS", 1): 100,
        ("Handrail", CLIENTS): 32,
        ("DBOS", CLIENTS): 4,
    }
    with ExitStack() as stack:
        runs = _handrail(folder, stack) | _dbos(folder, stack)
        gc.freeze()
        for _ in range(rounds):
            for (name, clients), size in sizes.items():
                each = max(1, round(size * scale))
                began, spent = time.perf_counter(), time.process_time()
                runs[name](clients, each)
                rates[name, clients].append(clients * each / (time.perf_counter() - began))
                costs[name, clients].append((time.process_time() - spent) / (clients * each))
    for (name, clients), measured in rates.items():
        rate, cost = median(measured), median(costs[name, clients]) * 1000
        show(
            f"{name}, {clients} at once",
            f"{rate:,.0f} workflows a second, {cost:.2f} ms of CPU each",
        )
    for clients in (1, CLIENTS):
        ratio = median(rates["Handrail", clients]) / median(rates["DBOS", clients])
        show(f"Handrail against DBOS, {clients} at once", f"{ratio:.2f}x")
