"""Every limit of the HTTP service. docs/service/http.md states them, as a test checks."""

from typing import NamedTuple

from handrail.service.refusals import Refusal

BODY_BYTES = 2_000_000
FORM_BYTES = 8_000
BODY_SECONDS = 10
SIGNALS_IN_A_LIST = 1_000
SIGNALS_IN_A_TOKEN = 64
EFFECTS_IN_A_PAGE = 1_000
TOKEN_SECONDS = 30 * 24 * 3600
SESSION_SECONDS = 12 * 3600
SHUTDOWN_SECONDS = 20
STALLED_SECONDS = 15
# Longer than proxies and load balancers commonly keep a connection, so that they close first.
IDLE_SECONDS = 75


class Limit(NamedTuple):
    """How much a worker holds at once, and how much of that one subject's tokens may have."""

    what: str
    most: int
    share: int


REQUESTS = Limit("requests", 512, 16)
SIGNALS = Limit("signals", 4_000, 1_000)
BUFFERED = Limit("bytes of request bodies", 64_000_000, 4_000_000)
STREAMS = Limit("event streams", 500, 8)
DASHBOARDS = Limit("dashboards", 8, 2)
SIGN_INS = Limit("sign-ins", 32, 32)

# What a worker holds under each limit, in all and for each subject.
Held = dict[Limit | tuple[Limit, str], int]


class Claim:
    """The room that one request has taken. What doesn't fit is refused, so no queue can grow."""

    __slots__ = ("_held", "_subject", "_taken")

    def __init__(self, held: Held, subject: str | None) -> None:
        self._held, self._subject = held, subject
        self._taken: list[tuple[Limit | tuple[Limit, str], int]] = []

    def take(self, limit: Limit, amount: int = 1) -> None:
        if not amount:
            return
        if self._subject is not None and not self._add((limit, self._subject), amount, limit.share):
            cause = f"a subject may have {limit.share:,} {limit.what} under way at once"
            raise Refusal(429, "too_many", cause)
        if not self._add(limit, amount, limit.most):
            raise Refusal(503, "overloaded", f"too many {limit.what} at once; try again shortly")

    def _add(self, key: Limit | tuple[Limit, str], amount: int, most: int) -> bool:
        if (total := self._held.get(key, 0) + amount) > most:
            return False
        self._held[key] = total
        self._taken.append((key, amount))
        return True

    def release(self) -> None:
        for key, amount in self._taken:
            if left := self._held.pop(key) - amount:
                self._held[key] = left
