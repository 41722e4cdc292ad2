"""A phone that was offline sends an older choice after a newer one."""

import pytest

from tests.support import keys, of_kind

EARLIER = "2025-03-03T10:30"


async def shown(life):
    return keys((await life.coach.today()).messages)


@pytest.mark.parametrize(("at", "risk"), [(EARLIER, "acute"), ("2025-03-03T12:30", "watchful")])
async def test_all_right_answers_only_what_came_before_it(life, at, risk):
    await life.at(1, 12)
    await life.send("help_requested")
    await life.at(1, 13)
    assert (await life.send("all_right", at=at)).status.risk == risk
    assert ("safety.resources" in await shown(life)) == (risk == "acute")


@pytest.mark.parametrize(("taken_back", "has_help"), [("tick", True), ("mood", False)])
async def test_a_help_line_goes_only_with_the_mood_that_called_for_it(life, taken_back, has_help):
    await life.send("check_in", mood=1, id="mood")
    await life.send("task_completed", task="hum", id="tick")
    await life.send("retracted", signal=taken_back)
    assert ("safety.line" in await shown(life)) == has_help


@pytest.mark.parametrize(("at", "is_shown"), [(EARLIER, False), (None, True)])
async def test_an_older_keep_does_not_bring_back_what_was_let_go(life, at, is_shown):
    photo = {"evidence_id": "us", "item_type": "photo", "preview": "The two of us", "keep": True}
    await life.send("evidence_added", **photo)
    await life.at(1, 12)
    await life.send("keepsake_chosen", item="us", keep=False)
    await life.send("keepsake_chosen", item="us", keep=True, at=at)
    step = await life.send("journal", text="I am a fraud and this is all fake.")
    assert any("us" in each.items for each in of_kind(step.effects, "message")) == is_shown


@pytest.mark.parametrize("cooling_off", [False, True])
async def test_deleting_everything_spares_what_was_added_after_its_date(life, cooling_off):
    await life.send("settings", cooling_off=cooling_off)
    await life.send("evidence_added", evidence_id="old", item_type="photo")
    await life.at(3)
    await life.send("evidence_added", evidence_id="new", item_type="photo")
    await life.send("deletion_requested", at=EARLIER)
    await life.at(6)
    await life.send("deletion_confirmed")
    events = await life.coach.history(kinds=["event"])
    assert [e.evidence_ids for e in events if e.event == "evidence_deleted"] == [["old"]]


async def test_an_older_withdrawal_leaves_a_newer_request(life):
    await life.send("evidence_added", evidence_id="old", item_type="photo")
    await life.at(3)
    await life.send("deletion_requested")
    await life.send("deletion_withdrawn", at=EARLIER)
    await life.at(6)
    (answer,) = of_kind((await life.send("deletion_confirmed")).effects, "answer")
    assert answer.code == "ok"


async def test_every_withdrawal_of_consent_counts_however_old_it_is(life):
    given = {"watched_domains": ["voice"], "private_hours": ["18:00", "23:00"], "old_self_terms": ["x"]}  # fmt: skip
    await life.send("settings", **given)
    await life.send("safety_plan", text="Ring Sam")
    await life.at(25)
    await life.send("settings", **{name: [] for name in given}, at=EARLIER)
    await life.send("safety_plan", text="", at=EARLIER)
    settings = (await life.coach.today()).settings
    assert [settings[name] for name in given] == [[], [], []]
    assert "Ring Sam" not in str(await life.coach.export())


@pytest.mark.parametrize("named", [["us"], None])
@pytest.mark.parametrize(("at", "is_kept"), [(EARLIER, False), (None, True)])
async def test_evidence_that_arrives_after_its_deletion_is_not_kept(life, named, at, is_kept):
    await life.send("settings", cooling_off=False)
    await life.at(1, 15)
    await life.send("deletion_requested", evidence_ids=named)
    await life.send("evidence_added", evidence_id="us", item_type="photo", preview="The two", at=at)
    assert ("The two" in str(await life.coach.export())) == is_kept
