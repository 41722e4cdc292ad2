"""What one attempt at a delivery comes to, and when the next is made."""

import random
from typing import NamedTuple, Protocol

from handrail.handlers.model.effects import Effect
from handrail.persistence.holds import Hold

FIRST_WAIT_SECONDS = 5.0
LONGEST_WAIT_SECONDS = 3600.0
# Even an effect that is old by its first attempt outlasts a brief fault.
FEWEST_ATTEMPTS = 5


class Refusal(NamedTuple):
    cause: str  # stored and logged, so never the destination's own words, which may echo a secret
    final: bool = False  # the destination is gone
    wait: float = 0.0  # how long the whole destination is to be left alone

    def hold(self, now: float) -> Hold | None:
        if self.final:
            return Hold(self.cause, None)
        wait = min(self.wait, LONGEST_WAIT_SECONDS)
        return Hold(self.cause, now + wait) if wait > 0 else None


class Sender(Protocol):
    async def send(self, effect: Effect) -> Refusal | None: ...
    async def close(self) -> None: ...


def next_attempt(refusal: Refusal, attempts: int, now: float, give_up_at: float) -> float | None:
    """None: give up."""
    if refusal.final or (now >= give_up_at and attempts >= FEWEST_ATTEMPTS):
        return None
    wait = max(FIRST_WAIT_SECONDS * 2.0 ** min(attempts - 1, 20), refusal.wait)
    # Spread out, so that a destination that comes back is not met by everything at once.
    return now + min(wait, LONGEST_WAIT_SECONDS) * random.uniform(1.0, 1.2)
