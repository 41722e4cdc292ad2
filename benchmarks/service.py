"""Durable check-ins a second over HTTP, beside an empty FastAPI route in the same run.

    python benchmarks/service.py [SECONDS] [--rounds N] [--connections N]

Needs wrk. Set HANDRAIL_TEST_POSTGRES to a postgresql:// URL to measure PostgreSQL too.
"""

import argparse
import json
import os
import secrets
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from handrail.handlers.storage.schema import SCHEMA

SUBJECTS = 2_000
TOKEN = secrets.token_urlsafe(32)
EMPTY, ONE_ON_SQLITE = "empty FastAPI route, 1 worker", "SQLite, 1 worker"

EMPTY_APP = """
from fastapi import FastAPI

app = FastAPI()

@app.post("/v1/signals")
async def empty():
    return {}
"""

# The requests are built once, so that wrk does next to nothing for each.
LOAD = f"""
local requests, sent = {{}}, 0
function init()
  local headers = {{["Content-Type"] = "application/json", Authorization = "Bearer {TOKEN}"}}
  for n = 1, {SUBJECTS} do
    local body = string.format('{{"subject":"p%d","type":"check_in","mood":%d}}', n, 4 + n % 5)
    requests[n] = wrk.format("POST", "/v1/signals", headers, body)
  end
end
function request()
  sent = sent + 1
  return requests[sent % {SUBJECTS} + 1]
end
function done(summary, latency)
  local e = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99),
        e.status + e.connect + e.read + e.write + e.timeout)
end
"""


class Run(NamedTuple):
    answered: int
    rate: float
    p99_ms: float
    errors: int
    wrk_cores: float


def load(url: str, script: Path, seconds: int, connections: int) -> Run:
    command = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
    before = os.times()
    ran = subprocess.run([*command, "-s", script, url], check=True, capture_output=True, text=True)
    after = os.times()
    cpu = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    answered, micros, p99, errors = map(int, ran.stdout.splitlines()[-1].split())
    return Run(answered, answered / micros * 1e6, p99 / 1000, errors, cpu / seconds)


@contextmanager
def serving(arguments: list[str], folder: Path) -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log, url = folder / f"{port}.log", f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", *arguments, "--port", str(port)]
    environment = {**os.environ, "HANDRAIL_TOKEN": TOKEN}
    with log.open("w") as output:
        server = subprocess.Popen(command, cwd=folder, env=environment, stderr=output)
    try:
        while not answers(url):
            if server.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.1)
        yield url
    finally:
        server.terminate()
        server.wait()


def get(url: str) -> bytes:
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {TOKEN}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return answer.read()


def answers(url: str) -> bool:
    try:
        return "paths" in json.loads(get(f"{url}/openapi.json"))
    except OSError:
        return False


@contextmanager
def postgres_schema(server: str) -> Iterator[str]:
    import psycopg

    schema = f"benchmark_{secrets.token_hex(8)}"
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        try:
            yield f"{server}{'&' if '?' in server else '?'}options=-csearch_path%3D{schema}"
        finally:
            connection.execute(f"DROP SCHEMA {schema} CASCADE")


def check_ins_in(db: str) -> int:
    import asyncio

    from handrail.persistence.locations import store_at

    async def count() -> int:
        store = store_at(db, SCHEMA, create=False)
        await store.open()
        try:
            sql = "SELECT COUNT(*) FROM journal WHERE type = 'check_in'"
            return (await store.read(lambda tx: tx.execute(sql)))[0][0]
        finally:
            await store.close()

    return asyncio.run(count())


def measure(seconds: int, rounds: int, connections: int) -> dict[str, list[Run]]:
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "empty.py").write_text(EMPTY_APP)
        (script := folder / "load.lua").write_text(LOAD)
        databases = {ONE_ON_SQLITE: (str(folder / "1.db"), 1)}
        databases["SQLite, 2 workers"] = (str(folder / "2.db"), 2)
        if server := os.environ.get("HANDRAIL_TEST_POSTGRES"):
            databases["PostgreSQL, 1 worker"] = (stack.enter_context(postgres_schema(server)), 1)
            databases["PostgreSQL, 2 workers"] = (stack.enter_context(postgres_schema(server)), 2)
        bare = ["uvicorn", "empty:app", "--no-access-log", "--no-proxy-headers"]
        commands = {EMPTY: bare} | {
            name: ["handrail", "serve", "--db", db, "--workers", str(workers)]
            for name, (db, workers) in databases.items()
        }
        urls = {name: stack.enter_context(serving(how, folder)) for name, how in commands.items()}
        warm_ups = {name: load(url, script, 2, connections) for name, url in urls.items()}
        runs: dict[str, list[Run]] = {name: [] for name in urls}
        # In turns, so that a change in the machine's load falls on all alike.
        for _ in range(rounds):
            for name, url in urls.items():
                runs[name].append(load(url, script, seconds, connections))
        for name, (db, _) in databases.items():
            answered = sum(run.answered - run.errors for run in [warm_ups[name], *runs[name]])
            if (stored := check_ins_in(db)) < answered:
                sys.exit(f"{name}: {answered:,} check-ins were answered, but {stored:,} stored")
        return runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=10, help="of each run")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--connections", type=int, default=128)
    asked = parser.parse_args()
    if not shutil.which("wrk"):
        sys.exit("this benchmark needs wrk: apt-get install wrk")
    runs = measure(asked.seconds, asked.rounds, asked.connections)

    print(f"{SUBJECTS:,} subjects, {asked.connections} connections, {os.cpu_count()} cores;")
    print(f"the median of {asked.rounds} runs of {asked.seconds} s\n")
    print(f"{'':30}{'requests/s':>11}{'p99 ms':>8}{'of empty':>10}{'errors':>8}{'wrk CPU':>9}")
    rates = {name: statistics.median(run.rate for run in each) for name, each in runs.items()}
    for name, each in runs.items():
        # The empty route's loop never rests, so its p99 is only the wait to be accepted.
        p99 = "" if name == EMPTY else f"{statistics.median(run.p99_ms for run in each):.1f}"
        errors, cores = sum(run.errors for run in each), max(run.wrk_cores for run in each)
        share = rates[name] / rates[EMPTY]
        print(f"{name:30}{rates[name]:11,.0f}{p99:>8}{share:10.2f}{errors:8}{cores:9.0%}")


if __name__ == "__main__":
    main()
