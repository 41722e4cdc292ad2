"""Filling in a message's wording, with the person's name or gracefully without it."""

import re
from collections import defaultdict
from collections.abc import Mapping

from handrail.handlers.speaking.lines import plain

_GAP = "\ufffa"
_COMMAS = ",，、،"
_OPENING = re.compile(rf"(^|\n|[.!?…] |[¡¿]){_GAP}(?:[{_COMMAS}:.!]? *)([¡¿]?\w?)")
_ELSEWHERE = re.compile(rf"[{_COMMAS}]? *{_GAP}")


def filled(wording: str, values: Mapping[str, object], name: str) -> str:
    """With no name, "Hello, {name}." is "Hello." and "{name}, rest." is "Rest."."""
    # A placeholder that only another of the message's cases has a value for is left blank.
    known: dict[str, object] = defaultdict(str, values)
    if "{name}" not in wording:
        return wording.format_map(known)
    given = " ".join(plain(str(values.get("name", name))).replace(_GAP, "").split())
    known["name"] = given or _GAP
    text = wording.format_map(known)
    if given:
        return text
    return _ELSEWHERE.sub("", _OPENING.sub(lambda found: found[1] + found[2].upper(), text))
