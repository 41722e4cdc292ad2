"""One signal, from the calendar through the machines to the gate.

The order of work for a signal from the person is all in `receive` and `_hear`.
"""

from collections.abc import Callable
from typing import Any

from handrail.fsm.calendar import HOUR
from handrail.fsm.signals import Signal
from handrail.handlers import corrections, own_machines
from handrail.handlers.care import replies, safety
from handrail.handlers.daily import (
    building,
    days,
    dosing,
    plans,
    practice,
    preferences,
    reminders,
    time_off,
    timers,
    watch,
)
from handrail.handlers.failure_modes.episodes import mark_engaged
from handrail.handlers.identity import agents
from handrail.handlers.identity.crisis_protocol import take_reading
from handrail.handlers.keepsakes import capsules, consent, evidence, kit
from handrail.handlers.machines.deletion_hold import DELETION_HOLD
from handrail.handlers.machines.flag import take_from_operator
from handrail.handlers.machines.rest import REST, take_pause
from handrail.handlers.model import occasions as on
from handrail.handlers.model import signals as s
from handrail.handlers.model.habit_signals import DayExcused
from handrail.handlers.model.person import Day
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import DELETION_REMINDER
from handrail.handlers.speaking.lines import answer
from handrail.handlers.speaking.speaker import APP, recall, speak
from handrail.handlers.trials import draws
from handrail.handlers.vocabulary import CARETAKER

CHANGES_KEPT = 16  # of the dial, and of company
_ANSWERED_LAST = ("check_in", "journal", "evidence_added", "capsule_written")
_MAY_NEED_HELP = ("check_in", "journal", "help_requested")
_WRITING = (s.CheckIn, s.Journal)
_WITHDRAWING = ("pause", "deletion_requested", "deletion_confirmed", "deletion_withdrawn")
_NOT_ENGAGEMENT = ("pause", "settings", "company", "deletion_requested", "deletion_confirmed")


def receive(turn: Turn, signal: Signal) -> None:
    person = turn.person
    person.signals += 1
    turn.replying = signal.from_person
    if turn.program.minding_silence and signal.type != "tick":
        own_machines.break_silence(turn)
    if isinstance(signal, s.OperatorSignal):
        too_late = False
        take_from_operator(turn, signal)
    elif signal.type == "retracted":
        too_late = False
        _retract(turn, signal)
    elif too_late := days.is_too_late(turn, turn.at):
        if withdrawal := _withdrawal_in(turn, signal):
            turn.signal = withdrawal
            _hear(turn, withdrawal, too_late=True)
        else:
            _set_aside(turn, signal)
    elif not signal.from_person:
        _observe(turn, signal)
    elif signal.type in ("pause", "resume") and not person.coached:
        _remember(turn, signal)
    else:
        _hear(turn, signal)
    if turn.entered:
        turn.settle()
    if signal.from_person and (signal.type in _MAY_NEED_HELP or signal.own_words):
        safety.call_for_help(turn)
    said = speak(turn)
    if signal.type in _ANSWERED_LAST and not too_late:
        replies.answer_what_is_left(turn, said)
        replies.offer_a_help_line(turn, said)
        if signal.type != "capsule_written":
            consent.consider_asking(turn)
        speak(turn)
    if signal.type == "reward_requested" and not too_late:
        _answer_reward(turn, gated="avoid.gated" in said)
    timers.schedule_follow_ups(turn)
    if signal.type == "settings":
        timers.fire_due(turn, punctual=True)  # travel east can end the day at once


def _withdrawal_in(turn: Turn, signal: Signal) -> Signal | None:
    """What takes effect however old its date is."""
    if isinstance(signal, s.Settings):
        return preferences.withdrawals(signal)
    if signal.type == "resume":  # or an old pause would outlast the resume that came with it
        person = turn.person
        return signal if person.paused and person.preferences.accepts("pause", turn.at) else None
    lets_go = isinstance(signal, s.KeepsakeChosen) and not signal.keep
    lets_go = lets_go or (isinstance(signal, s.SafetyPlan) and not signal.text.strip())
    return signal if lets_go or signal.type in _WITHDRAWING else None


def _retract(turn: Turn, signal: Signal) -> None:
    if turn.person.resting and turn.person.coached:
        _be_present(turn, signal)
    corrections.take_back(turn)
    turn.announce(signal.type)
    turn.settle()


def _set_aside(turn: Turn, signal: Signal) -> None:
    if isinstance(signal, s.EvidenceAdded):
        evidence.register(turn, evidence.item_of(turn, signal), counts=False)
    elif isinstance(signal, s.Journal):
        evidence.register(turn, evidence.journal_item(turn.person), counts=False)
    answer(turn, False, "too_late", "too_late", days=turn.profile.calendar.backfill_days)


def _observe(turn: Turn, signal: Signal) -> None:
    """A signal that does not come from the person."""
    if not agents.observe(turn, signal):
        return
    if not turn.announce(signal.type) and signal.type not in s.SIGNAL_TYPES:
        answer(turn, False, "no_edge", "no_edge")
    turn.settle()


def _remember(turn: Turn, signal: Signal) -> None:
    """Someone who is not coached can pause all the same, and that begins no coaching."""
    if isinstance(signal, s.Pause):
        take_pause(turn, signal, turn.person.day)
    elif turn.person.preferences.accepts("pause", turn.at):
        turn.tell(REST, signal.type)
    turn.announce(signal.type)


def _hear(turn: Turn, signal: Signal, too_late: bool = False) -> None:
    person = turn.person
    _be_present(turn, signal)
    at = dosing.counts_at(turn, signal) if person.habits else turn.at
    day = (*person.days, person.day)[0] if too_late else days.day_of_signal(person, at)
    turn.late = day is not person.day
    tasks_before = len(day.tasks)
    if signal.type not in _NOT_ENGAGEMENT:
        replies.note_the_visit(turn)
    if turn.judgement.risk or signal.type in _MAY_NEED_HELP:
        safety.raise_the_alarm(turn)
    if person.abstaining_since is None:
        person.abstaining_since = max(day.day, person.released_on)
    if signal.text_field:
        _note_words(turn, signal, day)
    if take_in := _TAKE_IN.get(signal.type):
        take_in(turn, signal, day)
    if person.trials:
        draws.note_outcome(turn, signal, day)
    if turn.late:
        if not too_late:
            days.mark_present(turn, day)
        turn.announce(on.LATE_SIGNAL, day)
        days.add_up_again(turn, day)
    if isinstance(signal, s.CheckIn) and signal.identity_score is not None:
        current = turn.at >= person.identity.read_at
        if current and take_reading(turn, signal.identity_score / 10):
            turn.announce(on.IDENTITY_CRITICAL)
    turn.announce(signal.type)
    new_task = len(day.tasks) > tasks_before
    if new_task or signal.type == "task_completed":
        turn.announce(on.TASK_DONE)
    turn.settle()
    if new_task:
        practice.after_new_task(turn)
    if respond := _RESPOND.get(signal.type):
        respond(turn, signal)
    if person.pending and not person.paused:
        recall(turn, *((APP,) if signal.type == "app_opened" else ()), for_signal=True)
    if signal.type == "app_opened" and DELETION_REMINDER in person.pending:
        turn.say(DELETION_REMINDER)  # even in a pause, or the request would never be finished
    person.last_heard_at = turn.now
    if person.preferences.private_hours:
        building.schedule(turn)


def _be_present(turn: Turn, signal: Signal) -> None:
    """Brings the calendar up to the moment at which the person is heard from."""
    person = turn.person
    resumes = signal.type == "resume" and person.preferences.accepts("pause", turn.at)
    if not person.coached:
        if isinstance(signal, s.Settings):
            preferences.choose_clock(turn, signal)
        timers.begin_coaching(turn)
        own_machines.follow_episodes(turn)
    elif not person.resting:
        if person.preferences.private_hours and building.count_silence(turn):
            turn.announce(on.STRETCH)
    elif person.dormant:
        turn.announce(on.HEARD_FROM)
    elif resumes:
        turn.tell(REST, signal.type)
    else:
        days.catch_up(turn)
        if signal.type == "check_in":  # they go on telling of their days, though paused
            watch.flag_a_long_low(turn)
    person.today.heard = True
    person.day.active_hours |= 1 << min(47, int((turn.now - person.day.started_at) // HOUR))
    if person.episodes and signal.type not in _NOT_ENGAGEMENT:
        mark_engaged(person, turn.now)


def _note_words(turn: Turn, signal: Signal, day: Day) -> None:
    person, judgement = turn.person, turn.judgement
    if isinstance(signal, _WRITING):
        day.old_self += judgement.old_self
        if signal.trigger:
            person.last_trigger = (turn.at, signal.trigger)
        if judgement.all_or_nothing:
            person.all_or_nothing_on = day.day


def _show_up(turn: Turn, day: Day) -> None:
    if not turn.person.paused:
        day.visited = True
        day.showed_up |= day.sheltered and (turn.late or turn.person.mode == CARETAKER)


def _journal(turn: Turn, signal: s.Journal, day: Day) -> None:
    evidence.add_journal_entry(turn, signal, day)
    _show_up(turn, day)


def _capsule(turn: Turn, signal: s.CapsuleWritten, day: Day) -> None:
    evidence.add_capsule(turn, signal)
    _show_up(turn, day)


def _rate(turn: Turn, signal: s.Rating, _day: Day) -> None:
    kit.rate(turn, signal.item, signal.score)
    capsules.rate(turn, signal.item, signal.score)


def _turn_dial(turn: Turn, signal: s.DialChanged, _day: Day) -> None:
    person = turn.person
    if person.preferences.accepts("dial", turn.at):
        person.earlier_dials = [*person.earlier_dials, (turn.at, person.dial)][-CHANGES_KEPT:]
        person.dial = signal.level
        if signal.reason:
            person.dial_explained_at = turn.at


def _set_company(turn: Turn, signal: s.Company, _day: Day) -> None:
    person = turn.person
    if person.preferences.accepts("company", turn.at):
        earlier = [*person.earlier_company, (turn.at, person.company)]
        person.earlier_company, person.company = earlier[-CHANGES_KEPT:], signal.present


def _excuse(turn: Turn, signal: DayExcused, day: Day) -> None:
    if (closed := time_off.excuse(turn, signal, day)) and closed is not day:
        days.add_up_again(turn, closed)
    reach = turn.profile.calendar.backfill_days
    first, last = time_off.span_of(signal, day.day)
    if first < (oldest := turn.person.day.day - reach):
        answer(turn, last >= oldest, "too_late", "excused_too_late", days=reach)


def _tell_the_hold(turn: Turn, signal: Signal) -> None:
    turn.tell(DELETION_HOLD, signal.type)


def _answer_the_hold(turn: Turn, signal: Signal) -> None:
    """One that a phone sends late is no answer to requests that were all made after it."""
    if turn.at >= min((hold.asked_at or 0 for hold in turn.person.holds), default=0):
        _tell_the_hold(turn, signal)


def _choose(turn: Turn, signal: s.Settings, day: Day) -> None:
    language = turn.person.preferences.language
    preferences.choose(turn, signal, day)
    safety.warn_if_unchecked(turn, language)


def _follow_settings(turn: Turn, signal: s.Settings) -> None:
    preferences.follow_clock(turn)
    _tell_the_hold(turn, signal)


def _answer_reward(turn: Turn, gated: bool) -> None:
    if gated:
        seconds = turn.profile.voice_avoidance.floor_seconds
        answer(turn, False, "gated", "reward_gated", seconds=seconds)
    else:
        answer(turn, True, "ok", "reward_free")


# What a signal changes, before the machines hear of it.
_TAKE_IN: dict[str, Callable[[Turn, Any, Day], object]] = {
    "settings": _choose,
    "check_in": practice.add_check_in,
    "task_completed": practice.add_task,
    "task_skipped": practice.add_skip,
    "activity": building.add_activity,
    "session_peak": lambda turn, signal, _: capsules.note_peak(turn, signal),
    "session_ended": practice.add_ending,
    "release": practice.add_ending,
    "journal": _journal,
    "capsule_written": _capsule,
    "evidence_added": evidence.add_evidence,
    "rating": _rate,
    "keepsake_chosen": consent.choose,
    "safety_plan": safety.keep_plan,
    "all_right": safety.take_all_right,
    "support_contacted": safety.note_support,
    "dial_changed": _turn_dial,
    "company": _set_company,
    "day_excused": _excuse,
    "habit_set": reminders.set_habit,
    "habit_archived": reminders.archive_habit,
    "snoozed": reminders.snooze,
    "recovery_planned": lambda turn, signal, _: plans.plan_manually(turn, signal),
    "pause": take_pause,
    "app_opened": lambda turn, _, day: _show_up(turn, day),
}

# How it is answered, once they have settled.
_RESPOND: dict[str, Callable[[Turn, Any], None]] = {
    "settings": _follow_settings,
    "task_requested": practice.answer_request,
    "reward_requested": lambda turn, _: turn.say("avoid.gated"),
    "deletion_requested": _tell_the_hold,
    "deletion_confirmed": _answer_the_hold,
    "deletion_withdrawn": _answer_the_hold,
}
