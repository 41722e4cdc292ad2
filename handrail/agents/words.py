"""The words of a step, and how much each tells about what the agent is working on."""

import re

from handrail.handlers.profile.agent_rules import AgentRules

_WORD = re.compile(r"\w{3,40}")


def words_in(text: str | None) -> set[str]:
    return set(_WORD.findall(text.lower())) if text else set()


def weigh(words: set[str], rules: AgentRules) -> dict[str, int]:
    return {word: min(len(word), 10) ** 2 for word in words}
