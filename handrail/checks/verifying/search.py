"""Looks for a run in which a machine breaks a promise or fails.

It goes breadth first, so that a run which it finds is the shortest. That alone would never see the
hundredth round of a counter, so it then follows each number up, and down, for as long as it moves.
"""

import heapq
from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from decimal import Decimal
from itertools import count
from typing import Any, NamedTuple

from handrail.checks import extended
from handrail.checks.verifying.casts import Cast
from handrail.checks.verifying.world import Move, Node, RunFault, SearchSpace
from handrail.fsm.protocol import Runnable

MOST_DIVES = 40


class FailingRun(NamedTuple):
    fault: RunFault
    moves: list[Move]
    is_shortest: bool  # of those with the values that are tried


def _size(value: Any) -> float | None:
    if isinstance(value, list | tuple | dict):
        return len(value)
    return float(value) if type(value) in (int, float, Decimal) else None


class _Dive:
    """Prefers the nodes with the highest score, and among those, the ones least like the others."""

    def __init__(self, score: Callable[[Node], float | None], patience: int) -> None:
        self._score, self._patience = score, patience
        self._left, self._best = patience, float("-inf")
        self._heap: list[tuple[float, bool, int, int, int, Node]] = []
        self._met, self._order = Counter[Hashable](), count()

    def offer(self, node: Node, outline: Hashable, counters: Hashable) -> None:
        if (score := self._score(node)) is not None:
            coarse, fine = (score, outline), (score, outline, counters)
            rank = (-score, self._met[coarse] > 0, self._met[fine], node.depth, next(self._order))
            self._met[coarse] += 1
            self._met[fine] += 1
            heapq.heappush(self._heap, (*rank, node))

    def next_node(self) -> Node | None:
        """None once it has stopped getting further."""
        while self._heap and self._left:
            lowered, *_, node = heapq.heappop(self._heap)
            if -lowered > self._best:
                self._best, self._left = -lowered, self._patience
            if not node.expanded:
                self._left -= 1
                return node
        return None


class Search:
    """`budget` is in steps, not in seconds, so that every computer gives the same answer."""

    def __init__(self, cast: Cast, program: Runnable, budget: int) -> None:
        self.world, self._budget = extended(SearchSpace, program)(cast, program), budget
        self.failing: dict[tuple[str, ...], FailingRun] = {}
        root = self.world.start()
        self.nodes = {root.key: root}
        self._queue, self._has_dived, self._stopped = deque([root]), False, ""
        self._followed_in_full = 0
        # A number that is far past all that the machines mention is followed no further.
        self._far = 2 * max((abs(n) for c in self.world.clues for n in c.numbers), default=0) + 2
        self._breadth_first(budget // 6)
        if self._queue:
            self._followed_in_full = self._queue[0].depth
            self._dive()
        data = (v for n in self.nodes.values() for k, v in n.measures.items() if ":" not in k)
        sizes = (_size(value) or 0 for value in data)
        if not self.world.bounds and max(map(abs, sizes), default=0) < self._far:  # it may yet end
            self._breadth_first(budget)

    @property
    def bounds(self) -> list[str]:
        """Nothing if the search was complete."""
        if self._stopped:
            return [self._stopped]
        if all(node.expanded for node in self.nodes.values()):
            return list(self.world.bounds)
        deepest = max(node.depth for node in self.nodes.values())
        reach = f"every run was followed to step {self._followed_in_full}, and some to {deepest:,}"
        return [reach, *self.world.bounds]

    def _may_go_on(self, budget: int) -> bool:
        return self.world.work < budget and not self._stopped

    def _breadth_first(self, budget: int) -> None:
        while self._queue and self._may_go_on(budget):
            if not (node := self._queue.popleft()).expanded:
                self._expand(node)

    def _expand(self, node: Node) -> list[Node]:
        new: list[Node] = []
        for move in self.world.moves_from(node):
            child, faults = self.world.after(node, move)
            for fault in faults:
                self._note(fault, node, move)
            if self._stopped:
                return new
            if child is not None and self.nodes.setdefault(child.key, child) is child:
                new.append(child)
        node.expanded = True
        self._queue += new
        return new

    def _note(self, fault: RunFault, node: Node, move: Move) -> None:
        known = self.failing.get(fault[:3])
        if known is None or node.depth + 1 < len(known.moves):
            moves = [move]
            while node.parent and node.move:
                moves.append(node.move)
                node = node.parent
            self.failing[fault[:3]] = FailingRun(fault, moves[::-1], not self._has_dived)
        broken = sum(check == "promises" for check, *_ in self.failing)
        if fault.check == "settles":  # each such step costs as much as hundreds of others
            self._stopped = "it stopped at a step that never settles"
        elif 0 < sum(len(machine.promises) for machine in self.world.machines) <= broken:
            self._stopped = "it stopped when the last promise was broken"

    def _dive(self) -> None:
        self._has_dived = True
        dives = self._dives()
        self._offer(list(self.nodes.values()), dives)
        while dives and self._may_go_on(self._budget):
            dive = dives.popleft()
            if node := dive.next_node():
                dives.append(dive)
                self._offer(self._expand(node), dives)

    def _offer(self, nodes: list[Node], dives: Sequence[_Dive]) -> None:
        for node in nodes:
            values = node.measures.values()
            marks = [value for value in values if isinstance(value, bool | str)]
            outline = (*node.states.values(), *marks, self.world.by_day and node.now)
            counters = tuple(value for value in values if type(value) is int)
            for dive in dives:
                dive.offer(node, outline, counters)

    def _dives(self) -> deque[_Dive]:
        measures = (pair for node in self.nodes.values() for pair in node.measures.items())
        far, names = self._far, {name: None for name, value in measures if _size(value) is not None}

        def along(name: str, sign: int) -> Callable[[Node], float | None]:
            def score(node: Node) -> float | None:
                size = _size(node.measures.get(name))
                return None if size is None else min(sign * size, far)

            return score

        def all_counters(node: Node) -> float:
            """A fault may need two counters to be high together."""
            return sum(min(v, far // 2) for v in node.measures.values() if type(v) is int)

        # A timer's measure is the time that it has left, and its name has a colon.
        scores = [along(n, sign) for n in names for sign in ((-1,) if ":" in n else (1, -1))]
        patience = 30 + 2 * sum(len(machine.leaves) for machine in self.world.machines)
        return deque(_Dive(each, patience) for each in [*scores[:MOST_DIVES], all_counters])
