import select
import sqlite3
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing
from pathlib import Path

from handrail.service import limits
from tests.service.running import PULSE, bearer, eventually, fault, path_of


def test_a_body_that_is_too_large_is_refused_unread(local):
    with local.begun(limits.BODY_BYTES + 1) as connection:
        assert connection.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_body_of_unknown_length_is_cut_off(local):
    chunks = (b" " * 100_000 for _ in range(21))
    headers = {"Content-Type": "application/json"}
    assert fault(local.http.post("/v1/signals", content=chunks, headers=headers))[0] == 413


def test_a_list_that_is_too_long_stores_nothing(local, name):
    response = local.http.post("/v1/signals", json=[{"type": "tick", "subject": name}] * 1001)
    assert fault(response) == (413, "too_large")
    assert local.http.get(path_of(name)).status_code == 404


def test_a_full_worker_says_when_to_retry_and_recovers(local, name):
    def post():
        return local.http.post("/v1/signals", json={**PULSE, "subject": name})

    with ExitStack() as held:
        for _ in range(limits.REQUESTS.most):
            connection = held.enter_context(local.begun(10, "Expect: 100-continue"))
            assert connection.recv(4096).startswith(b"HTTP/1.1 100")
        refused = post()
        assert (*fault(refused), refused.headers["retry-after"]) == (503, "overloaded", "1")
        assert local.http.get("/healthz").status_code == 200
    assert local.http.get(path_of(name)).status_code == 404
    eventually(lambda: post().status_code == 200)


def test_large_bodies_do_not_fill_the_memory(local):
    with ExitStack() as held:
        count = limits.BUFFERED.most // limits.BODY_BYTES + 1
        connections = [held.enter_context(local.begun(limits.BODY_BYTES)) for _ in range(count)]
        for connection in connections:
            connection.sendall(b" " * (limits.BODY_BYTES - 1))
        answered, _, _ = select.select(connections, [], [], 30)
        assert answered[0].recv(4096).startswith(b"HTTP/1.1 503")
    eventually(lambda: local.http.post("/v1/signals", json=["x" * 1_900_000]).status_code == 200)


def test_signals_do_not_pile_up_behind_a_locked_database(local, name):
    def post(number):
        signals = [{"type": "tick", "subject": f"{name}{number}"}] * limits.SIGNALS_IN_A_LIST
        return local.http.post("/v1/signals", json=signals)

    fit = limits.SIGNALS.most // limits.SIGNALS_IN_A_LIST
    with ThreadPoolExecutor(fit + 1) as pool, closing(sqlite3.connect(local.db)) as other:
        other.execute("BEGIN IMMEDIATE")
        posts = [pool.submit(post, number) for number in range(fit + 1)]
        (refused,), accepted = wait(posts, return_when=FIRST_COMPLETED)
        other.rollback()
        assert fault(refused.result()) == (503, "overloaded")
        assert all("status" in item for each in accepted for item in each.result().json())


def test_one_subject_cannot_take_all_the_room(guarded, name):
    headers = bearer(guarded.mint(name))
    with ExitStack() as held:
        for _ in range(limits.STREAMS.share):
            assert held.enter_context(guarded.stream(headers)).status_code == 200
        refused = held.enter_context(guarded.stream(headers))
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        assert held.enter_context(guarded.stream(bearer(guarded.mint("calm")))).status_code == 200

    def reopens():
        with guarded.stream(headers) as response:
            return response.status_code == 200

    eventually(reopens)


def test_the_manual_states_each_limit():
    manual = (Path(__file__).parents[2] / "docs" / "service/http.md").read_text()
    tables = manual.partition("## Limits")[2].partition("\n## ")[0]
    for name, value in vars(limits).items():
        if isinstance(value, limits.Limit):
            assert f"| {value.what} | {value.most:,} | {value.share:,} |" in tables.lower()
        elif name.isupper():
            assert f"| {value:,} " in tables, name
