import json

import jsonschema
import pytest

from handrail import SyncController
from handrail.handlers.live.kind import COACH
from handrail.handlers.model.signals import SIGNAL_TYPES
from tests.service.running import PULSE, fault, path_of


def test_a_signal_is_committed_when_it_is_answered(local, name):
    step = local.send(name, {"type": "identity_reading", "coherence": 0.2})
    assert step["status"]["identity_status"] == "Critical"
    assert [each["kind"] for each in step["effects"]][-2:] == ["event", "identity"]
    with SyncController(local.db, run_timers=False) as direct:
        assert [each.model_dump(mode="json") for each in direct.history(name)] == step["effects"]
    assert local.http.get(path_of(name)).json() == step["status"]


def test_a_repeated_id_gives_the_first_answer(local, name):
    first = local.send(name, {**PULSE, "id": "once"})
    assert local.send(name, {**PULSE, "id": "once"}) == first
    other = {**PULSE, "subject": name, "id": "once", "entropy": 0.9}
    assert fault(local.http.post("/v1/signals", json=other)) == (422, "id")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (b'{"type": "check_in", "mood": 11}', (422, "mood")),
        (b'{"type": "check_in", "mod": 3}', (422, "mod")),
        (b'{"type": "check_in", "mood": NaN}', (422, "mood")),
        (b'{"type": "check_in", "mood": 1e999}', (422, "mood")),
        (b'{"type": "checkin"}', (422, "type")),
        (b'{"type": "\\ud800"}', (422, "type")),
        (b'{"type": "journal", "text": "\\ud800"}', (422, "text")),
        (b'{"type": "tick", "at": "2099-01-01"}', (422, "at")),
        (b'{"type": "check_in", "mood": [[[[[[1]]]]]]}', (422, "mood")),
        (b"3", (422, "signal")),
        (b"", (400, "malformed")),
        (b'{"type": "tick"', (400, "malformed")),
        (b'{"type": "\xff"}', (400, "malformed")),
        pytest.param(b"[" * 50_000 + b"]" * 50_000, (400, "malformed"), id="deep"),
        pytest.param(b'{"mood": ' + b"9" * 50_000 + b"}", (400, "malformed"), id="long number"),
    ],
)
def test_bad_input_is_named_and_not_stored(local, body, expected):
    headers = {"Content-Type": "application/json"}
    assert fault(local.http.post("/v1/signals", content=body, headers=headers)) == expected
    assert fault(local.http.get(path_of("me"))) == (404, "unknown_subject")


def test_a_byte_order_mark_and_a_charset_are_read(local, name):
    body = json.dumps({**PULSE, "subject": name}).encode("utf-8-sig")
    headers = {"Content-Type": "Application/JSON; charset=utf-8"}
    assert local.http.post("/v1/signals", content=body, headers=headers).status_code == 200


def test_the_items_of_a_list_fail_alone(local, name):
    items = [{**PULSE, "subject": name}, {"type": "check_in", "mood": 0}, 7]
    first, second, third, fourth = local.http.post("/v1/signals", json=[*items, items[0]]).json()
    assert first["effects"][0]["action"] == fourth["effects"][0]["action"] == "ready"
    assert (second["error"]["status"], second["error"]["field"]) == (422, "mood")
    assert third["error"]["field"] == "signal"
    assert local.http.post("/v1/signals", json=[]).json() == []


def test_a_list_keeps_each_subjects_order_though_words_take_longer(local, name):
    kinds = [PULSE, {"type": "journal", "text": "a long walk"}, {"type": "check_in", "mood": 6}]
    items = [{**kinds[n % 3], "subject": f"{name}{n % 2}", "id": str(n)} for n in range(300)]
    assert all("status" in each for each in local.http.post("/v1/signals", json=items).json())
    for parity in (0, 1):
        lines = local.http.get(path_of(f"{name}{parity}", "/export")).text.splitlines()
        assert [int(json.loads(line)["id"]) for line in lines] == list(range(parity, 300, 2))


@pytest.mark.parametrize(
    "subject", ["a/b", "a/history", "a%2Fb", "/", "50% ?&#+ x", "Zoë 🌱", "two\nlines", "x" * 256]
)
def test_a_name_may_hold_any_text(local, subject):
    local.send(subject, PULSE)
    assert local.http.get(path_of(subject)).json()["subject"] == subject
    assert [e["subject"] for e in local.http.get(path_of(subject, "/history")).json()] == [subject]
    assert local.http.get(path_of(subject, "/explain")).json()["subject"] == subject
    assert local.http.get(path_of(subject, "/export")).json()["subject"] == subject
    assert local.http.delete(path_of(subject)).status_code == 204
    for suffix in ("", "/history", "/explain", "/export"):
        assert fault(local.http.get(path_of(subject, suffix))) == (404, "unknown_subject")
    assert fault(local.http.delete(path_of(subject))) == (404, "unknown_subject")


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/v1/subjects/%ff", (422, "subject")),
        ("/v1/subjects/%00", (422, "subject")),
        ("/v1/subjects/" + "x" * 257, (422, "subject")),
        ("/v1/subjects/a/b", (404, "unknown_route")),
        ("/v1/subjects/asked/history?kind=mesage", (422, "kind")),
        ("/v1/subjects/asked/history?limit=-1", (422, "limit")),
        ("/v1/subjects/asked/history?limit=few", (422, "limit")),
        ("/v1/subjects/asked/history?since=lately", (422, "since")),
        ("/v1/subjects/asked/explain?at=lately", (422, "at")),
        ("/v1/effects?after=-1", (422, "after")),
        ("/v1/effects?after=" + "9" * 30, (422, "after")),
        ("/v1/effects?after=0123456789abcdef-00000001", (422, "after")),
        ("/v1/effects?limit=1001", (422, "limit")),
        ("/v1/effects?subject=%00", (422, "subject")),
        ("/dashboard?subject=nobody", (404, "unknown_subject")),
        ("/v1/signals", (405, "wrong_method")),
        ("/v1/tokens", (405, "wrong_method")),
    ],
)
def test_a_bad_address_is_explained(local, path, expected):
    local.send("asked", PULSE)
    assert fault(local.http.get(path)) == expected


def test_history_can_be_narrowed(local, name):
    local.send(name, {"type": "identity_reading", "coherence": 0.8})
    last = [local.send(name, PULSE) for _ in range(2)][-1]

    def history(**params):
        return local.http.get(path_of(name, "/history"), params=params).json()

    assert [each["kind"] for each in history(kind=["transition", "identity"])] == [
        "transition",
        "identity",
    ]
    assert history(limit=1) == last["effects"]
    assert history(since="2099-01-01") == []


def test_an_export_holds_the_words_as_lines_or_as_an_array(local, name):
    local.send(name, {"type": "journal", "text": "première ligne\nsecond line"})
    local.send(name, PULSE)
    lines = local.http.get(path_of(name, "/export")).text.splitlines()
    array = local.http.get(path_of(name, "/export"), headers={"Accept": "application/json"}).json()
    assert [json.loads(line) for line in lines] == array
    assert array[0]["text"] == "première ligne\nsecond line"


def test_openapi_types_every_signal_and_effect_as_they_really_are(local, name):
    document = local.http.get("/openapi.json").json()
    schemas = document["components"]["schemas"]
    assert set(schemas["Signal"]["discriminator"]["mapping"]) == set(SIGNAL_TYPES)
    assert set(schemas["Effect"]["discriminator"]["mapping"]) == set(COACH.archive.effect_kinds)
    for reference in json.dumps(document).split('"#/components/schemas/')[1:]:
        assert reference.partition('"')[0] in schemas

    def fits(value, part):
        schema = {**part["content"]["application/json"]["schema"], **document}
        return jsonschema.Draft202012Validator(schema).is_valid(value)

    post = document["paths"]["/v1/signals"]["post"]
    signals = [
        {"type": "check_in", "mood": 2, "odometer": "survival"},
        {"type": "task_requested", "task": "walk"},
        {"type": "identity_reading", "purpose": [1, 0], "anchor": True},
        {"type": "identity_reading", "coherence": 0.1},
        PULSE,
    ]
    signals = [{**signal, "subject": name} for signal in signals]
    assert fits(signals, post["requestBody"])
    for bad in ({"type": "check_in", "mood": 11}, {"mood": 3}, {"type": "journal"}):
        assert not fits(bad, post["requestBody"])
    assert fits(local.http.post("/v1/signals", json=[*signals, 1]).json(), post["responses"]["200"])
    for route in ("", "/history", "/explain", "/export"):
        answer = local.http.get(path_of(name, route), headers={"Accept": "application/json"})
        get = document["paths"]["/v1/subjects/{subject}" + route]["get"]
        assert fits(answer.json(), get["responses"]["200"]), route
