"""The low after a session or a release: say that it passes, and ask for next to nothing."""

from typing import Literal

from msgspec import Struct

from handrail.fsm.api import Edge, Timer, guard, say
from handrail.fsm.calendar import HOUR, MINUTE, utc
from handrail.handlers.daily.offers import is_at_cap, least_tasks
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    note,
    note_mood_drop,
    open_episode,
    resolve,
    start_afresh,
)
from handrail.handlers.keepsakes import capsules
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Section
from handrail.handlers.model.limits import NamedRule
from handrail.handlers.model.signals import (
    CheckIn,
    Release,
    SessionEnded,
    TaskCompleted,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, offering
from handrail.handlers.vocabulary import MOOD_LOG

NAME = "post_release_crash"
OPEN = FRESH, WAITING, STEADIED = "fresh", "waiting", "steadied"
ENDINGS = (SessionEnded, Release)
ACTS = (CheckIn, TaskCompleted)
ASKS_LITTLE = NamedRule(name="G4", forbid=("pressure", "reward", "feelings"), minimum_only=True)
MORNING_AFTER_DAYS = 3


class MorningAfter(Struct):
    day: int
    target: int | None = None  # days of abstinence; None after a dip with no release


class Crash(Struct, omit_defaults=True):
    ended: float = 0.0  # when the session or release did
    began: float = 0.0  # when that was heard of
    acted: bool = False  # checked in or did a task since
    checked_in: bool = False
    morning_after: MorningAfter | None = None  # a message that is still to come


Turn = CoachTurn[Crash]


def _progress(turn: Turn) -> dict[str, object]:
    began = turn.data.began if NAME in turn.person.episodes else turn.now
    return {
        "minutes_since_the_end": round((turn.now - began) / MINUTE),
        "checked_in_or_did_a_task": turn.data.acted,
    }


def _has_lasted(turn: Turn, minutes: float) -> bool:
    return turn.now >= turn.data.began + minutes * MINUTE


@guard("{p.post_release_crash.settle_minutes:g} minutes have passed", _progress)
def has_settled(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.settle_minutes)


@guard("the person has checked in or done a task", _progress)
def has_acted(turn: Turn) -> bool:
    return turn.data.acted


@guard("{p.post_release_crash.silence_minutes:g} minutes with no check-in or task", _progress)
def is_silent(turn: Turn) -> bool:
    return not turn.data.acted


@guard("{p.post_release_crash.lasts_minutes:g} minutes have passed", _progress)
def has_passed(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.lasts_minutes)


@guard("{p.post_release_crash.timeout_hours:g} hours have passed", _progress)
def has_timed_out(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.timeout_hours * 60)


def open_the_episode(turn: Turn) -> None:
    open_episode(turn, "time_capsule", "A capsule or a reframing, and at most one minimum task.")


def start_the_clocks(turn: Turn) -> None:
    person = turn.person
    released = isinstance(turn.signal, Release)
    note(turn, ended_at=utc(turn.at).isoformat(), release=released, session_ended=not released)
    turn.data.began, turn.data.ended = turn.now, turn.at
    turn.data.acted = turn.data.checked_in = False
    for timer in TIMERS:
        turn.start_timer(timer)
    if released:
        turn.data.morning_after = MorningAfter(person.day.day, person.last_abstinence + 1)


def note_the_response(turn: Turn) -> None:
    person, signal = turn.person, turn.signal
    rules = turn.profile.post_release_crash
    if turn.at < turn.data.ended:
        return
    note_the_absences(turn)
    turn.data.acted = True
    if not isinstance(signal, CheckIn):
        return
    turn.data.checked_in = True
    before = person.aftermath.mood_before if person.aftermath else None
    if signal.mood is None or before is None or _has_lasted(turn, rules.lasts_minutes + 1):
        return
    if note_mood_drop(turn, round(before - signal.mood, 9), rules.mood_drop):
        turn.data.morning_after = turn.data.morning_after or MorningAfter(person.day.day)


def note_the_absences(turn: Turn) -> None:
    rules = turn.profile.post_release_crash
    no_task = turn.person.last_task_at < turn.data.ended or not turn.data.acted
    note(
        turn,
        no_check_in=not turn.data.checked_in and _has_lasted(turn, rules.check_in_expected_minutes),
        no_task=no_task and _has_lasted(turn, rules.no_task_hours * HOUR / MINUTE),
    )


def _capsule(turn: Turn) -> Content | None:
    capsule = capsules.next_capsule(turn.person, "post_release")
    return capsules.content_of(capsule) if capsule and NAME in turn.person.episodes else None


def _capsule_sent(turn: Turn, section: Section, _variant: int) -> None:
    capsules.mark_delivered(turn, section)
    turn.person.pending.pop("release.template", None)
    if aftermath := turn.person.aftermath:
        turn.record("aftermaths", aftermath.id, time_capsule_delivered=True)


def _template(turn: Turn) -> Content | None:
    person = turn.person
    if NAME not in person.episodes or capsules.next_capsule(person, "post_release"):
        return None
    tasks = least_tasks(person, turn.program, turn.now)
    if not person.uses_catalogue:
        tasks = []  # their mood and their medicine are no small comforts
    if not tasks or is_at_cap(person, turn.program):
        return Content(case="at_cap")
    # Self-care before the mood log: nobody is asked how they feel just now.
    return offering([min(tasks, key=lambda task: task == MOOD_LOG)], turn)


def _template_sent(turn: Turn, _section: Section, _variant: int) -> None:
    turn.person.keepsakes.last_capsule = None  # so an only capsule has its turn again


def _wait(turn: Turn) -> Content | None:
    return PLAIN if NAME in turn.person.episodes and not turn.data_of(NAME, Crash).acted else None


def _morning(turn: Turn) -> Content | None:
    due, today = turn.data_of(NAME, Crash).morning_after, turn.person.day.day
    if due is None or today == due.day:
        return None
    if today - due.day > MORNING_AFTER_DAYS:
        forget_the_morning(turn)
        return None
    if due.target is None:
        return PLAIN
    return Content({"target": turn.profile.words.counted(due.target, "day")}, case="count")


def forget_the_morning(turn: Turn, *_sent: object) -> None:
    turn.data_of(NAME, Crash).morning_after = None


def _timer(name: str, setting: str, unit: Literal["minute", "hour"]) -> Timer:
    def seconds(turn: Turn) -> float:
        length: float = getattr(turn.profile.post_release_crash, setting)
        return length * (MINUTE if unit == "minute" else HOUR)

    return Timer(name, wait=seconds, label=f"the {{p.{NAME}.{setting}:g}}-{unit} timer")


TIMERS = SETTLED, SILENCE, OVER, TIMEOUT = (
    _timer("settled", "settle_minutes", "minute"),
    _timer("silence", "silence_minutes", "minute"),
    _timer("over", "lasts_minutes", "minute"),
    _timer("timeout", "timeout_hours", "hour"),
)
# The template composes to nothing when there is a capsule to give.
BEGUN = (start_the_clocks, say("release.capsule"), say("release.template"))

# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,              ENDINGS,                   FRESH,    None,          (open_the_episode, *BEGUN), "dip"),
    Edge(FRESH,               ENDINGS,                   None,     None,          BEGUN, "dip_again"),
    Edge((WAITING, STEADIED), ENDINGS,                   FRESH,    None,          BEGUN, "dip_again"),
    Edge(OPEN,                ACTS,                      None,     None,          note_the_response, "respond"),
    Edge(OPEN,                (TIMEOUT, on.WOKE),        CLOSED,   has_timed_out, (resolve("timeout", well=False), note_the_absences), "time_out"),
    Edge(FRESH,               SETTLED,                   WAITING,  has_settled,   (), "settle"),
    Edge(WAITING,             SILENCE,                   None,     is_silent,     (note_the_absences, say("release.wait")), "stay_away"),
    Edge(WAITING,             (SETTLED, *ACTS, on.WOKE), STEADIED, has_acted,     say("release.enough"), "steady"),
    Edge(STEADIED,            (OVER, *ACTS, on.WOKE),    CLOSED,   has_passed,    (resolve("re_engaged", well=True), note_the_absences), "pass"),
    start_afresh(OPEN, note_the_absences),
], data=Crash, restricts=ASKS_LITTLE, timers=TIMERS, lines=[
    Line("release.capsule", _capsule, _capsule_sent, retry=True),
    Line("release.template", _template, _template_sent, retry=True),
    Line("release.enough", lasts_hours=2),
    Line("release.wait", _wait, retry=True, lasts_hours=2),
    Line("release.morning", _morning, forget_the_morning, in_briefing=True),
])
# fmt: on
