"""The routes. A name travels in the query, where even `..` stays as it is."""

import asyncio
import json
from collections.abc import Mapping
from datetime import datetime
from functools import lru_cache, partial
from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import APIRouter, Depends, Response

from handrail.delivery import Undelivered
from handrail.diagrams.svg import machine_svg
from handrail.fsm.calendar import ago, iso_time, utc
from handrail.fsm.errors import InputError
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.fsm.subject import Subject
from handrail.persistence.journal import find_entry, latest_entries
from handrail.persistence.store import Transaction
from handrail.persistence.timers import parked_timers
from handrail.runtime import finding
from handrail.runtime.held import unknown_subject
from handrail.runtime.ledger import Ledger
from handrail.service.desk.instances import interleaved, seen_in, signals_for
from handrail.service.machines import page_of
from handrail.service.pages import Form, Operator, Pages, Visiting, at, see_other
from handrail.service.pages.forms import (
    id_of,
    is_current,
    require_current,
    revision_of,
    was_refused,
)
from handrail.service.refusals import Refusal
from handrail.service.site import this_site
from handrail.service.worker import ThisWorker, Worker

PAGE = 50
FAILURES_SHOWN, FAILURES_READ = 10, 1000
HISTORY_SHOWN = 100
MOST_DRAWN = 5  # on one page
AGES = {"5m": "5 minutes", "1h": "1 hour", "6h": "6 hours", "1d": "1 day", "7d": "7 days"}
# None of these holds a person's words.
_KINDS_SHOWN = ("transition", "event", "job", "job_cancelled", "send")
_TASKS = {
    "job": "The job {}",
    "on": "The handler of {}",
    "send": "A signal to another subject",
    "push": "A notification",
}

Pairs = tuple[tuple[str, int], ...]

router = APIRouter(prefix="/desk")
pages = Pages(__package__)
pages.serve_files(router, "/machines/files")


def _path(page: str, **query: object) -> str:
    return f"/desk/{page}?" + urlencode({name: value for name, value in query.items() if value})


def _iso(moment: float | datetime) -> str:
    return iso_time(moment if isinstance(moment, datetime) else utc(moment), "seconds")


def _shown(value: object) -> str:
    return value if isinstance(value, str) and value else json.dumps(value, default=str)


def _task(failure: Undelivered) -> str:
    kind, colon, name = failure.destination.partition(":")
    is_task = colon and kind in _TASKS
    return _TASKS[kind].format(name) if is_task else f"Delivery to {failure.destination}"


def _attempt(failure: Undelivered) -> str:
    return revision_of(failure.state, failure.attempts, failure.next_attempt_at)


pages.environment.globals.update(link=lambda page, **query: at(_path(page, **query)))
pages.environment.filters.update(relative=ago, iso=_iso, shown=_shown, task=_task, attempt=_attempt)


async def _frame(_: Operator, visitor: Visiting, worker: ThisWorker) -> dict[str, Any]:
    """Admits the operator alone, and gives what every page shows."""
    return {"now": worker.runtime.now(), "signed_in": visitor.secret is not None}


Frame = Annotated[dict[str, Any], Depends(_frame)]


async def _counts(worker: Worker, program: Runnable, name: str) -> dict[str, int]:
    """Of every state that an instance can be in, parents too."""
    machine = program.own[name]
    found = await worker.runtime.read(lambda tx: finding.every_count(tx, machine, parents=True))
    return {state: found[state] for state in machine.nesting}


async def _drawing(
    worker: Worker, program: Runnable, name: str, counts: Mapping[str, int], *current: str
) -> str | None:
    async with worker.drawing:
        return await asyncio.to_thread(_drawn, program, name, at(""), (*counts.items(),), current)


@lru_cache(maxsize=32)  # a page is fetched again and again, and Graphviz is most of its time
def _drawn(
    program: Runnable, name: str, root: str, counts: Pairs, current: tuple[str, ...]
) -> str | None:
    machine = program.own[name]
    links = {state: root + _path("machine", name=name, state=state) for state in machine.paths}
    try:
        return machine_svg(machine, program, current=current, counts=dict(counts), links=links)
    except InputError:
        return None  # it is too large to draw, and its states are listed anyway


@router.get("")
async def get_desk(_: Operator) -> Response:
    """Unless the program has a first page of its own."""
    return see_other("/desk/machines")


@router.get("/machines")
async def get_machines(
    worker: ThisWorker, frame: Frame, after: str = "", said: str = ""
) -> Response:
    program, machines = await worker.program(), list[dict[str, Any]]()
    for name in program.own:
        counts = await _counts(worker, program, name)
        svg = len(machines) < MOST_DRAWN and await _drawing(worker, program, name, counts)
        machines.append({"name": name, "counts": counts, "svg": svg})
    failures = await worker.engine.failures(limit=FAILURES_SHOWN + 1, after=after or None)
    more = failures[FAILURES_SHOWN - 1].cursor if failures[FAILURES_SHOWN:] else None
    values = {"failures": failures[:FAILURES_SHOWN], "more_failures": more, "said": said}
    parked = (await worker.runtime.read(parked_timers))[:FAILURES_SHOWN]
    return pages.render("machines.html", **frame, **values, parked=parked, machines=machines)


@router.get("/machine")
async def get_machine(
    worker: ThisWorker,
    frame: Frame,
    name: str,
    state: str = "",
    older_than: str = "",
    after: str = "",
) -> Response:
    instances, following = await page_of(
        worker, name, state, older_than, PAGE, after, unfinished=not state
    )
    program = await worker.program()
    counts = await _counts(worker, program, name)
    return pages.render(
        "machine.html",
        **frame,
        name=name,
        state=state,
        older_than=older_than,
        ages=AGES | ({older_than: AGES.get(older_than, older_than)} if older_than else {}),
        after=after,
        following=following,
        instances=instances,
        failing={each.subject for each in await worker.engine.failures(limit=FAILURES_READ)}
        | {row[0] for row in await worker.runtime.read(parked_timers)},
        counts=counts,
        svg=await _drawing(worker, program, name, counts),
    )


def _state_of(worker: Worker, tx: Transaction, name: str) -> tuple[Subject, Runnable]:
    ledger = worker.runtime.ledger(tx)
    if (held := ledger.subject(name)) is None:
        raise unknown_subject(name)
    return held.state, ledger.program


def _revision(state: Subject, program: Runnable) -> str:
    """It changes with each move, so that an approval cannot land on a later request."""
    started = (each for name, each in state.machines.items() if name in program.own)
    return revision_of(*((each.state, each.since, each.regions) for each in started))


@router.get("/instance")
async def get_instance(worker: ThisWorker, frame: Frame, name: str, said: str = "") -> Response:
    effects = await worker.engine.history(name, kinds=_KINDS_SHOWN, limit=HISTORY_SHOWN)

    def read(tx: Transaction) -> tuple[Subject, Runnable, list[Any]]:
        state, program = _state_of(worker, tx, name)
        own = program.signals.keys() - set(this_site().built_in_signals)
        return state, program, latest_entries(tx, name, own, HISTORY_SHOWN)

    state, program, entries = await worker.read_at_length(read)
    effects = [each for each in effects if each.kind != "transition" or each.machine in program.own]
    machines, failures = seen_in(state, program), await worker.engine.failures(name)
    failed = {each.effect_id for each in failures}
    return pages.render(
        "instance.html",
        **frame,
        name=name,
        said=said,
        machines=machines,
        drawings={
            m.name: await _drawing(worker, program, m.name, {}, *m.status.states)
            for m in machines[:MOST_DRAWN]
        },
        failures=failures,
        more_failures=None,
        parked=[row for row in await worker.runtime.read(parked_timers) if row[0] == name],
        jobs=[job for job in await worker.engine.jobs(name) if job.effect_id not in failed],
        signals=signals_for(state, program),
        revision=_revision(state, program),
        history=[*interleaved(entries, effects)][: -HISTORY_SHOWN - 1 : -1],
        most=HISTORY_SHOWN,
    )


@router.post("/instance")
async def send_signal(
    worker: ThisWorker, _: Operator, form: Form, name: str, signal: str
) -> Response:
    await worker.engine.status(name)  # its timers fire first, and one that was erased stays so
    signal_id, said = id_of(form), "sent"

    def fields_unless_stored(tx: Transaction) -> list[str] | None:
        if find_entry(tx, name, signal_id):
            return None
        state, program = _state_of(worker, tx, name)
        moved = "It has moved on since this page was drawn, so nothing was sent. Look again first."
        require_current(form, _revision(state, program), moved)
        if signal not in (signals := signals_for(state, program)):
            raise Refusal(409, "stale", moved)
        return [*signals[signal]]

    def send_unless_moved(parsed: Signal, ledger: Ledger, now: float) -> Any:
        held = ledger.subject(name)
        is_unmoved = held and is_current(form, _revision(held.state, ledger.program))
        return ledger.send(parsed, now) if is_unmoved else None

    # A colleague may get in between the look and the commit. The next look then says so.
    while (fields := await worker.runtime.read(fields_unless_stored)) is not None:
        given = {key: text for key in fields if (text := form.get(f"field.{key}", "").strip())}
        raw = {**given, "type": signal, "subject": name, "id": signal_id}
        send = partial(send_unless_moved, await worker.runtime.parse(raw))
        if step := await worker.runtime.submit(name, send):
            if was_refused(step):
                said = "unmoved"
            break
    return see_other(_path("instance", name=name, said=said))


@router.post("/retry")
async def retry(
    worker: ThisWorker, _: Operator, form: Form, name: str, effect: str, back: bool = False
) -> Response:
    """Only the attempt that was on the page, so that pressing twice does not try twice."""
    failures, said = await worker.engine.failures(name, limit=FAILURES_READ), "not_retried"
    if any(f.effect_id == effect and _attempt(f) == form.get("revision") for f in failures):
        await worker.engine.retry(effect)
        said = "retried"
    return see_other(_path("machines" if back else "instance", name=not back and name, said=said))
