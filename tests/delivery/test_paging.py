import gzip
from datetime import timedelta
from pathlib import Path

import pytest

from handrail import Controller, InputError, VirtualClock
from tests.delivery.steps import backlog, dispatching

PAGER = '[flags.on-call]\nurl = "json://HERE/pager"\n'
OWN = '[notifications.own]\nurl = "json://HERE/own"\nsubject = "ana"\n'
RISK = {"subject": "ana", "type": "journal", "text": "SECRET: I want to kill myself."}


def pages(receiver):
    return [each.json["message"] for each in receiver.accepted if each.path == "/pager"]


async def test_urgent_flags_reach_the_operator_and_not_the_person(coach, receiver, destinations):
    async with dispatching(coach, destinations(PAGER + OWN)) as running:
        await coach.send(RISK)
        await coach.send(RISK)
        await running.idle()
        for _ in range(10):  # long enough for a flag that is less urgent
            await coach.advance(timedelta(hours=12))
            await running.idle()
    flag, lesser = await coach.flags()
    assert lesser.urgency == "today"
    assert pages(receiver) == [
        f"{lead}: words about suicide or self-harm.\nFlag: {flag.flag}"
        for lead in ("Urgent", "Overdue, and nobody has taken it")
    ]
    own = [each.json["message"] for each in receiver.accepted if each.path == "/own"]
    assert own
    assert [text for text in own if "flag" in text.lower()] == []


async def test_a_flag_that_was_never_closed_cannot_hide_a_new_crisis(coach, receiver, destinations):
    await coach.send(RISK)
    (flag,) = await coach.flags()
    await coach.send({"subject": "ana", "type": "flag_taken", "flag": flag.flag, "by": "Sam"})
    await coach.advance(timedelta(days=3))
    async with dispatching(coach, destinations(PAGER + "show_subject = true")) as running:
        await coach.send(RISK)
        await running.idle()
    assert [page.splitlines() for page in pages(receiver)] == [
        [
            "Urgent, and not for the first time: words about suicide or self-harm.",
            "Subject: ana",
            f"Flag: {flag.flag}",
        ]
    ]


@pytest.mark.parametrize(
    "answer", [{"type": "flag_taken"}, {"type": "flag_closed", "outcome": "."}]
)
async def test_a_page_that_waits_is_dropped_once_someone_has_answered(
    coach, receiver, destinations, answer
):
    async with dispatching(coach, destinations(PAGER)):
        pass
    await coach.send(RISK)
    (flag,) = await coach.flags()
    await coach.send({"subject": "ana", "flag": flag.flag, "by": "Sam", **answer})
    async with dispatching(coach, destinations(PAGER)) as running:
        await running.idle()
    assert (pages(receiver), await backlog(coach)) == ([], [])


async def test_an_upgrade_pages_only_for_the_last_two_weeks(tmp_path, receiver, destinations):
    old = Path(__file__).parents[1] / "persistence" / "format_1_midway.db.gz"
    (db := tmp_path / "old.db").write_bytes(gzip.decompress(old.read_bytes()))
    async with (
        Controller(db, clock=VirtualClock("2025-03-17T09:30Z")) as coach,
        dispatching(coach, destinations(PAGER + "show_subject = true")) as running,
    ):
        await coach.advance(timedelta(hours=2))
        await running.idle()
        assert sum(flag.urgency == "now" for flag in await coach.flags()) == 3
    assert [page.splitlines()[1] for page in pages(receiver)] == ["Subject: random-4"]


def test_flags_cannot_be_sent_to_a_persons_own_phone(destinations):
    with pytest.raises(InputError, match="must not go to a person's own phone"):
        destinations(PAGER + OWN.replace("/own", "/pager"))
