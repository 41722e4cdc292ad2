"""Help lines whose numbers can be called with a tap."""

import re

from markupsafe import Markup, escape

_REACHABLE = re.compile(r"(?P<site>\b[a-z0-9-]+\.(?:com|org)\b)|(?P<number>\b\d(?: ?\d){2,}\b)")


def with_links(resource: str) -> Markup:
    """Only for the profile's own text."""
    parts, place = [], 0
    for found in _REACHABLE.finditer(resource):
        address = f"https://{found[0]}" if found["site"] else f"tel:{found[0].replace(' ', '')}"
        parts.append(escape(resource[place : found.start()]))
        parts.append(Markup('<a href="{}">{}</a>').format(address, found[0]))
        place = found.end()
    return Markup().join([*parts, escape(resource[place:])])
