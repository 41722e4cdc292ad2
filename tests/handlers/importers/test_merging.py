"""An import counts in full whenever it is made, and takes nothing away."""

import json
import random
import re
import sqlite3
import tomllib
import zlib
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest

from handrail import Controller, VirtualClock
from handrail.fsm.fields import parse_moment
from handrail.handlers.importers import ReadOptions, read_history
from handrail.handlers.importers.downloads import own_download
from handrail.handlers.importers.revisions import Revision
from handrail.handlers.live.imported import stored_for
from handrail.handlers.live.merging import count_mends, merge_into
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.reports.build import build
from handrail.handlers.storage.imported import forget_words_in_ids
from handrail.runtime.journal import rebuild
from tests.support import bytes_on_disk, runtime_of

FIRST_VISIT, ZONE = date(2025, 3, 5), "America/Los_Angeles"
PARCEL = """name = "parcel"
initial = "waiting"
data = { ticks = 0 }
signals = { shipped = {} }
states.waiting.on.shipped = { to = "gone" }
states.gone.on.task_completed = { set = { ticks = "ticks + 1" } }
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def files(seed, *marks):
    chance, mood, diary, marks = random.Random(seed), 1, [], [*marks]
    for day in (FIRST_VISIT - timedelta(n) for n in range(70, 0, -1)):
        mood = min(4, max(0, mood + chance.choice((-1, 0, 0, 1))))
        name = ("rad", "good", "meh", "bad", "awful")[mood]
        diary += [f"{day},23:30,{name},walk | tea,note of {day}"] * (chance.random() < 0.85)
        marks.append(f"{day},{chance.choice('22220')},{chance.choice('203')},")
    Path("daylio.csv").write_text("\n".join(["full_date,time,mood,activities,note", *diary]))
    Path("loop").mkdir(exist_ok=True)
    Path("loop/Habits.csv").write_text(
        "Name,FrequencyNumerator,FrequencyDenominator\nWalk,1,1\nRun,2,7"
    )
    Path("loop/Checkmarks.csv").write_text("\n".join(["Date,Walk,Run,", *marks]))
    return "daylio.csv", "loop"


def spoil_three_old_moods(seed):
    rows = Path("daylio.csv").read_text().splitlines()
    for n in random.Random(seed).sample(range(1, 35), 3):
        rows[n] = re.sub(",(rad|good|meh|bad),", ",awful,", rows[n])
    Path("daylio.csv").write_text("\n".join(rows))


def save(signals):
    Path("all.jsonl").write_text("\n".join(map(json.dumps, signals)))


async def bring(coach, name):
    runtime = runtime_of(coach)
    stored, now = await runtime.read(lambda tx: stored_for(tx, "me")), runtime.now()
    options = ReadOptions(
        timezone=None if stored or "jsonl" in name else ZONE, default_timezone=ZONE, now=now
    )
    history = read_history([Path(name)], options)
    if name.endswith(".jsonl"):
        history = own_download(history, "me", stored, now)
    elif stored:
        history = Revision(history, *stored, now)
    return await merge_into(runtime, "me", [each for each in history if not each.is_stored])


def opened(db, **options):
    clock = VirtualClock(f"{FIRST_VISIT}T18:00:00Z")
    return Controller(db, clock=clock, **options)


async def start(coach, walk="Walk"):
    await coach.send({"type": "settings", "timezone": ZONE, "id": "set-up"})
    await coach.send({"type": "habit_set", "habit": walk, "title": "walk"})


async def live(coach, days, walk="Walk"):
    for day in range(1, days + 1):
        await coach.send({"type": "task_completed", "task": walk})
        await coach.send({"type": "check_in", "mood": 7})
        await coach.advance(f"{FIRST_VISIT + timedelta(day)}T18:00:00Z")


async def outcome(coach):
    await coach.send({"type": "tick"})  # so that the latest step is at the same time for all
    runtime, today = runtime_of(coach), await coach.today()

    def read(tx):
        *_, last = rebuild(tx, runtime.programs, "me")
        assert decode_state(encode_state(last.subject)) == stored_for(tx, "me")[1]
        days = tx.select("days", ("date", "tasks", "mood", "streak_days"), "ORDER BY date")
        return days, build(tx, now=runtime.now(), subject="me")

    days, report = await runtime.read(read)
    habits = {each.title.lower(): (each.streak, each.terms) for each in today.habits}
    for flag in report["flags"]:
        del flag["flag"]  # an id, which is of one database
    return habits, today.status.streak_days, today.status.mode, days, report


@pytest.mark.parametrize(  # each store with either file first
    ("seed", "database"), [*enumerate(["sqlite"] * 4 + ["postgres"] * 2, 5)], indirect=["database"]
)
async def test_a_history_counts_the_same_whenever_it_is_brought(seed, database):
    names = files(seed)[:: 1 if seed % 2 else -1]
    async with opened("first.db") as first:
        for name in names:
            await bring(first, name)
        await first.advance(f"{FIRST_VISIT}T18:00:00Z")
        await start(first)
        await live(first, 3)
        expected = await outcome(first)
    async with opened(database) as later:
        await start(later)
        for name in names:
            await bring(later, name)
        await live(later, 3)
        assert [await bring(later, name) for name in names] == [0, 0]
        assert await outcome(later) == expected
        save(await later.export())
        assert await bring(later, "all.jsonl") == 0
    async with opened("moved.db") as moved:
        await moved.advance(f"{FIRST_VISIT + timedelta(3)}T18:00:00Z")
        await bring(moved, "all.jsonl")
        await moved.advance(f"{FIRST_VISIT + timedelta(3)}T18:00:00Z")
        assert await outcome(moved) == expected
    async with opened("last.db") as last:
        await start(last, "own-id")
        await live(last, 3, "own-id")
        for name in names:
            await bring(last, name)
        *counted, report = await outcome(last)
        assert (*counted, report["subjects"][0]["mode"]) == (*expected[:4], expected[2])


@pytest.mark.parametrize("seed", range(3))
async def test_a_mood_that_is_mended_later_counts_as_if_it_had_been_right(seed):
    diary = files(seed)[0]
    async with opened("right.db") as coach:
        await start(coach)
        await bring(coach, diary)
        meant, expected = await coach.export(), await outcome(coach)
    spoil_three_old_moods(seed)
    async with opened("mended.db") as coach:
        await start(coach)
        await bring(coach, diary)
        slips = await coach.export()
        assert (await outcome(coach))[3] != expected[3]
        for slip, entry in zip(slips, meant, strict=True):
            if slip.get("mood") != entry.get("mood"):
                at = parse_moment(entry["at"]) + timedelta(milliseconds=1)
                await coach.send({**entry, "id": f"mended-{slip['id']}", "at": at})
                undo = {"type": "retracted", "signal": slip["id"], "id": f"mended-{at}", "at": at}
                await coach.send(undo)
        await count_mends(runtime_of(coach), "me")
        assert (await outcome(coach))[:4] == expected[:4]
        save(await coach.export())
    async with opened("moved.db") as moved:
        await bring(moved, "all.jsonl")
        assert (await outcome(moved))[:4] == expected[:4]


async def test_a_trigger_that_is_taken_back_after_a_merge_is_nowhere():
    def stored(tx):
        states = [zlib.decompress(row[0]) for row in tx.execute("SELECT state FROM checkpoints")]
        return b"".join([*states, *(row[0] for row in tx.execute("SELECT state FROM subjects"))])

    async with opened("a.db") as coach:
        await start(coach)
        doubt = {"type": "check_in", "identity_score": 1, "trigger": "my brother", "id": "doubt"}
        await coach.send(doubt)
        for name in files(0):
            await bring(coach, name)
        assert b"brother" in await runtime_of(coach).read(stored)
        await coach.send({"type": "retracted", "signal": "doubt"})
        assert b"brother" not in await runtime_of(coach).read(stored)
        await outcome(coach)  # the journal still leads to the state
    assert b"brother" not in bytes_on_disk(Path("a.db"))


async def test_nothing_of_the_present_is_lost_or_sent_again(database):
    async with opened(database, machines=[tomllib.loads(PARCEL)]) as coach:
        await start(coach)
        pills = {"habit": "p", "title": "Run", "essential": True, "remind_at": ["08:00", "20:00"]}
        for signal in (
            {"type": "habit_set", **pills},
            {"type": "shipped"},
            {"type": "task_completed", "task": "p", "dose": f"{FIRST_VISIT}T08:00"},
            {"type": "journal", "text": "A day by the sea", "keep": True},
            {"type": "journal", "text": "a secret", "id": "secret"},
            {"type": "retracted", "signal": "secret"},
            {"type": "safety_plan", "text": "Ring Sam"},
            {"type": "settings", "research": True, "name": "Ana"},
            {"type": "help_requested"},
            {"type": "pause", "keep_essential": True},
        ):
            await coach.send(signal)
        runtime = runtime_of(coach)

        async def present():
            state = (await runtime.read(lambda tx: stored_for(tx, "me")))[1]
            sent = await runtime.read(lambda tx: tx.execute("SELECT id FROM outbox WHERE live"))
            machines = [state.machines[name] for name in ("risk", "rest")]
            parts = (
                state.preferences,
                state.keepsakes.kit[0],
                state.safety_plan,
                state.habits["p"].doses,
            )
            return (
                sorted(sent),
                (await coach.flags())[0],
                machines,
                parts,
                state.habit("p").remind_at,
            )

        before, names = await present(), files(1, f"{FIRST_VISIT},2,2,")
        for name in names:
            assert await bring(coach, name) > 50
        assert await present() == before
        status = await coach.status()
        assert status.paused and "secret" not in json.dumps(
            [s.get("text") for s in await coach.export()]
        )
        ticks = status.machines["parcel"].data["ticks"]
        await bring(coach, "loop")
        assert 1 < ticks == (await coach.status()).machines["parcel"].data["ticks"] < 30
        assert (await outcome(coach))[0].keys() == {"walk", "run"}


@pytest.mark.parametrize(("days_later", "has_begun"), [(0, False), (2, True), (40, True)])
async def test_keepsakes_come_through_a_merge_and_a_download(days_later, has_begun):
    async with opened("a.db") as coach:
        await start(coach)
        await coach.send({"type": "journal", "text": "Let go", "keep": True})
        await coach.send({"type": "journal", "text": "Held on", "keep": True})
        await coach.send({"type": "keepsake_chosen", "item": "handrail:journal-3", "keep": False})
        await bring(coach, files(0)[0])
        await coach.send({"type": "journal", "text": "Deleted", "keep": True, "id": "slip"})
        await coach.send({"type": "retracted", "signal": "slip"})
        await coach.send({"type": "journal", "text": "Chosen later"})
        item = f"handrail:journal-{len(await coach.export())}"
        await coach.send({"type": "keepsake_chosen", "item": item, "keep": True})
        save(await coach.export())
    async with opened("b.db") as moved:
        await moved.advance(timedelta(days_later))
        if has_begun:
            await start(moved)
            await moved.send({"type": "journal", "text": "Mine already", "keep": True})
        await bring(moved, "all.jsonl")
        assert await bring(moved, "all.jsonl") == 0
        await outcome(moved)
    with closing(sqlite3.connect("b.db")) as db:
        kit = db.execute("SELECT content_preview FROM crisis_kit WHERE curated_by = 'user'")
        kept = sorted(words for (words,) in kit)
    assert kept == ["Chosen later", "Held on", *["Mine already"] * has_begun]


@pytest.mark.parametrize("converted", [False, True])
@pytest.mark.parametrize("header", ["at,mood,note", "full_date,mood,note,activities"])
async def test_an_id_says_nothing_of_words_and_a_row_is_still_known(header, converted):
    def table(*notes):
        rows = (f"2025-03-03,{'5' if header[0] == 'a' else 'meh'},{note}" for note in notes)
        Path("t.csv").write_text(
            "\n".join([header, *rows]).replace("cat", "cat,vet" * (header[0] == "f") or "cat")
        )
        return [each.signal.id for each in read_history([Path("t.csv")])]

    assert table("a guess", "another") == table("my cat", "the sea")
    async with opened("a.db") as coach:
        await bring(coach, "t.csv")
        cat = next(each["id"] for each in await coach.export() if each.get("note") == "my cat")
        await coach.send({"type": "retracted", "signal": cat})
        if converted:
            await runtime_of(coach).write(forget_words_in_ids)
            assert cat not in json.dumps(await coach.export())
        assert await bring(coach, "t.csv") == 0
        table("my cat", "the sea", "wind")
        assert await bring(coach, "t.csv") == 1
        notes = [each["note"] for each in await coach.export() if "note" in each]
    assert notes[1:] == ["the sea", "wind"]
    assert not any(word in bytes_on_disk(Path("a.db")) for word in (b"my cat", b'"vet"'))


def bring_an_old_mood(coach):
    Path("old.csv").write_text("full_date,time,mood\n2024-06-04,12:00,good")
    return bring(coach, "old.csv")


async def test_days_that_were_lived_before_a_zone_was_chosen_keep_their_dates():
    async with opened(":memory:") as coach:
        for day, hour in enumerate((19, 10, 10, 20, 10), 5):
            await coach.advance(f"2025-03-{day:02}T{hour}:00Z")
            await coach.send({"type": "check_in", "mood": 7})
        await coach.send({"type": "settings", "timezone": "Asia/Tokyo"})
        before = await coach.today()
        assert await bring_an_old_mood(coach)
        after = await coach.today()
    assert after.days[-5:] == before.days[-5:]
    assert (after.status.streak_days, after.status.timezone) == (5, "Asia/Tokyo")


@pytest.mark.parametrize("days_later", [1, 20])
async def test_a_medicine_whose_first_name_was_taken_back_keeps_its_reminders(days_later):
    pills = {"type": "habit_set", "habit": "pills"}
    async with opened(":memory:") as coach:
        first = {"title": "Lithium", "essential": True, "remind_at": ["08:00"], "id": "first"}
        await coach.send(pills | first)
        await coach.advance(timedelta(days_later))
        await coach.send(pills | {"title": "Pills"})
        await coach.send({"type": "retracted", "signal": "first"})
        assert await bring_an_old_mood(coach)
        (habit,) = (await coach.today()).habits
    assert (habit.title, habit.terms["essential"], len(habit.doses)) == ("Pills", True, 1)


async def test_an_option_that_is_given_again_is_not_said_to_be_merged():
    async with opened(":memory:") as coach:
        await start(coach)
        runtime, said = runtime_of(coach), []
        history = read_history([Path(files(0)[1])], ReadOptions(watch=["Run"], now=runtime.now()))
        for _ in range(2):
            stored = await runtime.read(lambda tx: stored_for(tx, "me"))
            revision = Revision(history, *stored, runtime.now())
            await merge_into(runtime, "me", [each for each in revision if not each.is_stored])
            said.append(any("merged into the past" in each for each in revision.warnings))
    assert said == [True, False]
