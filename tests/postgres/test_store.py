import asyncio
import socket
import traceback

import pytest

from handrail import Controller
from handrail.fsm.errors import BusyError, InputError, StoreError
from handrail.handlers.storage.schema import SCHEMA
from handrail.persistence import postgres, postgres_transaction
from handrail.persistence.locations import store_at
from tests.postgres.checks import held, sql

MANY = [f"p{n}" for n in range(100_000)]
OWN_LOCKS = "SELECT COUNT(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(postgres_transaction, "LOCK_SECONDS", 0.1)


def set_timers(store, names):
    rows = [(name, float(due)) for due, name in enumerate(names)]
    return store.write(lambda tx: tx.insert("timers", ("subject", "due_at"), rows))


async def test_a_subject_with_no_row_is_locked_and_no_other_is(store, impatient):
    async with held(store, lambda tx: tx.lock_subjects(["new"])):
        await store.write(lambda tx: tx.lock_subjects(["other"]))
        for blocked in (["other", "new"], MANY):
            with pytest.raises(BusyError, match="locked by another process"):
                await store.write(lambda tx, names=blocked: tx.lock_subjects(names))
    await store.write(lambda tx: tx.lock_subjects(["new"]))


async def test_an_import_of_100000_subjects_takes_one_lock_that_covers_them(store, impatient):
    await set_timers(store, ["p7"])

    def lock(tx):
        tx.lock_subjects(MANY)
        for name in MANY[:1000]:  # as the ledger does, when it comes to each
            tx.lock_subjects([name])
        assert tx.execute(OWN_LOCKS) == [(1,)]

    async with held(store, lock):
        assert await store.write(lambda tx: tx.claim_due(10, 5)) == []
        with pytest.raises(BusyError):
            await store.write(lambda tx: tx.lock_subjects(["p99999"]))


async def test_a_lock_does_not_reach_into_another_schema(store, postgres_url, impatient):
    [(schema,)] = sql(postgres_url, "SELECT current_schema()")
    sql(postgres_url, f"CREATE SCHEMA {schema}_b")
    # The first schema is on its path too, and must not be mistaken for its own.
    other = store_at(f"{postgres_url}_b,{schema}", SCHEMA)
    try:
        await set_timers(store, ["p1"])
        async with held(store, lambda tx: (tx.lock_subjects(["p1"]), tx.lock_all())):
            await other.open()
            await other.write(lambda tx: tx.lock_subjects(["p1"]))
            assert await other.read(lambda tx: tx.execute("SELECT * FROM timers")) == []
    finally:
        await other.close()
        sql(postgres_url, f"DROP SCHEMA {schema}_b CASCADE")


async def test_opposite_orders_neither_deadlock_nor_lose_an_update(store):
    await set_timers(store, ["count"])

    def add_one(tx, names):
        tx.lock_subjects(names)
        [(count,)] = tx.execute("SELECT due_at FROM timers")
        tx.execute("UPDATE timers SET due_at = ?", (count + 1,))

    orders = [MANY[:200], MANY[:150][::-1], MANY[100:400], MANY[:2000]] * 20
    await asyncio.gather(*(store.write(lambda tx, o=order: add_one(tx, o)) for order in orders))
    assert await store.read(lambda tx: tx.execute("SELECT due_at FROM timers")) == [(80,)]


async def test_claiming_passes_over_held_subjects_and_locks_only_what_it_returns(store):
    await set_timers(store, "abcdefg")
    async with held(store, lambda tx: tx.lock_subjects("ac")):
        claimed = await store.write(lambda tx: (tx.claim_due(5, 3), tx.execute(OWN_LOCKS)))
        assert claimed == (["b", "d", "e"], [(4,)])  # and a share of the store's
        async with held(store, lambda tx: tx.claim_due(5, 3)):
            assert await store.write(lambda tx: tx.claim_due(5, 3)) == ["f"]


async def test_a_read_sees_one_snapshot(store, postgres_url):
    def twice(tx):
        before = tx.execute("SELECT COUNT(*) FROM timers")
        sql(postgres_url, "INSERT INTO timers (subject) VALUES ('p1')")
        return before + tx.execute("SELECT COUNT(*) FROM timers")

    assert await store.read(twice) == [(0,), (0,)]


async def test_many_first_openers_make_one_store_and_keep_the_given_profile(postgres_url):
    profile = {"gate": {"notifications_a_day": 5}}
    workers = [Controller(postgres_url, profile=profile if n == 2 else None) for n in range(5)]
    try:
        await asyncio.gather(*(worker.open() for worker in workers))
    finally:
        await asyncio.gather(*(worker.close() for worker in workers))
    limit = "body::jsonb #>> '{profile,gate,notifications_a_day}'"
    in_force = f"SELECT {limit} FROM handrail_store JOIN profiles ON digest = profile"
    assert sql(postgres_url, in_force) == [("5",)]


@pytest.mark.parametrize("taken", ["TABLE journal (x int)", "VIEW sessions AS SELECT 1"])
async def test_someone_elses_table_is_named_and_left_alone(postgres_url, taken):
    sql(postgres_url, f"CREATE {taken}")
    with pytest.raises(StoreError, match=f'not Handrail.*"{taken.split()[1]}".*search_path'):
        await Controller(postgres_url).open()
    tables = "SELECT COUNT(*) FROM information_schema.tables WHERE table_schema = current_schema()"
    assert sql(postgres_url, tables) == [(1,)]


async def test_a_missing_store_or_schema_is_explained(postgres_url):
    with pytest.raises(StoreError, match="holds no Handrail database"):
        await store_at(postgres_url, SCHEMA, create=False).open()
    with pytest.raises(StoreError, match="no schema"):
        await store_at(postgres_url + "_missing", SCHEMA).open()


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO timers (subject) VALUES (?), ('private words')",
        "INSERT INTO timers (subject, due_at) VALUES ('p1', ?)",
        "INSERT INTO snapshots (subject, id, state) VALUES ('p1', 'a', ?)",
    ],
)
async def test_an_error_quotes_no_row(store, statement):
    values = ["private words"]
    with pytest.raises(StoreError) as caught:
        await store.write(lambda tx: tx.execute(statement, values))
    assert "private" not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("password", ["sec@ret", "sec/ret", "sec%zzret", "12/sec?ret", "sec ret%"])
def test_a_bad_url_does_not_show_its_password(password):
    with pytest.raises(InputError, match="percent-encoded") as caught:
        store_at(f"postgresql://coach:{password}@127.0.0.1/coach", SCHEMA)
    assert "sec" not in str(caught.value)


async def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(postgres, "CONNECT_SECONDS", 2)
    with socket.create_server(("127.0.0.1", 0)) as mute:
        place = f"127.0.0.1:{mute.getsockname()[1]}/coach"
        with pytest.raises(BusyError, match=f"^PostgreSQL at {place} cannot be reached.*timeout"):
            await Controller(f"postgresql://coach:secret@{place}").open()


async def test_a_commit_of_unknown_outcome_says_to_resend(postgres_url):
    signal = {"type": "check_in", "mood": 4, "id": "once"}
    async with Controller(postgres_url) as coach:
        sql(
            postgres_url,
            "CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN "
            "PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(5); RETURN NULL; END $$;"
            "CREATE CONSTRAINT TRIGGER at_commit AFTER INSERT ON journal INITIALLY DEFERRED "
            "FOR EACH ROW EXECUTE FUNCTION hang_up()",
        )
        with pytest.raises(BusyError, match=r"may or may not.*same id"):
            await coach.send(signal)
        sql(postgres_url, "DROP TRIGGER at_commit ON journal")
        await coach.send(signal)
        assert len(await coach.export()) == 1


async def test_work_that_has_begun_is_not_run_again(store):
    runs = []

    def work(tx):
        runs.append(tx.execute("INSERT INTO timers (subject) VALUES ('p1')"))
        tx.execute("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(5)")

    with pytest.raises(BusyError, match="nothing was stored"):
        await store.write(work)
    assert len(runs) == 1
    assert await store.read(lambda tx: tx.execute("SELECT * FROM timers")) == []


async def test_words_stay_out_of_the_servers_statistics(postgres_url):
    async with Controller(postgres_url) as coach:
        for _ in range(3):
            await coach.send({"type": "capsule_written", "text": "private words"})
    sql(postgres_url, "ANALYZE texts")
    sampled = "SELECT attname FROM pg_stats WHERE schemaname = current_schema() ORDER BY 1"
    assert sql(postgres_url, sampled) == [("id",), ("subject",)]
