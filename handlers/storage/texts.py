"""The `texts` table: a person's own words, kept apart from everything else."""

from collections.abc import Collection, Mapping

from handrail.persistence.queries import for_keys
from handrail.persistence.store import Transaction


def load_texts(tx: Transaction, subject: str, ids: Collection[int] | None) -> dict[int, str]:
    sql = "SELECT id, body FROM texts WHERE subject = ?"
    if ids is None:
        return dict(tx.execute(sql, (subject,)))
    return dict(for_keys(tx, f"{sql} AND id IN {{}}", ids, subject)) if ids else {}


def add_texts(tx: Transaction, texts: Mapping[tuple[str, int], str]) -> None:
    """Takes words by (subject, id)."""
    tx.insert("texts", ("subject", "id", "body"), [(*key, words) for key, words in texts.items()])
