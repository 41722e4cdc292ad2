import pytest

from handrail import SyncController
from tests.machines.definitions import APPROVAL, PAIN_FLARE, door
from tests.service.running import TOKEN, Service, bearer, fault, path_of

DOOR = door()
CALLED, APPROVED = {"type": "tool_called", "cost": 60}, {"type": "approved", "by": "me"}


def ratio(*units):
    return {
        "name": "ratio",
        "initial": "on",
        "signals": {"split": {"ways": "number", "unit": list(units)}},
        "states": {"on": {"on": {"split": {"if": "1 / signal.ways > 0"}}}},
    }


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    machines = [f"--machine={each}" for each in (APPROVAL, PAIN_FLARE, f"{__name__}:DOOR")]
    with Service(tmp_path_factory.mktemp("own"), *machines, "--workers=2", token=TOKEN) as running:
        yield running


def test_every_worker_runs_the_machines(service):
    assert service.send("job", CALLED)["status"]["machines"]["approval"]["state"] == "waiting"
    for total in range(1, 4):
        with service.client(bearer(TOKEN)) as http:
            http.post("/v1/signals", json={"type": "knocked", "times": 1}).raise_for_status()
            assert http.get(path_of("me")).json()["machines"]["door"]["data"] == {"total": total}
    assert service.logged(event="python_machines_missing") == []
    metrics = service.http.get("/metrics").text
    assert 'handrail_instances{machine="approval",state="waiting"} 1.0' in metrics
    assert 'handrail_instances{machine="approval",state="halted"} 0.0' in metrics


def test_the_service_follows_what_another_process_defines(service):
    def schemas():
        return service.http.get("/openapi.json").json()["components"]["schemas"]

    def split(**fields):
        return service.http.post("/v1/signals", json={"type": "split", "subject": "s", **fields})

    assert "pain" in schemas()["CheckIn"]["properties"]
    assert schemas()["Signal_tool_called"]["required"] == ["type", "cost"]
    assert fault(split(ways=2, unit="g")) == (422, "type")
    with SyncController(service.db, machines=[ratio("g"), DOOR]):
        assert "split" in schemas()["Signal"]["discriminator"]["mapping"]
    assert fault(split(ways=0, unit="g")) == (422, "ratio")
    assert service.http.get(path_of("s")).status_code == 404
    with SyncController(service.db, machines=[ratio("g", "kg"), DOOR]):
        assert split(ways=2, unit="kg").status_code == 200


def test_a_subjects_token_sends_only_the_machines_signals_that_it_was_given(service, name):
    def post(token, signal):
        return service.anonymous.post("/v1/signals", json=signal, headers=bearer(token))

    plain, agents = service.mint(name), service.mint(name, signals=["tool_called"])
    assert fault(post(plain, CALLED)) == (403, "type")
    assert fault(post(plain, {"type": "chekin"})) == (422, "type")
    called, approved = post(agents, [CALLED, APPROVED]).json()
    assert (called["effects"][-1]["event"], approved["error"]["status"]) == ("ask_human", 403)
    assert fault(post(agents, {"type": "check_in"})) == (403, "type")
    assert fault(post(service.mint(name, signals=[]), {"type": "tick"})) == (403, "type")
    assert service.anonymous.delete(path_of(name), headers=bearer(agents)).status_code == 403
    status = post(plain, {"type": "check_in", "pain": 8}).json()["status"]
    assert {name: each["state"] for name, each in status["machines"].items()} == {
        "approval": "waiting",
        "pain_flare": "flare",
    }
    mistyped = service.http.post("/v1/tokens", json={"subject": name, "signals": ["aproved"]})
    assert fault(mistyped) == (422, "signals")
