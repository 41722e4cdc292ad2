"""A person's own download, as they bring it to their page."""

import re
from collections.abc import Iterable, Iterator, Sequence

from handrail.fsm.fields import MAX_NAME
from handrail.handlers.importers.same_habits import SameHabits, Stored
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import (
    SIGNAL_TYPES,
    CapsuleWritten,
    EvidenceAdded,
    Journal,
    KeepsakeChosen,
    Tick,
)
from handrail.handlers.vocabulary import DELETED
from handrail.reading.history import Arrival

# These name keepsakes by numbers that mean others in a history that has begun.
_OF_KEEPSAKES = ("keepsake_chosen", "rating", "deletion_requested", "deletion_confirmed")
_ENTRY, _CAPSULE = "handrail:journal-", re.compile(r"^[0-9a-f]+-c(\d{1,9})$")


def own_download(
    given: Iterable[Arrival],
    subject: str,
    stored: tuple[Sequence[Stored], Person] | None,
    now: float,
) -> list[Arrival]:
    """What is not the person's to say, such as an operator's note, becomes a tick of the clock."""
    arrivals = []
    for each in given:
        signal = each.signal
        if not (signal.from_person and signal.type in SIGNAL_TYPES):
            signal = Tick(id=signal.id, at=signal.at)  # so that the others keep their numbers
        arrivals.append(each._replace(signal=signal.model_copy(update={"subject": subject})))
    if stored is None:
        return arrivals
    ids, times = {old.id for old in stored[0]}, {(old.type, round(old.at, 3)) for old in stored[0]}
    same, joined = SameHabits(*stored, now), []
    names = same.ids_for(arrivals)
    for each in _with_choices(arrivals):
        signal = each.signal
        if (signal.type, round(each.at, 3)) in times or signal.type in ("tick", *_OF_KEEPSAKES):
            each = each._replace(is_stored=True)
        elif signal.id in ids:  # as the page's own "set-up" is
            signal = signal.model_copy(update={"id": f"{each.at}-{signal.id}"[:MAX_NAME]})
        joined.append(same.renamed(each._replace(signal=signal), names))
    return joined


def _with_choices(arrivals: Sequence[Arrival]) -> Iterator[Arrival]:
    """Each entry says for itself whether it is still kept. A capsule becomes a kept entry."""
    chosen = {}
    for signal in (each.signal for each in arrivals):
        if isinstance(signal, KeepsakeChosen):
            chosen[_CAPSULE.sub(lambda n: f"{_ENTRY}{int(n[1]) // 2}", signal.item)] = signal.keep
    for number, each in enumerate(arrivals, 1):
        signal = each.signal
        if isinstance(signal, CapsuleWritten):
            envelope = signal.model_dump(include={"subject", "id", "at", "text"})
            signal = Journal(**envelope, keep=True)
        if isinstance(signal, Journal | EvidenceAdded):
            keep = chosen.get(vars(signal).get("evidence_id", f"{_ENTRY}{number}"), signal.keep)
            has_words = signal.own_words not in (None, "", DELETED)
            signal = signal.model_copy(update={"keep": keep if has_words else None})
        yield each._replace(signal=signal)
