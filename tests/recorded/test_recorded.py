"""Every effect of many runs is as it was recorded, so that no change of behaviour goes unseen."""

import os
from pathlib import Path

import pytest

from tests.recorded.lines import read_summaries, summary_of
from tests.recorded.runs import GROUPS

DIGESTS = Path(__file__).with_name("digests.txt")  # a run's name, number of effects and digest
REWRITE = os.environ.get("HANDRAIL_REWRITE") == "1"
ADVICE = """
To see the difference, run `python -m tests.recorded NEW` here and `python -m tests.recorded OLD`
in a checkout from before the change, then `diff -r OLD NEW`.
If it is meant, as when a scenario is added or edited, run
`HANDRAIL_REWRITE=1 pytest tests/recorded` (without -n) and commit digests.txt."""


@pytest.mark.parametrize("group", GROUPS)
def test_behaviour_is_as_recorded(group):
    found = {f"{group}/{name}": summary_of(lines) for name, lines in GROUPS[group]().items()}
    stored = read_summaries(DIGESTS)
    recorded = {name: stored.pop(name) for name in list(stored) if name.startswith(f"{group}/")}
    if REWRITE:
        lines = [f"{name} {summary}\n" for name, summary in sorted((stored | found).items())]
        DIGESTS.write_bytes("".join(lines).encode())
        return
    differences = [
        f"{name}: was {recorded.get(name, 'absent')}, is {found.get(name, 'absent')}"
        for name in sorted(recorded | found)
        if recorded.get(name) != found.get(name)
    ]
    if differences:
        heading = f"Runs that differ: {len(differences)}"
        pytest.fail("\n".join([heading, *differences[:20], ADVICE]), pytrace=False)
