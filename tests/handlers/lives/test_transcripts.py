"""Whole lives, with every word that is said. Any message more or less fails the test.

A `.life` file has a day to a line, and its `.txt` file is what comes of it. After a change, run with
HANDRAIL_REWRITE=1, and read what changed as that person would.
"""

import os
from pathlib import Path

import pytest

from tests.handlers.lives.transcript import transcript_of

LIVES = sorted(Path(__file__).parent.glob("*.life"))


@pytest.mark.parametrize("life", LIVES, ids=lambda path: path.stem)
async def test_every_word_is_as_it_was_read(life):
    transcript, kept = await transcript_of(life.read_text("utf-8")), life.with_suffix(".txt")
    if os.environ.get("HANDRAIL_REWRITE"):
        kept.write_text(transcript, "utf-8")
    assert transcript == kept.read_text("utf-8")
