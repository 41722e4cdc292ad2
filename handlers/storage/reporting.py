"""What the report reads, beyond records, signals and effects."""

from collections.abc import Sequence

from handrail.handlers.storage.schema import retracted
from handrail.handlers.storage.wordings import Wordings
from handrail.persistence.outbox import IN_RANGE, id_range, with_names
from handrail.persistence.store import Row, Transaction, marks


def retracted_signals(tx: Transaction, subject: str) -> list[tuple[float, float]]:
    """(at, received_at) of each signal that the subject took back."""
    sql = f"SELECT at, received_at FROM journal j WHERE subject = ? AND j.revision IN {retracted()}"
    return tx.execute(sql, (subject, subject))


def signals_before(
    tx: Transaction, subject: str, end: float, *, leaving_out: Sequence[str]
) -> list[Row]:
    """(at, received_at, type, body) of a subject's signals, in no order. None was retracted."""
    return tx.execute(
        "SELECT at, received_at, type, body FROM journal j WHERE subject = ? AND at < ? "
        f"AND type NOT IN ({marks(len(leaving_out))}) AND j.revision NOT IN {retracted()}",
        (subject, end, *leaving_out, subject),
    )


def events_and_moves(tx: Transaction, origin: str, machine: str, before: float) -> list[Row]:
    """(at, kind, body, live), oldest first. The transitions are those that name this machine."""
    rows = tx.execute(
        f"SELECT at, kind, body, live {IN_RANGE} AND at < ? "
        "AND (kind = 'event' OR kind = 'transition' AND body LIKE ?) ORDER BY id",
        (*id_range(origin), before, f'%"{machine}"%'),
    )
    return [(at, kind, with_names(tx.schema, kind, body), live) for at, kind, body, live in rows]


def messages_between(
    tx: Transaction, subject: str, origin: str, start: float, before: float
) -> list[tuple[float, str]]:
    """(at, fields as JSON), oldest first."""
    where = "AND kind = 'message' AND at >= ? AND at < ? ORDER BY id"
    sql, wordings = f"SELECT at, body, sections {IN_RANGE} {where}", Wordings(tx)
    rows = tx.execute(sql, (*id_range(origin), start, before))
    return [(at, body or wordings.unpack(subject, packed)[0]) for at, body, packed in rows]


def steps_of(tx: Transaction, subject: str) -> int:
    return int(tx.execute("SELECT revision FROM subjects WHERE subject = ?", (subject,))[0][0])
