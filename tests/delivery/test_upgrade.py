import gzip
import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

from handrail import Controller, VirtualClock
from tests.delivery.steps import NOW, backlog, dispatching, webhook


async def test_handlers_and_destinations_go_on_from_format_2(tmp_path, receiver, destinations):
    packed = Path(__file__).parents[1] / "persistence" / "format_2.db.gz"
    (db := tmp_path / "coach.db").write_bytes(gzip.decompress(packed.read_bytes()))
    clock, heard = VirtualClock("2025-03-11T09:00Z"), []
    with closing(sqlite3.connect(db)) as old, old:
        of_person = "SELECT position, id FROM outbox WHERE live AND subject = 'person'"
        rows = old.execute(f"{of_person} AND kind = 'decision' ORDER BY position").fetchall()
        _, retrying, waiting, *unread = rows
        events = "SELECT position, id, body ->> 'event' FROM outbox WHERE live AND kind = 'event'"
        events = old.execute(f"{events} ORDER BY position").fetchall()
        # Each name has been handled up to the middle of the outbox.
        middle = events[(len(events) - 1) // 2][0]
        places = {f"on:{name}": middle for *_, name in events} | {"delivery:app": waiting[0]}
        old.executemany("REPLACE INTO consumers VALUES (?, ?, NULL, NULL)", places.items())
        old.execute("DELETE FROM deliveries")
        old.executemany(
            "INSERT INTO deliveries VALUES ('app', ?, 'person', ?, ?, ?, ?, NULL)",
            [
                (*retrying, "retrying", 2, clock.now().timestamp() + 60),
                (*waiting, "waiting", 0, None),
            ],
        )
    coach = Controller(db, clock=clock)
    for name in {name for *_, name in events}:
        coach.on(name)(lambda event: heard.append(event.id))
    async with coach, dispatching(coach, destinations(webhook(kinds='["decision"]'))) as running:
        await running.idle()
        assert (receiver.ids(), (await backlog(coach))[0].attempts) == ([], 2)
        clock.set(timedelta(minutes=1))
        await running.idle()
        await coach.advance(NOW)
    assert receiver.ids() == [effect_id for _, effect_id in (retrying, waiting, *unread)]
    assert sorted(heard) == sorted(i for position, i, _ in events if position > middle) != []
