"""Taking a signal back. Its day is counted again from the signals that still stand."""

import json
from collections.abc import Sequence
from copy import copy
from typing import Any

from handrail.fsm.calendar import DAY, MINUTE, day_of
from handrail.handlers.daily import briefing, building, days, dosing, practice, reminders, time_off
from handrail.handlers.daily.tally import add_day, level_due
from handrail.handlers.failure_modes.identity_crisis import forget_the_trigger
from handrail.handlers.failure_modes.post_release_crash import forget_the_morning
from handrail.handlers.habits import changes, doses
from handrail.handlers.keepsakes import capsules
from handrail.handlers.keepsakes.evidence import OWN_IDS
from handrail.handlers.machines.deletion_hold import delete_evidence
from handrail.handlers.machines.rest import REST
from handrail.handlers.model import occasions as on
from handrail.handlers.model import signals as s
from handrail.handlers.model.habit_signals import DayExcused, Retracted
from handrail.handlers.model.inputs import Correction, EvidenceQuery, Past, composed_id
from handrail.handlers.model.person import Day, Episode, Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.lines import answer
from handrail.handlers.vocabulary import BY_COLLAPSE, HELP_LINE, MOOD_LOG, SKIPPED, TAKEN

_VISITS = ("journal", "capsule_written", "app_opened")
_SETTLING = ("task_completed", "task_skipped")
_NO_ROW = -1  # the key of a target that stands for a whole dose
_FOR_A_MOOD = f"{HELP_LINE}/mood"
_ENDINGS = ("session_ended", "release")
_COUNTED = ("check_in", "task_completed", "task_skipped", "activity", *_VISITS, *_ENDINGS)
# Undoing one of these could give back a consent, or a danger, that the person has put away.
_FINAL = (
    *("settings", "resume", "all_right", "keepsake_chosen", "rating", "recovery_planned"),
    *("deletion_requested", "deletion_confirmed", "deletion_withdrawn", "retracted"),
)
_UNNOTICED = ("app_opened", "message_seen", "retracted")  # `latest` passes over these
_FROM_THE_PERSON = frozenset(name for name, kind in s.SIGNAL_TYPES.items() if kind.from_person)


def earliest(profile: Profile, now: float) -> float:
    """No signal that arrived before this can count for a day that is still in reach."""
    return now - (profile.calendar.backfill_days + 2) * DAY


def _fields(past: Past) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(past.body)
    return fields


def _is_tick(past: Past, task: str) -> bool:
    if past.type == "check_in":
        return task == MOOD_LOG
    return past.type == "task_completed" and _fields(past)["task"] == task


def _of_a_dose(
    task: str, named: str | None, person: Person, at: float, past: Sequence[Past]
) -> list[Past]:
    """The signals that settled a dose. One that took several goes only with the last of them."""
    habit, dose = person.habits[task], dosing.to_take_back(person, task, named, at)
    if dose is None or not dose.ticks:
        return []
    shared = {tick for each in habit.doses if each is not dose for tick, _ in each.ticks}

    def is_its_own(each: Past) -> bool:
        fields = _fields(each)
        if "dose" in fields:
            return fields["task"] == task and habit.dose_named(fields["dose"]) is dose
        return fields["task"] == task and each.at in dict(dose.ticks) and each.at not in shared

    kind, body = _SETTLING[dose.state == SKIPPED], json.dumps({"task": task, "dose": dose.name})
    whole = Past(_NO_ROW, kind, min(at, doses.time_of(person, dose)), body)
    return [whole, *(each for each in past if each.type in _SETTLING and is_its_own(each))]


def find(signal: Retracted, person: Person, at: float, past: Sequence[Past]) -> Correction:
    """What a retraction names, among a subject's signals that still stand, oldest first."""
    zone, start = person.preferences.timezone, person.preferences.day_start
    if signal.task and (terms := person.habit(signal.task)) and terms.has_doses:
        targets = _of_a_dose(signal.task, signal.dose, person, at, past)
    elif signal.task:
        day = day_of(at, zone, start)
        ticks = (each for each in past if _is_tick(each, signal.task))
        targets = [each for each in ticks if day_of(each.at, zone, start) == day]
    elif signal.signal:
        targets = [each for each in past if each.id == signal.signal]
    else:
        targets = [p for p in past if p.type in _FROM_THE_PERSON and p.type not in _UNNOTICED][-1:]
    if not targets or targets[0].type in _FINAL or targets[0].type not in _FROM_THE_PERSON:
        return Correction((), tuple(targets))
    others = [each for each in past if each not in targets]
    if targets[0].type == "pause" and _is_one_of_several(targets[0], person, others):
        return Correction((), tuple(targets))
    moods = [each for each in others if each.type == "check_in" and "mood" in _fields(each)]
    latest = sorted(moods, key=lambda each: each.at)[-practice.MOODS_KEPT :]
    kind, near = targets[0].type, targets[0].at
    standing = [
        each
        for each in others
        if (each.type in _COUNTED and abs(each.at - near) < 2 * DAY)
        or each in latest
        or each.type == kind == "pause"
    ]
    return Correction(tuple(targets), tuple(standing))


def _is_one_of_several(pause: Past, person: Person, others: Sequence[Past]) -> bool:
    """The present pause has had other terms, which taking this one back could not restore."""
    has_later = any(each.type == "pause" and each.at >= pause.at for each in others)
    return person.paused and (has_later or person.resting_since < pause.at)


def evidence_wanted(person: Person, correction: Correction) -> EvidenceQuery | None:
    ids = set()
    for target in correction.targets:
        if target.type == "evidence_added":
            ids.add(_fields(target)["evidence_id"])
        elif target.text_id and target.type != "check_in":
            number = target.text_id // 2
            ids |= {f"{OWN_IDS}journal-{number}", f"{OWN_IDS}safety-plan-{number}"}
            ids.add(capsules.capsule_id(person, target.text_id))
    return EvidenceQuery(frozenset(ids)) if ids else None


def take_back(turn: Turn) -> None:
    correction = turn.judgement.correction or Correction((), ())
    if not correction.targets:
        _refuse(turn, correction.standing)
        return
    _delete_words(turn, correction.targets)
    first = correction.targets[0]
    if turn.person.coached and not days.is_too_late(turn, first.at):
        _correct(turn, correction, days.day_of_signal(turn.person, first.at))
    elif not (first.type == "day_excused" and time_off.end_early(turn.person, first.at)):
        answer(turn, False, "too_late", "retracted_late")
        return
    answer(turn, True, "ok", "retracted", type=first.type)


def _refuse(turn: Turn, named: Sequence[Past]) -> None:
    if named:
        answer(turn, False, "cannot_retract", "cannot_retract", type=named[0].type)
    else:
        answer(turn, False, "not_found", "nothing_to_retract")


def _delete_words(turn: Turn, targets: Sequence[Past]) -> None:
    if turn.judgement.evidence:
        delete_evidence(turn)
    for target in targets:
        if target.key != _NO_ROW:
            turn.record("retractions", turn.new_id(), revision=target.key, retracted_at=turn.now)
        if target.text_id and target.text_id not in turn.dropped_texts:
            turn.dropped_texts += (target.text_id, composed_id(target.text_id))
        if "trigger" in _fields(target):
            forget_the_trigger(turn.person, target.at)
        if target.text_id and target.type == "habit_set":
            changes.forget_title(turn.person, _fields(target)["habit"], target.text_id)


def _correct(turn: Turn, correction: Correction, day: Day) -> None:
    person, level = turn.person, level_due(turn.person, turn.profile)
    times = {target.at for target in correction.targets}
    # Another signal of the same moment and kind may be what an episode rests on.
    kind = correction.targets[0].type
    times -= {each.at for each in correction.standing if each.type == kind}
    for target in correction.targets:
        _undo(turn, target, day, correction.standing)
    if kind in _SETTLING:
        day = _reopen_doses(turn, correction.targets[0]) or day
    if kind in _COUNTED:
        _count_again(turn, day, correction.standing)
    for name in [n for n, episode in person.episodes.items() if _opened(episode, times, kind)]:
        turn.tell(turn.program.machines[name], on.UNFOUNDED.key)
    _unshelter(turn, day, times if kind in _SHELTERING else set())
    turn.late = True  # so that nothing opens but a collapse that the days now call for
    days.add_up_again(turn, person.days[0] if person.days else day, announce=False)
    if person.tally.level and not level_due(person, turn.profile):
        person.day.ends_run = True
    turn.announce(on.RETRACTION, level)
    days.announce_the_change(turn)
    turn.late = False
    person.corrected_at_id = person.ids


_SHELTERING = ("check_in", "journal", "work_stress_reported", "activity", "dial_changed")
_OPENED_BY = {
    "identity_crisis": (*_SHELTERING, "evidence_added", "capsule_written"),
    "work_stress": ("check_in", "work_stress_reported"),
    "post_release_crash": ("check_in", *_ENDINGS),
    "voice_avoidance": ("task_skipped",),
    "build_not_do": ("activity",),
    "everything_at_once": ("check_in", "task_completed"),
}


def _opened(episode: Episode, times: set[float], kind: str) -> bool:
    is_that_signal = episode.rests_on in times and episode.rests_on_type == kind
    return is_that_signal and kind in _OPENED_BY.get(episode.name, ())


def _reopen_doses(turn: Turn, target: Past) -> Day | None:
    """Returns the day that they counted for."""
    person, fields = turn.person, _fields(target)
    if (habit := person.habits.get(fields["task"])) is None:
        return None
    dosing.keep_up(turn)
    whole, named = target.key == _NO_ROW, fields.get("dose") and habit.dose_named(fields["dose"])
    state = SKIPPED if target.type == "task_skipped" else TAKEN
    settled = [dose for dose in ([named] if named else habit.doses) if dose.state == state]
    found = [dose for dose in settled if whole or target.at in dict(dose.ticks)] or [
        dose
        for dose in doses.near(person, fields["task"], target.at)
        if dose in settled and doses.UNKNOWN_TIME in dict(dose.ticks)
    ]
    if not found:
        return None
    day = days.day_of_signal(person, dosing.counted_at(person, found[0]))
    for dose in found[: max(1, int(fields.get("amount", 1))) if habit.now.share == 1 else 1]:
        dosing.untick(turn, habit, dose, None if whole else target.at)
    reminders.schedule(turn)
    return day


def _undo(turn: Turn, target: Past, day: Day, standing: Sequence[Past]) -> None:
    """What a signal changed beyond its own day's counts."""
    person, fields = turn.person, _fields(target)
    match target.type:
        case "check_in":
            moods = [(p.at, _fields(p).get("mood")) for p in standing if p.type == "check_in"]
            found = sorted(((at, mood) for at, mood in moods if mood), key=lambda each: each[0])
            person.moods = found[-practice.MOODS_KEPT :]
            if person.today.exec_function_at == target.at:
                person.today.exec_function = None
            person.last_said = {
                key: at
                for key, at in person.last_said.items()
                if (key, at) != (_FOR_A_MOOD, target.at)
            }
        case "release" | "session_ended":
            _undo_ending(turn, target, day, standing)
        case "journal" if person.doubted[0] == target.at:
            person.doubted = (0.0, 0)
        case "support_contacted" if person.support_at == target.at:
            person.support_at = 0.0
        case "day_excused":
            time_off.take_back(person, DayExcused.model_validate(fields), day, target.at)
        case "habit_set" | "habit_archived":
            changes.take_back(person, fields["habit"], target.at)
            reminders.schedule(turn)
        case "activity" if fields["activity"] == "building":
            building.take_back(fields["minutes"], day, target.at)
        case "dial_changed":
            _undo_change(person, "dial", person.earlier_dials, target.at)
        case "company":
            _undo_change(person, "company", person.earlier_company, target.at)
        case "snoozed" if fields.get("task") in person.habits:
            person.habits[fields["task"]].snoozed_until = 0.0
            dosing.unsnooze(turn, person.habits[fields["task"]], target.at, fields["minutes"])
            reminders.schedule(turn)
        case "snoozed" if "task" not in fields:
            person.timers.pop(briefing.SNOOZE, None)
        case "pause":
            _unpause(turn, day, any(each.type == "pause" for each in standing))


def _undo_ending(turn: Turn, target: Past, day: Day, standing: Sequence[Past]) -> None:
    person = turn.person
    if person.aftermath and person.aftermath.at == target.at:
        person.aftermath = None
    others = [each for each in standing if each.type == "release" and each.at >= day.started_at]
    if target.type == "release" and person.released_on == day.day and not others:
        person.abstaining_since = person.released_on = day.day - person.last_abstinence
        forget_the_morning(turn)


def _undo_change(person: Person, choice: str, earlier: list[tuple[float, Any]], at: float) -> None:
    """`earlier` has the time of each change of a choice, and its value before that."""
    if (place := max((n for n, each in enumerate(earlier) if each[0] == at), default=-1)) < 0:
        return
    _, before = earlier.pop(place)
    if earlier[place:]:
        earlier[place] = earlier[place][0], before
    else:
        setattr(person, choice, before)
        person.preferences.chosen_at[choice] = earlier[-1][0] if earlier else 0.0


def _unpause(turn: Turn, first: Day, has_others: bool) -> None:
    person = turn.person
    if person.paused:
        turn.tell(REST, "resume")
    elif has_others:
        return
    for day in (*person.days, person.day):
        # An earlier pause may have covered part of the first day.
        if day.day >= first.day + has_others:
            day.paused = day.away = False


def _count_again(turn: Turn, day: Day, standing: Sequence[Past]) -> None:
    person, blank = turn.person, Day()
    for name in _FROM_SIGNALS:
        setattr(day, name, getattr(blank, name))
    for past in standing:
        is_its_day = past.at >= day.started_at and days.day_of_signal(person, past.at) is day
        if is_its_day and not (past.type in _SETTLING and _was_for_a_dose(person, past)):
            _count(turn, past, day)
    for name in person.habits:
        practice.count_doses(turn, s.TaskCompleted.model_construct(task=name), day)
    day.showed_up = day.showed_up and day.visited
    # The days say for themselves when a collapse ended, unless they are from before `marks`.
    for before, each in zip((None, *person.days), (*person.days, person.day), strict=True):
        if each.day >= day.day and (each.marks or not each.moods) and not (before and before.away):
            each.ends_run = False


def _was_for_a_dose(person: Person, past: Past) -> bool:
    task = _fields(past)["task"]
    return task in person.habits and bool(doses.near(person, task, past.at))


_FROM_SIGNALS = (
    *("tasks", "amounts", "skipped", "practice", "check_ins", "mood_sum", "moods", "marks"),
    *("energy_sum", "energies", "odometer", "odometer_at", "proud", "had_session", "visited"),
)


def _count(turn: Turn, past: Past, day: Day) -> None:
    fields = _fields(past)
    if past.type == "check_in":
        practice.count_check_in(turn, s.CheckIn.model_construct(**fields), day, past.at)
    elif past.type == "task_completed":
        practice.count_task(turn, s.TaskCompleted.model_construct(**fields), day)
    elif past.type == "task_skipped" and fields["task"] not in day.skipped:
        day.skipped += (fields["task"],)
    elif past.type in _VISITS:
        day.visited = True
    elif past.type == "session_ended" or fields.get("activity") == "session":
        day.had_session = True
    elif fields.get("activity") == "protocol_task":
        day.practice += min(fields["minutes"], (past.at - day.started_at) / MINUTE)


def _unshelter(turn: Turn, first: Day, times: set[float]) -> None:
    """Takes away the shelter that rested on the signal, or on a collapse that no longer holds."""
    person = turn.person
    tally = copy(person.base)
    for day in (*person.days, person.day):
        if day.day >= first.day and day.sheltered_by:
            gone = times if tally.level else times | {BY_COLLAPSE}
            day.sheltered_by = tuple(cause for cause in day.sheltered_by if cause not in gone)
            day.sheltered = bool(day.sheltered_by)
        day.showed_up = day.showed_up and day.sheltered
        if day is not person.day:
            add_day(tally, day, turn.profile)
        elif tally.level and day.visited:
            day.showed_up = True
