"""Time and memory of `handrail simulate`. Linux only, as it reads /proc.

python benchmarks/simulation.py [SUBJECTS]
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from pathlib import Path

DAYS, CORES = 365, 2


def peak_megabytes(pid: int) -> dict[int, float]:
    """The highest resident size so far of a process and of each of its descendants."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        peaks = {pid: int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6}
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in children.read_text().split():
                peaks |= peak_megabytes(int(child))
    except (OSError, IndexError):  # it has just ended
        return {}
    return peaks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("subjects", nargs="?", type=int, default=1000)
    subjects = parser.parse_args().subjects
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:CORES])
    options = f"--subjects {subjects} --days {DAYS} --workers {CORES} --summary -".split()
    peaks: dict[int, float] = {}
    started = time.perf_counter()
    command = [sys.executable, "-m", "handrail", "simulate", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while process.poll() is None:
            peaks |= peak_megabytes(process.pid)
            time.sleep(0.1)
        seconds = time.perf_counter() - started
        output, _ = process.communicate()
    if process.returncode:
        return process.returncode
    if subjects > 1 and len(peaks) <= CORES:
        sys.exit("the workers' memory could not be read from /proc")
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu, megabytes = usage.ru_utime + usage.ru_stime, sum(peaks.values())
    days = json.loads(output)["summary"]["days"]
    print(f"{subjects:,} subjects, {days:,.0f} subject-days, {CORES} workers")
    print(f"time    {seconds:.1f} s; CPU {cpu:.1f} s, or {1e6 * cpu / days:.0f} µs a subject-day")
    print(f"memory  {megabytes:.0f} MB: the peaks of {len(peaks)} processes, added up")
    return 0


if __name__ == "__main__":
    sys.exit(main())
