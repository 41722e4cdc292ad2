"""A real `handrail serve` on a free loopback port."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import quote

import httpx

TOKEN = "the-operators-own-long-secret"
HANDRAIL = [sys.executable, "-m", "handrail"]
PULSE = {"type": "pulse", "entropy": 0.2, "coherence": 0.9}  # has exactly one effect


def eventually(look, seconds=60):
    deadline = time.monotonic() + seconds
    while not (seen := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return seen


def path_of(subject, suffix=""):
    return f"/v1/subjects/{quote(subject, safe='')}{suffix}"


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def fault(response):
    error = response.json()["error"]
    assert error["status"] == response.status_code
    return response.status_code, error["field"] or error["code"]


def events(response):
    """(id, effect) for each server-sent event."""
    fields = {}
    for line in response.iter_lines():
        if line:
            key, _, value = line.partition(": ")
            fields[key] = value
        elif "data" in fields:
            yield fields["id"], json.loads(fields.pop("data"))


class Service:
    def __init__(self, folder, *arguments, token=None, db=None):
        self.db = db or str(folder / "coach.db")
        self.log_file = folder / "service.log"
        command = [*HANDRAIL, "serve", "--db", self.db, "--port", "0", *arguments]
        with self.log_file.open("w") as log:
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, env={**os.environ, "HANDRAIL_TOKEN": token or ""}
            )
        self._headers = bearer(token) if token else {}

    def __enter__(self):
        try:
            self.url = eventually(self._listening)[0]["url"]
            self.port = httpx.URL(self.url).port
            self.http = self.client(self._headers)
            self.anonymous = self.client()
            self.http.get("/healthz").raise_for_status()
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.anonymous.close()
        self.process.terminate()
        try:
            self.process.wait(40)
        finally:
            self.process.kill()

    def _listening(self):
        assert self.process.poll() is None, self.log_file.read_text()
        return self.logged(event="listening")

    def client(self, headers=None):
        # No TLS here, and loading the certificates is most of the cost of a client.
        return httpx.Client(
            base_url=self.url, headers=headers, timeout=60, trust_env=False, verify=False
        )

    def logged(self, **wanted):
        written = self.log_file.read_text().split("\n")[:-1]
        lines = [json.loads(line) for line in written if not line.startswith("Fontconfig ")]
        return [line for line in lines if wanted.items() <= line.items()]

    def send(self, subject, signal):
        response = self.http.post("/v1/signals", json={"subject": subject, **signal})
        assert response.status_code == 200, response.text
        return response.json()

    def mint(self, subject, **options):
        response = self.http.post("/v1/tokens", json={"subject": subject, **options})
        return response.raise_for_status().json()["token"]

    def stream(self, headers=None, **params):
        headers = {"Accept": "text/event-stream", **(headers or {})}
        return self.http.stream("GET", "/v1/effects", params=params, headers=headers)

    @contextmanager
    def begun(self, length, *headers):
        """A connection that has sent the head of a POST, and none of its body."""
        with socket.create_connection(("127.0.0.1", self.port), timeout=60) as connection:
            head = [
                "POST /v1/signals HTTP/1.1",
                "Host: localhost",
                "Content-Type: application/json",
                f"Content-Length: {length}",
                *(f"{key}: {value}" for key, value in self._headers.items()),
                *headers,
            ]
            connection.sendall("\r\n".join([*head, "", ""]).encode())
            yield connection
