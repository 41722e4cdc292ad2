"""Reads what follows the word `expect`."""

import re
from collections.abc import Iterator

from handrail.checks.scenarios.conditions import members, read_condition
from handrail.checks.scenarios.lines import Tokens
from handrail.checks.scenarios.steps import Expect, Pattern
from handrail.checks.scenarios.timeline import StoryClock, whole_number
from handrail.checks.scenarios.vocabulary import Vocabulary
from handrail.fsm.errors import InputError


def read_expectation(words: Tokens, known: Vocabulary, timeline: StoryClock) -> Expect:
    overall = words.skip("overall")
    count = _read_count(words)
    patterns = [_read_pattern(words, known, timeline)]
    while words.skip("then"):
        patterns.append(_read_pattern(words, known, timeline))
    save_as = words.word("a name").removeprefix("$") if words.skip("as") else None
    words.finish()

    first = patterns[0]
    of_effects = all(pattern.sort == "effect" for pattern in patterns)
    if len(patterns) > 1 and (count or not of_effects):
        raise InputError("`then` puts effects in order; it takes no count, status or row")
    if overall and not of_effects:
        raise InputError("`overall` is for effects; a status or a row is always as it is now")
    if first.thing == "status" and (count or not first.conditions):
        raise InputError("a status takes fields and no count, as in `expect status mode=director`")
    if first.sort == "named" and count not in (None, (0, 0)):
        hint = f"`expect no {first.thing} NAME` says that it {first.lacking}"
        raise InputError(f"a {first.thing} takes no count; {hint}")
    if save_as is not None:
        if not first.keeps or count != (1, 1):
            raise InputError(
                "`as` keeps the id of one row, the flag of one event or the first item of one "
                "message, as in `expect 1 row … as first`"
            )
        if not re.fullmatch(r"\w+", save_as):
            raise InputError("a name after `as` is made of letters, digits and _")
    return Expect(patterns, *(count or (1, None)), overall, save_as)


def _read_count(words: Tokens) -> tuple[int, int | None] | None:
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


def _read_pattern(words: Tokens, known: Vocabulary, timeline: StoryClock) -> Pattern:
    pattern = known.read_thing(words)
    thing, shapes = pattern.thing, known.shapes
    shape = shapes.get(f"{thing} {pattern.name}") or shapes[thing]
    while words and not words.at_keyword("then", "as"):
        words.skip(",")
        words.skip("and")
        pattern.conditions.append(last := read_condition(words, shape, timeline))
        shape = shapes.get(f"{thing} {last.path[0]}{last.test}{last.value}", shape)
    return pattern


def free_form_names(expect: Expect) -> Iterator[tuple[str, str, bool]]:
    """The names in it that nothing declares, each with where it is and whether it must be there."""
    for condition in (each for pattern in expect.patterns for each in pattern.conditions):
        value, test = condition.value, condition.test
        absent = test == "lacks" or (test in ("=", "!=") and (value is None) == (test == "="))
        present = expect.least > 0 and not absent
        for name in condition.undeclared:
            excluded = test == "!=" and name in members(value)
            yield name, "what Python code emits", present and not excluded
        if not condition.free_form:
            continue
        names = [name for name in condition.path[1:] if not name.isdigit() and name != "count"]
        names += [each for each in members(value) if isinstance(each, str)]
        yield from ((name, "a JSON column", present) for name in names)
