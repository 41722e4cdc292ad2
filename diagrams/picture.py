"""What a diagram says, whatever its format: states, a card for each edge, and notes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

ANY_STATE = "any state"


class Row(NamedTuple):
    label: str
    text: str
    differs: bool = False

    def __str__(self) -> str:
        return f"{self.label} {self.text}"


@dataclass(frozen=True)
class DrawnState:
    """A state. One that holds others is drawn as a box around them."""

    name: str
    holders: tuple[str, ...]  # outermost first
    is_box: bool
    initial: bool  # among those that have the same holders
    final: bool
    rows: tuple[Row, ...]
    parallel: bool = False  # what it holds are regions, which are all active at once
    history: str | None = None

    @property
    def title(self) -> str:
        return {"shallow": "H ", "deep": "H* ", None: ""}[self.history] + self.name

    @property
    def holder(self) -> str | None:
        return self.holders[-1] if self.holders else None


@dataclass(frozen=True)
class EdgeCard:
    """One declared edge. With no target it stays put, and with no source it is for any state."""

    title: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]
    rows: tuple[Row, ...]
    order: int | None = None  # among the edges that answer the same trigger
    taken: Mapping[str, int] = field(default_factory=dict)  # by source, where that is known

    @property
    def origins(self) -> tuple[str, ...]:
        return self.sources or (ANY_STATE,)

    @property
    def target(self) -> str | None:
        return self.targets[0] if self.targets else None

    @property
    def differs(self) -> bool:
        return any(row.differs for row in self.rows)

    @property
    def heading(self) -> str:
        number = f"[{self.order}] " if self.order else ""
        return f"{number}{self.title}{'  ≠ differs' * self.differs}"

    def heading_from(self, source: str) -> str:
        count = self.taken.get(source)
        return self.heading if count is None else f"{self.heading} ({times(count)})"


@dataclass(frozen=True)
class Picture:
    name: str
    places: Mapping[str, DrawnState]  # each box before what it holds, and initial states first
    start: str
    cards: Sequence[EdgeCard]
    rules: Sequence[str]  # how the machine chooses among its edges
    notes: Sequence[str]
    current: frozenset[str]
    counts: Mapping[str, int]  # of the instances in each state
    links: Mapping[str, str]  # the address that each state leads to

    @property
    def moves(self) -> list[tuple[EdgeCard, str]]:
        """Each card that has a target, with its first."""
        return [(card, card.target) for card in self.cards if card.target is not None]

    @property
    def stays(self) -> list[EdgeCard]:
        return [card for card in self.cards if card.target is None]

    def stays_in(self, state: str) -> list[EdgeCard]:
        """Those that belong to this state alone."""
        return [card for card in self.stays if card.sources == (state,)]

    def children(self, holder: str | None) -> list[DrawnState]:
        return [place for place in self.places.values() if place.holder == holder]

    def stands_out(self, state: str) -> bool:
        return state in self.current or bool(self.counts.get(state))

    def is_within(self, state: str, other: str) -> bool:
        return state == other or other in self.places[state].holders

    def is_region(self, state: str) -> bool:
        place = self.places[state]
        return bool(place.holder and self.places[place.holder].parallel and not place.history)

    def title(self, state: str, *, start: bool = False) -> str:
        return f"{self.places[state].title} {self.marks(state, start=start)}".strip()

    def marks(self, state: str, *, start: bool = False) -> str:
        """Like "(final, now)", or nothing. `start` is for a drawing that has no starting dots."""
        place = self.places[state]
        marks = {
            "start": start and (state == self.start or (place.initial and bool(place.holders))),
            "final": place.final,
            "parallel": place.parallel,
            "now": state in self.current,
            f"{self.counts.get(state, 0):,} here": self.counts.get(state),
            "≠ differs": any(row.differs for row in place.rows),
        }
        words = ", ".join(mark for mark, applies in marks.items() if applies)
        return words and f"({words})"


def times(count: int) -> str:
    return f"{count:,}×"
