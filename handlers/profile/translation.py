"""A profile in another language: the same profile, with other words in the same places."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Any, get_args

from pydantic import BaseModel

from handrail.handlers.profile.words import UNITS, Form

if TYPE_CHECKING:
    from handrail.handlers.profile.profile import Profile

SHIPPED_LANGUAGES = ("es",)
# Stands where a translation has nothing. No text from a profile or a signal can hold it.
LACKING = "\0"

Place = tuple[str, ...]
Texts = dict[Place, Any]  # a text, a tuple of texts, or the plural forms of one

PAGES = (("words", "page"), ("words", "report"))
# What Babel supplies, unless the translation has its own.
FROM_BABEL: Texts = {
    ("words", "locale"): "",
    ("words", "between_tasks"): "",
    ("words", "between_items"): "",
    **{("words", "counts", unit): {} for unit in UNITS},
}
_LABELS = (
    "help_resources",
    "help_by_country",
    "risk.plan_label",
    "risk.when_staffed",
    "risk.when_unstaffed",
    "actions",
    "kit.dated",
    "kit.entry",
    "kit.streak_words",
    "kit.labels",
    "voice_avoidance.unlisted_task",
    "words",
)


def written(place: Place) -> str:
    """A place as TOML writes it."""
    return ".".join(p if re.fullmatch(r"[\w-]+", p, re.ASCII) else f'"{p[:60]}"' for p in place)


def _is_plural(place: Place, table: Mapping[Any, Any]) -> bool:
    """The forms of a plural are one text."""
    on_a_page = place[:-2] in PAGES and table.keys() <= {*get_args(Form)}
    return on_a_page or place[:-1] == ("words", "counts")


def flattened(value: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    if isinstance(value, BaseModel):
        value = {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, Mapping) and not _is_plural(place, value) and len(place) < 5:
        for name, inner in value.items():
            yield from flattened(inner, (*place, str(name)))
    elif isinstance(value, str) and place[:1] == ("messages",):
        yield place, (value,)
    elif value is not None:
        yield place, tuple(value) if isinstance(value, list) and place[:2] not in PAGES else value


def labels_of(profile: "Profile") -> Texts:
    found: Texts = {}
    for label in _LABELS:
        place, value = tuple(label.split(".")), profile
        for name in place:
            value = getattr(value, name)
        found.update(flattened(value, place))
    return found


def texts_of(profile: "Profile") -> Texts:
    """Every word of a profile that a person can read, by its place."""
    found = labels_of(profile)
    for name, task in profile.catalogue.items():
        found["catalogue", name, "title"] = task.title
        found.setdefault(("words", "domains", task.domain), task.domain)
    for name, days in profile.ramps.items():
        if any(day.note for day in days):
            found["ramps", name] = tuple(day.note for day in days)
    messages = flattened(profile.messages, ("messages",))
    return found | {place: texts for place, texts in messages if place[-1] != "tags"}


def read_shipped(names: Iterable[str]) -> str:
    """These files of the coach's, as one TOML document."""
    return "\n".join((files("handrail.handlers") / name).read_text("utf-8") for name in names)


def shipped_translation(language: str) -> str:
    return read_shipped(f"{each}/{language}.toml" for each in ("profile", "pages/me", "reports"))


@cache
def _shipped(language: str) -> Texts:
    return dict(flattened(tomllib.loads(shipped_translation(language))["languages"][language]))


def translation_of(profile: "Profile", default: "Profile", tag: str) -> Texts:
    """For "es-MX": the shipped "es", under the host's "es", under the host's "es-MX"."""
    parts, found = tag.split("-"), {}
    if parts[0] in SHIPPED_LANGUAGES:
        # Where the host has changed the English, such as a help line, ours is out of date.
        now, before = texts_of(profile), texts_of(default)
        found = {p: text for p, text in _shipped(parts[0]).items() if now.get(p) == before.get(p)}
    for length in range(1, len(parts) + 1):
        found.update(flattened(profile.languages.get("-".join(parts[:length]), {})))
    return found


def lacking_in(profile: "Profile", translation: Texts) -> list[Place]:
    return [p for p in texts_of(profile) if p not in translation and p not in FROM_BABEL]


def translated(profile: "Profile", translation: Texts, tag: str) -> "Profile":
    """A page has the English text in each gap. Anything else has `LACKING`."""
    texts, given = texts_of(profile), FROM_BABEL | {("words", "locale"): tag} | translation
    for place, english in texts.items():
        text: Any = given.get(place, english if place[:2] in PAGES else _gap(english))
        if place[0] == "ramps":
            days = zip(profile.ramps[place[1]], text, strict=True)
            text = tuple(day.model_copy(update={"note": note or LACKING}) for day, note in days)
        texts[place] = text
    in_language: Profile = _with(profile, texts)
    return in_language


def _gap(english: Any) -> Any:
    if isinstance(english, tuple):
        return (LACKING,) * len(english)
    return dict.fromkeys(english, LACKING) if isinstance(english, dict) else LACKING


def _with(base: Any, texts: Texts) -> Any:
    if () in texts:
        return texts[()]
    inside: dict[str, Texts] = defaultdict(dict)
    for place, text in texts.items():
        inside[place[0]][place[1:]] = text
    if isinstance(base, BaseModel):
        return base.model_copy(update={k: _with(getattr(base, k), v) for k, v in inside.items()})
    return base | {name: _with(base.get(name), inner) for name, inner in inside.items()}
