"""Removes what a person has taken back or replaced from the rows that only mention it."""

import json
from contextlib import suppress
from typing import Any

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import StoreError
from handrail.handlers.failure_modes.identity_crisis import forget_the_trigger, keep_only_triggers
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.storage.schema import retracted
from handrail.handlers.vocabulary import DELETED
from handrail.persistence import checkpoints
from handrail.persistence.checkpoints import Checkpoint
from handrail.persistence.erasure import request_scrub
from handrail.persistence.records import write_records
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects, rewrite_states

_OF_A_ROW = "WHERE subject = ? AND revision = ?"


def without_trigger(body: str) -> str:
    """Or a check-in's activities."""
    if '"trigger"' not in body and '"activities"' not in body:
        return body
    fields = {k: DELETED if k == "trigger" else v for k, v in json.loads(body).items()}
    fields.pop("activities", None)
    return json.dumps(fields, separators=(",", ":"), ensure_ascii=False)


def _writing(tx: Transaction, subject: str, among: str) -> list[tuple[int, float, str]]:
    """The revision, time and body of signals that may have a label, `among` the retracted."""
    sql = (
        "SELECT revision, at, received_at, body FROM journal WHERE subject = ? AND type IN "
        f"('check_in', 'journal') AND body <> '' AND revision {among} {retracted()} ORDER BY 1"
    )
    return [(n, min(times), body) for n, *times, body in tx.execute(sql, (subject, subject))]


def forget_triggers(tx: Transaction, subject: str) -> bool:
    """Those of retracted signals. Says whether there were any."""
    found = [row for row in _writing(tx, subject, "IN") if without_trigger(row[2]) != row[2]]
    for revision, at, body in found:
        change = without_trigger(body), subject, revision
        tx.execute(f"UPDATE journal SET body = ? {_OF_A_ROW}", change)
        for row, signs in _crises_after(tx, subject, at, json.loads(body).get("trigger")):
            del signs["trigger"]
            write_records(tx, {("failure_mode_events", subject, row): {"detection_signals": signs}})
        checkpoints.forget_since(tx, subject, at)
    for start in checkpoints.lasting(tx, subject) if found else ():
        person = decode_state(start.state)
        for at in (at for _, at, body in found if "trigger" in json.loads(body)):
            forget_the_trigger(person, at)
        checkpoints.start_afresh(tx, subject, start._replace(state=encode_state(person)))
    sql = "SELECT revision, judgement FROM journal WHERE subject = ? AND type = 'retracted'"
    for revision, stored in tx.execute(sql, (subject,)) if found else ():
        judgement = json.loads(stored or "{}")  # format 2 copied the signals near its target
        for past in (past for part in judgement.get("correction", ()) for past in part):
            past[3] = without_trigger(past[3])
        change = json.dumps(judgement, separators=(",", ":")), subject, revision
        tx.execute(f"UPDATE journal SET judgement = ? {_OF_A_ROW}", change)
    return bool(found)


def _crises_after(
    tx: Transaction, subject: str, at: float, trigger: str | None
) -> list[tuple[str, dict[str, Any]]]:
    """Their rows and signs. One notes a trigger of the day before it, or from while it is open."""
    columns = ("id", "detected_at", "resolved_at", "detection_signals")
    where = "WHERE subject = ? AND failure_mode = 'identity_crisis'"
    crises = tx.select("failure_mode_events", columns, where, (subject,)) if trigger else ()
    return [
        (row, signs)
        for row, opened, resolved, signs in crises
        if signs and signs.get("trigger") == trigger and opened - DAY <= at <= (resolved or at)
    ]


def trace_triggers(tx: Transaction) -> None:
    """A state that began in format 1 or 2 counts triggers without their signals, and keeps
    retracted ones. It has a lasting checkpoint."""
    sql = "SELECT DISTINCT subject FROM checkpoints c WHERE upgraded AND EXISTS "
    sql += "(SELECT 1 FROM journal j WHERE j.subject = c.subject AND body LIKE ?)"
    for (subject,) in tx.execute(sql, ('%"trigger":%',)):
        bodies = _writing(tx, subject, "NOT IN")
        standing = [(at, json.loads(body).get("trigger")) for _, at, body in bodies]
        counted = [each for each in standing if _crises_after(tx, subject, *each)]
        (row,) = load_subjects(tx, [subject])
        with suppress(StoreError):  # a damaged state is refused anyway
            present = Checkpoint(row.revision, decode_state(row.state).clock, True, row.state)
            checkpoints.forget_since(tx, subject, 0.0)
            for start in (*checkpoints.lasting(tx, subject), present):
                keep_only_triggers(person := decode_state(start.state), standing, counted)
                checkpoints.start_afresh(tx, subject, start._replace(state=encode_state(person)))
            rewrite_states(tx, "state", [(encode_state(person), subject)])
            request_scrub(tx, thorough=True)


def forget_earlier(tx: Transaction) -> None:
    """Formats 1 and 2 kept both the triggers of retracted signals and replaced safety plans."""
    subjects = tx.execute("SELECT DISTINCT subject FROM retractions")
    forgot = sum(forget_triggers(tx, subject) for (subject,) in subjects)
    sql = "SELECT subject, text_id FROM journal WHERE type = 'safety_plan' AND text_id IS NOT NULL"
    for subject, text_id in tx.execute(sql):
        with suppress(StoreError):  # a damaged state cannot say which plan is the current one
            plan = decode_state(load_subjects(tx, [subject])[0].state).safety_plan
            if plan is None or plan.text != text_id:
                tx.shred("texts", subject, [text_id])
                forgot += 1
    if forgot:
        request_scrub(tx, thorough=True)


def deleted_at(tx: Transaction, subject: str) -> set[float]:
    """When each signal arrived whose words have since been deleted."""
    sql = (
        "SELECT received_at FROM journal j WHERE subject = ? AND text_id IS NOT NULL AND NOT "
        "EXISTS (SELECT 1 FROM texts t WHERE t.subject = j.subject AND t.id = j.text_id)"
    )
    return {at for (at,) in tx.execute(sql, (subject,))}
