"""Damaged scenarios give a result or an `InputError` with a place, and nothing else."""

import os
import random
import re
from pathlib import Path

from handrail.fsm.errors import InputError
from tests.checks.playing import parse_scenarios, run_scenario

FILES = sorted((Path(__file__).parents[2] / "handlers" / "stories").rglob("*.scenario"))
STORIES = [
    story
    for path in FILES
    for story in re.split(r"(?m)^(?=scenario )", path.read_text("utf-8"))[1:]
    if not re.search(r"repeat \d\d|weeks", story)
]
PIECES = re.compile(r"\s+|[\w$]+|.")
WORDS = sorted({piece for story in STORIES for piece in PIECES.findall(story)})
ODD = [
    *(
        "\x00",
        "\ud800",
        "\n",
        "\n  ",
        "\r",
        "\x0c",
        "\u2028",
        '"',
        "“",
        "\\",
        "[",
        "[[[",
        "]",
        "[]",
    ),
    *("$", "$n", "$private", "#", "!", "..", "*", "²", "٣", "İ", "nan", "1e999", "-1", "0", "none"),
    *("9" * 7, "9" * 5000, "0000-00-00", "9999-12-31", "1970-01-01", "2100-12-31", "24:00", "{"),
]


def damaged(rng):
    pieces = PIECES.findall(rng.choice(STORIES))
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = rng.randrange(len(pieces))
        new = rng.choice(rng.choice((WORDS, ODD, pieces)))
        pieces[at] = rng.choice(("", new, new, f"{pieces[at]} {new} ", pieces[at] + new))
    return "".join(pieces)


async def fuzz(seed, rounds, run_every):
    rng, read = random.Random(seed), 0
    for _ in range(rounds):
        text = damaged(rng)
        try:
            scenarios = parse_scenarios(text, "story")
        except InputError as error:
            assert re.match(r"story(:\d+)?: ", str(error)), text
            assert len(str(error)) < 400, text
            continue
        read += 1
        if read % run_every == 0:
            await run_scenario(scenarios[0])
    return read


async def test_damaged_scenarios_are_read_or_refused():
    rounds = int(os.environ.get("HANDRAIL_FUZZ_ROUNDS", "800"))
    assert rounds / 16 < await fuzz(seed=0, rounds=rounds, run_every=8) < rounds * 15 / 16
