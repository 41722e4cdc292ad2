"""Takes the markup out of an entry, in time proportional to its length."""

import html
import re

# Bounded, because `html.unescape` raises on a number with thousands of digits.
_ENTITY = re.compile(r"&(?:amp;){0,3}(#\d{1,7};|#[xX][\da-fA-F]{1,6};|[A-Za-z]\w{1,30};|nbsp)")
_BREAKS = "br|p|div|li|ul|ol|h[1-6]|hr|tr|td|th|table|blockquote|pre"
_INLINE = "a|b|i|u|s|em|strong|span|font|strike|del|ins|mark|sub|sup|small|big|code|img|wbr"
# An attribute needs a value, so "<I want to die>" is words and no <i> tag.
_TAG = re.compile(
    rf"""</?(?:({_BREAKS})|{_INLINE})(?>(?:\s++[\w-]++=(?:"[^"<>]*+"|'[^'<>]*+'|[^\s<>]++))*)\s*+/?>"""
    r"|\[/?[bius]\]",
    re.IGNORECASE,
)


def without_markup(text: str) -> str:
    """Entities are decoded, inline tags go, and any other tag becomes a line break."""
    text = _ENTITY.sub(lambda entity: html.unescape(f"&{entity[1]}"), text)
    return _TAG.sub(lambda tag: "\n" if tag[1] else "", text)
