"""What `verify` answers with."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field, computed_field

from handrail.fsm.effects import Frozen


class Refuted(Exception):
    """Ends a check. Its text is the counterexample."""


@dataclass
class Check:
    name: str
    claim: str
    situations: int = 0  # covered
    runs: int = 0  # of the real code, each standing for one situation or more
    counterexample: str | None = None

    def ran(self, situations: int = 1) -> None:
        self.runs += 1
        self.situations += situations


class ReportedRun(Frozen):
    """One in which a user's machine breaks a promise or fails."""

    check: str
    fault: str
    values: str  # the machine's state and data, at a broken promise
    machines: list[str]  # those that took part
    subject: str
    steps: list[str]  # as a scenario writes them
    shortest: bool  # otherwise a shorter one may exist


class Searched(Frozen):
    machine: str
    outcome: Literal["complete", "bounded", "not_searchable", "not_searched"]
    bounds: list[str]  # why it is not complete
    situations: int = 0
    steps: int = 0
    not_reached: list[str] = Field(default_factory=list)  # states
    failing_runs: list[ReportedRun] = Field(default_factory=list)  # shortest first


class Verification(Frozen):
    profile: str  # the digest of it and of the users' machines
    checks: list[Check]
    searches: list[Searched] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.counterexample is None for check in self.checks)
