from itertools import islice

import pytest

from handrail import SyncController
from tests.service.running import PULSE, bearer, events


def pulses(service, subject, count):
    steps = service.http.post("/v1/signals", json=[{**PULSE, "subject": subject}] * count).json()
    return [effect for step in steps for effect in step["effects"]]


def reader(guarded, name, as_subject):
    return bearer(guarded.mint(name)) if as_subject else {}


either_reader = pytest.mark.parametrize("as_subject", [False, True], ids=["operator", "subject"])


@either_reader
def test_pages_give_each_effect_once(guarded, name, as_subject):
    headers, sent = reader(guarded, name, as_subject), []
    for _ in range(3):
        sent += pulses(guarded, name, 3)
        pulses(guarded, "bystander", 2)

    def page(after, limit=4):
        params = {"subject": name, "after": after, "limit": limit}
        return guarded.http.get("/v1/effects", params=params, headers=headers).json()

    seen, after = [], "0"
    while (found := page(after))["effects"]:
        seen, after = seen + found["effects"], found["next"]
    assert seen == sent
    assert page(sent[6]["id"])["effects"] == sent[7:]
    now = page("now")
    assert now["effects"] == []
    later = pulses(guarded, name, 1)
    assert page(found["next"])["effects"] == page(now["next"])["effects"] == later


@either_reader
def test_a_stream_catches_up_follows_and_resumes(guarded, name, as_subject):
    headers, sent = reader(guarded, name, as_subject), pulses(guarded, name, 250)
    with guarded.stream(headers, subject=name) as response:
        assert response.headers["content-type"] == "text/event-stream"
        stream = events(response)
        assert [effect for _, effect in islice(stream, 250)] == sent
        for _ in range(2):
            (live,) = pulses(guarded, name, 1)
            last_id, effect = next(stream)
            assert effect == live
    missed = pulses(guarded, name, 2)
    with guarded.stream({**headers, "Last-Event-ID": last_id}, subject=name, after=0) as response:
        assert [effect for _, effect in islice(events(response), 2)] == missed


def test_a_stream_carries_what_another_process_commits(local, name):
    with local.stream(after="now") as response, SyncController(local.db) as other:
        (sent,) = other.send({**PULSE, "subject": name}).effects
        assert next(e["id"] for _, e in events(response) if e["subject"] == name) == sent.id


def test_a_subject_reads_on_after_it_was_erased(guarded, name):
    (old,) = pulses(guarded, name, 1)
    guarded.http.delete(f"/v1/subjects/{name}").raise_for_status()
    new, headers = pulses(guarded, name, 2), bearer(guarded.mint(name))
    with guarded.stream({**headers, "Last-Event-ID": old["id"]}) as response:
        assert [effect for _, effect in islice(events(response), 2)] == new


@either_reader
@pytest.mark.parametrize("earlier", [0, 2])
def test_a_stream_that_drops_before_its_first_event_loses_nothing(
    guarded, name, as_subject, earlier
):
    headers = reader(guarded, name, as_subject)
    pulses(guarded, name, earlier)
    with guarded.stream(headers, subject=name, after="now") as response:
        field, _, mark = next(response.iter_lines()).partition(": ")
    assert field == "id"
    missed = pulses(guarded, name, 2)
    with guarded.stream({**headers, "Last-Event-ID": mark}, subject=name, after="now") as response:
        assert [effect for _, effect in islice(events(response), 2)] == missed
