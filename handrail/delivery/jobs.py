"""The function that `Engine.work` registers. Its result is taken as the job's row is removed."""

from collections.abc import Callable, Collection, Mapping
from datetime import datetime
from decimal import Decimal
from functools import reduce
from operator import getitem
from types import SimpleNamespace
from typing import Any

from handrail.delivery.calling import call
from handrail.delivery.route import Refusal, Route, doubled
from handrail.delivery.signals import tell
from handrail.fsm.effects import Job
from handrail.fsm.errors import SignalError, nearest
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.step import has_edge
from handrail.log import logger
from handrail.persistence import deliveries
from handrail.persistence.deliveries import JOB, SEND, Delivery
from handrail.runtime.ledger import Ledger

_FROM_TEXT: dict[str, Callable[[str], Any]] = {"decimal": Decimal, "time": datetime.fromisoformat}
_ENVELOPE = {"job", *Signal.model_fields}


def _awaiting(ledger: Ledger, job: Job, now: float) -> Any:
    """The instance that still waits for it, once the subject's due timers have fired."""
    held = ledger.subject(job.subject)
    if held and ledger.is_behind(held, now):
        ledger.catch_up_fully(job.subject, now)
    instance = held and held.state.machines.get(job.machine)
    return instance if instance and job.id in instance.jobs.values() else None


class Jobs(Route):
    logged_as = ("job_will_retry", "job_failed")

    def __init__(self, work: str, function: Callable[[Any], Any], at_once: int) -> None:
        self.name, self.at_once, self._function = JOB + work, at_once, function

    def warn_if_unused(self, program: Runnable, events: Collection[str]) -> None:
        states = (state for machine in program.own.values() for state in machine.states.values())
        name, known = self.name.removeprefix(JOB), {s.run.name for s in states if s.run}
        if name not in known:
            logger().warning("work_never_run", name=name, hint=nearest(name, known))

    def fresh(self, ledger: Ledger, row: Delivery, effect: Job, now: float) -> Job | None:
        from handrail.fsm.written import Computed  # late, as only machines in files need it

        if not (instance := _awaiting(ledger, effect, now)):
            return None
        # Money and times are stored as text. For a job stored without types, its file says which.
        machine = ledger.program.own.get(effect.machine)
        owner = next(name for name, job in instance.jobs.items() if job == effect.id)
        state = machine and machine.states.get(owner)
        given = state.run.arguments.items() if state and state.run else ()
        written = [[v.expression.term.kind, k] for k, v in given if isinstance(v, Computed)]
        types: list[list[Any]] = effect.types or written
        for kind, *keys, last in types:
            holder = reduce(getitem, keys, effect.arguments)
            if kind in _FROM_TEXT and (keys or last in holder) and isinstance(holder[last], str):
                holder[last] = _FROM_TEXT[kind](holder[last])
        return effect

    async def attempt(self, row: Delivery, effect: Job) -> Any:
        about = {"id": effect.id, "subject": effect.subject, "attempt": row.attempts + 1}
        return await call(
            self._function, SimpleNamespace(**effect.arguments | about), effect.timeout
        )

    def wait_after(self, attempts: int, effect: Job, refusal: Refusal, now: float) -> float | None:
        return doubled(effect.backoff, attempts) if attempts <= effect.retries else None

    def settle(
        self, ledger: Ledger, row: Delivery, effect: Job, outcome: Any, now: float
    ) -> float | None:
        tx, instance = ledger.tx, _awaiting(ledger, effect, now)
        ending = outcome if isinstance(outcome, Refusal) else _done(ledger, effect, outcome)
        # While it is awaited, the subject's own state proves that no result has been taken.
        is_sure = instance and not isinstance(ending, Refusal)
        if not is_sure and not deliveries.is_pending(tx, row):
            return None
        if isinstance(ending, Refusal):
            if not instance:
                return super().settle(ledger, row, effect, None, now)
            failed, machine = f"{effect.work}.failed", ledger.program.own.get(effect.machine)
            is_last = ending.final or row.attempts >= effect.retries
            # If nothing would hear of the failure, the job stays for the operator to retry.
            if not (is_last and machine and has_edge(machine, instance, failed)):
                return self.refused(tx, row, effect, ending, now)
            signal = {
                "type": failed,
                "subject": row.subject,
                "job": effect.id,
                "error": ending.cause,
            }
        else:
            signal = ending
        must_wait = tell(ledger, signal, now)
        if isinstance(ending, Refusal):
            if not must_wait and _awaiting(ledger, effect, now):  # no guard held
                return self.refused(tx, row, effect, ending, now)
            self.log(row, ending, gave_up=True)
        ledger.writes.jobs_done[effect.id] = row.key
        if must_wait:  # among the signals, so that the work is not redone
            kept = ledger.program.parse(signal).model_dump_json(exclude_none=True)
            waiting = row._replace(destination=SEND, attempts=0, kept=kept)
            deliveries.remove(tx, waiting)
            deliveries.add(tx, [waiting])
        return None


def _done(ledger: Ledger, job: Job, result: Any) -> dict[str, Any] | Refusal:
    """A result that is not what the work `returns` makes the attempt a failed one."""
    try:
        if not isinstance(fields := {} if result is None else result, Mapping):
            raise SignalError("result", "must be a dict or None")
        for name in _ENVELOPE.intersection(fields):
            raise SignalError(name, "cannot be returned")
        signal = {**fields, "type": f"{job.work}.done", "subject": job.subject, "job": job.id}
        ledger.program.parse(signal)
    except SignalError as error:
        return Refusal(type(error).__name__, details={"returned": str(error)})
    return signal
