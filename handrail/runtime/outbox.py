"""The outbox: every effect, in one order for all subjects."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from handrail.handlers.model.effects import Effect, Message, Section, parse_effect
from handrail.handlers.model.person import decode_state
from handrail.handlers.speaking.messages import deliverable, texts_wanted, with_words
from handrail.persistence.queries import id_range, load_subjects, load_texts
from handrail.persistence.store import Row, Transaction, marks
from handrail.runtime.profiles import Profiles

COLUMNS = ("position", "id", "subject", "kind", "at", "live", "body", "sections")

_decode_sections = msgspec.json.Decoder(tuple[Section, ...]).decode


def row_of(effect: Effect, live: bool) -> Row:
    """An effect's columns, apart from its position."""
    sections = msgspec.json.encode(effect.sections).decode() if effect.kind == "message" else None
    at, body = effect.at.timestamp(), effect.model_dump_json()
    return (effect.id, effect.subject, effect.kind, at, live, body, sections)


def _effect(body: str, sections: str | None) -> Effect:
    effect = parse_effect(body)
    if sections is None:
        return effect
    return effect.model_copy(update={"sections": _decode_sections(sections)})


def _filled(tx: Transaction, effect: Effect) -> Effect:
    if isinstance(effect, Message) and (wanted := texts_wanted(effect)):
        return with_words(effect, load_texts(tx, effect.subject, wanted))
    return effect


def between(tx: Transaction, origin: str, after: int, through: int) -> list[Effect]:
    """A subject's effects with ids in this span."""
    sql = "SELECT body, sections FROM outbox WHERE id > ? AND id <= ? ORDER BY id"
    rows = tx.execute(sql, (f"{origin}-{after:08x}", f"{origin}-{through:08x}"))
    return [_filled(tx, _effect(*row)) for row in rows]


def history(
    tx: Transaction,
    origin: str,
    *,
    kinds: Collection[str] | None = None,
    since: float | None = None,
    limit: int | None = None,
) -> list[Effect]:
    """A subject's effects, oldest first; the latest `limit` of them if that is given."""
    sql, parameters = "SELECT body, sections FROM outbox WHERE id > ? AND id < ?", []
    if kinds is not None:
        sql += f" AND kind IN ({marks(len(kinds)) or 'NULL'})"
    if since is not None:
        sql += " AND at >= ?"
        parameters.append(since)
    sql += " ORDER BY id DESC" + ("" if limit is None else f" LIMIT {int(limit)}")
    rows = tx.execute(sql, (*id_range(origin), *(kinds or ()), *parameters))
    return [_filled(tx, _effect(*row)) for row in reversed(rows)]


class Page(NamedTuple):
    entries: list[tuple[int, Effect]]  # with their positions
    through: int  # read on from here; it has passed whatever was left out


def read_page(
    tx: Transaction,
    profiles: Profiles,
    now: float,
    after: int,
    limit: int = 200,
    subject: str | None = None,
) -> Page:
    """What may be delivered now, from after a position.

    Left out: imported history, and messages that have expired or been overtaken.
    """
    (through,) = tx.execute("SELECT last_position FROM handrail_store")[0]
    sql = "SELECT position, body, sections FROM outbox WHERE live AND"
    if subject is None:
        where = "position > ? AND position <= ? ORDER BY position"
        rows = tx.execute(f"{sql} {where} LIMIT {int(limit)}", (after, through))
    else:
        # "+ 0" keeps the planner on the subject's range of ids, off everybody's positions.
        where = "id > ? AND id < ? AND position + 0 > ? AND position + 0 <= ? ORDER BY id"
        origins = tx.execute("SELECT id FROM subjects WHERE subject = ?", (subject,))
        bounds = id_range(origins[0][0] if origins else "")
        rows = tx.execute(f"{sql} {where} LIMIT {int(limit)}", (*bounds, after, through))
    entries = [
        (position, effect)
        for position, body, sections in rows
        if (effect := _as_of_now(tx, profiles, now, _effect(body, sections)))
    ]
    return Page(entries, rows[-1][0] if len(rows) == limit else max(after, through))


def read_one(tx: Transaction, profiles: Profiles, now: float, position: int) -> Effect | None:
    """The effect at a position, if it may still be delivered."""
    rows = tx.execute("SELECT body, sections FROM outbox WHERE position = ?", (position,))
    return _as_of_now(tx, profiles, now, _effect(*rows[0])) if rows else None


def _as_of_now(tx: Transaction, profiles: Profiles, now: float, effect: Effect) -> Effect | None:
    if not isinstance(effect, Message):
        return effect
    if now >= effect.expires_at.timestamp():
        return None
    for row in load_subjects(tx, [effect.subject]):
        state = decode_state(row.state)
        texts = load_texts(tx, effect.subject, texts_wanted(effect))
        if message := deliverable(effect, state, profiles.get(tx, row.profile), now, texts):
            return with_words(message, texts)
    return None


def position_of(tx: Transaction, effect_id: str) -> int | None:
    rows = tx.execute("SELECT position FROM outbox WHERE id = ?", (effect_id,))
    return rows[0][0] if rows else None
