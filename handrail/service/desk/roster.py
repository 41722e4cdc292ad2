"""Everyone at a glance, in the order in which they need someone."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import StoreError
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.vocabulary import ACUTE, CLEAR, IdentityStatus
from handrail.persistence.desk import versions
from handrail.persistence.store import KEYS_AT_ONCE, Transaction, chunks
from handrail.persistence.subjects import load_subjects
from handrail.runtime.flags import URGENCIES, Flag

FRESH_DAYS = 3
LOW_MOOD = 4
STEEP_FALL = 3
WEEK = 7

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
        return self.mood is not None and self.mood <= LOW_MOOD

    def is_fresh(self, now: float) -> bool:
        return self.mood is not None and now - self.mood_at <= FRESH_DAYS * DAY


def glance_at(person: Person) -> Glance:
    mood_at, mood = person.moods[-1] if person.moods else (0, None)
    before = _before(person, mood_at) if mood else 0
    return Glance(
        person.subject,
        person.mode if person.coached else None,
        mood,
        mood_at,
        before if mood and before - mood >= 1 else None,
        person.last_heard_at,
        person.risk,
        person.state_in("rest") if person.resting else None,
        tuple(
            label for (name, state), label in _TROUBLES.items() if person.state_in(name) == state
        ),
    )


def _before(person: Person, latest_at: float) -> float:
    """The previous check-in or the week's mean, so that a second low one does not hide a fall."""
    start = latest_at - (WEEK + 1) * DAY
    earlier = [day for day in (*person.days, person.day) if start <= day.started_at <= latest_at]
    means = [day.mood_sum / day.moods for day in earlier[:-1] if day.moods]
    lately = [mood for at, mood in person.moods[:-1] if at >= latest_at - DAY]
    previous = [mood for at, mood in person.moods[-2:-1] if at >= start]
    return round(max([sum(means) / len(means) if means else 0, *lately, *previous]), 1)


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
    return each.is_fresh(now) and (each.is_low or each.fall >= STEEP_FALL)
