"""Help lines whose numbers can be called with a tap. No link is better than one to a part."""

import re

from jinja2.utils import urlize
from markupsafe import Markup

# With hyphens it takes seven digits, so that "9-17" stays opening hours.
_DIGITS = r"(?:\+\d+\s)?\(\d+\)\s?\d(?:[\s-]?\d){4,}|\+?\d(?:[\s-]?\d){6,}|\d(?:\s?\d){2,}"
_NUMBER = re.compile(rf"(?<![\w./@=-])({_DIGITS})(?![\w@]|[-.:/]\w)")


def with_links(resource: str) -> Markup:
    """Only for the profile's own text."""
    parts = _NUMBER.split(resource)  # every second one is a number
    return Markup().join(_call(p) if n % 2 else Markup(urlize(p)) for n, p in enumerate(parts))


def _call(number: str) -> Markup:
    return Markup('<a href="tel:{}">{}</a>').format(re.sub(r"\(0\)|[^+\d]", "", number), number)
