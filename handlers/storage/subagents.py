"""A subagent of Claude Code is a subject named "session/agent", whose signals the hook marks."""

from handrail.persistence.store import Transaction

HOOKS = "hook:"  # how the ids of the hook's signals start


def subagents_of(tx: Transaction, session: str) -> list[str]:
    """A name alone proves nothing: "team/ana" is no part of "team"."""
    rows = tx.execute(
        "SELECT subject FROM subjects s WHERE substr(subject, 1, ?) = ? AND EXISTS "
        "(SELECT 1 FROM journal j WHERE j.subject = s.subject AND signal_id LIKE ?)",
        (len(session) + 1, f"{session}/", f"{HOOKS}%"),
    )
    return [subject for (subject,) in rows]
