"""A person's own download, as they bring it to their page."""

from collections.abc import Iterable, Sequence

from handrail.fsm.fields import MAX_NAME
from handrail.handlers.importers.same_habits import SameHabits, Stored
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import SIGNAL_TYPES, Tick
from handrail.reading.history import Arrival

# These name keepsakes by numbers that mean others in a history that has begun.
_OF_KEEPSAKES = ("keepsake_chosen", "rating", "deletion_requested", "deletion_confirmed")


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
    for each in arrivals:
        signal = each.signal
        if (signal.type, round(each.at, 3)) in times or signal.type in ("tick", *_OF_KEEPSAKES):
            each = each._replace(is_stored=True)
        elif signal.id in ids:  # as the page's own "set-up" is
            signal = signal.model_copy(update={"id": f"{each.at}-{signal.id}"[:MAX_NAME]})
        if getattr(signal, "keep", None):
            signal = signal.model_copy(update={"keep": None})
        joined.append(same.renamed(each._replace(signal=signal), names))
    return joined
