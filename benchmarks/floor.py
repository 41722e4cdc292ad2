"""The least that a step of `modes.toml` can cost: the same rows, written with bare `sqlite3`."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.peers import CheckIn, mode_for
from handrail import SyncEngine

STATE, EFFECT = bytes(130), "x" * 82  # as long as the real ones


def floor(path: Path, stack: ExitStack) -> Callable[[list[CheckIn], int], None]:
    """Gives a function that takes check-ins, and how many of them share a commit."""
    SyncEngine(path).open().close()
    db = stack.enter_context(closing(sqlite3.connect(path, isolation_level=None)))
    db.executescript(
        "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA cache_size = -32000;"
        "PRAGMA temp_store = MEMORY;"
    )
    steps: dict[str, int] = {}
    modes: dict[str, str] = {}

    def commit(batch: list[CheckIn]) -> None:
        now, entries, subjects, places, effects = time.time(), [], [], [], []
        for name, mood in batch:
            step = steps[name] = steps.get(name, 0) + 1
            entries.append((name, step, "0" * 16, now, now, f'{{"mood":{mood}}}'))
            subjects.append((name, step, STATE, f'{{"modes":{{"mood":{mood}}}}}'))
            if modes.get(name) != (mode := mode_for(mood)):
                modes[name] = mode
                places.append((name, mode, now))
                effects.append((f"{hash(name) % 2**64:016x}-{step:016x}", name, now, EFFECT))
        db.execute("BEGIN IMMEDIATE")
        db.executemany(
            "INSERT INTO journal (subject, revision, version, profile, type, received_at, at, "
            "body) VALUES (?, ?, 2, ?, 'mood_given', ?, ?, ?)",
            entries,
        )
        db.executemany(
            "INSERT INTO subjects (subject, revision, state, data) VALUES (?, ?, ?, ?) "
            "ON CONFLICT DO UPDATE SET revision = excluded.revision, state = excluded.state, "
            "data = excluded.data",
            subjects,
        )
        db.executemany("INSERT OR REPLACE INTO places VALUES (?, 'modes', '', ?, ?)", places)
        db.executemany(
            "INSERT INTO outbox VALUES (NULL, ?, ?, 'transition', ?, 1, ?, NULL)", effects
        )
        db.execute("COMMIT")

    def run(check_ins: list[CheckIn], together: int) -> None:
        # As long a log as the engine's, which is 64 MB or 2,000 commits.
        db.execute(f"PRAGMA wal_autocheckpoint = {min(12_000 * together, 30_000)}")
        for start in range(0, len(check_ins), together):
            commit(check_ins[start : start + together])

    return run
