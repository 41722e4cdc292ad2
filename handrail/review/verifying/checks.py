"""What `verify` answers with."""

from dataclasses import dataclass

from pydantic import computed_field

from handrail.fsm.effects import Frozen


class Check(Frozen):
    name: str
    claim: str
    situations: int  # covered
    runs: int  # of the real code, each standing for one situation or more
    counterexample: str | None


class Verification(Frozen):
    profile: str  # its digest
    checks: list[Check]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def ok(self) -> bool:
        return all(check.counterexample is None for check in self.checks)


@dataclass
class Count:
    """A check under way. It keeps the first counterexample."""

    name: str
    claim: str
    situations: int = 0
    runs: int = 0
    counterexample: str | None = None

    def ran(self, situations: int = 1) -> None:
        self.runs += 1
        self.situations += situations

    def refute(self, counterexample: str) -> None:
        self.counterexample = self.counterexample or counterexample

    def result(self) -> Check:
        return Check(**vars(self))
