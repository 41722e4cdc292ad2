"""The `passes` table, of sessions and invitations, and the `revocations` table, for signed tokens.

Times here are always real ones.
"""

import hashlib
from math import inf, nextafter
from typing import Literal, NamedTuple

from handrail.persistence.store import Transaction

# No token lives longer, so a revocation need not be remembered for longer.
TOKEN_SECONDS = 30 * 24 * 3600
# The holder of the latest revocation that was forgotten. It counts for all, in case the clock lied.
_EVERYONE = ""

# invitation: to be traded, once, for a session of the kind `person`
# token: a session that was opened with a token; report: the same, but it may only read the report
PassKind = Literal["invitation", "person", "token", "report"]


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
    return [Pass._make(row) for row in rows]


def has_passes(tx: Transaction, subject: str) -> bool:
    """Those that have expired count too, since they still spell the name."""
    return bool(passes_of(tx, subject, 0.0))


def extend_pass(tx: Transaction, digest: str, expires_at: float) -> None:
    tx.execute("UPDATE passes SET expires_at = ? WHERE digest = ?", (expires_at, digest))


def remove_pass(tx: Transaction, digest: str) -> None:
    tx.execute("DELETE FROM passes WHERE digest = ?", (digest,))


def remove_invitations(tx: Transaction, subject: str) -> None:
    tx.execute("DELETE FROM passes WHERE subject = ? AND kind = 'invitation'", (subject,))


def _holder(subject: str) -> str:
    """A revocation outlives erasure, so it does not spell the name."""
    return hashlib.sha256(b"handrail revocation " + subject.encode()).hexdigest()[:16]


def end_access(tx: Transaction, subject: str, now: float) -> None:
    """Ends the subject's sessions, invitations and tokens. The caller holds the subject's lock."""
    tx.execute("DELETE FROM passes WHERE subject = ?", (subject,))
    _revoke(tx, _holder(subject), after_revocations(tx, subject, now))
    forget_revocations(tx, now)


def _revoke(tx: Transaction, holder: str, moment: float) -> None:
    tx.execute(
        "INSERT INTO revocations (holder, revoked_at) VALUES (?, ?) ON CONFLICT (holder) DO UPDATE "
        "SET revoked_at = excluded.revoked_at WHERE revocations.revoked_at < excluded.revoked_at",
        (holder, moment),
    )


def forget_revocations(tx: Transaction, now: float) -> None:
    sql = "DELETE FROM revocations WHERE revoked_at < ? AND holder <> ? RETURNING revoked_at"
    if forgotten := tx.execute(sql, (now - TOKEN_SECONDS - 60, _EVERYONE)):
        _revoke(tx, _EVERYONE, max(forgotten)[0])


def revoked_at(tx: Transaction, subject: str) -> float:
    """Tokens that count from this moment, or an earlier one, are refused."""
    sql = "SELECT MAX(revoked_at) FROM revocations WHERE holder IN (?, ?)"
    return float(tx.execute(sql, (_holder(subject), _EVERYONE))[0][0] or 0.0)


def after_revocations(tx: Transaction, subject: str, now: float) -> float:
    """`now`, unless there was one while the clock was ahead."""
    return max(now, nextafter(revoked_at(tx, subject), inf))
