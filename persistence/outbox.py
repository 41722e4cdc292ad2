"""The `outbox` table: every effect, in one order for all subjects.

A subject's ids share a prefix, its origin, and rise with time. So a range of ids is its history.

An effect's JSON is stored without the fields that are columns, and for the commonest kinds without
names. A program may pack the bulk of it into `sections`. Every function here gives whole effects.
"""

from bisect import bisect
from collections.abc import Collection, Iterable, Sequence
from math import inf

from msgspec import DecodeError, Raw, json

from handrail.fsm.calendar import utc
from handrail.fsm.errors import StoreError
from handrail.persistence.queries import for_keys, value
from handrail.persistence.schema import GENERAL, Schema
from handrail.persistence.store import Row, Transaction, marks
from handrail.persistence.subjects import origin_of

StoredEffect = tuple[str, str | None]  # its body, and what else its program packed

_COLUMNS = tuple(GENERAL.tables["outbox"].columns)[1:]  # after the position
IN_RANGE = "FROM outbox WHERE id > ? AND id < ?"
_STORED = "SELECT position, kind, id, subject, at, body, sections"
_decode = json.Decoder(dict[str, Raw] | list[Raw]).decode


def with_names(schema: Schema, kind: str, body: str, /, **columns: object) -> str:
    """A stored body as a JSON object."""
    try:
        if isinstance(fields := _decode(body), list):
            fields = dict(zip(schema.listed[kind], fields, strict=True))
    except (DecodeError, KeyError, ValueError):
        raise StoreError("the database is damaged: a stored effect is unreadable") from None
    return json.encode(columns | fields).decode()


def _whole(tx: Transaction, rows: Sequence[Row]) -> dict[int, StoredEffect]:
    """Takes the rows of `_STORED`, and gives them by position."""
    packer, effects = tx.schema.packer and tx.schema.packer(tx), {}
    for position, kind, effect_id, subject, at, body, sections in rows:
        if packer and sections is not None:
            body, sections = packer.unpack(subject, sections)
        columns = {"kind": kind, "id": effect_id, "subject": subject, "at": utc(at)}
        effects[position] = with_names(tx.schema, kind, body, **columns), sections
    return effects


def id_range(origin: str) -> tuple[str, str]:
    """Bounds that hold every id of one subject."""
    return f"{origin}-", f"{origin}."


def add_effects(tx: Transaction, effects: Sequence[Row]) -> None:
    """Takes (id, subject, kind, at, live, body, bulk to pack), and gives each the next position."""
    if tx.schema.packer:
        pack = tx.schema.packer(tx).pack
        tx.add_to_outbox(_COLUMNS, [(*row, bulk and pack(row[1], bulk)) for *row, bulk in effects])
    else:  # binding a NULL is slow
        tx.add_to_outbox(_COLUMNS[:-1], [row[:-1] for row in effects])


def last_position(tx: Transaction) -> int:
    return value(tx, "SELECT last_position FROM handrail_store") or 0


def position_of(tx: Transaction, effect_id: str) -> int | None:
    return value(tx, "SELECT position FROM outbox WHERE id = ?", effect_id)


def id_at(tx: Transaction, position: int) -> str | None:
    return value(tx, "SELECT id FROM outbox WHERE position = ?", position)


def own_position_of(tx: Transaction, origin: str, effect_id: str) -> int | None:
    """None, too, if the effect is another subject's."""
    return position_of(tx, effect_id) if effect_id.startswith(f"{origin}-") else None


def latest_position_and_id(tx: Transaction, origin: str) -> tuple[int, str] | None:
    sql = f"SELECT position, id {IN_RANGE} ORDER BY id DESC LIMIT 1"
    rows = tx.execute(sql, id_range(origin))
    return rows[0] if rows else None


def positions_still_held(tx: Transaction, positions: Sequence[int]) -> set[int]:
    sql = "SELECT position FROM outbox WHERE position IN {}"
    return {position for (position,) in for_keys(tx, sql, positions)}


def remove(tx: Transaction, positions: Iterable[int]) -> None:
    for_keys(tx, "DELETE FROM outbox WHERE position IN {}", positions)


def subjects_with_effects(tx: Transaction, after: int, through: int) -> list[str]:
    sql = "SELECT DISTINCT subject FROM outbox WHERE position > ? AND position <= ?"
    return [subject for (subject,) in tx.execute(sql, (after, through))]


def effects_at(tx: Transaction, positions: Sequence[int]) -> dict[int, StoredEffect]:
    return _whole(tx, for_keys(tx, f"{_STORED} FROM outbox WHERE position IN {{}}", positions))


def live_effects(
    tx: Transaction, after: int, through: int, limit: int, subject: str | None = None
) -> dict[int, StoredEffect]:
    """The first in a span of positions, leaving out imported history."""
    where, bounds = "position > ? AND position <= ? ORDER BY position", list[str]()
    if subject is not None:
        # "+ 0" keeps the planner on the subject's range of ids, off everybody's positions.
        where = "id > ? AND id < ? AND position + 0 > ? AND position + 0 <= ? ORDER BY id"
        bounds += id_range(origin_of(tx, subject) or "")
    sql = f"{_STORED} FROM outbox WHERE live AND {where} LIMIT {int(limit)}"
    return _whole(tx, tx.execute(sql, (*bounds, after, through)))


def effects_numbered(
    tx: Transaction, origin: str, after: int, through: int, kind: str | None = None
) -> list[StoredEffect]:
    """A subject's effects whose ids have a number in this span."""
    bounds = (f"{origin}-{after + 1:08x}", f"{origin}-{through + 1:08x}")
    sql = f"{_STORED} FROM outbox WHERE id >= ? AND id < ? AND kind = coalesce(?, kind) ORDER BY id"
    return [*_whole(tx, tx.execute(sql, (*bounds, kind))).values()]


def newest_effects(
    tx: Transaction,
    origin: str,
    *,
    kinds: Collection[str] | None,
    since: float | None,
    limit: int | None,
    after: str | None = None,
    in_order: bool = True,
) -> list[StoredEffect]:
    """A subject's effects, newest first. With `after`, they are the ones that follow that id.

    Unless some may have outlived a leap of the clock, they are `in_order` of time, and those from
    before `since` are not even looked at.
    """
    first, last = id_range(origin)
    start = after if after and after.startswith(first) else first
    sql, parameters = f"{_STORED} {IN_RANGE}", []
    if kinds is not None:
        sql += f" AND kind IN ({marks(len(kinds)) or 'NULL'})"
    if since is not None:
        sql += " AND at >= ?"
        parameters.append(since)
        start = max(start, _id_before(tx, origin, since - 1)) if in_order else start
    sql += f" ORDER BY id {'' if after else 'DESC'}"
    sql += "" if limit is None else f" LIMIT {int(limit)}"
    rows = tx.execute(sql, (start, last, *(kinds or ()), *parameters))
    return [*_whole(tx, rows[::-1] if after else rows).values()]


def _id_before(tx: Transaction, origin: str, moment: float) -> str:
    """Those that a merge wrote all have the number 0, and an order of their own after it."""
    for prefix in (f"{origin}-{0:08x}", f"{origin}-"):
        sql = f"SELECT id, at {IN_RANGE} ORDER BY id DESC LIMIT 1"
        for latest, at in tx.execute(sql, (prefix, f"{prefix}g")):
            if at > moment:
                most = int(latest.removeprefix(prefix)[:8], 16)
                return f"{prefix}{number_at(tx, prefix, most, moment):08x}"
    return id_range(origin)[1]


def number_at(tx: Transaction, prefix: str, most: int, moment: float) -> int:
    """Up to which number, after a prefix of their ids, effects came by a moment."""
    sql = "SELECT at FROM outbox WHERE id >= ? AND id < ? ORDER BY id LIMIT 1"

    def time_of(number: int) -> float:
        rows = tx.execute(sql, (f"{prefix}{number:08x}", f"{prefix}g"))
        return rows[0][0] if rows else inf

    return bisect(range(1, most + 1), moment, key=time_of)
