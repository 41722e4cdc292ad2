"""A simulated agent, whose purpose drifts until it heeds the controller."""

from math import fsum, sqrt

from handrail.fsm.calendar import HOUR
from handrail.handlers.model.agent_signals import IdentityReading, Pulse
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.pulse import SuggestedAction
from handrail.handlers.simulation.chance import Dice, traits_by_day
from handrail.handlers.simulation.traits import AgentTraits, Persona
from handrail.handlers.simulation.world import World

DIMENSIONS = 13
_CARRY_ON = (SuggestedAction.CONTINUE, SuggestedAction.READY)


def _unit(vector: list[float]) -> list[float]:
    length = sqrt(fsum([x * x for x in vector])) or 1.0
    return [int(x / length * 10_000) / 10_000 for x in vector]


class Agent:
    def __init__(self, persona: Persona[AgentTraits], world: World, seed: str) -> None:
        self._luck, self._dice = Dice(f"luck {seed}"), Dice(f"choice {seed}")
        self._days = traits_by_day(persona, self._luck, world.dates.first)
        self._world = world
        self._traits = persona.usual
        self._anchor = self._purpose = _unit([self._luck.draw() for _ in range(DIMENSIONS)])
        self._coherence, self._entropy = 1.0, 0.3
        world.send(IdentityReading, purpose=self._anchor, anchor=True)

    def begin_day(self) -> float:
        """Plans the day, and gives the coherence on mood's scale."""
        self._traits = next(self._days)
        rounds = self._traits.rounds_a_day
        for number in range(rounds):
            seconds = 6 * HOUR + 16 * HOUR * number // rounds
            self._world.plan(self._world.time_today(seconds), self._work)
        return round(10 * self._coherence, 1)

    def hear(self, effects: list[Effect]) -> None:
        for effect in effects:
            if effect.kind == "identity":
                self._coherence = round(effect.detection.identity_coherence, 4)
            elif (
                effect.kind == "event"
                or (effect.kind == "suggestion" and effect.action not in _CARRY_ON)
            ) and self._dice.chance(self._traits.heeds):
                self._repair()

    def _work(self) -> None:
        traits, draw = self._traits, self._luck.draw
        self._purpose = _unit([x + (2 * draw() - 1) * traits.drift for x in self._purpose])
        self._entropy = min(1.0, self._entropy + draw() * traits.noise)
        self._world.send(IdentityReading, purpose=self._purpose)
        self._world.send(Pulse, entropy=round(self._entropy, 4), coherence=self._coherence)

    def _repair(self) -> None:
        share = self._traits.repair
        pairs = zip(self._purpose, self._anchor, strict=True)
        self._purpose = _unit([now + (first - now) * share for now, first in pairs])
        self._entropy *= 1 - share
