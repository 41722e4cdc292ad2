"""An agent that reports its purpose and pulse at each step, and acts on what comes back.

This is for an agent that has a vector. For one that has only text, see the folder agents/.
Run it: python examples/agent_loop.py
"""

import math

from handrail import SuggestedAction, SyncController
from handrail.signals import IdentityReading, Pulse


class Agent:
    """Stands in for yours. Each step turns it a little from its brief and clutters its context."""

    def __init__(self) -> None:
        self.degrees_off = 0
        self.clutter = 0.2

    def work(self) -> None:
        self.degrees_off += 11
        self.clutter = min(1.0, self.clutter + 0.12)

    def purpose(self) -> list[float]:
        """Any vector will do, such as an embedding of the agent's own summary of its goal."""
        angle = math.radians(self.degrees_off)
        return [math.cos(angle), math.sin(angle)]


def main() -> None:
    agent = Agent()
    with SyncController(":memory:") as handrail:
        # Each step is close to the last one. Only an anchor shows how far they have led.
        brief = IdentityReading(subject="agent", purpose=agent.purpose(), anchor=True)
        handrail.send(brief)
        for number in range(1, 9):
            agent.work()
            effects, status = handrail.send(
                IdentityReading(subject="agent", purpose=agent.purpose())
            )
            pulse = Pulse(subject="agent", entropy=agent.clutter, coherence=status.coherence)
            advice = next(e for e in handrail.send(pulse).effects if e.kind == "suggestion")
            print(f"{number}  {status.coherence:.2f}  {status.identity_status:9}{advice.action}")

            if advice.action in (SuggestedAction.PRUNE, SuggestedAction.STABILIZE):
                print("   clears its context")
                agent.clutter = 0.2
            if any(e.kind == "event" and e.event == "identity_critical" for e in effects):
                print("   reads its brief again")
                agent.degrees_off = 0
                handrail.send(brief)


if __name__ == "__main__":
    main()
