"""The signals that came from files, and making way for what follows from them."""

import re
from collections.abc import Callable, Collection
from functools import partial

from handrail.handlers.storage.schema import retracted
from handrail.persistence.erasure import request_scrub
from handrail.persistence.journal import SENT_LIVE
from handrail.persistence.outbox import IN_RANGE, id_range, remove
from handrail.persistence.queries import value
from handrail.persistence.store import Transaction, marks

OF_DAYS = ("failure_mode_events", "days", "recovery_protocols", "weekend_plans", "monthly_analyses")
CONVERTED = "-" + "0" * 16  # starts the digest in an id that once told of a row's words
MENDED = "mended-"  # starts the id of a signal by which someone mends a day of their history
_LATE_MENDS = f"WHERE subject = ? AND substr(signal_id, 1, 7) = '{MENDED}' AND at < received_at"
_DERIVED = re.compile(r"(?:(?<=row)|(?<=daylio)|(?<=loop))-[0-9a-f]{24}-")


def retracted_revisions(tx: Transaction, subject: str) -> set[int]:
    rows = tx.execute("SELECT revision FROM retractions WHERE subject = ?", (subject,))
    return {row[0] for row in rows}


def diary_counts(tx: Transaction, subject: str | None) -> dict[str, tuple[int, int]]:
    """Each subject's Daylio rows that have no mood, and all of their Daylio rows."""
    whose = "" if subject is None else "AND subject = ?"
    rows = tx.execute(
        "SELECT subject, SUM(CASE WHEN body LIKE ? THEN 0 ELSE 1 END), COUNT(*) FROM journal j "
        f"WHERE type = 'check_in' AND signal_id LIKE ? {whose} "
        f"AND j.revision NOT IN {retracted('j.subject')} GROUP BY subject",
        ('%"mood"%', "daylio-%", *([] if subject is None else [subject])),
    )
    return {name: (int(unscored), int(total)) for name, unscored, total in rows}


def live_since(tx: Transaction, subject: str) -> float:
    """When the first step was taken that came of no replay."""
    live = f"({SENT_LIVE}) OR type = '_late_timers'"
    sql = f"SELECT MIN(received_at) FROM journal WHERE subject = ? AND ({live})"
    return float(value(tx, sql, subject) or 1e12)


def first_mend(tx: Transaction, subject: str) -> float | None:
    """The time of the earliest that has yet to be backdated."""
    return value(tx, f"SELECT MIN(at) FROM journal {_LATE_MENDS}", subject)


def backdate_mends(tx: Transaction, subject: str) -> None:
    """Makes them imported signals, which came on time."""
    tx.execute(f"UPDATE journal SET received_at = at, result = NULL {_LATE_MENDS}", (subject,))


def episode_ids(tx: Transaction, subject: str) -> dict[tuple[object, float], str]:
    columns = ("failure_mode", "detected_at", "id")
    rows = tx.select("failure_mode_events", columns, "WHERE subject = ?", (subject,))
    return {(mode, round(at, 3)): row for mode, at, row in rows}


def clear_days(tx: Transaction, subject: str, modes: Collection[str]) -> None:
    """Of the episodes, only those of these failure modes."""
    for table in OF_DAYS[1:]:
        tx.execute(f"DELETE FROM {table} WHERE subject = ?", (subject,))
    sql = f"DELETE FROM {OF_DAYS[0]} WHERE subject = ? AND failure_mode IN ({marks(len(modes))})"
    tx.execute(sql, (subject, *modes))


def drop_replayed(
    tx: Transaction, origin: str, before: float, goes: Callable[[str, str], bool]
) -> None:
    """Removes effects that no consumer was given: every message, and what else `goes`."""
    replayed, span = f"{IN_RANGE} AND at < ? AND NOT live", (*id_range(origin), before)
    tx.execute(f"DELETE {replayed} AND kind = 'message'", span)
    rows = tx.execute(f"SELECT position, kind, body {replayed}", span)
    remove(tx, (position for position, kind, body in rows if goes(kind, body)))


def forget_words_in_ids(tx: Transaction) -> None:
    """Formats 1 and 2 made a row's id from its words too, so it could confirm a guess at them."""
    sql = "SELECT subject, revision, signal_id FROM journal WHERE signal_id IS NOT NULL AND "
    sql += "(text_id IS NOT NULL OR body LIKE ?) AND type <> 'identity_reading'"
    rows = tx.execute(sql, ('%"trigger":%',))
    stems = ((row, _DERIVED.search(row[2])) for row in rows)
    new = {(row[0], found[0]): f"{CONVERTED}{row[1]:08x}-" for row, found in stems if found}
    columns = ("subject", "revision", "signal_id", "body", "judgement")
    where = "WHERE signal_id LIKE ? OR type = 'retracted'"  # which names others
    change = "UPDATE journal SET signal_id = ?, body = ?, judgement = ?"
    for subject, revision, *old in tx.select("journal", columns, where, ("%-%-%",)) if new else ():
        converted = partial(_DERIVED.sub, lambda id_, s=subject: new.get((s, id_[0]), id_[0]))
        if (now := [text and converted(text) for text in old]) != old:
            tx.execute(f"{change} WHERE subject = ? AND revision = ?", (*now, subject, revision))
    if new:
        request_scrub(tx, thorough=True)
