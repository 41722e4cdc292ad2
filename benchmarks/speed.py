"""Runs the speed benchmarks: `make bench`, or `make bench ARGS="durable --scale 0.2"`."""

import argparse
import os
import platform
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import growth, jobs, rates

PARTS = {
    part.__name__: part
    for part in (
        rates.durable,
        rates.in_memory,
        jobs.jobs,
        growth.old_age,
        growth.crowd,
        growth.long_file,
        growth.cold_start,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=PARTS, help="default: all")
    parser.add_argument("--scale", type=float, default=1.0, help="of the stated sizes")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    if options.part is None:
        print(
            f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}, "
            f"SQLite {sqlite3.sqlite_version}",
            flush=True,
        )
        for name in PARTS:  # each in a process of its own, so that none inherits another's heap
            subprocess.run([sys.executable, "-m", __spec__.name, name, *sys.argv[1:]], check=True)
        return
    print(options.part, flush=True)
    # In the working folder: a temporary one may be in memory, where syncing costs nothing.
    with tempfile.TemporaryDirectory(prefix=".bench-", dir=".") as folder:
        PARTS[options.part](Path(folder).resolve(), options.scale, options.rounds)


if __name__ == "__main__":
    main()
