"""Cuts an entry into pieces that the model can read whole."""

import re
from math import ceil

from handrail.handlers.text.phrases import is_distress_alone, is_explained
from handrail.handlers.text.plain import normalized, without_markup

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|[\r\n]+")
# A very long "word" is cut too, so that no piece holds more than the model can take.
_WORD = re.compile(r"\S{1,40}")
_LETTER = re.compile("[a-z]")
_CLAUSE_END = re.compile(r"(?<=[.!?,;\n])|(?<!nothing)(?= (?:and|but) )")
_CLAUSE_WORDS = 14
_SENTENCE_WORDS = 30
_PASSAGE_WORDS = 100


def without_explained(text: str) -> str:
    """The entry without its markup, or the denials and idioms that embed like the real thing."""
    clauses = _CLAUSE_END.split(without_markup(text))
    kept = [each for each in clauses if not (_is_short(each) and is_explained(each))]
    # Hopelessness embeds like risk too. With nothing else beside it, the phrases have read it all.
    if all(_is_short(each) and is_distress_alone(each) for each in kept if each.strip(" .!?\n")):
        return ""
    return "".join(kept)


def sentences(text: str) -> list[str]:
    """Each distinct sentence. One that runs on is cut into windows that overlap by half."""
    found = (
        window
        for sentence in _SENTENCE_END.split(_tidy(text))
        for window in _windows(sentence, _SENTENCE_WORDS, overlap=0.5)
    )
    return list(dict.fromkeys(found))


def passages(text: str) -> list[str]:
    """The entry in as few stretches as will fit, for what shows only across sentences."""
    return list(dict.fromkeys(_windows(_tidy(text), _PASSAGE_WORDS, overlap=0.2)))


def _is_short(clause: str) -> bool:
    """A long clause may well say something else too."""
    return len(clause.split()) <= _CLAUSE_WORDS


def _tidy(text: str) -> str:
    text = text.encode(errors="replace").decode()  # the tokenizer refuses lone surrogates
    return normalized("NFKC", text).lower().replace("’", "'").replace("‘", "'")


def _windows(text: str, size: int, overlap: float) -> list[str]:
    words = _WORD.findall(text)
    spare = max(0, len(words) - size)
    steps = ceil(spare / (size * (1 - overlap)))
    starts = [spare * step // max(steps, 1) for step in range(steps + 1)]
    windows = (" ".join(words[start : start + size]) for start in starts)
    return [window for window in windows if _LETTER.search(window)]
