"""What a run of effects adds up to: time in each mode, episodes and message load."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from handrail.checks import tally
from handrail.handlers.joining import has_episodes
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.vocabulary import EVENTS, FAILURE_MODES, MODES, IdentityStatus

CAVEAT = "Simulated people show how the controller behaves, not that it helps."
RESTING = "paused or dormant"
_STATES = {"mode": MODES, "identity": tuple(status.value for status in IdentityStatus)}
_NOT_COACHING = ("identity_status", "coherence", "paused", "next_timer", "timezone", "machines")


@dataclass(frozen=True)
class Summary(tally.Totals):
    """Totals for one subject or many. Summaries add up with `+`."""

    # Time at rest is in no mode. If there is any, it is under RESTING.
    days_in_mode: dict[str, float] = field(default_factory=lambda: dict.fromkeys(MODES, 0.0))
    days_in_status: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(_STATES["identity"], 0.0)
    )
    episodes: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FAILURE_MODES, 0))
    notifications: int = 0
    replies: int = 0
    withheld: int = 0


class Tally(tally.Tally):
    totals, main, only_if_apart = Summary, "mode", ("Days in each status",)
    built_in_events = frozenset(EVENTS) - {"machine_failed"}

    def __init__(self, began: float, program: CoachProgram) -> None:
        super().__init__(began, program)
        self._program = program
        self._entered["mode"] = []  # it has none until it is coached
        self._entered["identity"] = [(began, IdentityStatus.HEALTHY.value)]
        self._rests: list[float] = []  # when each began and ended, in turn
        self._counts: Counter[str] = Counter()
        self.episodes: list[tuple[float, str]] = []  # (when it opened, failure mode)

    def add(self, effects: Iterable[Effect], after: Person | None) -> None:
        effects = [*effects]
        super().add(effects, after)
        if after and after.coached and not self._entered["mode"]:
            moves = (e for e in effects if e.kind == "transition" and e.machine == "mode")
            first = next(((e.at.timestamp(), e.source) for e in moves), (after.clock, after.mode))
            self._entered["mode"].append(first)
        if after and after.resting != len(self._rests) % 2:
            self._rests.append(after.clock)
        for effect in effects:
            if effect.kind == "message":
                self._counts[effect.channel] += 1
            elif effect.kind == "transition":
                if effect.machine in _STATES and self._entered[effect.machine]:
                    self._entered[effect.machine].append((effect.at.timestamp(), effect.target))
            elif effect.kind == "withheld":
                self._counts["withheld"] += 1
            elif effect.kind == "episode" and effect.phase == "opened":
                self.episodes.append((effect.at.timestamp(), effect.failure_mode))

    def _stays(self, machine: str) -> list[tuple[float, str]]:
        """A subject keeps its mode during a rest, but that is not time spent in it."""
        moves = self._entered[machine]
        if machine != "mode" or not moves:
            return moves
        times = [at for at, _ in moves]
        return [
            (at, RESTING if bisect(self._rests, at) % 2 else moves[bisect(times, at) - 1][1])
            for at in sorted({*times, *self._rests})
            if at >= times[0]
        ]

    def summary(self, ended: float) -> Summary:
        opened = Counter(name for _, name in self.episodes)
        own = self._own
        failure_modes = [n for n in self._program.rank if n not in own or has_episodes(own[n])]
        return Summary(
            **vars(super().summary(ended)),
            days_in_mode=self._days_in("mode", MODES, ended),
            days_in_status=self._days_in("identity", _STATES["identity"], ended),
            episodes={name: opened[name] for name in failure_modes},
            notifications=self._counts["notification"],
            replies=self._counts["reply"],
            withheld=self._counts["withheld"],
        )

    def figures(self, totals: Summary, status: Status) -> tally.Figures:
        messages = {
            name: getattr(totals, name) for name in ("notifications", "replies", "withheld")
        }
        return {
            "Days in each mode": totals.days_in_mode if status.coached else {},
            "Days in each status": totals.days_in_status,
            "Episodes": totals.episodes if status.coached else {},
            "Messages": messages if status.coached or any(messages.values()) else {},
            **super().figures(totals, status),
        }

    def ending(self, status: Status) -> dict[str, Any]:
        fields = super().ending(status).items()
        return {name: each for name, each in fields if status.coached or name in _NOT_COACHING}
