import asyncio
import multiprocessing
import os
import random
import signal
import time

from handrail import Controller
from tests.faults import writer
from tests.support import assert_journal_rebuilds, sql

KILLS = int(os.environ.get("HANDRAIL_KILLS", "20"))


def test_kill_9_in_mid_write_loses_nothing_that_was_acknowledged(tmp_path):
    path, rng, acknowledged = tmp_path / "coach.db", random.Random(1), set()
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([writer.__name__])
    for life in range(KILLS):
        ours, theirs = context.Pipe(duplex=False)
        process = context.Process(target=writer.write_until_killed, args=(path, life, theirs))
        process.start()
        theirs.close()
        with ours, open(ours.fileno(), closefd=False) as names:
            first = names.readline()
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
            process.join()
            acknowledged.update((first + names.read()).split())
        assert (bool(first), process.exitcode) == (True, -signal.SIGKILL)

    async def reopen():
        async with Controller(path, run_timers=False) as coach:
            await assert_journal_rebuilds(coach)

    asyncio.run(reopen())
    stored = [name for (name,) in sql(path, "SELECT signal_id FROM journal WHERE at IS NOT NULL")]
    assert len(stored) == len(set(stored))
    assert acknowledged <= set(stored)
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
