import asyncio
import re

from handrail import Controller, SyncController, VirtualClock
from handrail.engine import runtime_of
from handrail.handlers.reports import build
from tests.pages.hosting import Hosted


def test_a_large_cohort_is_paged_with_the_most_urgent_first(database):
    people = [f"p{number:03}" for number in range(230)]
    with SyncController(database) as coach:
        for name in people:
            coach.send({"subject": name, "type": "check_in", "mood": 2 if name == "p228" else 7})
        coach.send({"subject": "p229", "type": "journal", "text": "I want to die"})
        coach.send({"subject": "robot", "type": "identity_reading", "coherence": 0.9})
    with Hosted(database) as service:
        pages = [service.http.get("/dashboard", params={"page": n}).text for n in (1, 2, 3, 99)]
        assert service.http.get("/dashboard?page=0").status_code == 422
    listed = [re.findall(r'<th scope="row"><a[^>]*><bdi>(\w+)', page) for page in pages]
    assert listed[0][:2] == ["p229", "p228"]
    assert sorted(listed[0] + listed[1] + listed[2]) == people
    assert listed[3] == listed[2]
    assert ['rel="next"' in page for page in pages] == [True, True, False, False]
    assert ["Words about suicide" in page for page in pages] == [True, False, False, False]
    for page in pages:
        assert "<h1>230 subjects</h1>" in page
        assert "a random sample of 200 subjects" in page
    figures = {page.partition('id="failure-modes"')[2].partition("<footer")[0] for page in pages}
    assert len(figures) == 1


async def test_long_histories_make_the_sample_smaller_but_never_tiny(monkeypatch):
    people, samples = [f"p{number}" for number in range(250)], []
    async with Controller(":memory:", clock=VirtualClock()) as coach:
        await asyncio.gather(*(coach.send({"subject": n, "type": "check_in"}) for n in people * 2))
        for steps in (1000, 160, 1):
            monkeypatch.setattr(build, "STEPS_IN_A_SAMPLE", steps)
            page = await runtime_of(coach).read(lambda tx: build.Page.of(tx, people, 1))
            samples.append(page.sample)
    assert samples == [samples[0][:size] for size in (200, 80, 50)]
    assert len(samples[0]) == 200
