"""`compare` with no coach."""

import json

from handrail import SyncEngine, VirtualClock
from tests.cli.in_process import handrail
from tests.diagrams.conftest import FULFILMENT


def test_each_side_takes_a_result_for_its_own_job(tmp_path):
    clock = VirtualClock("2025-03-03T09:00Z")
    with SyncEngine(":memory:", machines=[FULFILMENT], clock=clock) as engine:

        def send(kind, **fields):
            return engine.send({"subject": "order-1", "type": kind, **fields}).effects

        send("added", price="60")
        send("charge.done", job=send("placed")[-1].id, receipt="r")
        send("found")
        (tmp_path / "h.jsonl").write_text("\n".join(map(json.dumps, engine.export("order-1"))))
    noisy = FULFILMENT.read_text().replace("on.added = {", 'on.added = { do.emit = "added",')
    (tmp_path / "b.toml").write_text(noisy.replace('"50"', '"70"'))
    done = handrail(
        "compare", tmp_path / "h.jsonl", FULFILMENT, tmp_path / "b.toml", "--no-coach", "--json"
    )
    found = json.loads(done.stdout)
    assert (found["a"]["events"], found["b"]["events"]) == ({}, {"added": 1, "postage": 1})
    assert found["partings"][0]["status"] == {}
    assert "days_in_mode" not in found["a"]
