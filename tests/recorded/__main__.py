"""`python -m tests.recorded FOLDER` writes one file for each run, to compare with `diff -r`."""

import sys
from pathlib import Path

import handrail
from tests.recorded.lines import write
from tests.recorded.runs import GROUPS

if len(sys.argv) != 2 or sys.argv[1].startswith("-"):
    sys.exit("usage: python -m tests.recorded FOLDER")
folder = Path(sys.argv[1])
if folder.exists() and any(folder.iterdir()):
    sys.exit(f"{folder} is not empty")
for group, record in GROUPS.items():
    write(folder / group, record())
print(f"Recorded {Path(handrail.__file__).parent} in {folder}")
