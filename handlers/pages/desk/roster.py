"""Everyone at a glance, in the order in which they need someone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import StoreError
from handrail.handlers.live.flags import URGENCIES, Flag
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.reports import moods
from handrail.handlers.storage.desk import versions
from handrail.handlers.vocabulary import ACUTE, CARETAKER, CLEAR, IdentityStatus
from handrail.persistence.store import KEYS_AT_ONCE, Transaction, chunks
from handrail.persistence.subjects import load_subjects

Group = Literal["flagged", "low", "others"]

_TROUBLES = {
    ("identity", IdentityStatus.DEGRADED.value): "Identity degraded",
    ("identity", IdentityStatus.CRITICAL.value): "Identity critical",
    ("agent_loop", "looping"): "Looping",
    ("agent_silence", "silent"): "Gone silent",
}


class Glance(NamedTuple):
    subject: str
    mode: str | None = None  # None: not coached
    mood: float | None = None  # of the latest check-in that had one
    mood_at: float = 0
    fell_from: float | None = None
    heard_at: float = 0
    risk: str = CLEAR
    rest: str | None = None  # paused or dormant
    troubles: tuple[str, ...] = ()  # what an agent's machines have noticed
    is_damaged: bool = False

    @property
    def fall(self) -> float:
        return self.fell_from - self.mood if self.fell_from and self.mood else 0

    @property
    def is_low(self) -> bool:
        return self.mood is not None and self.mood <= moods.LOW_MOOD

    def is_fresh(self, now: float) -> bool:
        return self.mood is not None and moods.is_fresh(self.mood_at, now)


def glance_at(person: Person) -> Glance:
    mood_at, mood = person.moods[-1] if person.moods else (0, None)
    return Glance(
        person.subject,
        person.mode if person.coached else None,
        mood,
        mood_at,
        moods.fell_from(person.moods, _week_before(person, mood_at)) if mood else None,
        person.last_heard_at,
        person.risk,
        person.state_in("rest") if person.resting else None,
        tuple(
            label for (name, state), label in _TROUBLES.items() if person.state_in(name) == state
        ),
    )


def _week_before(person: Person, at: float) -> list[float]:
    start = at - (moods.WEEK + 1) * DAY
    days = [day for day in (*person.days, person.day) if start <= day.started_at <= at]
    return [day.mood for day in days[:-1] if day.mood]


class Roster:
    """Decodes only the states that have changed since it last looked."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str, int], Glance] = {}

    def read(self, tx: Transaction) -> list[Glance]:
        known, current = self._known, versions(tx)
        changed = [version[0] for version in current if version not in known]
        fresh = {
            row.subject: _decoded(row.subject, row.state)
            for chunk in chunks(changed, KEYS_AT_ONCE)
            for row in load_subjects(tx, chunk)
        }
        found = {version: known.get(version) or fresh[version[0]] for version in current}
        self._known = found
        return list(found.values())


def _decoded(subject: str, state: bytes) -> Glance:
    try:
        return glance_at(decode_state(state))
    except StoreError:  # one damaged subject must not hide the others
        return Glance(subject, is_damaged=True)


class Listed(NamedTuple):
    glance: Glance
    flags: Sequence[Flag]  # most urgent first


def grouped(glances: list[Glance], flags: list[Flag], now: float) -> dict[Group, list[Listed]]:
    flags_of = defaultdict(list)
    for flag in flags:
        flags_of[flag.subject].append(flag)

    def by_mood(each: Glance) -> tuple[bool, bool, float, float, str]:
        stale, mood = not each.is_fresh(now), each.mood or math.inf
        return each.risk != ACUTE, stale, mood, -each.fall, each.subject

    def by_urgency(each: Listed) -> tuple[int, bool, float]:
        first = each.flags[0]
        all_taken = all(flag.taken_by for flag in each.flags if flag.urgency == first.urgency)
        # Somebody who has just asked for help comes first, whatever their mood was.
        newest = -first.raised_at.timestamp() if first.urgency == "now" else 0
        return URGENCIES.index(first.urgency), all_taken, newest

    groups: dict[Group, list[Listed]] = {"flagged": [], "low": [], "others": []}
    for each in sorted(glances, key=by_mood):
        own = flags_of.get(each.subject, ())
        group: Group = "flagged" if own else "low" if _is_worrying(each, now) else "others"
        groups[group].append(Listed(each, own))
    groups["flagged"].sort(key=by_urgency)
    return groups


def _is_worrying(each: Glance, now: float) -> bool:
    if each.risk == ACUTE or each.troubles or each.is_damaged:
        return True
    if each.mode == CARETAKER and not each.rest:  # a collapse may be silent, or have a better hour
        return True
    return each.is_fresh(now) and moods.is_low_or_falling(each.mood or 0, each.fell_from)
