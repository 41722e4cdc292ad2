"""Takes in what the person did and felt: check-ins, tasks, sessions and releases."""

from bisect import insort
from operator import itemgetter

from handrail.fsm.signals import Signal
from handrail.handlers.daily import dosing, plans, reminders
from handrail.handlers.daily.domains import domain_of
from handrail.handlers.daily.offers import offered_habits, task_cap
from handrail.handlers.keepsakes import capsules, evidence
from handrail.handlers.model.person import Aftermath, Day
from handrail.handlers.model.signals import (
    CheckIn,
    Release,
    TaskCompleted,
    TaskRequested,
    TaskSkipped,
)
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import answer
from handrail.handlers.vocabulary import MOOD_LOG

MOODS_KEPT = 2
MARKS_KEPT = 12
MOST_TASKS_A_DAY = 100  # besides habits
_MOOD_LOGGED = TaskCompleted.model_construct(task=MOOD_LOG)


def count_check_in(turn: Turn, signal: CheckIn, day: Day, at: float) -> None:
    """All that a check-in adds to its day. A retraction counts the remaining ones again."""
    day.check_ins += 1
    if (mood := signal.mood) is not None:
        day.mood_sum += mood
        day.moods += 1
        _mark(day, at, mood >= turn.profile.depression_collapse.recovery_mood)
    if signal.energy is not None:
        day.energy_sum += signal.energy
        day.energies += 1
    if signal.odometer is not None and at >= day.odometer_at:
        day.odometer, day.odometer_at = signal.odometer, at
    if (signal.identity_score or 0) >= turn.profile.kit.good_identity_score:
        day.proud = True
    if MOOD_LOG not in day.tasks:
        count_task(turn, _MOOD_LOGGED, day)


def _mark(day: Day, at: float, good: bool) -> None:
    marks, second = day.marks, max(0, int(at - day.started_at)) + 1
    insort(marks, second if good else -second, key=abs)
    if len(marks) > MARKS_KEPT:
        # One in the middle of a row of its kind says nothing that its neighbours do not.
        for n in range(MARKS_KEPT - 1, 0, -1):
            if (marks[n - 1] > 0) == (marks[n] > 0) == (marks[n + 1] > 0):
                del marks[n]
                return
        del marks[0]


def add_check_in(turn: Turn, signal: CheckIn, day: Day) -> None:
    person, at = turn.person, turn.at
    if MOOD_LOG not in day.tasks:
        add_task(turn, _MOOD_LOGGED, day)
    count_check_in(turn, signal, day, at)
    if (mood := signal.mood) is not None:
        insort(person.moods, (at, mood), key=itemgetter(0))
        del person.moods[:-MOODS_KEPT]
        capsules.note_mood(turn, mood)
    if signal.exec_function and not turn.late and at >= person.today.exec_function_at:
        person.today.exec_function, person.today.exec_function_at = signal.exec_function, at
    if person.aftermath and not person.aftermath.measured:
        _measure_aftermath(turn, person.aftermath, signal)
    evidence.review_candidates(turn)


def count_task(turn: Turn, signal: TaskCompleted, day: Day) -> str:
    """All that a task adds to its day. Returns its domain."""
    person, profile, task = turn.person, turn.profile, signal.task
    terms = person.habit(task)
    known, domain = terms or profile.catalogue.get(task), domain_of(signal, person, profile)
    if terms is None and task not in day.tasks and len(person.extras(day)) >= MOST_TASKS_A_DAY:
        day.practice += profile.tasks.default_minutes if signal.minutes is None else signal.minutes
        return domain
    if signal.amount == 0 and terms and terms.at_least:
        return domain  # "none today" is a report, not practice
    if signal.amount is not None:
        day.amounts[task] = round(day.amounts.get(task, 0.0) + signal.amount, 9)
    elif terms and terms.at_least and not terms.summed_weekly:
        day.amounts[task] = max(terms.at_least, day.amounts.get(task, 0.0))  # a plain "done"
    if signal.minutes is not None:
        day.practice += signal.minutes
    elif known and known.minutes is not None:
        day.practice += known.minutes
    else:
        day.practice += profile.tasks.default_minutes
    day.tasks.setdefault(task, domain)
    return domain


def count_doses(turn: Turn, signal: TaskCompleted, day: Day) -> None:
    """A day has what its doses say of the habit, so a repeated tick adds nothing."""
    taken = dosing.taken_on(turn.person, signal.task, day)
    if taken and signal.task not in day.tasks:
        count_task(turn, signal, day)
    if amounts := [amount for dose in taken for _, amount in dose.ticks if amount is not None]:
        day.amounts[signal.task] = round(sum(amounts), 9)


def add_task(turn: Turn, signal: TaskCompleted, day: Day) -> None:
    person, domain = turn.person, domain_of(signal, turn.person, turn.profile)
    if signal.task not in person.habits or not reminders.press(turn, signal):
        count_task(turn, signal, day)
    else:
        count_doses(turn, signal, day)
    if signal.task != MOOD_LOG:
        person.last_task_at = max(person.last_task_at, turn.at)
        person.skips.pop(domain, None)
    if domain in turn.profile.tasks_by_domain:
        person.last_practised[domain] = max(day.day, person.last_practised.get(domain, 0))
    reminders.end_snooze(turn, signal.task, day)


def after_new_task(turn: Turn) -> None:
    """Once the machines have settled on a task that had not been counted that day."""
    person = turn.person
    if turn.late or len(person.day.tasks) == 1:  # only these can lengthen the streak
        plans.plan_ahead(turn)
        evidence.mark_streak(turn)
    at_cap = len(person.extras(person.day)) == task_cap(person, turn.program)
    if at_cap and person.habits:
        is_habit = getattr(turn.signal, "task", None) in person.habits
        is_extra = turn.signal.type == "task_completed" and not is_habit
        at_cap = is_extra and not offered_habits(person, turn.program, turn.now)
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
    outside_it = signal.task == MOOD_LOG or person.habit(signal.task)
    if cap is None or outside_it or len(person.extras(person.day)) < cap:
        answer(turn, True, "ok", "room")
    else:
        answer(turn, False, "cap_reached", "cap_reached", cap=cap)
        turn.say("cap.reached")


def add_skip(turn: Turn, signal: TaskSkipped, day: Day) -> None:
    if not reminders.press(turn, signal) and signal.task not in day.skipped:
        day.skipped = (*day.skipped, signal.task)[-2 * MOST_TASKS_A_DAY :]
    person, domain = turn.person, domain_of(signal, turn.person, turn.profile)
    if domain in person.preferences.watched:
        person.skips[domain] = person.skips.get(domain, 0) + 1
    reminders.end_snooze(turn, signal.task, day)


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
