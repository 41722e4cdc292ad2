"""Signals between subjects. One is decided in the transaction that removes its row: just once."""

import json
from typing import Any

from handrail.delivery.route import Refusal, Route
from handrail.fsm.errors import InputError, MachineFailedError, SignalError, StoreError
from handrail.fsm.protocol import Runnable
from handrail.persistence import deliveries
from handrail.persistence.deliveries import SEND, Delivery
from handrail.runtime.ledger import BehindError, Ledger


def sends_any(program: Runnable) -> bool:
    actions = (action for machine in program.own.values() for _, action in machine.actions())
    return any(getattr(action, "kind", None) == "send" for action in actions)


def tell(ledger: Ledger, raw: dict[str, Any], now: float) -> Refusal | None:
    """A machine that is missing or failing may be mended, so that refusal is not final."""
    try:
        signal = ledger.program.parse(raw)
        held = ledger.subject(signal.subject) or ledger.newcomer(signal.subject, now)
        ledger.send(signal, now, ledger.prepare(signal, held) if signal.own_words else None)
    except InputError as error:
        field = f" ({error.field})" if isinstance(error, SignalError) else ""
        return Refusal(type(error).__name__ + field, not isinstance(error, MachineFailedError))
    return None


class Signals(Route):
    """It also carries a job's result that could not be taken when the job ended."""

    name = SEND
    at_once = 64
    is_announced = False
    is_mended_by_restart = True
    logged_as = ("signal_delayed", "signal_refused")

    def subject_of(self, row: Delivery) -> str:
        return row.subject if row.kept else row.line or ""

    def settle(
        self, ledger: Ledger, row: Delivery, effect: Any, outcome: Any, now: float
    ) -> float | None:
        tx = ledger.tx
        if not tx.try_subjects([row.subject]):
            raise BehindError  # to wait for a second subject could deadlock
        if not deliveries.is_pending(tx, row):
            return None
        if row.kept:
            signal = json.loads(row.kept)
        else:
            signal = {**effect.fields, "type": effect.signal, "subject": effect.to}
        try:
            ledger.subject(signal["subject"])
        except StoreError as damage:
            return self.refused(tx, row, effect, Refusal(str(damage)), now)
        return super().settle(ledger, row, effect, tell(ledger, signal, now), now)
