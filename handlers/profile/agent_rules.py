"""The sections of a profile that concern agents. default_agents.toml says what each value means."""

import re
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Annotated

from pydantic import Field

from handrail.fsm import fields as f
from handrail.handlers.profile.thresholds import Rules


class IdentityRules(Rules):
    healthy_above: f.Fraction
    warning_from: f.Fraction
    critical_below: f.Fraction
    cooldown_seconds: f.Amount
    trajectory_length: f.AtLeastOne
    rising = (("critical_below", "warning_from", "healthy_above"),)


class PulseAction(Rules):
    description: f.Text
    tools: tuple[f.Name, ...]


class PulseRules(Rules):
    low_entropy: f.Fraction
    high_entropy: f.Fraction
    low_coherence: f.Fraction
    middle_coherence: f.Fraction
    high_coherence: f.Fraction
    actions: dict[str, PulseAction]
    rising = (
        ("low_entropy", "high_entropy"),
        ("low_coherence", "middle_coherence", "high_coherence"),
    )


FULL_WEIGHT = 1000


class CommonWords(Rules):
    weight: f.Fraction
    words: Annotated[str, Field(max_length=1_000_000)]


class AgentRules(Rules):
    recent_steps: Annotated[f.AtLeastOne, Field(ge=2, le=50)]
    remembered_steps: Annotated[f.AtLeastOne, Field(le=1000)]
    new_course_after_steps: f.Count
    critical_below: f.Fraction
    healthy_above: f.Fraction
    loop_repeats: Annotated[f.AtLeastOne, Field(ge=2, le=50)]
    loop_within_steps: Annotated[f.AtLeastOne, Field(ge=2, le=50)]
    polling: tuple[f.Name, ...]
    approvals: tuple[f.Name, ...]
    silent_after_seconds: Annotated[f.Amount, Field(le=100_000_000)]
    common_words: tuple[CommonWords, ...]
    rising = (("critical_below", "healthy_above"),)

    def polls(self, action: str | None) -> bool:
        """Whether a pattern matches the action, or the name of the tool with which it starts."""
        start = (action or "")[:1000].strip()
        tool = re.split(r"[\s({]", start, maxsplit=1)[0]
        return any(fnmatchcase(tool, each) or fnmatchcase(start, each) for each in self.polling)

    @cached_property
    def weights(self) -> dict[str, int]:
        """Any other word has `FULL_WEIGHT`."""
        return {
            word: round(group.weight * FULL_WEIGHT)
            for group in self.common_words
            for word in group.words.lower().split()
        }


class AgentSections(Rules):
    agent: AgentRules
    identity: IdentityRules
    pulse: PulseRules
