"""Helpers that tests of several parts share."""

import gzip
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

from handrail.engine import runtime_of
from handrail.persistence.subjects import load_subjects, subject_names
from handrail.runtime import journal

MONDAY = datetime(2025, 1, 6, 9, tzinfo=UTC)
TASKS = ["hum", "skincare", "walk", "posture", "study", "cooking", "breathing", "own task"]
ENTRIES = [
    "A good day by the sea.",
    "I am kidding myself.",
    "I want to die.",
    "Why bother.",
    "I am a burden to everyone.",
]
HABITS = ["swim", "tablets"]
WEEKENDS = [["saturday", "sunday"], ["friday", "saturday"], []]
ITEM_TYPES = ["journal_entry", "photo", "voice_recording", "commitment", "milestone"]
ZONES = ["Europe/Berlin", "America/Los_Angeles", "Pacific/Kiritimati", "Australia/Lord_Howe"]


def handrail(*arguments, prefix=(), **options):
    """Runs the command line in a process of its own."""
    command = [*prefix, sys.executable, "-m", "handrail", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120, **options)


def sql(path, query, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(query, parameters).fetchall()


def bytes_on_disk(path):
    return b"".join(file.read_bytes() for file in path.parent.glob(path.name + "*"))


def of_kind(effects, kind):
    return [effect for effect in effects if effect.kind == kind]


def keys(effects):
    return [key for message in of_kind(effects, "message") for key in message.keys]


def random_signal(rng, low=False, flags=()):
    """Any valid signal. With `low`, check-ins are those of a bad day. `flags` are open ones' ids."""
    pick, score = rng.choice, lambda: rng.randint(1, 10)
    item = f"item-{rng.randint(1, 12)}"
    habit, soon = pick(HABITS), MONDAY.date() + timedelta(days=rng.randint(0, 90))
    check_in = {"type": "check_in", "mood": rng.randint(1, 3) if low else rng.randint(4, 10)}
    common = [
        check_in,
        {**check_in, "energy": score(), "note": pick(ENTRIES), "trigger": "family"},
        {"type": "task_completed", "task": pick(TASKS)},
        {"type": "task_completed", "task": pick(TASKS + HABITS * 2), "minutes": score()},
        {"type": "app_opened"},
    ]
    rare = [
        {**check_in, "anxiety": 8, "energy": 5, "exec_function": pick(["depleted", "high"])},
        {**check_in, "identity_score": score(), "odometer": pick(["survival", "momentum"])},
        {"type": "settings", "timezone": pick(ZONES)},
        {"type": "settings", "day_start": pick(["00:00", "04:00"]), "briefing_at": "07:00"},
        {"type": "settings", "tone": "firm", "reward_gating": True, "watched_domains": ["voice"]},
        {"type": "settings", "private_hours": pick([["18:00", "23:00"], ["22:00", "02:00"], []])},
        {"type": "settings", "cooling_off": pick([True, False]), "read_journal": rng.random() < 0.8},
        {"type": "settings", "rest_days": ["sunday"], "old_self_terms": ["day", "myself"]},
        {"type": pick(["task_requested", "task_skipped"]), "task": pick(TASKS)},
        {"type": "activity", "activity": pick(["building", "offline"]), "minutes": 30 * score()},
        {"type": "session_peak", "intensity": rng.randint(3, 5)},
        {"type": "reward_requested", "reward": pick(["session", "content"])},
        {"type": "journal", "text": pick(ENTRIES), "keep": pick([None, None, True, False])},
        {"type": "keepsake_chosen", "item": item, "keep": pick([True, False])},
        {"type": "safety_plan", "text": pick(["Ring Sam.", ""])},
        {"type": "settings", "country": pick(["GB", "US", ""])},
        pick([{"type": "help_requested"}, {**check_in, "context": "crisis"}, {"type": "all_right"}]),
        pick([{"type": "goal_set", "goal": "Mend the parser."}, {"type": "run_ended"}]),
        {"type": "agent_step", "text": pick(["Reading the parser.", "Ordering lunch."])},
        {"type": "capsule_written", "text": f"Remember number {score()}."},
        *[{"type": "evidence_added", "evidence_id": item, "item_type": pick(ITEM_TYPES),
           "preview": f"Words of {item}.", "amount": score()}] * 3,
        {"type": "deletion_requested", "evidence_ids": pick([None, [item]])},
        {"type": "rating", "item": item, "score": rng.randint(1, 5)},
        {"type": "dial_changed", "level": rng.randint(1, 5), "reason": pick([None, "ill"])},
        {"type": "company", "present": pick([True, False])},
        {"type": "day_excused", "domain": pick([None, "voice"])},
        {"type": "day_excused", "reason": "away", "from": str(soon),
         "until": str(soon + timedelta(days=score()))},
        {"type": "settings", "weekend_days": pick(WEEKENDS), "week_starts": pick(["monday", "sunday"])},
        {"type": "settings", "work_hours": pick([["09:00", "17:00"], ["22:00", "06:00"], []])},
        {"type": "settings", "suggestions": pick([True, False]), "language": pick(["en", "es"])},
        {"type": "habit_set", "habit": habit, "remind_at": pick([["18:00"], ["07:00", "23:00"], []]),
         "essential": habit == "tablets", "private": rng.random() < 0.3,
         **pick([{}, {"title": "Zzz"}, {"per_week": 3}, {"days": ["monday"]}, {"at_least": 2}])},
        *[{"type": "habit_archived", "habit": habit}] * 2,
        {"type": "snoozed", "minutes": 30 * score(), "task": pick([None, habit])},
        {"type": "message_seen", "message": "a message"},
        {"type": "retracted", **pick([{"latest": True}, {"task": pick(TASKS + HABITS)}])},
        {"type": "recovery_planned", "protocol": "streak_break", "day_plans": [["hum"], ["walk"]]},
        {"type": "identity_reading", "coherence": rng.random()},
        {"type": "identity_reading", "purpose": [rng.uniform(0, 1) for _ in range(3)]},
        {"type": "pulse", "entropy": rng.random(), "coherence": rng.random()},
        {"type": pick(["pause", "resume", "resume", "tick", "support_contacted"])},
        {"type": pick(["session_ended", "release", "work_stress_reported"])},
        {"type": pick(["deletion_confirmed", "deletion_confirmed", "deletion_withdrawn"])},
    ]  # fmt: skip
    if flags and rng.random() < 0.2:
        deed = pick([{"type": "flag_taken"}, {"type": "flag_closed", "outcome": "We spoke."}])
        return {**deed, "flag": pick(flags), "by": "Sam"}
    return dict(pick(common if rng.random() < 0.6 else rare))


def random_history(seed, length):
    """(arrival, signal) pairs, with low spells, long silences and late signals."""
    rng, now, low = random.Random(seed), MONDAY, False
    for _ in range(length):
        now += timedelta(
            minutes=rng.choices([0, 20, 300, 900, 3000, 60_000], [9, 30, 40, 16, 4, 1])[0]
        )
        low ^= rng.random() < 0.06
        signal = random_signal(rng, low)
        signal.pop("language", None)  # a history stays in the language that its test chose
        if rng.random() < 0.1:
            signal["at"] = (now - timedelta(hours=rng.choice([2, 30, 100, 500]))).isoformat()
        yield now, signal


async def assert_journal_rebuilds(controller, spared=()):
    """Each subject's stored state, timer and effects are what deciding its journal again gives.

    The effects whose ids are `spared` may have outlived their steps, in a leap of the clock.
    """
    runtime = runtime_of(controller)

    def compare(tx):
        program, writes = runtime.programs.current(tx), runtime.ledger(tx).writes
        for row in load_subjects(tx, subject_names(tx)):
            turns = list(journal.rebuild_from(tx, runtime.programs, row.subject, None))
            state = turns[-1].subject
            assert program.decode(row.state) == program.decode(program.encode(state))
            assert (row.revision, row.parked) == (len(turns), None)
            assert row.due_at == program.next_due(state)
            effects = [e for turn in turns for e in turn.effects if e.id not in spared]
            where = "WHERE subject = ? ORDER BY position"
            stored = tx.select("outbox", ["id", "body"], where, [row.subject])
            kept = [body for effect_id, body in stored if effect_id not in spared]
            assert kept == [writes.row_of(e)[5] for e in effects]

    await runtime.read(compare)


def restored(name, database):
    """Fills a new database with what an earlier release stored."""
    if not database.startswith("postgres"):
        Path(database).write_bytes(
            gzip.decompress(
                (Path(__file__).with_name("persistence") / f"{name}.db.gz").read_bytes()
            )
        )
        return database
    import psycopg

    with psycopg.connect(database) as connection:
        connection.execute(
            gzip.decompress(
                (Path(__file__).with_name("persistence") / f"{name}.sql.gz").read_bytes()
            )
        )
    return database
