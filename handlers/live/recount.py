"""Counts a person's days again from the journal, once signals have been merged into their past.

A second copy of the person lives through every signal that stands, in order of arrival. The
calendar and what follows from it are taken from that copy. All else stays as it is.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from copy import copy
from functools import partial
from itertools import count
from typing import Any

from handrail.fsm.calendar import DAY
from handrail.fsm.errors import InputError
from handrail.fsm.inputs import Elapsed, Received, Reprofiled
from handrail.handlers.joining import has_episodes
from handrail.handlers.live.archive import ARCHIVE
from handrail.handlers.live.ledger import CoachLedger
from handrail.handlers.live.writes import CoachWrites
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import Resume
from handrail.handlers.storage import imported
from handrail.handlers.storage.flags import FlagRow, every_flag
from handrail.handlers.storage.schema import SCHEMA
from handrail.handlers.vocabulary import DIRECTOR, EVENTS, FAILURE_MODES
from handrail.persistence.checkpoints import Checkpoint, start_afresh
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.outbox import with_names
from handrail.persistence.records import RecordChanges
from handrail.runtime.held import Held
from handrail.runtime.journal import REPROFILED

_EPISODES, _RECORDED = "failure_mode_events", ("flags", *imported.OF_DAYS)
# A crisis rests on what the person said, and not on their days.
_FAILURE_MODES = frozenset(FAILURE_MODES) - {"identity_crisis"}
_REPLIES, _SHOWN_ON_THE_DESK = ("reply.", "low.thanks", "safety.line"), 15 * DAY
# Taking one of these back may leave a part of it, so that is lived again too.
_LASTING = ("habit_set", "habit_archived", "day_excused")
_FROM_THE_DAYS = (
    *("version", "day", "closed", "base", "base_through", "tally", "weekend", "silent_days"),
    *("older_days_without", "habits", "time_off", "last_opened", "ramp", "plans", "moods"),
    *("last_task_at", "last_practised", "skips", "abstaining_since", "last_abstinence"),
    *("released_on", "all_or_nothing_on", "baseline_shifts_told", "long_low_on"),
)


def is_recounted(program: CoachProgram, kind: str, body: str) -> bool:
    """Of an effect. Flags and users' machines are never decided again, so theirs are not."""
    if '"flag' in body:
        return False
    fields = json.loads(with_names(SCHEMA, kind, body)) if program.own and body else {}
    is_a_users = fields.get("machine") in program.own or kind in ("job_cancelled", "send")
    return not is_a_users and fields.get("event", "risk_language") in EVENTS


def recount(ledger: CoachLedger, held: Held[Person], before: Person) -> float:
    """`before` is the person as the merge found them. Returns when their live use began.

    Effects from before then are written anew, under the number 0, so that they sort first.
    """
    tx, person, name = ledger.tx, held.state, before.subject
    ledger.flush()
    # What the merged signals brought about as late ones gives way to what they do on time.
    imported.drop_replayed(tx, person.origin, 1e12, partial(is_recounted, ledger.program))
    began, stored = imported.live_since(tx, name), imported.episode_ids(tx, name)
    imported.clear_days(tx, name, _FAILURE_MODES)
    writes, numbers, other, first_mode = CoachWrites(tx, live=False), count(1), person, None
    for turn in _lived_again(ledger, person):
        other = turn.person
        if turn.now < began:
            first_mode = copy(other.machines.get("mode"))
            rows = (writes.row_of(e) for e in turn.effects if not _is_old_reply(e, person.clock))
            writes.effects += [
                (f"{person.origin}-{next(numbers):016x}", *row[1:])
                for row in rows
                if is_recounted(ledger.program, row[2], row[5])
            ]
        turn.records = {key: row for key, row in turn.records.items() if key[0] in _RECORDED}
        turn.effects, turn.dropped_texts = [], ()
        writes.add_turn(turn)
    _keep_episode_ids(writes.records, other, stored)
    flags = _take_flags(writes.records, person, other, every_flag(tx, name), began)
    writes.flush()
    _take_over(person, other, before, flags)
    # The mode moves on from where the stored transitions leave it, so that reports follow it.
    mode = before.machines.get("mode")
    has_moved = mode and mode.since >= began and (mode.since > began or mode.state != DIRECTOR)
    if mode := mode if has_moved else first_mode:
        person.machines["mode"] = mode
    held.stored = ledger.program.encode(person)
    ledger.step(held, Reprofiled(person.clock), REPROFILED)  # which settles the mode and the timers
    ledger.flush()
    start_afresh(tx, name, Checkpoint(held.revision, person.clock, True, held.stored))
    return began


def _is_old_reply(effect: Any, now: float) -> bool:
    """These would be most of a long diary's effects, and nothing reads them."""
    is_reply = effect.kind == "message" and all(key.startswith(_REPLIES) for key in effect.keys)
    return is_reply and now - effect.at.timestamp() > _SHOWN_ON_THE_DESK


def _keep_episode_ids(
    records: RecordChanges, other: Person, stored: dict[tuple[object, float], str]
) -> None:
    for key in [key for key in records if key[0] == _EPISODES]:
        row = records.pop(key)
        mode = row and row["failure_mode"]
        known = row and stored.get((mode, round(row["detected_at"], 3)))
        is_past_crisis = row and mode in FAILURE_MODES and "resolved_at" in row and not known
        if mode in _FAILURE_MODES or is_past_crisis:
            records[_EPISODES, key[1], known or key[2]] = row
        if known and mode in other.episodes and other.episodes[mode].id == key[2]:
            other.episodes[mode].id = known


def _take_flags(
    records: RecordChanges, person: Person, other: Person, had: list[FlagRow], began: float
) -> set[str]:
    """Names their machines. One that came only of an import, and that nobody has, is dated anew."""
    rows = {key[2]: records.pop(key) for key in [*records] if key[0] == "flags"}
    fixed = {f["reason"] for f in had if f["closed_at"] or f["taken_at"] or f["raised_at"] >= began}
    for reason in (taken := other.flags.keys() - fixed):
        flag = person.flags.setdefault(reason, other.flags[reason])
        records["flags", person.subject, flag] = {"overdue_at": None} | (
            rows[other.flags[reason]] or {}
        )
    return {f"flag/{reason}" for reason in taken}


def _lived_again(ledger: CoachLedger, person: Person) -> Iterator[Any]:
    """Of users' machines, only those that can shelter a day take part."""
    tx, name, program = ledger.tx, person.subject, ledger.program
    idle = [n for n, m in program.own.items() if n in program.absent or not has_episodes(m)]
    program = ledger.programs.kind.setup.without(program, idle)
    gone = imported.retracted_revisions(tx, name)
    signals = [e for e in read_entries(tx, name) if e.at is not None]
    signals.sort(key=lambda entry: entry.received_at)
    other = program.new_state(name, signals[0].received_at)
    other.origin = person.origin

    def wait_until(moment: float) -> Iterator[Any]:
        while (due := program.next_due(other)) is not None and due <= moment:
            yield program.decide(other, Elapsed(max(due, other.clock), True), None)

    def stands(entry: Entry) -> bool:
        if entry.type != "retracted":
            return entry.revision not in gone or entry.type in _LASTING
        correction = ARCHIVE.received(entry, program).judgement.correction
        return bool(correction) and any(each.type in _LASTING for each in correction.targets)

    for entry in filter(stands, signals):
        yield from wait_until(entry.received_at)
        if entry.text_id:
            other.signals = entry.text_id // 2 - 1  # so that it finds the words where they are
        with suppress(InputError):  # it was for a machine that is gone, or that now fails
            yield program.decide(other, ARCHIVE.step_of(tx, entry, program, other), None)
    yield from wait_until(person.clock)
    if other.paused and not person.paused:
        yield program.decide(other, Received(person.clock, person.clock, Resume()), None)


def _take_over(person: Person, other: Person, before: Person, taken: set[str]) -> None:
    taken |= {"mode", "ramp", *_FAILURE_MODES}
    if not person.paused:
        taken.add("rest")
        person.resting_since = other.resting_since
    if before.day.day == other.day.day and before.resting == other.resting:
        person.today, person.pending = before.today, before.pending
    else:  # the calendar's own timers have no machine
        person.today, taken = other.today, {*taken, *(n for n in other.timers if ":" not in n)}
    for part in ("machines", "episodes", "timers"):
        kept = {k: v for k, v in getattr(person, part).items() if k.split(":")[0] not in taken}
        new = {k: v for k, v in getattr(other, part).items() if k.split(":")[0] in taken}
        setattr(person, part, kept | new)
    for name in other.habits.keys() & before.habits.keys():
        new_habit, habit = other.habits[name], before.habits[name]
        new_habit.doses, new_habit.snoozed_until = habit.doses, habit.snoozed_until
    for key, at in other.last_said.items():
        if not key.startswith("safety."):  # help that was never sent must not hold back help
            person.last_said[key] = max(at, person.last_said.get(key, at))
    for part in _FROM_THE_DAYS:
        setattr(person, part, getattr(other, part))
    if other.preferences.chosen_at.keys() - person.preferences.chosen_at.keys():
        chosen_at = other.preferences.chosen_at | person.preferences.chosen_at
        person.preferences, other.preferences.chosen_at = other.preferences, chosen_at
    person.safety_plan, person.ids = (
        person.safety_plan or other.safety_plan,
        max(person.ids, other.ids),
    )
