"""An import into the coach's database: knowing a row again, and merging it into the past."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, contextmanager
from dataclasses import replace
from functools import partial
from itertools import chain, count
from typing import Any

from handrail.fsm.calendar import day_of, utc, wall_instant
from handrail.fsm.errors import BusyError
from handrail.fsm.inputs import Received
from handrail.fsm.signals import Signal
from handrail.handlers.assembly import Setup
from handrail.handlers.daily.days import day_at
from handrail.handlers.decide import must_go_through
from handrail.handlers.keepsakes.evidence import journal_item
from handrail.handlers.live import archive
from handrail.handlers.live.ledger import CoachLedger
from handrail.handlers.live.recount import is_recounted, recount
from handrail.handlers.model.habit_signals import Retracted
from handrail.handlers.model.inputs import UNJUDGED, Judgement, words_id
from handrail.handlers.model.person import Person
from handrail.handlers.model.signals import SIGNAL_TYPES, KeepsakeChosen, Settings
from handrail.handlers.storage import imported
from handrail.handlers.storage.own_history import first_logged
from handrail.handlers.storage.texts import load_texts
from handrail.persistence.journal import (
    ROW_VERSION,
    Entry,
    find_entry,
    latest_entries,
    read_entries,
)
from handrail.persistence.locations import store_at
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import origin_of
from handrail.reading.history import DERIVED, Arrival
from handrail.runtime.held import Held
from handrail.runtime.journal import fingerprint
from handrail.runtime.programs import Programs
from handrail.runtime.replay import StoredRun, replay_into
from handrail.runtime.runtime import Runtime

# However old they are, these are decided: they delete words, or list them for deleting.
_ALWAYS_DECIDED = ("retracted", "journal", "evidence_added")
_OF_DAYS = ("check_in", "task_completed", "day_excused", "habit_set", "habit_archived")
# Python's own 5 ms would be paid at every statement of everybody else's step.
_SWITCH_SECONDS = 0.0005
_usual_switches: list[float] = []


class CoachRun(StoredRun):
    ledger: CoachLedger

    def __init__(self, tx: Transaction, programs: Programs, subjects: Iterable[str]) -> None:
        super().__init__(tx, programs, subjects)
        self._merging: dict[str, Person] = {}  # each as they were before
        self._live_since: dict[str, float] = {}  # by the origin of each who was counted again
        self._worded: dict[str, dict[object, list[Entry]]] = {}

    def receive(self, signal: Signal, now: float, at: float) -> list[Any]:
        may_have_words = signal.text_field or signal.private_fields
        if may_have_words and (parts := DERIVED.fullmatch(signal.id or "")):
            if self._has_words_of(signal, at, parts[1]):
                self.already_stored += 1
                return []
            signal = signal.model_copy(update={"id": self._free_id(signal, parts[1])})
        return super().receive(signal, now, at)

    def _has_words_of(self, signal: Signal, at: float, stem: str) -> bool:
        """A row's id leaves its words out, so each stored row is matched once, by its content."""
        name = signal.subject
        if (worded := self._worded.get(name)) is None:
            worded, texts = defaultdict(list), load_texts(self.ledger.tx, name, None)
            stored = read_entries(self.ledger.tx, name)
            entries = [each for each in stored if DERIVED.match(each.signal_id or "")]
            # One whose words are deleted would match any, so it gets the last choice.
            for entry in sorted(entries, key=lambda entry: entry.text_id not in texts):
                for time in (entry.fingerprint, utc(entry.at or 0)):
                    worded[time].append(entry)
            self._worded[name] = worded  # by times to the microsecond, as an export gives them
        for entry in (*worded.get(fingerprint(signal), ()), *worded.get(utc(at), ())):
            stored_id = entry.signal_id or ""
            is_then = signal.at or stored_id.startswith(stem) or imported.CONVERTED in stored_id
            if is_then and entry.type == signal.type and self.ledger.has_content_of(entry, signal):
                for time in (entry.fingerprint, utc(entry.at or 0)):
                    worded[time].remove(entry)
                return True
        return self._was_sent_live(signal, at)

    def _free_id(self, signal: Signal, stem: str) -> str:
        ledger, name = self.ledger, signal.subject
        ids = chain([signal.id or ""], (f"{stem}-{number}" for number in count(1)))
        unwritten = ledger.writes.by_signal_id
        return next(
            i for i in ids if not ((name, i) in unwritten or find_entry(ledger.tx, name, i))
        )

    def _take(self, held: Held[Person], signal: Signal, now: float, at: float) -> list[Any]:
        person, name, ledger = held.state, signal.subject, self.ledger
        if now >= person.clock or not (signal.from_person and signal.type in SIGNAL_TYPES):
            return super()._take(held, signal, now, at)
        reach = day_at(person, person.clock) - self.program.profile.calendar.backfill_days
        is_old = day_at(person, at) < reach or day_at(person, at) <= person.base_through
        if name not in self._merging:
            is_first = not person.coached or day_at(person, at) < (*person.days, person.day)[0].day
            if not (is_old or is_first):
                return super()._take(held, signal, now, at)  # a late signal like any other
            self._begin_merging(held, now, getattr(signal, "timezone", None))
        # A recent one is decided at once too, if someone must hear of it or it may call for help.
        is_filed = is_old or (signal.type in _OF_DAYS and not self.program.own)
        judgement = ledger.prepare(signal, held).judgement if is_filed else UNJUDGED
        if not is_old and must_go_through(person, Received(now, at, signal, judgement)):
            is_filed = False
        if isinstance(signal, Retracted) and not signal.signal:
            ledger.receive(held, signal, now, at)  # it names what was recent at its own time
        elif is_filed and signal.type not in _ALWAYS_DECIDED:
            self._file(held, signal, now, at, judgement)
        else:
            super()._take(held, signal, now, at)
        ledger.writes.entries[-1] = ledger.writes.entries[-1]._replace(received_at=now)
        return []

    def _begin_merging(self, held: Held[Person], now: float, given_zone: str | None = None) -> None:
        """Days from before the first signal are in the zone in which the file was read."""
        name, chosen = held.state.subject, held.state.preferences
        self._merging[name] = self.program.decode(held.stored)
        tx, usual = self.ledger.tx, self.program.profile.defaults.timezone
        if "timezone" not in chosen.chosen_at or now >= (began := first_logged(tx, name)[1]):
            return
        zones = {} if given_zone else {now: chosen.timezone}
        settings = latest_entries(tx, name, ["settings"], sys.maxsize)
        times = [each.received_at for each in settings if '"timezone":' in (each.body or "")]
        if day_of(min(times, default=began), usual) > (first_day := day_of(began, usual)):
            # They lived some days in the usual zone before they chose one.
            zones[max(now, wall_instant(first_day, 0, usual))] = usual
        for at, timezone in zones.items():
            zone = Settings(subject=name, id=f"zone-{at}", at=utc(at), timezone=timezone)
            self._file(held, zone, at, at, UNJUDGED)

    def _file(
        self, held: Held[Person], signal: Signal, now: float, at: float, read: Judgement
    ) -> None:
        """Journals a signal that the person's present state is not to hear of."""
        ledger, person = self.ledger, held.state
        judgement = archive.judgement_column(read)
        person.signals, held.revision = person.signals + 1, held.revision + 1
        text_id = words_id(person.signals) if signal.own_words else None
        if text_id:
            ledger.writes.add_text(person.subject, text_id, signal.own_words or "")
        about = (person.subject, held.revision, ROW_VERSION, ledger.digest, signal.type, now, at)
        content = (archive.body_of(signal), judgement, text_id, signal.id, fingerprint(signal))
        ledger.writes.add_entry(Entry(*about, *content))

    def _write(self) -> None:
        """Someone who is being merged has a state that is not yet stored."""
        if self._merging:
            self.ledger.flush()
        else:
            super()._write()

    def advance(self, subject: str, to: float) -> list[Any]:
        if subject in self._merging and to > self._merging[subject].clock:
            self._count_again(subject)
        return super().advance(subject, to)

    def status(self, subject: str, now: float) -> Any:
        if subject in self._merging:
            self._count_again(subject)
        return super().status(subject, now)

    def _count_again(self, name: str) -> None:
        held, before = self.ledger.subject(name), self._merging.pop(name)
        assert held is not None
        self._live_since[before.origin] = recount(self.ledger, held, before)

    def make_way(self, tx: Transaction) -> None:
        for origin, began in self._live_since.items():
            imported.drop_replayed(tx, origin, began, partial(is_recounted, self.program))


class MendRun(CoachRun):
    """It is given no signal, and counts those that were sent to mend a day long past."""

    def __init__(self, tx: Transaction, programs: Programs, subjects: Sequence[str]) -> None:
        super().__init__(tx, programs, subjects)
        for name in subjects:
            if (held := self.ledger.subject(name)) and (first := imported.first_mend(tx, name)):
                self._begin_merging(held, first)
                imported.backdate_mends(tx, name)
                self._count_again(name)


class PageRun(CoachRun):
    """What the person imports on their own page."""

    def _take(self, held: Held[Person], signal: Signal, now: float, at: float) -> list[Any]:
        """In a download each entry says whether it is still kept, but an old one comes too late."""
        effects, person = super()._take(held, signal, now, at), held.state
        if signal.subject in self._merging and signal.own_words and getattr(signal, "keep", None):
            item = vars(signal).get("evidence_id") or journal_item(person).id
            if all(each.id != item for each in person.keepsakes.kit):
                name = f"kept-{person.signals}-{at}"
                kept = KeepsakeChosen(subject=signal.subject, id=name, item=item, keep=True)
                super()._take(held, kept, person.clock, person.clock)
        return effects


@contextmanager
def sharing_the_interpreter() -> Iterator[None]:
    """For as long as a thread of an import is busy in Python."""
    _usual_switches.append(sys.getswitchinterval())
    sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(_usual_switches.pop())


async def count_mends(runtime: Runtime, subject: str) -> None:
    await merge_into(runtime, subject, [], MendRun)


async def merge_into(
    runtime: Runtime, subject: str, arrivals: Sequence[Arrival], run: type[CoachRun] = PageRun
) -> int:
    """Says how many were new. It has a connection of its own, so that nobody waits for it."""
    program = runtime.program
    own = (program.machines[name] for name in program.own if name not in program.absent)
    setup = Setup.of(None, [machine for machine in own if machine.definition is None])

    def work(tx: Transaction) -> int:
        kind = replace(runtime.kind, stored_run=f"{__name__}:{run.__name__}")
        how: dict[str, Any] = {"kind": kind, "setup": setup, "now": runtime.now()}
        if origin_of(tx, subject) is None:  # what fell due before they came is history too
            how["until"] = max([how["now"], *(each.received_at for each in arrivals[-1:])])
        replayed, repeats = replay_into(tx, arrivals, [subject], id, **how)
        return replayed.signals - repeats

    async with AsyncExitStack() as opened:
        opened.enter_context(sharing_the_interpreter())
        store = runtime.store
        if runtime.db != ":memory:":
            store = store_at(runtime.db, runtime.kind.schema, create=False)
            await store.open()
            opened.push_async_callback(store.close)
        try:
            added = await store.write(work)
        except BusyError:  # the person, or a timer of theirs, took a step meanwhile
            added = await store.write(work)
    await runtime.scrub()
    return added
