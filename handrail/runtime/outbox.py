"""The outbox: every effect, in one order for all subjects."""

from collections.abc import Collection
from typing import NamedTuple

import msgspec

from handrail.handlers.model.effects import Effect, Message, Section, parse_effect
from handrail.handlers.model.stored import decode_state
from handrail.handlers.speaking.messages import deliverable, texts_wanted, with_words
from handrail.persistence.outbox import (
    effect_at,
    effects_numbered,
    last_position,
    live_effects,
    newest_effects,
)
from handrail.persistence.store import Row, Transaction
from handrail.persistence.subjects import load_subjects
from handrail.persistence.texts import load_texts
from handrail.runtime.programs import Programs

_IN_COLUMNS = {"kind", "id", "subject", "at"}
_decode_sections = msgspec.json.Decoder(tuple[Section, ...]).decode


def row_of(effect: Effect, live: bool) -> Row:
    """An effect's columns, apart from its position."""
    columns = (effect.id, effect.subject, effect.kind, effect.at.timestamp(), live)
    if not isinstance(effect, Message):
        return (*columns, effect.model_dump_json(exclude=_IN_COLUMNS), None)
    rest = effect.model_dump_json(exclude={*_IN_COLUMNS, "channel"})
    sections = msgspec.json.encode(effect.sections).decode()
    return (*columns, f'{{"channel":"{effect.channel}"}}', (" ".join(effect.keys), rest, sections))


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
    rows = effects_numbered(tx, origin, after, through)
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
    rows = newest_effects(tx, origin, kinds=kinds, since=since, limit=limit)
    return [_filled(tx, _effect(*row)) for row in reversed(rows)]


class Page(NamedTuple):
    entries: list[tuple[int, Effect]]  # with their positions
    through: int  # read on from here; it has passed whatever was left out


def read_page(
    tx: Transaction,
    programs: Programs,
    now: float,
    after: int,
    limit: int = 200,
    subject: str | None = None,
) -> Page:
    """What may be delivered now, from after a position.

    Left out: imported history, and messages that have expired or been overtaken.
    """
    through = last_position(tx)
    rows = live_effects(tx, after, through, limit, subject)
    entries = [
        (position, effect)
        for position, body, sections in rows
        if (effect := _as_of_now(tx, programs, now, _effect(body, sections)))
    ]
    return Page(entries, rows[-1][0] if len(rows) == limit else max(after, through))


def read_one(tx: Transaction, programs: Programs, now: float, position: int) -> Effect | None:
    """The effect at a position, if it may still be delivered."""
    stored = effect_at(tx, position)
    return _as_of_now(tx, programs, now, _effect(*stored)) if stored else None


def _as_of_now(tx: Transaction, programs: Programs, now: float, effect: Effect) -> Effect | None:
    if not isinstance(effect, Message):
        return effect
    if now >= effect.expires_at.timestamp():
        return None
    for row in load_subjects(tx, [effect.subject]):
        state = decode_state(row.state)
        texts = load_texts(tx, effect.subject, texts_wanted(effect))
        if message := deliverable(effect, state, programs.get(tx, row.profile), now, texts):
            return with_words(message, texts)
    return None
