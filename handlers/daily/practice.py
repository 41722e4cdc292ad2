"""Takes in what the person did and felt: check-ins, tasks, sessions and releases."""

from bisect import insort

from handrail.fsm.signals import Signal
from handrail.handlers.daily import plans
from handrail.handlers.daily.domains import domain_of
from handrail.handlers.daily.offers import task_cap
from handrail.handlers.keepsakes import capsules, evidence
from handrail.handlers.model.effects import Answer
from handrail.handlers.model.person import Aftermath, Day
from handrail.handlers.model.signals import (
    CheckIn,
    Release,
    TaskCompleted,
    TaskRequested,
    TaskSkipped,
)
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import MOOD_LOG

MOODS_KEPT = 2
MOST_TASKS_A_DAY = 100
_MOOD_LOGGED = TaskCompleted.model_construct(task=MOOD_LOG)


def add_check_in(turn: Turn, signal: CheckIn, day: Day) -> None:
    person, at = turn.person, turn.at
    day.check_ins += 1
    if (mood := signal.mood) is not None:
        day.mood_sum += mood
        day.moods += 1
        insort(person.moods, (at, mood), key=_when)
        del person.moods[:-MOODS_KEPT]
        capsules.note_mood(turn, mood)
    if signal.energy is not None:
        day.energy_sum += signal.energy
        day.energies += 1
    if signal.odometer is not None and at >= day.odometer_at:
        day.odometer, day.odometer_at = signal.odometer, at
    if signal.exec_function and not turn.late and at >= person.today.exec_function_at:
        person.today.exec_function, person.today.exec_function_at = signal.exec_function, at
    if (signal.identity_score or 0) >= turn.profile.kit.good_identity_score:
        day.proud = True
    if person.aftermath and not person.aftermath.measured:
        _measure_aftermath(turn, person.aftermath, signal)
    evidence.review_candidates(turn)
    if MOOD_LOG not in day.tasks:
        add_task(turn, _MOOD_LOGGED, day)


def _when(entry: tuple[float, float]) -> float:
    return entry[0]


def add_task(turn: Turn, signal: TaskCompleted, day: Day) -> None:
    person, profile = turn.person, turn.profile
    known, domain = profile.catalogue.get(signal.task), domain_of(signal, profile)
    if signal.minutes is not None:
        day.practice += signal.minutes
    elif known and known.minutes is not None:
        day.practice += known.minutes
    else:
        day.practice += profile.tasks.default_minutes
    if signal.task != MOOD_LOG:
        person.last_task_at = max(person.last_task_at, turn.at)
        person.skips.pop(domain, None)
    if domain in profile.tasks_by_domain:
        person.last_practised[domain] = max(day.day, person.last_practised.get(domain, 0))
    if day.away and not day.paused:
        day.away = False  # the person was not dormant after all, only offline
    if signal.task not in day.tasks and len(day.tasks) < MOST_TASKS_A_DAY:
        day.tasks[signal.task] = domain


def after_new_task(turn: Turn) -> None:
    """Once the machines have settled on a task that had not been counted that day."""
    person = turn.person
    if turn.late or len(person.day.tasks) == 1:  # only these can lengthen the streak
        plans.plan_ahead(turn)
        evidence.mark_streak(turn)
    at_cap = len(person.day.tasks) == task_cap(person, turn.program)
    # "That is plenty" is no answer to someone's first word in days, nor to how they feel.
    signal = turn.signal
    feels = isinstance(signal, CheckIn) and (
        signal.note or (signal.mood or 10) <= turn.profile.flags.low_mood
    )
    if at_cap and not (turn.late or person.paused or person.today.welcomed or feels):
        turn.say("cap.reached")


def answer_request(turn: Turn, signal: TaskRequested) -> None:
    person = turn.person
    cap = None if person.paused else task_cap(person, turn.program)
    if cap is None or len(person.day.tasks) < cap or signal.task == MOOD_LOG:
        turn.add(Answer, allowed=True, code="ok", reason="There is room for it today.")
    else:
        turn.add(Answer, allowed=False, code="cap_reached", reason=f"Today's cap of {cap} is met.")
        turn.say("cap.reached")


def add_skip(turn: Turn, signal: TaskSkipped, day: Day) -> None:
    if signal.task not in day.skipped:
        day.skipped = (*day.skipped, signal.task)[-MOST_TASKS_A_DAY:]
    person, domain = turn.person, domain_of(signal, turn.profile)
    if domain in person.preferences.watched:
        person.skips[domain] = person.skips.get(domain, 0) + 1


def add_ending(turn: Turn, signal: Signal, day: Day) -> None:
    """The end of a session, or a release."""
    person = turn.person
    released = isinstance(signal, Release)
    row, before = turn.new_id(), person.last_mood
    turn.record(
        "aftermaths",
        row,
        kind="release" if released else "session",
        ended_at=turn.at,
        mood_before=before,
        time_capsule_delivered=False,
    )
    if person.aftermath is None or turn.at >= person.aftermath.at:
        person.aftermath = Aftermath(row, turn.at, before)
        person.peak = None
    if not released:
        day.had_session = True
    elif day.day >= person.released_on:
        since = person.abstaining_since
        person.last_abstinence = 0 if since is None else max(0, day.day - since)
        person.abstaining_since = None
        person.released_on = day.day


def _measure_aftermath(turn: Turn, aftermath: Aftermath, signal: CheckIn) -> None:
    earliest, latest = capsules.MOOD_AFTER_SPAN
    if turn.at - aftermath.at < earliest:
        return
    aftermath.measured = True
    if turn.at - aftermath.at <= latest:
        if signal.mood is not None:
            turn.person.mood_after_release = signal.mood
        turn.record(
            "aftermaths",
            aftermath.id,
            post_session_mood=signal.mood,
            post_session_identity_score=signal.identity_score,
        )
