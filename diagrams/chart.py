"""The layout for any machine: each edge is a card, on the arrow from its sources to its target.

States and cards are put in one sequence, and Graphviz is given every line in that direction, with
the arrowhead at whichever end needs it. That keeps the states in the order of their definition.
"""

from collections.abc import Callable
from typing import Any

from handrail.diagrams import labels, palette
from handrail.diagrams.picture import DrawnState, EdgeCard, Picture

CARD_WIDTH = 34  # characters
PAGE_WIDTH = 1400  # points; a chart that is wider may read better from top to bottom


def key(picture: Picture) -> list[str]:
    words = ["Each arrow passes through its card."] * bool(picture.moves)
    if any(picture.places[each].is_box for card, _ in picture.moves for each in card.sources):
        words.append("One from a box leaves any state in it.")
    if any(place.parallel for place in picture.places.values()):
        words.append("The dashed regions of a parallel state are all active at once.")
    if any(place.history for place in picture.places.values()):
        words.append("H resumes the state that was last active in its box, and H* at every depth.")
    if picture.stays:
        words.append("A dashed card acts and stays put.")
    return words


def apart(picture: Picture) -> list[EdgeCard]:
    """The cards that stay put in several states, and so cannot be drawn inside one."""
    return [card for card in picture.stays if len(card.sources) != 1]


def draw(picture: Picture, new_graph: Callable[[], Any]) -> bytes:
    across = _ChartLayout(picture, new_graph(), across=True).draw()
    if _width(across) <= PAGE_WIDTH:
        return across
    return min(across, _ChartLayout(picture, new_graph(), across=False).draw(), key=_width)


def _width(drawing: bytes) -> float:
    return float(drawing.partition(b'viewBox="')[2].split(maxsplit=3)[2])


class _ChartLayout:
    def __init__(self, picture: Picture, graph: Any, *, across: bool) -> None:
        self.picture, self.graph, self.across = picture, graph, across
        self.position = {state: index for index, state in enumerate(picture.places)}
        self.holding: dict[str | None, Any] = {None: graph}
        graph.graph_attr.update(
            rankdir="LR" if across else "TB", compound="true", nodesep=0.22, ranksep=0.4
        )
        for place in picture.places.values():
            self._add_state(place)
        self._add_starts()
        for index, (card, target) in enumerate(picture.moves):
            self._add_card(f"card{index}", card, target)

    def draw(self) -> bytes:
        drawing: bytes = self.graph.draw(format="svg", prog="dot")
        return drawing

    def _add_state(self, place: DrawnState) -> None:
        holder, index = self.holding[place.holder], self.position[place.name]
        if place.is_box:
            look = labels.box(self.picture, place.name) | {"labeljust": "r" if self.across else "l"}
            box = self.holding[place.name] = holder.add_subgraph(name=f"cluster{index}", **look)
            for number, details in enumerate(labels.box_details(self.picture, place.name)):
                box.add_node(f"details{index}_{number}", **details)
                if number:  # one after another, they lie along the box and do not swell it
                    pair = f"details{index}_{number - 1}", f"details{index}_{number}"
                    box.add_edge(*pair, style="invis")
        else:
            holder.add_node(f"state{index}", **labels.full_state_node(self.picture, place.name))

    def _add_starts(self) -> None:
        """A box has a starting dot if anything enters it without naming a state inside."""
        picture = self.picture
        entered = {picture.start, *(target for card in picture.cards for target in card.targets)}
        entered |= set(filter(picture.is_region, picture.places))
        entered |= {place.holder or "" for place in picture.places.values() if place.history}
        starts: list[tuple[str | None, str]] = [(None, picture.start)]
        for place in picture.places.values():
            if place.initial and place.holder in entered:
                entered.add(place.name)
                starts.append((place.holder, place.name))
        for holder, state in reversed(starts):  # a line to a box ends at the dot inside it
            dot = "start" if holder is None else f"start{self.position[holder]}"
            self.holding[holder].add_node(dot, shape="point", width=0.13, color=palette.INK)
            end, clip = self._end(state, "lhead")
            look = {"color": palette.INK, "arrowsize": 0.8, "minlen": 1 + bool(clip)}
            self.graph.add_edge(dot, end, weight=4, **look, **clip)

    def _add_card(self, name: str, card: EdgeCard, target: str) -> None:
        picture, position = self.picture, self.position
        ends = (*card.sources, *card.targets)
        shared = set.intersection(*({*picture.places[end].holders} for end in ends))
        holder = max(shared, key=position.__getitem__, default=None) if card.sources else None
        self.holding[holder].add_node(name, **labels.card_node(picture, card, CARD_WIDTH))
        at = self._position_of(card, target)
        look = {"color": palette.colour_of(picture, target), "penwidth": 1.8, "dir": "both"}
        marks = ["dot" if picture.places[each].is_box else "none" for each in card.sources]
        for end, mark in zip(ends, [*marks, *["normal"] * len(card.targets)], strict=True):
            # The card keeps close to the states beside it, and leaves room around a box.
            beside = picture.places[end].holder == holder and not picture.places[end].is_box
            room = {"weight": 2} if beside else {"minlen": 2}
            size = 0.7 if mark == "dot" else 1
            self._connect(name, end, at, mark, arrowsize=size, **room, **look)

    def _position_of(self, card: EdgeCard, target: str) -> float:
        """Just before its target, or just after it if the arrow leads back."""
        picture, position = self.picture, self.position
        # An arrow between a box and something in it has its card before that box.
        around = [each for each in card.sources if each in picture.places[target].holders]
        if picture.places[target].is_box and any(
            picture.is_within(s, target) for s in card.sources
        ):
            around.append(target)
        if around:
            return min(position[each] for each in around) - 0.5
        if min((position[each] for each in card.sources), default=-1) < position[target]:
            return position[target] - 0.5
        return position[self._last_in(target)] + 0.5

    def _connect(self, card: str, state: str, at: float, mark: str, **look: object) -> None:
        """`mark` is drawn at the state's end of the line."""
        if self.position[state] < at:
            end, clip = self._end(state, "ltail")
            self.graph.add_edge(end, card, arrowtail=mark, arrowhead="none", **clip, **look)
        else:
            end, clip = self._end(state, "lhead")
            self.graph.add_edge(card, end, arrowhead=mark, arrowtail="none", **clip, **look)

    def _end(self, state: str, side: str) -> tuple[str, dict[str, str]]:
        """A line cannot end at a box. It goes to a node inside, and is cut off at the border."""
        index = self.position[state]
        if not self.picture.places[state].is_box:
            return f"state{index}", {}
        inner = self._last_in(state) if side == "ltail" else self.picture.children(state)[0].name
        has_dot = side == "lhead" and self.graph.has_node(f"start{index}")
        return f"start{index}" if has_dot else self._end(inner, side)[0], {side: f"cluster{index}"}

    def _last_in(self, state: str) -> str:
        return [each for each in self.picture.places if self.picture.is_within(each, state)][-1]
