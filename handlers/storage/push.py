"""The browsers that want notifications, and the key that signs for them."""

from typing import NamedTuple

from handrail.persistence.queries import value
from handrail.persistence.store import Transaction

MOST_DEVICES = 10  # for one subject

_SIGNED_IN = "(session IS NULL OR session IN (SELECT digest FROM passes WHERE expires_at > ?))"


class Device(NamedTuple):
    endpoint: str
    p256dh: str
    auth: str


def signing_key(tx: Transaction) -> str | None:
    return value(tx, "SELECT private_key FROM push_key")


def offer_signing_key(tx: Transaction, key: str) -> None:
    """The first one stays, since every subscription is bound to it."""
    sql = "INSERT INTO push_key (id, private_key) VALUES (1, ?) ON CONFLICT (id) DO NOTHING"
    tx.execute(sql, (key,))


def add_device(
    tx: Transaction, subject: str, device: Device, session: str | None, now: float
) -> None:
    """A browser belongs to whoever asked last, and for as long as that session lasts."""
    tx.execute(f"DELETE FROM push_devices WHERE NOT {_SIGNED_IN}", (now,))
    columns = (*Device._fields, "subject", "session", "added_at")
    tx.insert("push_devices", columns, [(*device, subject, session, now)], update=True)
    newest = "SELECT endpoint FROM push_devices WHERE subject = ? ORDER BY added_at DESC LIMIT ?"
    sql = f"DELETE FROM push_devices WHERE subject = ? AND endpoint NOT IN ({newest})"
    tx.execute(sql, (subject, subject, MOST_DEVICES))


def remove_device(tx: Transaction, subject: str, endpoint: str) -> None:
    tx.execute("DELETE FROM push_devices WHERE subject = ? AND endpoint = ?", (subject, endpoint))


def devices_of(tx: Transaction, subject: str, now: float) -> list[Device]:
    sql = f"SELECT endpoint, p256dh, auth FROM push_devices WHERE subject = ? AND {_SIGNED_IN}"
    return [Device._make(row) for row in tx.execute(sql, (subject, now))]


def any_device(tx: Transaction) -> bool:
    return bool(tx.execute("SELECT 1 FROM push_devices LIMIT 1"))
