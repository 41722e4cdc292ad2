"""The page's own words."""

from handrail.handlers.reports.words import Words, languages_of, words_of

LANGUAGES = languages_of(__package__)


def words_in(tag: str) -> Words:
    return words_of(__package__, tag)


def face_of(score: float) -> int:
    """The nearest of five faces, which stand for 2, 4, 6, 8 and 10."""
    return 1 + sum(score > limit for limit in (3, 5, 7, 9))
