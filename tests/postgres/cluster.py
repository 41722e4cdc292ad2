"""A throwaway PostgreSQL on a free loopback port, for tests that stop or restart their server."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

PASSWORD = "correct-horse"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def find_programs():
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        found = subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True)
        folders.insert(0, Path(found.stdout.strip()))
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


class Cluster:
    def __init__(self, programs, folder):
        self._programs, self._folder = programs, folder
        self._user = "postgres" if os.geteuid() == 0 else None  # PostgreSQL refuses to be root
        self.port = free_port()
        self.url = f"postgresql://postgres:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def _run(self, program, *arguments, check=True):
        command = [self._programs / program, "-D", self._folder / "data", *arguments]
        done = subprocess.run(
            command, user=self._user, cwd=self._folder, capture_output=True, text=True
        )
        assert done.returncode == 0 or not check, done.stdout + done.stderr

    def create(self):
        if self._user:
            shutil.chown(self._folder, self._user)
        (self._folder / "password").write_text(PASSWORD)
        (self._folder / "password").chmod(0o644)
        login = ("-U", "postgres", "-A", "scram-sha-256", "--pwfile", "password")
        self._run("initdb", *login, "-E", "UTF8", "--locale=C", "--no-sync")
        with (self._folder / "data" / "postgresql.conf").open("a") as settings:
            settings.write(
                f"port = {self.port}\nlisten_addresses = '127.0.0.1'\n"
                "unix_socket_directories = ''\n"
                # The machine does not crash here, only the server, which needs no fsync.
                "fsync = off\n"
                # What the store must not depend on.
                "synchronous_commit = off\ntimezone = 'Asia/Kathmandu'\ndatestyle = 'German'\n"
                "default_transaction_isolation = 'serializable'\nextra_float_digits = 0\n"
            )

    def start(self):
        self._run("pg_ctl", "start", "--wait", "--log", "server.log")

    def crash(self, check=True):
        """Stops at once, with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate", check=check)

    def restart(self):
        self._run("pg_ctl", "restart", "--wait", "--mode", "fast", "--log", "server.log")


@pytest.fixture
def cluster(unavailable):
    if (programs := find_programs()) is None:
        unavailable("no initdb: install PostgreSQL's server")
    # Not under tmp_path, which the user `postgres` may not enter.
    with tempfile.TemporaryDirectory(prefix="handrail-cluster-") as folder:
        made = Cluster(programs, Path(folder))
        made.create()
        try:
            made.start()
            yield made
        finally:
            made.crash(check=False)
