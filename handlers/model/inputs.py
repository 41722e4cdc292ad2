"""What the coach adds to the inputs of a step. All of it is journalled."""

from math import inf
from typing import NamedTuple

from msgspec import Struct

from handrail.fsm.inputs import Elapsed, Received, Reprofiled


class EvidenceRow(Struct, frozen=True, array_like=True):
    """A stored item that a signal names. There are too many for the state to hold them all."""

    id: str
    evidence_id: str
    item_type: str
    amount: float
    signal: int  # the number of the signal that added it
    text_id: int | None
    counted: bool
    is_evidence: bool
    added_at: float = 0.0


class EvidenceQuery(NamedTuple):
    """The rows with these ids, and all evidence up to the signal `through` and a time."""

    ids: frozenset[str]
    through: int = 0
    added_by: float = inf

    def matches(self, row: EvidenceRow) -> bool:
        was_there = row.signal <= self.through and row.added_at <= self.added_by
        return row.evidence_id in self.ids or (row.is_evidence and was_there)


class StepScore(Struct, frozen=True, array_like=True):
    """How an agent's step stood to its run. It says nothing of what the words were."""

    coherence: float
    entropy: float
    shares: tuple[float, ...]  # for each recent step, how much of its wording the run had used
    alike: tuple[int, ...]  # the recent steps with this action and result, this one included


class Past(Struct, frozen=True, array_like=True):
    """An earlier signal, without its words."""

    key: int  # its place among the subject's steps
    type: str
    at: float
    body: str  # its own fields, as JSON
    text_id: int | None = None
    id: str | None = None


class Correction(Struct, frozen=True, array_like=True):
    """What a retraction takes back, and the signals near it that still stand."""

    targets: tuple[Past, ...]
    standing: tuple[Past, ...]


class Judgement(Struct, frozen=True, omit_defaults=True):
    """What was found out before deciding. It is journalled, so that replay need not ask again."""

    read: bool = False
    risk: bool = False
    doubt: bool = False
    all_or_nothing: bool = False
    old_self: int = 0
    composed: bool = False
    evidence: tuple[EvidenceRow, ...] = ()
    distress: bool = False
    step: StepScore | None = None
    same_goal: bool = False
    correction: Correction | None = None


UNJUDGED = Judgement()


class Flagged(NamedTuple):
    """Opens the flags that a subject's history called for before there were flags."""

    now: float
    found: tuple[tuple[str, float], ...]  # each reason, and when it was last seen


Input = Received | Elapsed | Reprofiled | Flagged


def words_id(signal_number: int) -> int:
    """The id, in the table of texts, of the words that a subject's nth signal brought."""
    return 2 * signal_number


def composed_id(text_id: int) -> int:
    """The id of the capsule that was composed from those words."""
    return text_id + 1
