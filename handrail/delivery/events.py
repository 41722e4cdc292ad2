"""The functions that `Engine.on` registers. Each name reads the outbox from its start."""

from collections.abc import Callable, Collection
from typing import Any

from handrail.delivery.calling import call
from handrail.delivery.route import Refusal, Route
from handrail.fsm.actions import Action
from handrail.fsm.errors import nearest
from handrail.fsm.protocol import Runnable
from handrail.log import logger
from handrail.persistence import consumers
from handrail.persistence.deliveries import ON, Delivery
from handrail.persistence.store import Transaction
from handrail.runtime.ledger import Ledger

Handler = Callable[[Any], object]

MOVES = "transition"


class Events(Route):
    is_mended_by_restart = True
    logged_as = ("event_not_handled", "event_given_up")

    def __init__(self, event: str, machine: str | None, target: str | None, at_once: int) -> None:
        self._event, self._machine, self._target, self.at_once = event, machine, target, at_once
        filters = f":{machine or ''}:{target or ''}" if machine or target else ""
        self.name = self.consumer = ON + event + filters
        self.handlers: list[Handler] = []

    def join(self, tx: Transaction) -> None:
        consumers.acknowledge(tx, self.name, 0)

    def wants(self, ledger: Ledger, effect: Any, now: float) -> bool:
        if effect.kind == "event":
            return bool(effect.event == self._event and not (self._machine or self._target))
        if not effect.kind == self._event == MOVES or self._machine not in (None, effect.machine):
            return False
        if self._target in (None, effect.target):
            return True
        # A move into one of a state's children, from outside it, is a move into that state.
        paths = getattr(ledger.program.machines.get(effect.machine), "paths", {})
        was_in, is_in = (
            any(state.name == self._target for state in paths.get(end, ()))
            for end in (effect.source, effect.target)
        )
        return is_in and not was_in

    async def attempt(self, row: Delivery, effect: Any) -> Refusal | None:
        for handler in self.handlers:
            if isinstance(result := await call(handler, effect), Refusal):
                return result
        return None

    def warn_if_unused(self, program: Runnable, events: Collection[str]) -> None:
        if self._event == MOVES:
            machines = [m for name, m in program.machines.items() if self._machine in (None, name)]
            name, known = self._target, [state for each in machines for state in each.paths]
            if not machines:
                name, known = self._machine, list(program.machines)
        elif all(each.definition for each in program.own.values()):  # a function may emit anything
            actions = (action for each in program.own.values() for _, action in each.actions())
            emitted = (a.target for a in actions if isinstance(a, Action) and a.kind == "emit")
            name, known = self._event, [*events, *emitted]
        else:
            return
        if name and name not in known:
            logger().warning("event_never_emitted", name=name, hint=nearest(name, known))
