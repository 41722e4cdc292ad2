"""The page's own words."""

from datetime import time

from babel import Locale, UnknownLocaleError
from babel.dates import format_time

from handrail.handlers.profile.language import PageWords, languages_of, words_of

LANGUAGES = languages_of(__package__)
FACES = (2, 4, 6, 8, 10)


def words_in(tag: str) -> PageWords:
    return words_of(__package__, tag)


def face_of(score: float) -> int:
    """The nearest of the five faces. Halves go up, so Daylio's 1, 3, 5, 8 and 10 get one each."""
    return 1 + sum(score >= limit for limit in (3, 5, 7, 9))


def clock_in(words: PageWords, country: str, clock_time: str) -> str:
    """With 12 hours or 24, as the country has it."""
    try:
        custom = Locale.parse(f"und_{country}") if country else words.locale
    except (UnknownLocaleError, ValueError):
        custom = words.locale
    pattern = "HH:mm" if "H" in custom.time_formats["short"].pattern else "h:mm\xa0a"
    return format_time(time.fromisoformat(clock_time), pattern, locale=words.locale)
