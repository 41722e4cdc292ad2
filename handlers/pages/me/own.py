"""What the page reads of a person's state beyond `Today`: rests, keepsakes and the safety plan."""

from datetime import date
from typing import NamedTuple

from handrail.fsm.errors import UnknownSubjectError
from handrail.handlers.daily.days import day_at, day_starts_at
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage import own_history
from handrail.handlers.storage.texts import load_texts
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects


class Keepsake(NamedTuple):
    item: str
    type: str
    words: str
    streak: int = 0
    text_id: int | None = None

    @property
    def can_return(self) -> bool:
        """Whether `keepsake_chosen` can put it back once it is taken out."""
        return self.type != "capsule" and not self.streak


class TimeOff(NamedTuple):
    first: date
    last: date
    signal: own_history.Logged | None  # that asked for it


class Own(NamedTuple):
    mood: float | None  # today's latest
    time_off: list[TimeOff]  # that has yet to end
    paused_through: date | None
    keeps_essential: bool
    safety_plan: str
    keepsakes: list[Keepsake]


def state_of(tx: Transaction, subject: str) -> Person:
    if not (rows := load_subjects(tx, [subject])):
        raise UnknownSubjectError("everything was erased a moment ago")
    return decode_state(rows[0].state)


def own_of(tx: Transaction, subject: str, today: date) -> Own:
    person, day = state_of(tx, subject), today.toordinal()
    kit, capsules, plan = person.keepsakes.kit, person.keepsakes.capsules, person.safety_plan
    wanted = [each.text for each in (*kit, *capsules, plan) if each and each.text]
    texts, ends = load_texts(tx, subject, wanted), person.timers.get("rest:pause_ends")
    keepsakes = [Keepsake(c.id, "capsule", texts.get(c.text, "")) for c in capsules]
    keepsakes += [Keepsake(k.id, k.type, texts.get(k.text or 0, ""), k.streak, k.text) for k in kit]

    began = person.day.started_at if person.day.day == day else day_starts_at(person, day)

    def signal_at(at: float) -> own_history.Logged | None:
        found = own_history.logged(tx, subject, ("day_excused",), at, at + 1e-4)
        return found[-1] if found else None

    return Own(
        next((mood for at, mood in reversed(person.moods) if at >= began), None),
        [
            TimeOff(date.fromordinal(off.first), date.fromordinal(off.last), signal_at(off.set_at))
            for off in person.time_off
            if off.last >= day and not off.domain
        ],
        date.fromordinal(day_at(person, ends - 1)) if ends else None,
        person.keeps_essential,
        texts.get(plan.text or 0, "") if plan else "",
        keepsakes[::-1],
    )
