"""Everyone at a glance, in the order in which they need someone."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from starlette.requests import Request

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import StoreError
from handrail.handlers.care.safety import DISTRESS
from handrail.handlers.live.flags import Flag
from handrail.handlers.machines.agent_run import AGENT_RUN, IDLE
from handrail.handlers.model.person import Person
from handrail.handlers.model.stored import decode_state
from handrail.handlers.reports.need import WEEK, Need, fell_from, flag_rank, is_fresh
from handrail.handlers.storage.desk import versions
from handrail.handlers.vocabulary import ACUTE, CARETAKER, CLEAR, IdentityStatus
from handrail.persistence.store import KEYS_AT_ONCE, Transaction, chunks
from handrail.persistence.subjects import load_subjects

Group = Literal["flagged", "low", "agents", "others", "invited"]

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
    distressed_at: float = 0
    troubles: tuple[str, ...] = ()  # what an agent's machines have noticed, unless its run is over
    read_at: float = 0  # the time of an agent's latest step or reading
    is_damaged: bool = False

    @property
    def is_person(self) -> bool:
        return bool(self.mode or self.rest or self.is_damaged)

    @property
    def is_job(self) -> bool:
        return not (self.is_person or self.read_at)

    @property
    def fall(self) -> float:
        return self.fell_from - self.mood if self.fell_from and self.mood else 0

    def is_fresh(self, now: float) -> bool:
        return self.mood is not None and is_fresh(self.mood_at, now)

    def is_distressed(self, now: float) -> bool:
        return bool(self.distressed_at) and is_fresh(self.distressed_at, now)

    def troubles_at(self, now: float) -> tuple[str, ...]:
        return self.troubles if is_fresh(self.read_at, now) else ()

    def need(self, flags: Sequence[Flag], now: float) -> Need:
        return Need(
            self.subject,
            [flag_rank(f.urgency, bool(f.taken_by), f.raised_at.timestamp()) for f in flags],
            self.mood if self.is_fresh(now) else None,
            self.fell_from,
            is_acute=self.risk == ACUTE,
            is_distressed=self.is_distressed(now),
            is_sheltered=self.mode == CARETAKER and not self.rest,
            is_faulty=self.is_damaged or bool(self.troubles_at(now)),
        )


def glance_at(subject: str, state: bytes) -> Glance:
    try:
        person = decode_state(state)
    except StoreError:  # one damaged subject must not hide the others
        return Glance(subject, is_damaged=True)
    mood_at, mood = person.moods[-1] if person.moods else (0, None)
    noticed = (label for (name, bad), label in _TROUBLES.items() if person.state_in(name) == bad)
    return Glance(
        subject,
        person.mode if person.coached else None,
        mood,
        mood_at,
        fell_from(person.moods, _week_before(person, mood_at)) if mood else None,
        person.last_heard_at,
        person.risk,
        person.state_in("rest") if person.resting else None,
        person.last_said.get(DISTRESS, 0),
        () if person.state_in(AGENT_RUN.name) == IDLE else tuple(noticed),
        max(0, person.identity.read_at),
    )


def _week_before(person: Person, at: float) -> list[float]:
    start = at - (WEEK + 1) * DAY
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
            row.subject: glance_at(row.subject, row.state)
            for chunk in chunks(changed, KEYS_AT_ONCE)
            for row in load_subjects(tx, chunk)
        }
        found = {version: known.get(version) or fresh[version[0]] for version in current}
        self._known = found
        return list(found.values())


def roster_of(request: Request) -> Roster:
    """The desk and the dashboard share one."""
    if not hasattr(state := request.app.state, "roster"):
        state.roster = Roster()
    roster: Roster = state.roster
    return roster


class Listed(NamedTuple):
    glance: Glance
    flags: Sequence[Flag]  # most urgent first


def grouped(
    glances: list[Glance], flags: list[Flag], now: float, is_search: bool = False
) -> dict[Group, list[Listed]]:
    """A job or an agent is listed only if it is in trouble, or was searched for."""
    flags_of = defaultdict(list)
    for flag in flags:
        flags_of[flag.subject].append(flag)
    needs = [(each.need(flags_of[each.subject], now), each) for each in glances]
    groups: dict[Group, list[Listed]] = {"flagged": [], "low": [], "agents": [], "others": []}
    for need, each in sorted(needs, key=lambda pair: pair[0].rank):
        group: Group = "flagged" if need.flags else "low" if need.is_pressing else "others"
        if each.is_person or need.flags:
            groups[group].append(Listed(each, flags_of[each.subject]))
        elif need.is_pressing or is_search:
            groups["agents"].append(Listed(each, ()))
    return groups
