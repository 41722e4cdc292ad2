"""People whom the first release left in the middle of things go on as they would have under it.

That release wrote the same store twice, as a SQLite file and as a PostgreSQL dump. Its subjects are
named for where they stand:

- each phase of each failure mode, and all that the failure modes remember between episodes;
- each ramp running and standing still under caretaker, and the two that can start there not yet
  activated;
- pending timers, stopped messages that wait, and effects that no consumer has taken;
- a pause with an end and one without, dormancy, and deletions that are cooling, ripe, or both;
- an agent with no coaching, and some random lives.

Its profile was changed once. The one in force differs from the default in two numbers, the wording
of `low.morning` and the catalogue, which lacks `breathing` and has `scales`.

format_1_midway.txt holds what that release gave for each subject and sequel: the number of effects,
and a digest. For the store as it was left, that covers the effects, statuses and public rows. For a
sequel it covers the course of things, and not the wording, which has changed since. Only that release
may write any of the three files.
"""

import asyncio
import json
import os
import re
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from handrail import Controller, VirtualClock
from tests.recorded.lines import (
    JSON_COLUMNS,
    TABLES,
    effect_lines,
    read_summaries,
    status_line,
    summary_of,
    write,
)
from tests.support import restored

HERE = Path(__file__).parent
WRITTEN_AT = datetime(2025, 3, 17, 9, 30, tzinfo=UTC)  # a Monday, but still Sunday in Honolulu
CHANGES = ("episode", "protocol")
ADVICE = """
To see the difference, run this test with HANDRAIL_RECORD=NEW here and with HANDRAIL_RECORD=OLD in a
checkout where it passes, then `diff -r OLD NEW`."""


def at(day, time, kind, **fields):
    """A signal that arrives so many days after the store was written, at a time in UTC."""
    arrival = datetime.fromisoformat(f"{WRITTEN_AT.date()}T{time}Z") + timedelta(days=day)
    return arrival, {"type": kind, **fields}


def tasks(day, time, names):
    return [at(day, time, "task_completed", task=name) for name in names.split()]


SEQUELS = {
    "silence": [
        at(0, "09:30:10", "identity_reading", purpose=[0, 0.1, 1]),
        at(4, "12:00", "app_opened"),
        at(4, "12:01", "deletion_confirmed"),
        at(45, "12:00", "resume"),
        at(46, "12:00", "tick"),
    ],
    "better": [
        at(0, "09:35", "app_opened", id="hello"),  # a repeat, for all but the agent
        at(0, "09:36", "deletion_confirmed"),
        at(0, "09:40", "app_opened"),
        at(0, "10:05", "check_in", mood=7, exec_function="high"),
        *tasks(0, "11:10", "skincare hum"),
        at(0, "11:15", "check_in", mood=8),
        at(1, "10:00", "resume"),
        *tasks(1, "10:05", "scales breathing"),
        at(2, "10:00", "check_in", mood=7),
        at(2, "10:01", "deletion_confirmed"),
        at(4, "10:00", "check_in", mood=7),
        at(8, "10:00", "tick"),
    ],
    "worse": [
        at(0, "09:45", "activity", activity="building", minutes=10),
        at(0, "09:50", "reward_requested", reward="session"),
        at(0, "10:40", "check_in", mood=2, trigger="family"),
        at(0, "12:00", "activity", activity="building", minutes=120),
        at(0, "13:00", "work_stress_reported"),
        at(1, "10:00", "check_in", mood=2),
        at(2, "10:00", "check_in", mood=1),
        at(3, "10:00", "check_in", mood=2),
        at(3, "15:00", "release"),
        at(4, "10:00", "journal", text="I am kidding myself."),
        at(4, "11:00", "journal", text="A good day by the sea."),
        at(6, "10:00", "check_in", mood=6),
        at(6, "12:00", "check_in", mood=7),
        at(9, "10:00", "tick"),
    ],
    "relapse": [
        at(0, "18:00", "check_in", mood=7),
        at(0, "19:30", "check_in", mood=7),
        at(1, "10:00", "check_in", mood=2),
        at(2, "10:00", "check_in", mood=2),
        at(7, "10:00", "tick"),
    ],
    "late": [
        at(0, "09:31", "check_in", mood=7, exec_function="high", at="2025-03-14T10:00Z"),
        at(0, "09:32", "check_in", mood=7, at="2025-03-15T12:00Z"),
        at(0, "09:33", "task_completed", task="posture", at="2025-03-16T12:00Z"),
        at(0, "09:34", "settings", briefing_at="11:00"),
        *tasks(0, "12:00", "hum skincare posture walk study cooking scales"),
        at(0, "19:00", "dial_changed", level=1),
        at(3, "10:00", "tick"),
    ],
}


@pytest.fixture
def store(database):
    return restored("format_1_midway", database)


def connect(store):
    if not store.startswith("postgres"):
        return closing(sqlite3.connect(store))
    import psycopg

    return psycopg.connect(store)


def alike(value):
    """A column's value, spelt the same for both stores."""
    if isinstance(value, dict):
        return {name: alike(each) for name, each in value.items()}
    if isinstance(value, list):
        return [alike(each) for each in value]
    if isinstance(value, str) and re.fullmatch(r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|[+-][\d:]+)", value):
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat()
    return float(value) if isinstance(value, int) else value


def add_rows(store, recordings):
    with connect(store) as connection:
        for table, names in TABLES.items():
            columns = ["id", "subject", *names.split()]
            rows = connection.execute(f"SELECT {', '.join(columns)} FROM {table}").fetchall()
            for row in sorted(rows, key=lambda row: row[0]):
                line = dict(zip(columns, row, strict=True))
                for name in JSON_COLUMNS.intersection(columns):
                    if isinstance(line[name], str):
                        line[name] = json.loads(line[name])
                recordings[line["subject"]].append({"kind": "row", "table": table, **alike(line)})


async def as_left(coach):
    recordings = {}
    for subject in await coach.subjects():
        recordings[subject] = [
            *effect_lines(await coach.history(subject)),
            status_line((await coach.status(subject)).model_dump(mode="json")),
            *({"kind": "row", "exported": signal} for signal in await coach.export(subject)),
        ]
    async for effect in coach.effects("pusher", follow=False):
        recordings[effect.subject] += effect_lines([effect])
    return recordings


async def continued(coach, sequel):
    subjects = await coach.subjects()
    before = {s: each.id for s in subjects for each in await coach.history(s, limit=1)}
    recordings = {subject: [] for subject in subjects}
    for arrival, signal in sequel:
        await coach.advance(arrival)
        steps = await asyncio.gather(*(coach.send({"subject": s, **signal}) for s in subjects))
        for subject, step in zip(subjects, steps, strict=True):
            recordings[subject].append(status_line(step.status.model_dump(mode="json")))
    for subject in subjects:
        changes = await coach.history(subject, kinds=CHANGES, after=before.get(subject))
        recordings[subject] += effect_lines(changes)
    return recordings


def without(line, *names):
    return {name: value for name, value in line.items() if name not in names}


def without_additions(lines):
    """Buttons, flags and their timers are new, and help lines come from today's profile."""
    earlier = [line for line in lines if line.get("event") != "flag_opened"]
    return [without(line, "actions", "help_resources", "next_timer") for line in earlier]


def course(lines):
    return [without(line, "id", "offered_tasks") for line in without_additions(lines)]


async def record(store, name):
    async with Controller(store, clock=VirtualClock(WRITTEN_AT)) as coach:
        recordings = await (continued(coach, SEQUELS[name]) if name in SEQUELS else as_left(coach))
    if name not in SEQUELS:
        add_rows(store, recordings)
    kept = course if name in SEQUELS else without_additions
    return {f"{name}/{subject}": kept(lines) for subject, lines in recordings.items()}


@pytest.mark.parametrize("name", ["as-left", *SEQUELS])
async def test_every_subject_goes_on_as_under_the_first_release(store, name):
    recordings = await record(store, name)
    if folder := os.environ.get("HANDRAIL_RECORD"):
        write(Path(folder, "postgres" if store.startswith("postgres") else "sqlite"), recordings)
    found = {run: summary_of(lines) for run, lines in recordings.items()}
    stored = read_summaries(HERE / "format_1_midway.txt")
    wanted = {run: summary for run, summary in stored.items() if run.startswith(f"{name}/")}
    if differing := sorted(run for run in wanted | found if wanted.get(run) != found.get(run)):
        pytest.fail(f"These differ: {', '.join(differing)}\n{ADVICE}", pytrace=False)
