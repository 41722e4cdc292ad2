"""Makes a state that cannot be read again, from its journal, so that its flags can be handled."""

from collections import deque
from typing import cast

from handrail.fsm.errors import StoreError
from handrail.handlers.decide import carry_on
from handrail.handlers.model.effects import id_number
from handrail.handlers.model.stored import decode_state, encode_state
from handrail.handlers.model.turn import Turn
from handrail.handlers.storage.flags import open_flags
from handrail.persistence.outbox import latest_position_and_id
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects, origin_of, rewrite_states
from handrail.runtime import journal
from handrail.runtime.programs import Programs


def mend(tx: Transaction, programs: Programs, subject: str) -> bool:
    """False if the state was not damaged."""
    tx.lock_subjects([subject])
    try:
        for row in load_subjects(tx, [subject]):
            decode_state(row.state)
        return False
    except StoreError:
        if not (last := deque(journal.rebuild(tx, programs, subject), maxlen=1)):
            raise
    turn, origin = cast(Turn, last[0]), origin_of(tx, subject) or ""
    # Today's rules may decide the past otherwise, but what others have seen must stand.
    ids = id_number(newest[1]) if (newest := latest_position_and_id(tx, origin)) else 0
    flags = {row["reason"]: row["id"] for row in open_flags(tx, subject)}
    carry_on(turn.person, turn.program, origin, ids, flags)
    rewrite_states(tx, "state", [(encode_state(turn.person), subject)])
    return True
