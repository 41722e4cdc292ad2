import asyncio
import threading
from contextlib import asynccontextmanager

import psycopg


def sql(url, statement, *parameters):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, parameters or None)
        return cursor.fetchall() if cursor.description else None


@asynccontextmanager
async def held(store, work):
    """Keeps a transaction open, after `work`, for as long as the block runs."""
    begun, release = threading.Event(), threading.Event()

    def hold(tx):
        try:
            work(tx)
        finally:
            begun.set()
        release.wait(60)

    writing = asyncio.create_task(store.write(hold))
    await asyncio.to_thread(begun.wait, 60)
    try:
        yield
    finally:
        release.set()
        await writing
