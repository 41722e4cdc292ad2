"""The rows of a trial that an estimate stands on, wherever they came from."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from handrail.fsm.errors import InputError

ROLES = ("subject", "outcome", "treated", "probability", "available")


class Observation(NamedTuple):
    subject: str
    outcome: float
    treated: bool
    probability: float
    covariates: tuple[float, ...]


@dataclass
class TrialSample:
    covariates: Sequence[str] = ()
    rows: list[Observation] = field(default_factory=list)  # available, and complete
    unavailable: Counter[str] = field(default_factory=Counter)  # by subject
    missing: Counter[str] = field(default_factory=Counter)  # by the first column that is
    no_outcome: Counter[bool] = field(default_factory=Counter)  # by whether it was treated

    def add(
        self, subject: str, roles: Mapping[str, float | None], covariates: Sequence[float | None]
    ) -> None:
        """None is a missing value. Nothing else matters in a row that is not available."""
        available, treated, probability = roles["available"], roles["treated"], roles["probability"]
        if available == 0:
            self.unavailable[subject] += 1
            return
        for name, value in (("available", available), ("treated", treated)):
            if value not in (0, 1, None):
                raise InputError(f"{name} is {value:g}, and must be 0 or 1")
        if probability is not None and not 0 < probability < 1:
            raise InputError(
                f"the probability is {probability:g} in an available row, and must be above 0 "
                "and below 1; mark a row that was not randomised as unavailable"
            )
        outcome = roles["outcome"]
        known = tuple(value for value in covariates if value is not None)
        if available is None or treated is None or probability is None:
            self.missing[next(n for n in reversed(ROLES) if roles[n] is None)] += 1
        elif outcome is None:
            self.no_outcome[bool(treated)] += 1
        elif len(known) < len(covariates):
            self.missing[self.covariates[covariates.index(None)]] += 1
        else:
            self.rows.append(Observation(subject, outcome, bool(treated), probability, known))

    def left_out(self) -> list[str]:
        notes = [f"{count:,} with no {name}" for name, count in self.missing.items()]
        if count := self.no_outcome.total():
            notes.insert(
                0, f"{count:,} with no outcome ({self.no_outcome[True]:,} of them treated)"
            )
        if count := self.unavailable.total():
            notes.insert(0, f"{count:,} unavailable")
        return notes
