"""What can be wrong with a host's profile. Each function finds all of its kind."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date
from functools import cache
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from handrail.fsm import fields as f
from handrail.fsm.errors import Mistakes, ProfileError, brief, escaped, nearest
from handrail.handlers.profile.messages import Variants, Wording, faults_in, placeholders
from handrail.handlers.profile.translation import PAGES, Place, Texts, flattened, written
from handrail.handlers.profile.words import Form, date_in, locale_of
from handrail.handlers.vocabulary import MOOD_LOG

_OWN_NAMES = ("catalogue", "help_by_country", "trials", "languages", "domains")
_SENT_UNDER_RISK = ('messages."deletion.reminder"', 'messages."habit.reminder"')
_TAG = r"[a-z]{2,3}(-[A-Z][a-z]{3})?(-[A-Z]{2}|-[0-9]{3})?"
_Words = Annotated[f.Text, Field(min_length=1)]


def refusal(origin: str, mistakes: list[str]) -> ProfileError:
    lines = list(dict.fromkeys(mistakes))
    if len(lines) > Mistakes.MOST_LISTED:
        lines[Mistakes.MOST_LISTED :] = ["there are more; mend these first"]
    return ProfileError("\n".join(f"{origin}: {escaped(line)}" for line in lines))


def known_only(
    changes: Mapping[str, Any], known: Mapping[str, Any], found: list[str], path: str = ""
) -> dict[str, Any]:
    """The changes without their unknown names, which are added to `found`."""
    kept = {}
    for key, value in changes.items():
        if key not in known:
            found.append(f"{path}{str(key)[:60]}: unknown name; {nearest(key, known)}")
            continue
        own_names = key in _OWN_NAMES or path == "messages."
        if isinstance(value, Mapping) and isinstance(known[key], Mapping) and not own_names:
            value = known_only(value, known[key], found, f"{path}{key}.")
        kept[key] = value
    return kept


def in_values(invalid: ValidationError, *within: str) -> Iterator[str]:
    for error in invalid.errors():
        if error["type"] == "too_short" and error["input"]:
            continue  # only because its items were refused
        where = ".".join((*within, *(str(part)[:60] for part in error["loc"])))
        cause = "unknown name" if error["type"] == "extra_forbidden" else f.cause_of(error)
        yield ": ".join(filter(None, (where, cause)))


def in_tasks(whole: Mapping[str, Any]) -> list[str]:
    with suppress(TypeError, AttributeError):  # a wrong shape is listed among the values
        needed = {MOOD_LOG: "the check-in"}
        for where, tasks in (
            ("tasks.minimum", whole["tasks"].get("minimum")),
            *((f"ramps.{n}", d.get("tasks")) for n, days in whole["ramps"].items() for d in days),
        ):
            needed |= dict.fromkeys(tasks if isinstance(tasks, list | tuple) else (), where)
        return [
            f"{where} needs {brief(task)}, which the catalogue lacks"
            for task, where in needed.items()
            if task not in whole["catalogue"].keys()  # noqa: SIM118
        ]
    return []


def in_message(place: str, raw: object, shipped: Mapping[str, Any]) -> list[str]:
    try:
        wording = Wording.model_validate(raw)
    except ValidationError:
        return []  # listed among the values
    faults = list(faults_in(wording, shipped))
    if place in _SENT_UNDER_RISK:
        tags = sorted({"pressure", "reward"} & {*wording.tags})
        faults += [f"it is sent even to someone at risk, so it cannot be {tag!r}" for tag in tags]
    return [f"{place}: {fault}" for fault in faults]


def _templates(value: object) -> list[str]:
    texts = value.values() if isinstance(value, Mapping) else [value]
    return [text for text in texts if isinstance(text, str)]


def in_label(place: str, value: object, shipped: object, is_filled: bool = False) -> Iterator[str]:
    """A label that is filled in, such as "Done: {task}", may use only what it is filled with."""
    known = set().union(*map(placeholders, _templates(shipped)))
    for template in _templates(value) if known or is_filled else ():
        try:
            for name in sorted(placeholders(template) - known):
                offered = ", ".join(f"{{{each}}}" for each in sorted(known))
                yield f"{place}: unknown placeholder {{{name}}}; this has: {offered or 'none'}"
        except ValueError as error:
            yield f"{place}: {error}"


@cache
def _adapter(kind: str) -> TypeAdapter[Any]:
    lines = Annotated[tuple[_Words, ...], Field(min_length=1)]
    kinds: dict[str, Any] = {
        "messages": Variants,
        "ramps": tuple[f.Text, ...],
        "help_resources": lines,
        "help_by_country": lines,
        "counts": dict[Form, f.Name],
        "forms": dict[Form, _Words],
    }
    return TypeAdapter(kinds.get(kind, _Words))


def on_a_page(at: str, place: Place, value: Any, shipped: object) -> Iterator[str]:
    """Its template expects a text, a list or a plural like the shipped one."""
    kind = "help_resources" if isinstance(shipped, list) else "forms"
    try:
        _adapter("text" if isinstance(shipped, str) else kind).validate_python(value)
    except ValidationError as invalid:
        yield from in_values(invalid, at)
        return
    if isinstance(shipped, list) and len(value) != len(shipped):
        yield f"{at}: give {len(shipped)} texts"
    elif isinstance(shipped, dict) and "other" not in value:
        yield f"{at}.other: is required"
    elif place[2] == "dates" and "{" not in str(shipped):
        try:
            date_in(date(2025, 3, 1), value, "en")
        except (AttributeError, LookupError, TypeError, ValueError):
            yield f'{at}: is not a pattern for a date, such as "{shipped}"'
    yield from in_label(at, value, shipped, is_filled=True)


def in_languages(
    languages: Mapping[str, Any], english: Texts, default: Texts, messages: Mapping[str, Any]
) -> Iterator[str]:
    """`default` has the shipped labels, and `messages` the shipped and the machines' wording."""
    for tag, table in languages.items():
        where = f"languages.{str(tag)[:60]}"
        if not re.fullmatch(_TAG, str(tag)):
            yield f'{where}: a language is written like "fr", "pt-BR" or "zh-Hant"'
        elif tag.partition("-")[0] == "en":
            yield f"{where}: English is the rest of the profile; change it there"
        elif isinstance(table, Mapping):
            given = dict(flattened(table))
            try:
                base = dict(flattened(languages.get(tag.partition("-")[0], {})))
                locale_of(str((base | given).get(("words", "locale"), tag)))
            except ValueError as error:
                yield f"{where}: {error}; name a close one as words.locale"
            for place, value in given.items():
                at = f"{where}.{written(place)}"
                yield from _in_text(at, place, value, default | english, default, messages)


def _in_text(
    at: str, place: Place, value: Any, english: Texts, default: Texts, messages: Mapping[str, Any]
) -> Iterator[str]:
    if place[0] == "messages" and place[-1] == "tags":
        yield f"{at}: a translation has the tags of the English message"
        return
    if place not in english:
        yield f"{at}: unknown name; {nearest(written(place), map(written, english))}"
        return
    if place[:2] in PAGES and place in default:
        yield from on_a_page(at, place, value, default[place])
        return
    is_count = place[:2] == ("words", "counts")
    try:
        _adapter("counts" if is_count else place[0]).validate_python(value)
    except ValidationError as invalid:
        yield from in_values(invalid, at)
        return
    if place[0] == "messages":
        shipped = messages[place[1]]
        yield from in_message(at, {"tags": shipped.get("tags", ()), "text": value}, shipped)
    elif place[0] == "ramps" and len(value) != len(english[place]):
        yield f"{at}: give one note for each of its {len(english[place])} days"
    elif is_count and "other" not in value:
        yield f"{at}.other: is required"
    elif place[0] != "catalogue":
        yield from in_label(at, value, default.get(place))
