"""Whether an expectation is met, and what to show beside it when it is not."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from handrail.checks.scenarios.conditions import value_at
from handrail.checks.scenarios.lines import as_word
from handrail.checks.scenarios.steps import Expect, Pattern
from handrail.fsm.calendar import zone

Record = dict[str, Any]

MOST_SHOWN = 6
MOST_CHARACTERS_SHOWN = 400
# What tells one effect from another of its kind, shown whether or not it was asked about.
_TELLING = ("machine", "source", "target", "event", "failure_mode", "protocol", "phase", "channel")
_TELLING_LAST = ("keys", "rule", "allowed", "action")


def matches(pattern: Pattern, records: Sequence[Record], saved: Mapping[str, str]) -> list[Record]:
    return [record for record in records if _misses(pattern, record, saved) == 0]


def _misses(pattern: Pattern, record: Record, saved: Mapping[str, str]) -> int | None:
    """How many conditions fail; None for an effect of another kind."""
    if pattern.sort == "effect" and record["kind"] != pattern.thing:
        return None
    return sum(not condition.holds(record, saved) for condition in pattern.conditions)


def shortfall(
    expect: Expect, records: Sequence[Record], saved: Mapping[str, str], timezone: str
) -> list[str]:
    """Nothing if the expectation is met; else what was found, a line for each thing."""
    first = expect.patterns[0]
    if first.sort in ("status", "named") and not records:
        return [f"{first.name} {first.lacking}"] if expect.least else []
    if first.sort == "named" and not expect.least:
        shown: list[tuple[str, ...]] = [("state" if first.thing == "machine" else first.thing,)]
        shown += [each.path for each in first.conditions]
        return [_fields(each, shown, timezone) for each in matches(first, records, saved)]
    if first.sort in ("status", "named"):
        wrong = [each.path for each in first.conditions if not each.holds(records[0], saved)]
        return [_fields(records[0], wrong, timezone)] if wrong else []
    if len(expect.patterns) > 1:
        return _out_of_order(expect.patterns, records, saved, timezone)
    found = matches(first, records, saved)
    if expect.most is not None and len(found) > expect.most:
        return [f"{len(found)} matched:", *_listing(first, found, timezone)]
    if len(found) < expect.least:
        return _too_few(f"{len(found) or 'none'} matched", first, records, saved, timezone)
    return []


def _out_of_order(
    patterns: list[Pattern], records: Sequence[Record], saved: Mapping[str, str], timezone: str
) -> list[str]:
    rest = iter(records)
    for number, pattern in enumerate(patterns, 1):
        if not any(_misses(pattern, record, saved) == 0 for record in rest):
            if early := matches(pattern, records, saved):
                opening = f"part {number} matched only before part {number - 1}:"
                return [opening, *_listing(pattern, early, timezone)]
            return _too_few(f"part {number} did not match", pattern, records, saved, timezone)
    return []


def _too_few(
    opening: str,
    pattern: Pattern,
    records: Sequence[Record],
    saved: Mapping[str, str],
    timezone: str,
) -> list[str]:
    scored = [(_misses(pattern, record, saved), record) for record in records]
    alike = [(misses, record) for misses, record in scored if misses is not None]
    if not alike:
        what = f"{pattern.thing} effect" if pattern.sort == "effect" else "row"
        return [f"{opening}: there was no {what} at all"]
    closest = [record for _, record in sorted(alike, key=lambda pair: pair[0])]
    return [f"{opening}; the closest:", *_listing(pattern, closest, timezone)]


def _listing(pattern: Pattern, records: Sequence[Record], timezone: str) -> list[str]:
    asked = [condition.path for condition in pattern.conditions]
    lines = []
    for record in records[:MOST_SHOWN]:
        if pattern.sort == "effect":
            telling = [(name,) for name in (*_TELLING, *_TELLING_LAST) if name in record]
            lines.append(_fields(record, [("at",), *telling, *asked], timezone))
        else:
            lines.append(_fields(record, asked or [(name,) for name in record], timezone))
    more = len(records) - MOST_SHOWN
    return [f"  {line}" for line in lines] + [f"  and {more} more"] * (more > 0)


def in_words(values: Mapping[str, Any], timezone: str) -> str:
    return _fields(dict(values), [(name,) for name in values], timezone)


def _fields(record: Record, paths: Sequence[tuple[str, ...]], timezone: str) -> str:
    return " ".join(
        f"{'.'.join(path)}={_written(value_at(record, path), timezone)[:MOST_CHARACTERS_SHOWN]}"
        for path in dict.fromkeys(paths)
    )


def _written(value: Any, timezone: str) -> str:
    """A value as a scenario would write it."""
    match value:
        case None | bool():
            return str(value).lower()
        case datetime():
            local = value.astimezone(zone(timezone))
            return f'"{local:%Y-%m-%d %H:%M:%S}"' if local.second else f'"{local:%Y-%m-%d %H:%M}"'
        case float():
            return f"{value:.12g}"
        case list() | tuple():
            return f"[{', '.join(_written(each, timezone) for each in value)}]"
        case dict():
            pairs = (f"{name}={_written(each, timezone)}" for name, each in value.items())
            return f"{{{', '.join(pairs)}}}"
    return as_word(str(value))
