"""One look at the backlog: it is fed from the outbox, and what is due is claimed."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, NamedTuple

from handrail.delivery.route import Refusal, Route
from handrail.fsm.errors import StoreError
from handrail.persistence import consumers, deliveries, holds, outbox, workers
from handrail.persistence.deliveries import ON, SEND, Delivery, Key
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import BehindError, Ledger

PAGE = 200
MOST_CLAIMS = 64  # of one route in one round
# A process that lacks a Python machine lets one that has it retry a signal first.
GIVING_WAY_SECONDS = 2.0

Lane = tuple[str, bool | None]  # a route's name, and whether it is for retries or first attempts


class Claim(NamedTuple):
    route: Route
    lane: Lane
    row: Delivery
    effect: Any


class Round:
    """Making one and asking `has_work` only reads. The arguments are the worker's own state.

    Args:
        attempting: How many attempts are under way.
        taken: The rows that it has claimed and not yet settled.
    """

    def __init__(
        self,
        worker: str,
        routes: Collection[Route],
        attempting: Mapping[Lane, int],
        taken: Collection[Key],
    ) -> None:
        self._worker, self._routes = worker, routes
        self._attempting, self._taken = attempting, taken
        self.has_more = False  # it could not do all that there was room for
        self.missed: str | None = None  # a subject that another writer held

    def _survey(self, tx: Transaction) -> None:
        feeds = any(route.consumer for route in self._routes)
        self._positions = consumers.positions(tx) if feeds else {}
        self._routes = [r for r in self._routes if not r.consumer or r.consumer in self._positions]
        self.serves = [route.name for route in self._routes if route.is_announced]
        self._alive = workers.alive(tx) if self.serves else {}
        eldest = {each: name for name, its in reversed(self._alive.items()) for each in its}
        self._fed = [r for r in self._routes if r.consumer and eldest.get(r.name) == self._worker]
        self.feeds = [route.name for route in self._fed]

    def _must_join(self) -> bool:
        return self._alive.get(self._worker, []) != self.serves

    def has_work(self, tx: Transaction, now: float) -> bool:
        self._survey(tx)
        if self._must_join():
            return True
        last = outbox.last_position(tx) if self._fed else 0
        is_behind = any(self._positions[route.consumer or ""] < last for route in self._fed)
        return is_behind or any(self._due(tx, now, now))

    def take(self, ledger: Ledger, now: float) -> list[Claim]:
        tx = ledger.tx
        if ledger.writes.effects and any(route.name == SEND for route in self._routes):
            ledger.flush()  # so that a job or an event is claimed in the commit that causes it
            ledger.writes.has_errands, ledger.writes.seen_by = False, self._worker
        self._survey(tx)
        if self._must_join():
            workers.join(tx, self._worker, self.serves)
            self._survey(tx)
        by_position = defaultdict(list)
        for route in self._fed:
            by_position[self._positions[route.consumer or ""]].append(route)
        for after, routes in by_position.items():
            self._feed(ledger, routes, after, now)
        due = list(self._due(tx, now, now - GIVING_WAY_SECONDS * bool(ledger.program.absent)))
        return self._claim(ledger, due, now) if due else []

    def _lock(self, tx: Transaction, rows: list[Delivery]) -> Collection[str]:
        """Never waits: the transaction has other subjects already, so that could deadlock."""
        locked = tx.try_subjects({row.subject for row in rows})
        self.missed = self.missed or next(
            (r.subject for r in rows if r.subject not in locked), None
        )
        return locked

    def _feed(self, ledger: Ledger, routes: list[Route], after: int, now: float) -> None:
        tx = ledger.tx
        if (last := outbox.last_position(tx)) <= after:
            return
        page, rows = outbox.live_effects(tx, after, last, PAGE), []
        for position, stored in page.items():
            effect = ledger.archive.effect(*stored)
            rows += [
                Delivery(route.name, position, effect.subject, effect.id, route.line_of(effect))
                for route in routes
                if route.wants(ledger, effect, now)
            ]
        locked = self._lock(tx, rows)
        ends = [row.position - 1 for row in rows if row.subject not in locked]
        through = min([*ends, max(page) if len(page) == PAGE else last])
        self.has_more |= through < last
        # A subject may have been erased, or a consumer moved, since they were read.
        present = outbox.positions_still_held(tx, [row.position for row in rows])
        moved = consumers.advance(tx, [route.consumer or "" for route in routes], after, through)
        self._positions.update(dict.fromkeys(moved, through))
        names = {route.name for route in routes if route.consumer in moved}
        rows = [row for row in rows if row.position <= through and row.position in present]
        deliveries.add(tx, [row for row in rows if row.destination in names])

    def _due(self, tx: Transaction, now: float, signals_by: float) -> Iterator[Claim]:
        held = holds.held(tx, now) if self._fed else {}
        taken = Counter(name for name, _ in self._taken)
        routes = {route.name: route for route in self._routes if not route.consumer}
        routes |= {route.name: route for route in self._fed if route.name not in held}
        for name in sorted(deliveries.with_any_due(tx, routes, now)) if len(routes) > 1 else routes:
            route = routes[name]
            # A subject's events keep their order across names, and so across processes.
            handlers = [c for c in self._positions if c.startswith(ON) and name.startswith(ON)]
            read = [
                self._positions[each]
                for its in self._alive.values()
                for each in its
                if each in handlers
            ]
            for tried in (False, True) if route.retries_apart else (None,):
                room = route.at_once - self._attempting.get((name, tried), 0)
                if room <= 0:
                    continue
                rows = deliveries.due(
                    tx,
                    name,
                    self._worker,
                    signals_by if name == SEND else now,
                    min(room, MOST_CLAIMS) + taken[name],
                    tried=tried,
                    behind=[each for each in handlers if each != name],
                    through=min(read, default=None),
                )
                rows = [row for row in rows if row.key not in self._taken][:room]
                self.has_more |= room > len(rows) >= MOST_CLAIMS
                yield from (Claim(route, (name, tried), row, None) for row in rows)

    def _claim(self, ledger: Ledger, due: list[Claim], now: float) -> list[Claim]:
        tx, archive, claims = ledger.tx, ledger.archive, []
        locked = self._lock(tx, [each.row for each in due])
        rows = [each.row for each in due if each.row.subject in locked]
        mine = deliveries.claim(tx, rows, self._worker, now)
        stored = outbox.effects_at(tx, [position for _, position, _ in mine])
        ledger.load([row.subject for row in rows if row.destination.startswith(deliveries.JOB)])
        for route, lane, row, _ in due:
            if (*row.key, row.attempts) not in mine:
                continue
            effect = archive.effect(*stored[row.position]) if row.position in stored else None
            try:
                fresh = effect and route.fresh(ledger, row, effect, now)
            except BehindError:
                continue
            except StoreError as damage:
                route.refused(tx, row, effect, Refusal(str(damage)), now)
                continue
            if fresh:
                claims.append(Claim(route, lane, row, fresh))
            elif effect and archive.has_expired(effect, now):
                deliveries.expire(tx, row)
            else:
                deliveries.remove(tx, row)
        self.has_more |= len(claims) < len(due)
        return claims
