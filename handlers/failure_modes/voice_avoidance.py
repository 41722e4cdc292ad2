"""One watched domain keeps being skipped: make the way back very small."""

from msgspec import Struct

from handrail.fsm.api import Edge, guard, say
from handrail.fsm.calendar import HOUR
from handrail.handlers.daily.domains import days_without, domain_of
from handrail.handlers.daily.offers import is_at_cap, still_open
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    escalate,
    open_episode,
    resolve,
    start_afresh,
    untold,
)
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Section
from handrail.handlers.model.signals import (
    RewardRequested,
    Settings,
    TaskCompleted,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import Content, Line, Sent, offering, plain
from handrail.handlers.vocabulary import MOOD_LOG

NAME = "voice_avoidance"
OPEN = GENTLE, PAIRING, FLOOR = "gentle", "pairing", "floor"
REVIEWED = (TaskCompleted, on.BRIEFING)


class Avoided(Struct, omit_defaults=True):
    domain: str = ""


Turn = CoachTurn[Avoided]


def _avoided(turn: Turn) -> dict[str, int]:
    return {domain: days_without(turn.person, domain) for domain in turn.person.preferences.watched}


def _watched(turn: Turn) -> dict[str, object]:
    others = sum(task != MOOD_LOG for task in turn.person.day.tasks)
    return {"days_without": _avoided(turn), "other_tasks_today": others}


def _days(turn: Turn) -> int:
    return days_without(turn.person, turn.data.domain)


@guard(
    "{p.voice_avoidance.gentle_day} days without a watched domain, and another task done today",
    _watched,
)
def is_avoided(turn: Turn) -> bool:
    person = turn.person
    if not person.preferences.watched or all(task == MOOD_LOG for task in person.day.tasks):
        return False
    return max(_avoided(turn).values()) >= turn.profile.voice_avoidance.gentle_day


@guard("{p.voice_avoidance.pairing_day} days without it", _watched)
def still_avoided(turn: Turn) -> bool:
    return _days(turn) >= turn.profile.voice_avoidance.pairing_day


@guard("{p.voice_avoidance.floor_day} days without it", _watched)
def long_avoided(turn: Turn) -> bool:
    return _days(turn) >= turn.profile.voice_avoidance.floor_day


@guard("a task in that domain is done", _watched)
def is_practised(turn: Turn) -> bool:
    person, signal, domain = turn.person, turn.signal, turn.data.domain
    if isinstance(signal, TaskCompleted) and domain_of(signal, person, turn.profile) != domain:
        return False
    watched = domain in person.preferences.watched
    return watched and _days(turn) < turn.profile.voice_avoidance.gentle_day


@guard("the domain is no longer watched", _watched)
def is_unwatched(turn: Turn) -> bool:
    return turn.data.domain not in turn.person.preferences.watched


def open_the_episode(turn: Turn) -> None:
    person, rules, catalogue = turn.person, turn.profile.voice_avoidance, turn.profile.catalogue
    domain, days = max(_avoided(turn).items(), key=lambda entry: entry[1])
    turn.data.domain = domain
    offered_at, offered = person.last_offer or (turn.now, ())
    was_offered = any(task in catalogue and catalogue[task].domain == domain for task in offered)
    skips = person.skips.get(domain, 0)
    open_episode(
        turn,
        "tiny_task",
        "One very small task in the avoided domain.",
        domain=domain,
        days_without=days,
        skips_in_a_row=skips >= rules.skips and skips,
        offer_left=was_offered and turn.now - offered_at > rules.offer_left_hours * HOUR,
    )


def _way_back(turn: Turn) -> Content | None:
    """None if every small task of the domain was skipped or excused today."""
    profile, domain = turn.profile, turn.data_of(NAME, Avoided).domain
    tasks = profile.tasks_by_domain.get(domain, ())
    smallest = [name for name, task in tasks if task.intensity == tasks[0][1].intensity]
    if not turn.person.uses_catalogue:
        habits = turn.person.active_habits.items()
        smallest = [name for name, terms in habits if (terms.domain or name) == domain]
    if not (choices := still_open(turn.person, profile, smallest or [domain])):
        return None
    content = offering(
        [choices[turn.person.day.day % len(choices)]],
        turn,
        domain=plain(profile.words.domains.get(domain, domain)),
        days=turn.profile.words.counted(days_without(turn.person, domain), "day"),
        seconds=profile.voice_avoidance.floor_seconds,
    )
    # A domain that the catalogue lacks is its own task, and naming it twice reads as nonsense.
    unnamed = {**content.values, "task": profile.voice_avoidance.unlisted_task}
    return content if smallest else content._replace(values=unnamed)


def _step(key: str, phase: str, sent: Sent | None = None) -> Line:
    """At the cap nothing is offered, so a step that is still untold waits for a briefing."""

    def compose(turn: Turn) -> Content | None:
        episode = untold(turn, NAME, key, phase)
        ready = episode is not None and not is_at_cap(turn.person, turn.program)
        return _way_back(turn) if ready else None

    return Line(key, compose, sent, in_briefing=True, needs_episode=True, retry=True)


def _stop_outranking(turn: Turn, _section: Section, _variant: int) -> None:
    turn.person.episodes[NAME].yielded = True


def _gated(turn: Turn) -> Content | None:
    """The reward waits only if this passes the gate, so the gate's rules decide that too."""
    person, signal = turn.person, turn.signal
    if NAME not in person.episodes or not person.preferences.reward_gating or person.paused:
        return None
    if is_at_cap(person, turn.program):
        return None  # the task that would earn it would be declined
    applies = isinstance(signal, RewardRequested) and (
        signal.reward == "session" or person.state_in(NAME) == FLOOR
    )
    return _way_back(turn) if applies else None


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,  TaskCompleted,            GENTLE,  is_avoided,    (open_the_episode, say("avoid.gentle")), "avoid"),
    Edge(OPEN,    (TaskCompleted, on.WOKE), CLOSED,  is_practised,  resolve("practised", well=True), "practise"),
    Edge(OPEN,    (Settings, on.WOKE),      CLOSED,  is_unwatched,  resolve("unwatched", well=None), "unwatch"),
    Edge(GENTLE,  REVIEWED,                 PAIRING, still_avoided, (escalate(2), say("avoid.pairing")), "linger"),
    Edge(PAIRING, REVIEWED,                 FLOOR,   long_avoided,  (escalate(3), say("avoid.floor")), "entrench"),
    start_afresh(OPEN),
], data=Avoided, lines=[
    _step("avoid.gentle", GENTLE),
    _step("avoid.pairing", PAIRING),
    _step("avoid.floor", FLOOR, _stop_outranking),
    Line("avoid.gated", _gated, lasts_hours=0),
])
# fmt: on
