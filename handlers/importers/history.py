"""A history with the settings that the coach needs, in their places."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence

from handrail.fsm.calendar import utc
from handrail.fsm.fields import FIRST_YEAR, LAST_YEAR
from handrail.fsm.signals import parse
from handrail.reading import history as general
from handrail.reading.history import Arrival
from handrail.reading.ledger import FROM_PERSON, SETTINGS, TIMELESS, Ledger
from handrail.reading.options import Choices
from handrail.reading.report import FileReport


class History(general.History):
    def __init__(
        self,
        ledger: Ledger,
        reports: list[FileReport],
        choices: Choices,
        known_zones: Mapping[str, str],
        watch: Sequence[str],
    ) -> None:
        self._options = known_zones, choices.timezone, watch
        super().__init__(ledger, reports, choices, known_zones)

    def of_export(self, report: FileReport) -> Iterator[Arrival]:
        """The signals of one file, without the settings that options added."""
        ledger = self._ledger
        own = (entry for entry in self._order if ledger.report(entry) is report)
        return self._arrivals(entry for entry in own if not ledger.flags[entry] & SETTINGS)

    def apart_from_exports(self) -> Iterator[Arrival]:
        report, flags = self._ledger.report, self._ledger.flags
        return self._arrivals(
            e for e in self._order if flags[e] & SETTINGS or not report(e).coverage
        )

    def _arranged(self, order: Sequence[int]) -> Iterable[int]:
        return self._with_options(array("I", self._settings_first(order)), *self._options)

    def _settings_first(self, order: Sequence[int]) -> Iterator[int]:
        """Moves the settings at a subject's first instant ahead of its other signals."""
        ledger, arrival = self._ledger, self._instants.arrival
        first: dict[int, int] = {}
        ahead_of: dict[int, list[int]] = {}
        for entry in order:
            flags = ledger.flags[entry]
            if not flags & SETTINGS:
                first.setdefault(ledger.subject[entry], entry)
            elif not flags & TIMELESS:
                other = first.get(ledger.subject[entry])
                if other is not None and arrival[other] == arrival[entry]:
                    ahead_of.setdefault(other, []).append(entry)
        moved = {entry for entries in ahead_of.values() for entry in entries}
        for entry in order:
            yield from ahead_of.get(entry, ())
            if entry not in moved:
                yield entry

    def _with_options(
        self, order: Iterable[int], known: Mapping[str, str], zone: str | None, watch: Sequence[str]
    ) -> Iterator[int]:
        """Adds --timezone and --watch as settings. They wait for a signal from the person, because
        a setting would make an agent into someone to coach."""
        ledger = self._ledger
        waiting = {number: name for name, number in ledger.subject_numbers.items()}
        for entry in order:
            if ledger.flags[entry] & FROM_PERSON and ledger.subject[entry] in waiting:
                subject = waiting.pop(ledger.subject[entry])
                # Two signals, so that the second keeps its id once the subject is known.
                if zone and subject not in known:
                    yield self._settings_before(entry, subject=subject, timezone=zone)
                if watch:
                    yield self._settings_before(entry, subject=subject, watched_domains=watch)
            yield entry

    def _settings_before(self, entry: int, **fields: object) -> int:
        ledger, instants = self._ledger, self._instants
        moment = instants.arrival[entry]
        # With the row's time as written, the id holds from run to run. A zone is set only once.
        at = ledger.fields(entry).get("at") if instants.at[entry] == moment else None
        if "timezone" in fields:
            at = utc(moment) if FIRST_YEAR <= utc(moment).year <= LAST_YEAR else None
        added = ledger.add(
            ledger.place(entry), parse({"type": "settings", "at": at, **fields}, self._signals)
        )
        instants.at.append(moment)
        instants.arrival.append(moment)
        instants.anchor.append(added if at else instants.anchor[entry])
        self._occurrence[added] = 0  # a row of the file with the same content counts from 1
        return added
