"""Times the first requests for `/desk` after the service starts.

    python -m benchmarks.desk [SUBJECTS]

The subjects are copies of 25 who were simulated for the two weeks up to today.
"""

import argparse
import tempfile
import time
from pathlib import Path

from benchmarks.report import LIVED, copy, simulate
from benchmarks.service import get, serving

REQUESTS = 5


def seconds_to_load(url: str) -> float:
    began = time.perf_counter()
    page = get(url).decode()
    if "Everyone else" not in page:
        raise SystemExit("the desk did not list anyone")
    return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="?", type=int, default=10_000)
    subjects = parser.parse_args().subjects
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        lived, copies = folder / "lived.db", folder / "copies.db"
        simulate(lived, LIVED, 14, "--until=now")
        copy(lived, copies, subjects)
        with serving(["handrail", "serve", "--db", str(copies)], folder) as url:
            times = [seconds_to_load(f"{url}/desk") for _ in range(REQUESTS)]
    print(f"{subjects:,} subjects:", ", ".join(f"{each:.2f} s" for each in times))


if __name__ == "__main__":
    main()
