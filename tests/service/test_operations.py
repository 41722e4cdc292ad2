import asyncio
import json
import signal
import socket
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from prometheus_client.parser import text_string_to_metric_families

from handrail import Controller, SyncController
from handrail.cli import main
from handrail.service.worker import Worker
from tests.service.running import (
    PULSE,
    TOKEN,
    Service,
    bearer,
    events,
    eventually,
    fault,
    path_of,
)


def metric(service, name, **labels):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    samples = [s for family in families for s in family.samples if s.name == name]
    return sum(s.value for s in samples if labels.items() <= s.labels.items())


def change(service, sql, *parameters):
    with closing(sqlite3.connect(service.db, timeout=30)) as connection, connection:
        connection.execute(sql, parameters)


def test_metrics_count_requests_signals_and_parked_timers(guarded, name):
    def counts():
        return [
            metric(guarded, "handrail_signals_total", outcome="accepted"),
            metric(guarded, "handrail_signals_total", outcome="refused"),
            metric(guarded, "handrail_http_request_duration_seconds_count", route="/v1/signals"),
            metric(guarded, "handrail_subjects"),
            metric(guarded, "handrail_timers_parked"),
        ]

    before, check_in = counts(), {"type": "check_in", "subject": name}
    guarded.http.post("/v1/signals", json=[check_in, check_in, {}])
    change(guarded, "UPDATE timers SET parked = 'KeyError' WHERE subject = ?", name)
    assert [now - then for now, then in zip(counts(), before, strict=True)] == [2, 1, 1, 1, 1]


def test_logs_and_metrics_hold_nothing_private(guarded):
    token = guarded.mint("secret-name")
    with guarded.client(bearer(token)) as own:
        own.post("/v1/signals", json={"type": "journal", "text": "secret words"})
        own.post("/v1/signals", json={"type": "secret type"})
        own.get("/secret-path")
        own.post("/sign-in", data={"token": TOKEN})
        generated = own.get("/healthz", headers={"X-Request-ID": '"secret'}).headers["x-request-id"]
        answer = own.get(
            path_of("secret-name", "/history?q=secret"), headers={"X-Request-ID": "r-1"}
        )
    assert answer.headers["x-request-id"] == "r-1"
    (line,) = eventually(lambda: guarded.logged(request_id="r-1"))
    assert (line["route"], line["status"]) == ("/v1/subjects/{subject}/history", 200)
    assert guarded.logged(request_id=generated, route="/healthz")
    for text in (guarded.log_file.read_text(), guarded.http.get("/metrics").text):
        assert "secret" not in text
        assert token not in text


def test_a_damaged_subject_fails_alone_and_the_cause_goes_to_the_log(tmp_path):
    with Service(tmp_path) as service:
        (effect,) = service.send("damaged", PULSE)["effects"]
        body = '{"secret": "words"}'
        change(service, "UPDATE outbox SET body = ? WHERE id = ?", body, effect["id"])
        crashed = service.http.get(path_of("damaged", "/history"))
        assert fault(crashed) == (500, "internal")
        assert service.logged(event="request_failed", request_id=crashed.headers["x-request-id"])
        assert "secret" not in service.log_file.read_text() + crashed.text

        change(service, "UPDATE subjects SET state = x'00' WHERE subject = 'damaged'")
        signals = [{**PULSE, "subject": subject} for subject in ("damaged", "whole")]
        damaged, whole = service.http.post("/v1/signals", json=signals).json()
        assert (damaged["error"]["status"], whole["status"]["subject"]) == (503, "whole")

        change(service, "DROP TABLE handrail_store")
        assert fault(service.http.get("/healthz")) == (503, "unavailable")
        assert "handrail_database_up 0" in service.http.get("/metrics").text
        assert str(tmp_path) not in service.http.post("/v1/signals", json=PULSE).text


def test_shutdown_finishes_what_it_accepted_and_ends_streams(tmp_path):
    profile = tmp_path / "profile.toml"
    profile.write_text("[identity]\ncritical_below = 0.3\n")
    body = json.dumps({"type": "identity_reading", "coherence": 0.4}).encode()
    with (
        Service(tmp_path, "--profile", str(profile)) as service,
        service.stream() as stream,
        service.begun(len(body), "Expect: 100-continue") as connection,
    ):
        assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        service.process.send_signal(signal.SIGTERM)
        assert list(events(stream)) == []
        connection.sendall(body)
        assert connection.recv(4096).startswith(b"HTTP/1.1 200")
        assert service.process.wait(30) == 0
    assert service.logged(route="/v1/signals", status=200)
    assert service.logged(level="error") == []
    with SyncController(service.db) as reopened:
        assert reopened.status().identity_status == "Degraded"


def test_two_workers_are_one_service(tmp_path, database):
    with Service(tmp_path, "--workers", "2", token=TOKEN, db=database) as service:
        headers = {**bearer(service.mint("p")), "Connection": "close"}
        sent = []

        def both_have_answered():
            response = service.anonymous.post("/v1/signals", json=PULSE, headers=headers)
            sent.extend(response.raise_for_status().json()["effects"])
            return len({line["pid"] for line in service.logged(route="/v1/signals")}) == 2

        with service.stream(headers) as response:
            eventually(both_have_answered)
            stream = events(response)
            assert [next(stream)[1] for _ in sent] == sent
            assert metric(service, "handrail_signals_total") == len(sent)
            assert service.http.get("/v1/undelivered").json() == []
            # Workers must also stop when their supervisor had no chance to tell them.
            postgres = database.startswith("postgres")
            service.process.send_signal(signal.SIGTERM if postgres else signal.SIGKILL)
            assert list(stream) == []
    assert service.process.returncode == (0 if postgres else -signal.SIGKILL)


def test_what_a_destination_refuses_is_shown(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_error(503)

    with HTTPServer(("127.0.0.1", 0), Refusing) as receiver:
        threading.Thread(target=receiver.serve_forever, daemon=True).start()
        destinations = tmp_path / "destinations.toml"
        destinations.write_text(
            f'[webhooks.app]\nurl = "http://127.0.0.1:{receiver.server_port}/secret-path"\n'
            f'secret = "whsec_{"A" * 44}"\n'
        )
        with Service(tmp_path, "--destinations", str(destinations)) as service:
            (effect,) = service.send("p", PULSE)["effects"]
            eventually(lambda: metric(service, "handrail_undelivered", state="retrying") == 1)
            (shown,) = service.http.get("/v1/undelivered").json()
            assert (shown["destination"], shown["effect_id"]) == ("app", effect["id"])
            assert service.http.get("/v1/undelivered?subject=other").json() == []
        receiver.shutdown()
    assert service.process.returncode == 0
    assert "secret-path" not in service.log_file.read_text()


async def test_a_long_report_holds_up_no_status_read(database):
    worker, begun, done = Worker(Controller(database), None), threading.Event(), threading.Event()

    def report(tx):
        begun.set()
        return done.wait(20)

    async with worker.engine:
        await worker.engine.send(PULSE)
        reporting = asyncio.create_task(worker.read_at_length(report))
        await asyncio.to_thread(begun.wait)
        await worker.engine.status()
        done.set()
        assert await reporting


def refusal(capsys, *arguments):
    with pytest.raises(SystemExit) as stopped:
        main(["serve", *arguments])
    assert stopped.value.code == 2
    return capsys.readouterr().err


@pytest.fixture
def nothing_binds(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HANDRAIL_TOKEN", " ")
    monkeypatch.setattr(socket.socket, "bind", lambda *_: pytest.fail("it tried to bind"))
    monkeypatch.setattr("structlog.configure", lambda **_: None)
    yield
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "0", "203.0.113.9", "localhost.example"])
def test_any_other_address_is_refused_without_a_token(nothing_binds, capsys, host):
    assert "HANDRAIL_TOKEN" in refusal(capsys, "--host", host)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--db", ":memory:", "--workers", "2"], "cannot share"),
        (["--profile", "missing.toml"], "missing.toml"),
        (["--destinations", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_settings_are_refused_before_anything_starts(nothing_binds, capsys, arguments, cause):
    assert cause in refusal(capsys, *arguments)


def test_a_port_in_use_is_a_plain_error(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        said = refusal(capsys, "--port", str(port))
    assert said.startswith(f"error: cannot listen on '127.0.0.1', port {port}")
    assert list(tmp_path.iterdir()) == []
