"""Mends a subject that was sent signals in the false future, by dating them anew."""

import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from handrail.fsm.calendar import DAY, utc
from handrail.fsm.protocol import HARMLESS_STEP_BACK
from handrail.fsm.signals import Signal
from handrail.handlers.decide import is_ahead
from handrail.handlers.live import rewind
from handrail.handlers.live.archive import ARCHIVE, BEHIND
from handrail.handlers.live.judging import Judged
from handrail.handlers.live.ledger import CoachLedger
from handrail.handlers.live.writes import CoachWrites
from handrail.handlers.model.effects import Effect
from handrail.handlers.model.inputs import composed_id
from handrail.handlers.model.signals import OperatorSignal
from handrail.handlers.storage import rewinding
from handrail.handlers.storage.flags import every_flag
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import DELETED
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.store import Transaction
from handrail.runtime.held import unknown_subject
from handrail.runtime.programs import Programs


class Dated(NamedTuple):
    entry: Entry
    now: float
    at: float
    guessed: bool


class Plan(NamedTuple):
    subject: str
    stuck_at: float
    leap: rewind.Leap
    signals: list[Dated]


def plan(tx: Transaction, programs: Programs, name: str, now: float) -> Plan | None:
    """None: the subject is not ahead."""
    if (found := CoachLedger(tx, programs).subject(name)) is None:
        raise unknown_subject(name)
    if not is_ahead(found.state, now):
        return None
    leap = rewind.leap_of(tx, name, now)
    entries = list(islice(read_entries(tx, name), leap.steps_before, None))
    return Plan(name, found.state.clock, leap, _dated(entries, leap.left_at, now))


def _dated(entries: Sequence[Entry], earliest: float | None, now: float) -> list[Dated]:
    """The signals among some steps, in order, each at its true time or the best guess at it."""
    dated: list[Dated] = []
    unknown: list[Entry] = []
    for entry, following in pairwise([*entries, entries[-1]]):
        if entry.at is None:
            continue
        arrived = at = entry.at
        if following.type == BEHIND:
            arrived, at = json.loads(following.body or "")
        is_late = unknown and arrived < (earliest or 0.0)  # which says nothing of when it came
        if is_late or arrived > now + HARMLESS_STEP_BACK:
            unknown.append(entry)
            continue
        arrived = max(min(arrived, now), earliest or 0.0)
        dated += [*_guessed(unknown, earliest, arrived), Dated(entry, arrived, at, False)]
        unknown, earliest = [], arrived
    return dated + _guessed(unknown, earliest, max(now, earliest or 0.0))


def _guessed(entries: Sequence[Entry], earliest: float | None, latest: float) -> list[Dated]:
    """Moves signals back together. By years or days if that fits, as the hour is seldom wrong."""
    if not entries:
        return []
    first, last = entries[0].received_at, max(entry.received_at for entry in entries)
    back = last - latest
    if earliest is not None:
        years = [each for each in _years_back(first, latest) if back <= each <= first - earliest]
        back = years[0] if years else max(back, (first - earliest) // DAY * DAY)
    dated = []
    for entry in entries:
        assert entry.at is not None
        earliest = arrived = round(max(entry.received_at - back, earliest or 0.0), 6)
        guessed = entry.at > latest
        at = round(arrived - (entry.received_at - entry.at), 6) if guessed else entry.at
        dated.append(Dated(entry, arrived, at, guessed))
    return dated


def _years_back(moment: float, latest: float) -> list[float]:
    """The seconds from a moment back to its date in the year of `latest`, and in the one before."""
    spans = []
    for year in (utc(latest).year, utc(latest).year - 1):
        with suppress(ValueError):  # 29 February
            spans.append(round(moment - utc(moment).replace(year=year).timestamp()) * 1.0)
    return spans


class _KeptTexts(CoachWrites):
    """The words of a signal that is decided again are stored already, or were deleted."""

    def add_text(self, subject: str, text_id: int, words: str) -> None:
        return


def repair(tx: Transaction, programs: Programs, name: str, now: float) -> Plan | None:
    """Needs a transaction of its own: if this raises, what it wrote must be rolled back."""
    tx.lock_subjects([name])
    if (planned := plan(tx, programs, name, now)) is None:
        return None
    ledger = CoachLedger(tx, programs)
    ledger.writes = _KeptTexts(tx, live=True)
    subject = ledger.subject(name)
    assert subject is not None
    first = planned.signals[0].now if planned.signals else now
    back = rewind.rewound(tx, programs, subject.state, planned.leap, first)
    origin, reasons = back.state.origin, {row["id"]: row["reason"] for row in every_flag(tx, name)}
    taken = rewinding.handed_over(tx, name, origin, back.after)
    told = Counter(_gist(e) for e in ARCHIVE.history(tx, origin, since=back.after) if e.id in taken)
    ledger.go_back(subject, back)
    effects: list[Effect] = []
    for entry, arrived, at, _ in planned.signals:
        effects += ledger.catch_up(name, arrived)
        signal, judged = _as_judged(tx, programs, entry)
        if isinstance(signal, OperatorSignal):  # a flag that is opened again has a new id
            flag = subject.state.flags.get(reasons.get(signal.flag, ""), signal.flag)
            signal = signal.model_copy(update={"flag": flag})
        arrived = max(arrived, subject.state.clock)
        step = ledger.receive(subject, signal, arrived, at, judged, answers=bool(entry.result))
        effects += step.effects
    effects += ledger.catch_up(name, now)
    ledger.flush()
    repeated = []
    for effect in effects:
        if told[gist := _gist(effect)]:
            told[gist] -= 1
            repeated.append(effect.id)
    rewinding.withhold(tx, repeated)
    return planned


def _as_judged(tx: Transaction, programs: Programs, entry: Entry) -> tuple[Signal, Judged]:
    """A journalled signal with its words, and the verdict that they were given then."""
    program, text_id = programs.get(tx, entry.profile), entry.text_id or 0
    texts = load_texts(tx, entry.subject, [text_id, composed_id(text_id)])
    step = ARCHIVE.received(entry, program, texts.get(text_id, DELETED))
    sent_at = (entry.fingerprint or "").partition(" ")[2] or None
    signal = program.parse({**step.signal.model_dump(exclude_unset=True), "at": sent_at})
    composed = step.judgement.composed and composed_id(text_id) in texts
    judgement = replace(step.judgement, read=True, composed=composed, evidence=(), correction=None)
    return signal.model_copy(update={"id": entry.signal_id}), Judged(judgement, None)


def _gist(effect: Effect) -> tuple[str, ...]:
    """What two effects share if one is the other, decided again at another time."""
    telling = ("kind", "event", "reason", "keys", "machine", "trigger", "protocol", "phase", "code")
    return tuple(str(getattr(effect, name, "")) for name in telling)
