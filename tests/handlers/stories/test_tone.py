"""A scenario sees one variant of a message. This holds every default variant to its tags."""

import re
import tomllib

import pytest

from handrail.handlers.profile.profile import shipped_text

MESSAGES = tomllib.loads(shipped_text())["messages"]
SOUNDS_LIKE = {
    "pressure": r"\b(must|you should(?! not)|fail(ed|ure)|urgent|immediately|excuses?|disappoint"
    r"|guilt|lazy|your fault|(stop|begin) now|put the tools down|the rule for|stop at the cap)",
    "reward": r"\b(reward|session|earn)",
    "commitment": r"\b(promise|commit\b|pledge|swear)",
    "feelings": r"\bhow (do|are) you\b",
    "personal": r"\{(words|items|evidence)\}",
}


def variants(message):
    """Each text, with the tags that it goes out under."""
    tags = set(message.get("tags", ()))
    either_tone = [text for texts in message.get("when", {}).values() for text in texts]
    yield from ((text, tags) for text in message["text"])
    yield from ((text, tags - {"pressure"}) for text in [*message.get("gentle", ()), *either_tone])


@pytest.mark.parametrize("tag", SOUNDS_LIKE)
def test_wording_that_sounds_like_a_tag_carries_it(tag):
    untagged = [
        (key, text)
        for key, message in MESSAGES.items()
        for text, tags in variants(message)
        if tag not in tags and re.search(SOUNDS_LIKE[tag], text, re.IGNORECASE)
    ]
    assert untagged == []
