"""The things that can start a step. Each is a row of the journal."""

from math import inf
from typing import Any, NamedTuple

from handrail.fsm.signals import Signal


class Received(NamedTuple):
    now: float
    at: float
    signal: Signal
    judgement: Any = None  # what the program found out beforehand, which replay cannot ask again


class Elapsed(NamedTuple):
    """Fires the timers that are due. Unless `punctual`, they are as late as `now` says.

    A long backlog is taken in slices. A slice ends after `most` moments, and its journal row then
    says `through` which moment it came.
    """

    now: float
    punctual: bool
    most: float = inf
    through: float = inf


class Reprofiled(NamedTuple):
    """Takes up a change of params or of definitions."""

    now: float
