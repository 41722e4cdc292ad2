"""The sections of a profile that concern agents. default_agents.toml says what each value means."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from handrail.fsm import fields as f
from handrail.handlers.profile.thresholds import Rules


class IdentityRules(Rules):
    healthy_above: f.Fraction
    warning_from: f.Fraction
    critical_below: f.Fraction
    cooldown_seconds: f.Amount
    trajectory_length: f.AtLeastOne

    @model_validator(mode="after")
    def _check(self) -> Self:
        return self._rising("critical_below", "warning_from", "healthy_above")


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

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._rising("low_entropy", "high_entropy")
        return self._rising("low_coherence", "middle_coherence", "high_coherence")


class AgentRules(Rules):
    recent_steps: Annotated[f.AtLeastOne, Field(ge=2, le=20)]
    remembered_steps: Annotated[f.AtLeastOne, Field(ge=50, le=1000)]
    critical_share: f.Fraction
    healthy_share: f.Fraction
    loop_repeats: Annotated[f.AtLeastOne, Field(ge=2)]
    loop_within_steps: Annotated[f.AtLeastOne, Field(le=50)]
    silent_after_seconds: Annotated[f.Amount, Field(le=1e8)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._rising("critical_share", "healthy_share")
        return self._rising("loop_repeats", "loop_within_steps")


class AgentSections(Rules):
    agent: AgentRules
    identity: IdentityRules
    pulse: PulseRules
