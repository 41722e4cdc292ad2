"""The `passes` table: sessions, invitations and what tokens rest on. Times here are real ones."""

import secrets
from typing import Literal, NamedTuple

from handrail.persistence.store import Transaction

# invitation: to be traded, once, for a session of the kind `person`
# token: a session that was opened with a token; report: the same, but it may only read the report
# grant: a subject's tokens name it, and work only while it is there. It opens nothing by itself.
# turn: a worker is answering one of a person's forms. It opens nothing either.
PassKind = Literal["invitation", "person", "token", "report", "grant", "turn"]


class Pass(NamedTuple):
    kind: PassKind
    subject: str | None  # None: the operator
    expires_at: float


def add_pass(tx: Transaction, digest: str, given: Pass, now: float) -> None:
    tx.execute("DELETE FROM passes WHERE expires_at <= ?", (now,))
    tx.insert("passes", ("digest", *Pass._fields), [(digest, *given)])


def find_pass(tx: Transaction, digest: str, now: float) -> Pass | None:
    sql = "SELECT kind, subject, expires_at FROM passes WHERE digest = ? AND expires_at > ?"
    rows = tx.execute(sql, (digest, now))
    return Pass._make(rows[0]) if rows else None


def passes_of(tx: Transaction, subject: str, now: float) -> list[Pass]:
    sql = "SELECT kind, subject, expires_at FROM passes WHERE subject = ? AND expires_at > ?"
    rows = tx.execute(sql, (subject, now))
    return [Pass._make(row) for row in rows if row[0] != "grant"]


def has_passes(tx: Transaction, subject: str) -> bool:
    """Those that have expired count too, since they still spell the name."""
    return bool(tx.execute("SELECT 1 FROM passes WHERE subject = ? LIMIT 1", (subject,)))


def extend_pass(tx: Transaction, digest: str, expires_at: float) -> None:
    tx.execute("UPDATE passes SET expires_at = ? WHERE digest = ?", (expires_at, digest))


def remove_pass(tx: Transaction, digest: str) -> None:
    tx.execute("DELETE FROM passes WHERE digest = ?", (digest,))


def remove_invitations(tx: Transaction, subject: str) -> None:
    tx.execute("DELETE FROM passes WHERE subject = ? AND kind = 'invitation'", (subject,))


def grant(tx: Transaction, subject: str, until: float, now: float) -> str:
    """The id of the subject's grant, which will last at least so long."""
    tx.lock_subjects([subject])
    sql = "SELECT digest, expires_at FROM passes WHERE subject = ? AND kind = 'grant'"
    for found, expires_at in tx.execute(sql, (subject,)):
        if expires_at > now:  # so that nobody is removing it just now
            extend_pass(tx, found, max(until, expires_at))
            return str(found)
    add_pass(tx, new := secrets.token_hex(16), Pass("grant", subject, until), now)
    return new


def end_access(tx: Transaction, subject: str) -> None:
    """Ends the subject's sessions, invitations and tokens."""
    tx.lock_subjects([subject])
    tx.execute("DELETE FROM passes WHERE subject = ?", (subject,))
