"""Short profiles that `handrail profile` gives a host to start from."""

import json
from typing import Any

from handrail.handlers.profile import translation
from handrail.handlers.profile.profile import Profile, default_profile

EMPTY = """\
# Leaves out the shipped tasks, all but the mood log, and takes them out of the ramps.
default_catalogue = false

[catalogue]
# scales = { title = "play one scale", domain = "piano", minutes = 2 }

[tasks]
minimum = ["mood_log"] # all that is offered on a very low day
"""


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{form} = {_toml(text)}" for form, text in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)


def for_language(tag: str) -> str:
    """The shipped translation, or else every English text, commented out until it is translated."""
    if tag in translation.SHIPPED_LANGUAGES:
        return translation.shipped_translation(tag)
    Profile.load({"languages": {tag: {}}})
    lines = [
        f"# {translation.written(place)} = {_toml(text)}"
        for place, text in translation.texts_of(default_profile()).items()
        if place not in translation.FROM_BABEL
    ]
    advice = '# Translate each line, and take its "#" away. Leave the {placeholders} as they are.'
    return "\n".join([advice, f"[languages.{tag}]", *lines, ""])
