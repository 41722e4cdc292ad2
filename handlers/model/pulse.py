"""The pulse: what an agent should do next, given its entropy and coherence."""

from enum import EnumType, StrEnum
from typing import Any

from handrail.handlers.profile.agent_rules import PulseRules
from handrail.handlers.profile.profile import default_profile


class _ContinueByDefault(EnumType):
    def __call__(cls, value: Any = "continue", *args: Any, **kwargs: Any) -> Any:
        return super().__call__(value, *args, **kwargs)


class SuggestedAction(StrEnum, metaclass=_ContinueByDefault):
    """What an agent should do next. With no value it is `continue`."""

    READY = "ready"
    CONTINUE = "continue"
    EXPLORE = "explore"
    CONSOLIDATE = "consolidate"
    PRUNE = "prune"
    STABILIZE = "stabilize"
    REVIEW = "review"

    @classmethod
    def default(cls) -> "SuggestedAction":
        return cls.CONTINUE

    @property
    def description(self) -> str:
        """What to do next, in the default profile's words."""
        return default_profile().pulse.actions[self.value].description

    @property
    def tools(self) -> tuple[str, ...]:
        """The default profile's tool hints."""
        return default_profile().pulse.actions[self.value].tools


# Rows: entropy high, middling, low. Columns: coherence rising.
_MATRIX = (
    ("stabilize", "prune", "explore", "explore"),
    ("review", "continue", "continue", "continue"),
    ("review", "consolidate", "consolidate", "ready"),
)


def suggest(entropy: float, coherence: float, rules: PulseRules) -> SuggestedAction:
    row = (entropy <= rules.high_entropy) + (entropy < rules.low_entropy)
    column = (
        (coherence >= rules.low_coherence)
        + (coherence > rules.middle_coherence)
        + (coherence > rules.high_coherence)
    )
    return SuggestedAction(_MATRIX[row][column])
