"""Converts what the coach stored in an earlier format, once. New tables are there already."""

import json
from contextlib import suppress

import msgspec

from handrail.fsm.errors import StoreError
from handrail.handlers.model import format_1
from handrail.handlers.model.signals import SIGNAL_TYPES
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.profile.profile import changes_in_format_1
from handrail.handlers.storage.flags import owe_everyone
from handrail.handlers.storage.forgetting import forget_earlier, trace_triggers
from handrail.handlers.storage.imported import forget_words_in_ids
from handrail.handlers.storage.schema import USER_STATE
from handrail.handlers.storage.wordings import Wordings
from handrail.persistence.checkpoints import add_checkpoints
from handrail.persistence.erasure import request_scrub
from handrail.persistence.profiles import save_profile
from handrail.persistence.store import Transaction, marks
from handrail.persistence.subjects import rewrite_states, subject_pages
from handrail.runtime.writes import IN_COLUMNS


def upgrade(tx: Transaction, version: int) -> None:
    if version < 2:
        owe_everyone(tx)
        _forget_hashes(tx)
    if version < 3:  # format 2 left what it found of format 1 as it was
        _convert_profiles(tx)
        _convert_states(tx)
        forget_earlier(tx)
        forget_words_in_ids(tx)
    if version < 4:
        _pack_messages(tx)
        trace_triggers(tx)


def _forget_hashes(tx: Transaction) -> None:
    """Format 1 began a fingerprint with a hash that covered the words."""
    hashed = "WHERE text_id IS NOT NULL AND substr(fingerprint, 1, 1) <> ' '"
    if tx.execute(f"SELECT 1 FROM journal {hashed} LIMIT 1"):
        tx.execute(f"UPDATE journal SET fingerprint = substr(fingerprint, 17) {hashed}")
        request_scrub(tx, thorough=True)


def _convert_profiles(tx: Transaction) -> None:
    for digest, body in tx.execute("SELECT digest, body FROM profiles"):
        with suppress(ValueError, LookupError, TypeError):  # it is reported when it is used
            if "machines" not in (whole := json.loads(body)):
                stored = {"profile": changes_in_format_1(whole), "machines": []}
                save_profile(tx, digest, json.dumps(stored))


def _pack_messages(tx: Transaction) -> None:
    """Format 1 stored them whole, and format 2 kept their channel apart."""
    sql = "SELECT position, subject, body, sections FROM outbox WHERE position > ? "
    sql += "AND sections IS NOT NULL AND body <> '' ORDER BY position LIMIT 1000"
    after = 0
    while rows := tx.execute(sql, (after,)):
        wordings, after = Wordings(tx), rows[-1][0]
        for position, subject, body, sections in rows:
            with suppress(StoreError):  # it is reported when it is read
                fields = {k: v for k, v in json.loads(body).items() if k not in IN_COLUMNS}
                if not sections.startswith("["):
                    rest, sections = wordings.unpack(subject, sections)
                    fields |= json.loads(rest)
                bulk = " ".join(fields["keys"]), msgspec.json.encode(fields), sections.encode()
                change = "UPDATE outbox SET body = '', sections = ? WHERE position = ?"
                tx.execute(change, (wordings.pack(subject, bulk), position))


def _convert_states(tx: Transaction) -> None:
    """A subject that has had nothing to do with the coach loses its empty coaching state."""
    types = [name for name in SIGNAL_TYPES if name != "tick"]
    columns = ", ".join(("subject", *USER_STATE))
    tx.execute(
        f"INSERT INTO coach_states ({columns}) SELECT {columns} FROM subjects s WHERE EXISTS "
        f"(SELECT 1 FROM journal j WHERE j.subject = s.subject AND type IN ({marks(len(types))})) "
        "OR EXISTS (SELECT 1 FROM outbox o WHERE o.id > s.id || '-' AND o.id < s.id || '.' "
        "AND kind IN ('message', 'withheld'))",
        types,
    )
    met = {subject for (subject,) in tx.execute("SELECT subject FROM coach_states")}
    for page in subject_pages(tx):
        states, checkpoints = [], []
        for row in page:
            try:
                person = decode_state(_as_a_map(row.state))
            except (StoreError, ValueError, TypeError, LookupError, AttributeError):
                continue  # it is damaged, and its steps are refused
            if row.subject not in met:
                person.version = 0
            states.append((stored := encode_state(person), row.subject))
            if not person.bare:
                checkpoints.append((row.subject, row.revision, person.clock, True, stored))
        rewrite_states(tx, "state", states)
        add_checkpoints(tx, checkpoints)


def _as_a_map(stored: bytes) -> bytes:
    if stored[:1] != format_1.FIRST_BYTE:
        return stored
    return msgspec.msgpack.encode(format_1.converted(msgspec.msgpack.decode(stored)))
