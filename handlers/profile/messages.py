"""A profile's messages, and what a profile may not do to them."""

from collections.abc import Iterator, Mapping
from string import Formatter
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from handrail.fsm import fields as f
from handrail.fsm.errors import nearest
from handrail.handlers.profile.thresholds import Rules
from handrail.handlers.vocabulary import Tag

# The gate knows a message only by its tags, so these may be added to one but never taken off.
PROTECTIVE_TAGS = frozenset({"pressure", "reward", "commitment", "personal", "safety"})

Variants = Annotated[
    tuple[Annotated[f.Text, Field(min_length=1)], ...],
    Field(min_length=1),
    BeforeValidator(lambda value: [value] if isinstance(value, str) else value),
]


class Wording(Rules):
    tags: tuple[Tag, ...] = ()
    text: Variants
    gentle: Variants | None = None  # sent in place of a `pressure` text, without that tag
    when: dict[str, Variants] = Field(default_factory=dict)  # for special cases, in either tone

    def variants(self) -> Iterator[str]:
        yield from self.text
        yield from self.gentle or ()
        for special in self.when.values():
            yield from special


def placeholders(variant: str) -> set[str]:
    names = set()
    for _, name, specification, conversion in Formatter().parse(variant):
        if name is not None:
            names.add(name + (":" if specification or conversion else ""))
    return names


def faults_in(wording: Wording, shipped: Mapping[str, Any]) -> Iterator[str]:
    """Each reason why a message cannot stand in for the shipped one with the same key."""
    original = Wording.model_validate(shipped)
    tags, original_tags = set(wording.tags), set(original.tags)
    for dropped in sorted((original_tags & PROTECTIVE_TAGS) - tags):
        yield f"the tag {dropped!r} protects the person and cannot be removed"
    if "safety" in tags and ("safety" not in original_tags or tags != {"safety"}):
        yield "'safety' passes the gate, so it cannot be added or given other tags"
    for case in sorted(wording.when.keys() - original.when.keys()):
        yield f"unknown case when.{case}; {nearest(case, original.when)}"
    known = {"name"}.union(*map(placeholders, original.variants()))
    for variant in wording.variants():
        try:
            used = placeholders(variant)
        except ValueError as error:
            yield str(error)
            continue
        for name in sorted(used - known):
            offered = ", ".join(f"{{{each}}}" for each in sorted(known))
            yield f"unknown placeholder {{{name}}}; this message has: {offered}"
        if "resources" in known - used:
            yield "every variant must give the help resources, as {resources}"
