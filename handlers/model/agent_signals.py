"""The signals that come from an agent. None of them begins coaching."""

from typing import Literal, Self

from pydantic import model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import SignalError
from handrail.fsm.signals import Signal


class IdentityReading(Signal):
    from_person = False
    type: Literal["identity_reading"] = "identity_reading"
    coherence: f.Fraction | None = None
    purpose: f.Vector | None = None
    synchrony: f.Fraction | None = None
    phases: f.Vector | None = None
    anchor: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.coherence is None) == (self.purpose is None):
            which = "not both" if self.purpose else "as neither was given"
            raise SignalError("coherence", f"give either coherence or purpose, {which}")
        if self.synchrony is not None and self.phases is not None:
            raise SignalError("synchrony", "give either synchrony or phases, not both")
        if self.purpose is None:
            for name in ("synchrony", "phases", "anchor"):
                if getattr(self, name) is not None and getattr(self, name) is not False:
                    raise SignalError(name, "goes with purpose, not with coherence")
        return self


class Pulse(Signal):
    from_person = False
    type: Literal["pulse"] = "pulse"
    entropy: f.Fraction
    coherence: f.Fraction


class GoalSet(Signal):
    from_person = False
    private_fields = ("goal",)
    type: Literal["goal_set"] = "goal_set"
    goal: f.Text

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.goal.strip():
            raise SignalError("goal", "must not be blank")
        return self


class AgentStep(Signal):
    from_person = False
    private_fields = ("text", "action", "result")
    type: Literal["agent_step"] = "agent_step"
    text: f.Text | None = None
    action: f.Text | None = None
    result: f.Text | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.text or self.action or self.result):
            raise SignalError("text", "give at least one of text, action and result")
        return self


class RunEnded(Signal):
    from_person = False
    type: Literal["run_ended"] = "run_ended"


AgentSignal = IdentityReading | Pulse | GoalSet | AgentStep | RunEnded
