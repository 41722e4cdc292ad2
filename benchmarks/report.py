"""Times `handrail report -o` on a cohort with a year each, and on a tenth of it.

    python benchmarks/report.py [--subjects 1000] [--days 365] [--folder DIR]

Only 25 subjects are simulated. Their rows are copied under new names, and the copies' effects are
interleaved in the outbox, as those of a real cohort are.
"""

import argparse
import os
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

from handrail import SyncController
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.storage.schema import RECORDS, TABLES

HANDRAIL = [sys.executable, "-m", "handrail"]
LIVED = 25
PERSONAS = (
    "steady prone_to_collapse binge_and_crash overworked builder avoider weekend_lapser doubter"
)


class Cost(NamedTuple):
    subjects: int
    seconds: float
    cpu_seconds: float
    megabytes: float


def simulate(path: Path, subjects: int, days: int, *more: str) -> None:
    options = [f"--subjects={subjects}", f"--days={days}", f"--db={path}", *more]
    subprocess.run([*HANDRAIL, "simulate", *options], check=True, capture_output=True)


def _renamed(stored: bytes, subject: str, origin: str) -> bytes:
    state = decode_state(stored)
    state.subject, state.origin = subject, origin
    return encode_state(state)


def copy(lived: Path, path: Path, subjects: int) -> None:
    with SyncController(path):
        pass
    with closing(sqlite3.connect(path)) as db:
        db.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        db.execute("PRAGMA cache_size = -200000")
        db.create_function("renamed", 3, _renamed)
        db.execute("ATTACH ? AS lived", (str(lived),))
        names = [name for (name,) in db.execute("SELECT subject FROM lived.subjects")]
        db.execute(
            "CREATE TEMP TABLE copies (original, name, origin, PRIMARY KEY (original, name))"
        )
        copies = [(names[n % len(names)], f"p{n:06}", f"{n:016x}") for n in range(subjects)]
        db.executemany("INSERT INTO copies VALUES (?, ?, ?)", copies)
        changed = {
            "subject": "c.name",
            "id": "c.origin || substr(t.id, 17)",
            "position": "NULL",
        }
        special = {
            "subjects": {"state": "renamed(t.state, c.name, c.origin)"},
            "wordings": {"id": "t.id"},  # a number, which the packed messages refer to
        }
        for table in ("subjects", "journal", "outbox", "wordings", *RECORDS):
            columns = changed | special.get(table, {})
            values = ", ".join(columns.get(c, f"t.{c}") for c in TABLES[table].columns)
            both = f"copies c CROSS JOIN lived.{table} t ON t.subject = c.original"
            if table == "outbox":
                both = "lived.outbox t CROSS JOIN copies c ON c.original = t.subject"
            db.execute(f"INSERT INTO main.{table} SELECT {values} FROM {both}")
        db.commit()


def measure(path: Path, subjects: int) -> Cost:
    page, began = path.with_suffix(".html"), time.perf_counter()
    command = [*HANDRAIL, "report", "--db", str(path), "-o", str(page)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    seconds = time.perf_counter() - began
    if status or f"<h1>{subjects:,} subjects</h1>" not in page.read_text("utf-8"):
        sys.exit("the report failed")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = Cost(subjects, seconds, usage.ru_utime + usage.ru_stime, peak / 1e6)
    print(
        f"{subjects:>6,} subjects: {cost.seconds:.1f} s ({cost.cpu_seconds:.1f} s of CPU), "
        f"{cost.megabytes:.0f} MB; database {path.stat().st_size / 1e6:,.0f} MB, "
        f"page {page.stat().st_size / 1e3:,.0f} kB",
        flush=True,
    )
    return cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--subjects", type=int, default=1000, help="at least 100")
    parser.add_argument("--days", type=int, default=365)
    parser.add_argument("--folder", type=Path, help="for the databases: 0.8 MB a subject-year")
    options = parser.parse_args()
    sizes = (2, options.subjects // 10, options.subjects)  # the first shows the cost of starting
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        folder = Path(name)
        personas = [f"--persona={persona}" for persona in PERSONAS.split()]
        simulate(folder / "lived.db", min(LIVED, sizes[1]), options.days, *personas)
        for size in sizes:
            copy(folder / "lived.db", folder / f"{size}.db", size)
        # A child's peak memory starts at its parent's, so the measuring is done by a fresh process.
        with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
            start, tenth, whole = (
                pool.submit(measure, folder / f"{n}.db", n).result() for n in sizes
            )
    small, large = (
        (cost.cpu_seconds - start.cpu_seconds) / (cost.subjects - start.subjects)
        for cost in (tenth, whole)
    )
    print(f"CPU a subject: {small * 1e3:.1f} ms for the tenth, {large * 1e3:.1f} ms for them all")


if __name__ == "__main__":
    main()
