"""Counts a person's own terms in what they wrote."""

import re
from collections.abc import Sequence

from handrail.handlers.text.plain import without_markup
from handrail.reading.accents import normalized

_QUOTES = str.maketrans(dict.fromkeys("‘’‚‛ʼ`´′", "'") | dict.fromkeys("“”„‟«»″", '"'))


def count_terms(text: str, terms: Sequence[str]) -> int:
    """How often any term occurs as whole words, whatever the case or style of quote.

    Terms are literal text. Where two overlap, the place counts once.
    """
    wanted = sorted({_fold(term) for term in terms} - {""}, key=len, reverse=True)
    if not wanted:
        return 0
    either = "|".join(map(re.escape, wanted))
    return len(re.findall(rf"(?<!\w)(?:{either})(?!\w)", _fold(without_markup(text))))


def _fold(text: str) -> str:
    return " ".join(normalized("NFKC", text.translate(_QUOTES)).casefold().split())
