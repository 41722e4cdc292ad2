"""The `profiles` table, and which of its rows is in force."""

from handrail.persistence.queries import value
from handrail.persistence.store import Transaction


def profile_json(tx: Transaction, digest: str) -> str | None:
    return value(tx, "SELECT body FROM profiles WHERE digest = ?", digest)


def every_profile(tx: Transaction) -> list[str]:
    return [body for (body,) in tx.execute("SELECT body FROM profiles")]


def save_profile(tx: Transaction, digest: str, as_json: str) -> None:
    tx.insert("profiles", ("digest", "body"), [(digest, as_json)], update=True)


def in_force(tx: Transaction) -> tuple[str | None, float]:
    """The digest of the profile in force, and since when."""
    digest, since = tx.execute("SELECT profile, profile_since FROM handrail_store")[0]
    return digest, since or 0.0


def put_in_force(tx: Transaction, digest: str, now: float) -> None:
    tx.execute("UPDATE handrail_store SET profile = ?, profile_since = ?", (digest, now))
