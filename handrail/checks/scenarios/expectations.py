"""Reads what follows the word `expect`."""

import re
from collections.abc import Iterator, Mapping

from handrail.checks.scenarios.conditions import Condition, Shape, read_condition
from handrail.checks.scenarios.lines import Words
from handrail.checks.scenarios.shapes import COLUMNS
from handrail.checks.scenarios.steps import KEPT, NAMED, Expect, Pattern
from handrail.checks.scenarios.timeline import Timeline, whole_number
from handrail.fsm.errors import InputError
from handrail.handlers.model.effects import EFFECT_KINDS

Shapes = Mapping[str, Shape]

_CHANNELS = ("reply", "notification")
_SINGULAR = {
    **{f"{name}s": name for name in (*EFFECT_KINDS, "notification", "row")},
    **{name: name for name in ("status", *NAMED, "promises", *EFFECT_KINDS, *_CHANNELS, "row")},
    "replies": "reply",
}


def read_expectation(words: Words, shapes: Shapes, timeline: Timeline) -> Expect:
    overall = words.skip("overall")
    count = _read_count(words)
    patterns = [_read_pattern(words, shapes, timeline)]
    while words.skip("then"):
        patterns.append(_read_pattern(words, shapes, timeline))
    save_as = words.word("a name").removeprefix("$") if words.skip("as") else None
    words.finish()

    first = patterns[0]
    of_effects = all(pattern.thing in EFFECT_KINDS for pattern in patterns)
    if len(patterns) > 1 and (count or not of_effects):
        raise InputError("`then` puts effects in order; it takes no count, status or row")
    if overall and not of_effects:
        raise InputError("`overall` is for effects; a status or a row is always as it is now")
    if first.thing == "status" and (count or not first.conditions):
        raise InputError("a status takes fields and no count, as in `expect status mode=director`")
    if first.thing == "machine" and count not in (None, (0, 0)):
        raise InputError("a machine takes no count; `expect no machine NAME` says it has not begun")
    if first.thing == "habit" and count not in (None, (0, 0)):
        raise InputError("a habit takes no count; `expect no habit NAME` says it is archived")
    if save_as is not None:
        if first.thing not in (*COLUMNS, *KEPT) or count != (1, 1):
            raise InputError(
                "`as` keeps the id of one row, the flag of one event or the first item of one "
                "message, as in `expect 1 row … as first`"
            )
        if not re.fullmatch(r"\w+", save_as):
            raise InputError("a name after `as` is made of letters, digits and _")
    return Expect(patterns, *(count or (1, None)), overall, save_as)


def _read_count(words: Words) -> tuple[int, int | None] | None:
    if words.skip("no"):
        return 0, 0
    if words.skip("at", "most"):
        return 0, whole_number(words)
    if words.skip("at", "least"):
        if least := whole_number(words):
            return least, None
        raise InputError("`at least 0` can never fail")
    if words.peek()[:1].isdigit():
        return (exactly := whole_number(words)), exactly
    return None


def _read_pattern(words: Words, shapes: Shapes, timeline: Timeline) -> Pattern:
    thing = _SINGULAR[words.one_of(_SINGULAR, "thing to expect")]
    conditions, name = [], ""
    if thing in _CHANNELS:
        thing, conditions = "message", [Condition(("channel",), "=", thing, False)]
    elif thing == "row":
        words.skip("in")
        thing = words.one_of(COLUMNS, "table")
    elif thing == "promises":
        raise InputError("promises have one form: `expect promises kept`")
    elif thing == "machine":
        if not (own := shapes["status"].fields["machines"].fields):
            raise InputError("the scenario has no machine; add a `machine` line, or --machine")
        name = words.one_of(own, "machine")
    elif thing == "habit":
        if not (habits := shapes["habit"].fields["habit"].names):
            raise InputError("no habit has been set; send `habit_set` first")
        name = words.one_of(habits, "habit")
    shape = shapes[f"machine {name}" if thing == "machine" else thing]
    while words and not words.at_keyword("then", "as"):
        words.skip(",")
        words.skip("and")
        conditions.append(last := read_condition(words, shape, timeline))
        shape = shapes.get(f"{thing} {last.path[0]}{last.test}{last.value}", shape)
    return Pattern(thing, conditions, name)


def free_form_names(expect: Expect) -> Iterator[tuple[str, str, bool]]:
    """The names in it that nothing declares, each with where it is and whether it must be there."""
    for condition in (each for pattern in expect.patterns for each in pattern.conditions):
        value, test = condition.value, condition.test
        absent = test == "lacks" or (test in ("=", "!=") and (value is None) == (test == "="))
        present = expect.least > 0 and not absent
        for name in condition.undeclared:
            excluded = test == "!=" and name in _members(value)
            yield name, "what Python code emits", present and not excluded
        if not condition.free_form:
            continue
        names = [name for name in condition.path[1:] if not name.isdigit() and name != "count"]
        names += [each for each in _members(value) if isinstance(each, str)]
        yield from ((name, "a JSON column", present) for name in names)


def _members(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]
