"""The `texts` table: a person's own words, kept apart from everything else."""

from collections.abc import Collection, Mapping

from handrail.persistence.store import KEYS_AT_ONCE, Transaction, chunks, marks


def load_texts(tx: Transaction, subject: str, ids: Collection[int] | None) -> dict[int, str]:
    sql = "SELECT id, body FROM texts WHERE subject = ?"
    if ids is None:
        return dict(tx.execute(sql, (subject,)))
    texts: dict[int, str] = {}
    for chunk in chunks(list(ids), KEYS_AT_ONCE):
        texts.update(tx.execute(f"{sql} AND id IN ({marks(len(chunk))})", (subject, *chunk)))
    return texts


def add_texts(tx: Transaction, texts: Mapping[tuple[str, int], str]) -> None:
    """Takes words by (subject, id)."""
    tx.insert("texts", ("subject", "id", "body"), [(*key, words) for key, words in texts.items()])
