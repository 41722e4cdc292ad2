"""What a person takes back or replaces is nowhere in the database, nor in what they are shown."""

import zlib

import pytest

from handrail import Controller, VirtualClock
from tests.handlers.reports.conftest import handrail
from tests.support import bytes_on_disk, restored, sql

__all__ = ["handrail"]

DOUBT = {"text": "Who am I kidding."}


def all_that_is_in(path):
    packed = sql(path, "SELECT state FROM checkpoints")
    return b"".join([bytes_on_disk(path), *(zlib.decompress(state) for (state,) in packed)]).lower()


@pytest.mark.parametrize("days_later", [0, 3, 30])
@pytest.mark.parametrize(("kind", "fields"), [("check_in", {"mood": 4}), ("journal", DOUBT)])
async def test_a_retracted_signals_trigger_goes(living, tmp_path, kind, fields, days_later):
    life = await living(db=tmp_path / "coach.db")
    await life.send(kind, trigger="stepfather", id="slip", **fields)
    await life.send("journal", **DOUBT)
    await life.send("check_in", mood=4, id="near")
    await life.send("retracted", signal="near")
    assert b"stepfather" in bytes_on_disk(tmp_path / "coach.db")
    await life.at(1 + days_later, 12)
    await life.send("retracted", signal="slip")
    await life.send(kind, trigger="stepfather", id="slip", **fields)  # still a repeat
    assert (await life.coach.export())[0]["trigger"] == "[deleted]"
    assert b"stepfather" not in bytes_on_disk(tmp_path / "coach.db")


@pytest.mark.parametrize(
    ("name", "kept"), [("format_2_triggers", b"my sister"), ("format_3", b"stepfather")]
)
async def test_what_older_formats_kept_goes_with_the_upgrade_or_a_retraction(tmp_path, name, kept):
    """Each had a crisis after a trigger. `earlier` retracted theirs, and replaced a safety plan."""
    restored(name, str(path := tmp_path / "coach.db"))
    assert all(words in bytes_on_disk(path) for words in (b"stepfather", kept))
    clock = VirtualClock("2025-03-06T21:00Z")
    async with Controller(path, clock=clock) as coach:
        step = await coach.send({"type": "help_requested", "subject": "earlier"})
        assert "Ring Sam." in step.effects[-1].text
    left = all_that_is_in(path)
    assert b"stepfather" not in left and b"my sister" not in left and b"landlord" in left
    async with Controller(path, clock=clock) as coach:
        await coach.send({"type": "retracted", "subject": "later", "signal": "slip"})
        assert b"landlord" not in all_that_is_in(path)
        assert (await coach.explain("later", at="2025-03-06T12:00Z")).mode == "director"


@pytest.mark.parametrize("new", ["Ring Sam.", ""])
async def test_a_replaced_safety_plan_goes_and_its_help_stays(living, tmp_path, new):
    life = await living(db=tmp_path / "coach.db")
    await life.send("safety_plan", text="Ring my sister.")
    await life.send("help_requested")
    await life.send("safety_plan", text=new)
    await life.send("safety_plan", text="Ring my sister, offline.", at="2025-03-03T09:00")
    assert [each["text"] for each in await life.coach.export() if "text" in each] == [
        "[deleted]",
        new,
        "[deleted]",
    ]
    assert b"my sister" not in bytes_on_disk(tmp_path / "coach.db")
    card, saved = (await life.coach.today()).messages
    assert "988" in card.text and "deleted" not in card.text and new in saved.text


async def test_a_later_reminder_hides_no_dose(life):
    await life.send("habit_set", habit="pills", essential=True, remind_at=["11:00"])
    await life.send("habit_set", habit="walk", remind_at=["12:00"])
    await life.at(1, 13)
    assert [each.tasks for each in (await life.coach.today()).messages] == [["pills"], ["walk"]]


@pytest.mark.parametrize(
    "deletion",
    [
        {"type": "retracted", "signal": "entry"},
        {"type": "deletion_requested", "evidence_ids": ["handrail:journal-1"]},
    ],
)
async def test_the_persons_report_omits_a_deleted_entry(living, handrail, tmp_path, deletion):
    def told(reader):
        return handrail("report", "--db", tmp_path / "coach.db", "--for", reader, "-o", "-")[1]

    life = await living(db=tmp_path / "coach.db")
    await life.send("journal", text="I want to kill myself.", id="entry")
    await life.moods(2, [6, 6])
    assert "you wrote" in told("person")
    await life.coach.send(deletion)
    assert "you wrote" not in told("person") and "988" in told("person")
    assert "safeguarding" in told("operator")
