"""Invitations, sessions and revoking. Only a digest of each secret is stored."""

import hashlib
import hmac
import secrets
import time

from handrail.fsm.fields import check_name
from handrail.persistence import access
from handrail.persistence.access import Pass
from handrail.persistence.store import Transaction

DAY = 24 * 3600
INVITATION_DAYS = 7
INVITATION_PATH = "/invite"
# A person's session ends once it has gone unused for this long.
PERSON_SECONDS = 90 * DAY


def _digest(secret: str, key: bytes = b"invitation") -> str:
    return hmac.new(key, secret.encode(errors="replace"), hashlib.sha256).hexdigest()


def invite(tx: Transaction, subject: str, days: int = INVITATION_DAYS, seed: str = "") -> str:
    """The path of a link that signs the subject in once. An earlier link stops working.

    The same secret `seed` gives the same link, until that has been used or revoked.
    """
    check_name("subject", subject)
    key, now = seed.encode() or secrets.token_bytes(), time.time()

    def code_of(invitation: Pass) -> str:
        return _digest(ascii(invitation), key)[:32]

    tx.lock_subjects([subject])
    codes = map(code_of, access.passes_of(tx, subject, now))
    if not (code := next((each for each in codes if invited(tx, each)), None)):
        code = code_of(invitation := Pass("invitation", subject, now + days * DAY))
        access.remove_invitations(tx, subject)
        access.add_pass(tx, _digest(code), invitation, now)
    return f"{INVITATION_PATH}/{code}"


def invited(tx: Transaction, code: str) -> str | None:
    found = access.find_pass(tx, _digest(code), time.time())
    return found.subject if found else None


def revoke(tx: Transaction, subject: str) -> None:
    """Ends every session, invitation and token that the subject has now."""
    check_name("subject", subject)
    access.end_access(tx, subject)


class Sessions:
    """Digests are keyed, so that changing the operator's token ends every session."""

    def __init__(self, key: bytes) -> None:
        self._key = b"session" + key

    def digest(self, secret: str) -> str:
        return _digest(secret, self._key)

    def begin(self, tx: Transaction, given: Pass) -> str:
        """Returns the secret for the cookie."""
        secret, now = secrets.token_urlsafe(32), time.time()
        access.add_pass(tx, self.digest(secret), given, now)
        return secret

    def accept(self, tx: Transaction, code: str) -> str | None:
        """Trades an invitation for a session. None: it is used, revoked or too old."""
        if (subject := invited(tx, code)) is None:
            return None
        tx.lock_subjects([subject])
        if invited(tx, code) is None:  # another worker was first
            return None
        access.remove_pass(tx, _digest(code))
        return self.begin(tx, Pass("person", subject, time.time() + PERSON_SECONDS))

    def find(self, tx: Transaction, secret: str) -> Pass | None:
        found = access.find_pass(tx, self.digest(secret), time.time())
        return found if found and found.kind in ("person", "token", "report") else None

    def renew(self, tx: Transaction, secret: str) -> None:
        access.extend_pass(tx, self.digest(secret), time.time() + PERSON_SECONDS)

    def end(self, tx: Transaction, secret: str) -> None:
        access.remove_pass(tx, self.digest(secret))
