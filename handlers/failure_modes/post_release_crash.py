"""The low after a session or a release: say that it passes, and ask for next to nothing."""

from handrail.fsm.calendar import HOUR, MINUTE, utc
from handrail.handlers.daily.offers import is_at_cap
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    note,
    note_mood_drop,
    open_episode,
    resolve,
    say,
    start_afresh,
)
from handrail.handlers.keepsakes import capsules
from handrail.handlers.model.effects import Section
from handrail.handlers.model.signals import CheckIn, Release
from handrail.handlers.model.table import Edge, guard
from handrail.handlers.model.turn import Turn, emit_transition
from handrail.handlers.speaking.lines import PLAIN, Content, Line, counted, offering
from handrail.handlers.vocabulary import MOOD_LOG

NAME = "post_release_crash"
OPEN = FRESH, WAITING, STEADIED = "fresh", "waiting", "steadied"
ENDINGS = ("session_ended", "release")
ACTS = ("check_in", "task_completed")
TIMERS = SETTLED, SILENCE, OVER, TIMEOUT = (
    "release.settled",
    "release.silence",
    "release.over",
    "release.timeout",
)
MORNING_AFTER_DAYS = 3


def _progress(turn: Turn) -> dict[str, object]:
    facts = turn.episode.facts
    return {
        "minutes_since_the_end": round((turn.now - facts.get("began", turn.now)) / MINUTE),
        "checked_in_or_did_a_task": bool(facts.get("acted")),
    }


def _has_lasted(turn: Turn, minutes: float) -> bool:
    return bool(turn.now >= turn.episode.facts["began"] + minutes * MINUTE)


@guard("{p.post_release_crash.settle_minutes:g} minutes have passed", _progress)
def has_settled(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.settle_minutes)


@guard("the person has checked in or done a task", _progress)
def has_acted(turn: Turn) -> bool:
    return bool(turn.episode.facts["acted"])


@guard("{p.post_release_crash.silence_minutes:g} minutes with no check-in or task", _progress)
def is_silent(turn: Turn) -> bool:
    return not turn.episode.facts["acted"]


@guard("{p.post_release_crash.lasts_minutes:g} minutes have passed", _progress)
def has_passed(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.lasts_minutes)


@guard("{p.post_release_crash.timeout_hours:g} hours have passed", _progress)
def has_timed_out(turn: Turn) -> bool:
    return _has_lasted(turn, turn.profile.post_release_crash.timeout_hours * 60)


def open_the_episode(turn: Turn) -> None:
    open_episode(turn, "time_capsule", "A capsule or a reframing, and at most one minimum task.")


def start_the_clocks(turn: Turn) -> None:
    person, rules = turn.person, turn.profile.post_release_crash
    released = isinstance(turn.signal, Release)
    note(turn, ended_at=utc(turn.at).isoformat(), release=released, session_ended=not released)
    turn.episode.facts.update(began=turn.now, ended=turn.at, acted=False, checked_in=False)
    minutes = rules.settle_minutes, rules.silence_minutes, rules.lasts_minutes
    for timer, after in zip(TIMERS, (*minutes, rules.timeout_hours * 60), strict=True):
        person.timers[timer] = turn.now + after * MINUTE
    if released:
        person.memory["morning_after"] = {
            "day": person.day.day,
            "target": person.last_abstinence + 1,
        }


def note_the_response(turn: Turn) -> None:
    person, facts, signal = turn.person, turn.episode.facts, turn.signal
    rules = turn.profile.post_release_crash
    if turn.at < facts["ended"]:
        return
    note_the_absences(turn)
    facts["acted"] = True
    if not isinstance(signal, CheckIn):
        return
    facts["checked_in"] = True
    before = person.aftermath.mood_before if person.aftermath else None
    if signal.mood is None or before is None or _has_lasted(turn, rules.lasts_minutes + 1):
        return
    if note_mood_drop(turn, round(before - signal.mood, 9), rules.mood_drop):
        person.memory.setdefault("morning_after", {"day": person.day.day})


def note_the_absences(turn: Turn) -> None:
    facts, rules = turn.episode.facts, turn.profile.post_release_crash
    no_task = turn.person.last_task_at < facts["ended"] or not facts["acted"]
    note(
        turn,
        no_check_in=not facts["checked_in"] and _has_lasted(turn, rules.check_in_expected_minutes),
        no_task=no_task and _has_lasted(turn, rules.no_task_hours * HOUR / MINUTE),
    )


def stop_the_clocks(turn: Turn) -> None:
    note_the_absences(turn)
    for timer in TIMERS:
        turn.person.timers.pop(timer, None)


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
    if is_at_cap(person, turn.profile):
        return Content(case="at_cap")
    # Self-care before the mood log: nobody is asked how they feel just now.
    tasks = sorted(turn.profile.tasks.minimum, key=lambda t: (t == MOOD_LOG, t in person.day.tasks))
    return offering(tasks[:1], turn.profile)


def _template_sent(turn: Turn, _section: Section, _variant: int) -> None:
    turn.person.keepsakes.last_capsule = None  # so an only capsule has its turn again


def _wait(turn: Turn) -> Content | None:
    episode = turn.person.episodes.get(NAME)
    return PLAIN if episode and not episode.facts["acted"] else None


def _morning(turn: Turn) -> Content | None:
    due = turn.person.memory.get("morning_after")
    if due is None or turn.person.day.day == due["day"]:
        return None
    if turn.person.day.day - due["day"] > MORNING_AFTER_DAYS:
        del turn.person.memory["morning_after"]
        return None
    if "target" not in due:
        return PLAIN
    return Content({"target": counted(due["target"], "day")}, case="count")


def _morning_sent(turn: Turn, _section: Section, _variant: int) -> None:
    del turn.person.memory["morning_after"]


# The template composes to nothing when there is a capsule to give.
BEGUN = (start_the_clocks, say("release.capsule"), say("release.template"))

# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge("dip",       (CLOSED,),           FRESH,    ENDINGS,                  None,          (open_the_episode, *BEGUN)),
    Edge("dip_again", (FRESH,),            None,     ENDINGS,                  None,          BEGUN),
    Edge("dip_again", (WAITING, STEADIED), FRESH,    ENDINGS,                  None,          (emit_transition, *BEGUN)),
    Edge("respond",   OPEN,                None,     ACTS,                     None,          (note_the_response,)),
    Edge("time_out",  OPEN,                CLOSED,   (TIMEOUT, "woke"),        has_timed_out, (resolve("timeout", well=False), stop_the_clocks)),
    Edge("settle",    (FRESH,),            WAITING,  (SETTLED,),               has_settled,   (emit_transition,)),
    Edge("stay_away", (WAITING,),          None,     (SILENCE,),               is_silent,     (note_the_absences, say("release.wait"))),
    Edge("steady",    (WAITING,),          STEADIED, (SETTLED, *ACTS, "woke"), has_acted,     (emit_transition, say("release.enough"))),
    Edge("pass",      (STEADIED,),         CLOSED,   (OVER, *ACTS, "woke"),    has_passed,    (resolve("re_engaged", well=True), stop_the_clocks)),
    start_afresh(OPEN, stop_the_clocks),
], lines=[
    Line("release.capsule", _capsule, _capsule_sent, retry=True),
    Line("release.template", _template, _template_sent, retry=True),
    Line("release.enough", lasts_hours=2),
    Line("release.wait", _wait, retry=True, lasts_hours=2),
    Line("release.morning", _morning, _morning_sent, in_briefing=True),
])
# fmt: on
