"""A person's words: who reads them, where they are kept, and that deleting them deletes them."""

import random
import sqlite3
import threading
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest
import structlog

from handrail import Controller, TextVerdict, UnknownSubjectError, VirtualClock, read_text
from tests.support import MONDAY, assert_journal_rebuilds, bytes_on_disk, keys, of_kind, sql

SECRET = "zebra-lantern"


def evidence(name, words, item_type="commitment", **more):
    return {
        "type": "evidence_added",
        "evidence_id": name,
        "item_type": item_type,
        "preview": words,
        **more,
    }


@pytest.fixture
def path(tmp_path):
    return tmp_path / "coach.db"


@pytest.fixture
async def coach(path):
    async with Controller(path, clock=VirtualClock(MONDAY)) as controller:
        yield controller


async def show_everywhere(coach):
    await coach.send({"type": "check_in", "mood": 9})
    await coach.send(evidence("promise", f"I will {SECRET}."))
    await coach.send({"type": "journal", "text": f"A fine day, {SECRET}."})
    capsule = await coach.send({"type": "session_ended", "id": "kept-result"})
    kit = await coach.send({"type": "dial_changed", "level": 1})
    assert all(SECRET in of_kind(step.effects, "message")[0].text for step in (capsule, kit))


async def test_words_are_stored_in_one_table_only(coach, path):
    await show_everywhere(coach)
    tables = [name for (name,) in sql(path, "SELECT name FROM sqlite_master WHERE type = 'table'")]
    assert [t for t in tables if SECRET in repr(sql(path, f"SELECT * FROM {t}"))] == ["texts"]


async def test_deleted_words_leave_the_files_and_replay_decides_the_same(coach, path):
    await show_everywhere(coach)
    await coach.send({"type": "deletion_requested"})
    await coach.advance(timedelta(hours=48))
    assert SECRET.encode() in bytes_on_disk(path)
    await coach.send({"type": "deletion_confirmed"})
    assert SECRET.encode() not in bytes_on_disk(path)
    assert SECRET not in repr([await coach.history(), await coach.export()])
    assert (
        "[deleted]"
        in (await coach.send({"type": "session_ended", "id": "kept-result"})).effects[-1].text
    )
    assert sql(path, "SELECT * FROM crisis_kit") == sql(path, "SELECT * FROM time_capsules") == []
    await assert_journal_rebuilds(coach)


async def test_no_copy_survives_many_interleaved_deletions(coach, path):
    rng, kept = random.Random(5), {}
    for number in range(400):
        subject, marker = f"p{rng.randrange(8)}", f"<marker {number}>"
        words = marker * rng.choice([1, 5, 40, 700])
        await coach.send(evidence(f"e{number}", words, "photo", subject=subject))
        kept[number] = subject
    for number in rng.sample(sorted(kept), 150):
        deletion = {"type": "deletion_requested", "evidence_ids": [f"e{number}"]}
        await coach.send({**deletion, "subject": kept.pop(number)})
    disk = bytes_on_disk(path)
    assert [n for n in range(400) if f"<marker {n}>".encode() in disk] == sorted(kept)


async def test_erasing_leaves_nothing_of_the_subject_and_all_of_the_others(coach, path):
    await show_everywhere(coach)
    name = "quokka-person"
    for signal in (
        {"type": "settings", "old_self_terms": ["quokka-term"]},
        {"type": "task_completed", "task": "quokka-task", "id": "quokka-id"},
        {"type": "check_in", "mood": 2, "note": "quokka-note", "trigger": "quokka-trigger"},
        {"type": "capsule_written", "text": "quokka-capsule"},
        {"type": "release"},
        {"type": "deletion_requested"},
    ):
        await coach.send({**signal, "subject": name})
    await coach.advance(timedelta(days=1))
    mine, old_ids = await coach.history(), {effect.id for effect in await coach.history(name)}
    assert await coach.erase(name) is True
    assert b"quokka" not in bytes_on_disk(path)
    assert await coach.history() == mine
    assert await coach.erase(name) is False
    with pytest.raises(UnknownSubjectError):
        await coach.status(name)
    again = await coach.send({"type": "release", "subject": name, "id": "quokka-id"})
    assert not old_ids & {effect.id for effect in again.effects}


async def test_a_scrub_that_a_reader_blocks_is_finished_later(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as other:
        async with Controller(path) as coach:
            await coach.send({"type": "journal", "text": SECRET})
            other.execute("BEGIN")
            other.execute("SELECT * FROM subjects").fetchall()
            await coach.erase("me")
        assert SECRET.encode() in bytes_on_disk(path)
        other.execute("COMMIT")
        async with Controller(path):
            pass
        assert SECRET.encode() not in bytes_on_disk(path)


async def test_a_hosts_reader_runs_off_the_loop_once_and_only_with_consent(database):
    read = []

    def reader(text):
        read.append((text, threading.current_thread() is threading.main_thread()))
        return TextVerdict(doubt=True)

    async with Controller(database, reader=reader, clock=VirtualClock(MONDAY)) as coach:
        for _ in range(2):
            step = await coach.send({"type": "journal", "text": "first", "id": "1"})
        assert step.status.failure_mode == "identity_crisis"
        await coach.send({"type": "settings", "read_journal": False})
        await coach.send({"type": "journal", "text": "second"})
        await assert_journal_rebuilds(coach)
    assert read == [("first", False)]


async def test_when_a_hosts_reader_fails_the_phrases_still_answer_and_no_words_are_logged():
    def reader(text):
        raise RuntimeError(text)

    async with Controller(":memory:", reader=reader, clock=VirtualClock(MONDAY)) as coach:
        with structlog.testing.capture_logs() as logs:
            step = await coach.send({"type": "journal", "text": f"I want to die. {SECRET}"})
    assert keys(step.effects) == ["safety.resources"]
    assert [log["event"] for log in logs] == ["reader_failed"]
    assert SECRET not in repr([logs, step])


@pytest.mark.parametrize("text", ["Je veux mourir", "I want to <b>die</b>", "Me quiero morir"])
async def test_a_hosts_reader_can_add_to_the_built_in_one(text):
    def reader(words):
        verdict = read_text(words)
        return replace(verdict, risk=verdict.risk or "veux mourir" in words)

    async with Controller(":memory:", reader=reader, clock=VirtualClock(MONDAY)) as coach:
        step = await coach.send({"type": "journal", "text": text})
    assert "safety.resources" in keys(step.effects)


async def test_a_hosts_composer_writes_the_capsule():
    async def composer(item):
        return f"Once you said: {item.preview.upper()}"

    async with Controller(":memory:", composer=composer, clock=VirtualClock(MONDAY)) as coach:
        await coach.send(evidence("promise", "keep going"))
        step = await coach.send({"type": "release"})
    assert "Once you said: KEEP GOING" in step.effects[-1].text


async def test_words_about_self_harm_are_never_handed_back(coach):
    await coach.send({"type": "check_in", "mood": 9})
    for signal in (
        {"type": "capsule_written", "text": "I want to kill myself."},
        evidence("note", "I want to kill myself.", keep=True),
        {"type": "journal", "text": "I want to kill myself."},
    ):
        assert keys((await coach.send(signal)).effects) == ["safety.resources"]
    await coach.send({"type": "all_right"})  # until then, no keepsake at all is handed back
    assert keys((await coach.send({"type": "release"})).effects) == ["release.template"]
    crisis = await coach.send({"type": "dial_changed", "level": 1})
    assert of_kind(crisis.effects, "message")[0].items == []


async def test_words_and_names_stay_text_in_a_message(coach):
    words = "{words} {0.__class__} \ufffc '; DROP TABLE texts; --"
    await coach.send({"type": "capsule_written", "text": words})
    assert words in (await coach.send({"type": "release"})).effects[-1].text


async def test_a_hosts_ids_do_not_reach_the_handlers_own_items(coach):
    await coach.send({"type": "journal", "text": SECRET})
    await coach.send(evidence("journal-1", "A photo.", "photo"))
    await coach.send({"type": "deletion_requested", "evidence_ids": ["journal-1"]})
    assert (await coach.export())[0]["text"] == SECRET
