"""Turns the times that were written into instants, following each subject from zone to zone."""

import time
from array import array
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from itertools import groupby
from math import inf

from handrail.fsm import calendar
from handrail.reading.ledger import EPOCH, TIMELESS, WALL_ARRIVAL, WALL_AT, Ledger

_BOTH_WALLS = WALL_AT | WALL_ARRIVAL


class _WallClock:
    """A change of zone is like daylight saving: a repeated time is the first, and a skipped one
    moves forward."""

    def __init__(self, zone: str) -> None:
        self._zones = [zone]
        self._starts = [-inf]

    def instant(self, seconds: float, on_wall: int) -> float:
        if not on_wall:
            return seconds
        zone = self._zones[bisect_right(self._starts, seconds) - 1]
        return calendar.instant_of(EPOCH + timedelta(seconds=seconds), zone)

    def change(self, instant: float, zone: str) -> None:
        # A time written just as the change's own was is still on the old clock.
        leaves = _wall(instant, self._zones[-1]) + 1e-6
        self._starts.append(max(leaves, _wall(instant, zone), self._starts[-1]))
        self._zones.append(zone)


def _wall(instant: float, zone: str) -> float:
    local = datetime.fromtimestamp(instant, calendar.zone(zone))
    return (local.replace(tzinfo=None) - EPOCH).total_seconds()


class Instants:
    """When each of `entries` happened and arrived, in UTC."""

    def __init__(
        self, ledger: Ledger, entries: Sequence[int], known: Mapping[str, str], first_zone: str
    ) -> None:
        self._ledger = ledger
        self._now = time.time()
        self.at = array("d", ledger.written_at)
        self.arrival = array("d", ledger.written_arrival)
        # The entry whose time each takes: itself, a neighbour if it has none, or -1 for now.
        self.anchor = array("i", range(len(ledger)))
        self._find_anchors(entries)
        clocks = self._clocks(entries, known, first_zone)
        for entry in entries:
            if walls := ledger.flags[entry] & _BOTH_WALLS:
                clock = clocks[ledger.subject[entry]]
                at, arrival = self.at[entry], self.arrival[entry]
                self.at[entry] = self.arrival[entry] = clock.instant(at, walls & WALL_AT)
                if arrival != at or walls != _BOTH_WALLS:
                    self.arrival[entry] = clock.instant(arrival, walls & WALL_ARRIVAL)
        for entry in entries:
            if (anchor := self.anchor[entry]) != entry:
                moment = self._now if anchor < 0 else self.arrival[anchor]
                self.at[entry] = self.arrival[entry] = moment

    def _find_anchors(self, entries: Iterable[int]) -> None:
        flags = self._ledger.flags
        for _, group in groupby(entries, self._ledger.file.__getitem__):
            in_file = array("I", group)
            anchor = next((entry for entry in in_file if not flags[entry] & TIMELESS), -1)
            for entry in in_file:
                if not flags[entry] & TIMELESS:
                    anchor = entry
                self.anchor[entry] = anchor

    def _written(self, entry: int) -> tuple[float, int]:
        ledger, anchor = self._ledger, self.anchor[entry]
        if anchor == entry:
            return ledger.written_at[entry], ledger.flags[entry] & WALL_AT
        if anchor < 0:
            return self._now, 0
        return ledger.written_arrival[anchor], ledger.flags[anchor] & WALL_ARRIVAL

    def _clocks(
        self, entries: Iterable[int], known: Mapping[str, str], first_zone: str
    ) -> list[_WallClock]:
        ledger = self._ledger
        names = list(ledger.subject_numbers)
        clocks = [_WallClock(known.get(name, first_zone)) for name in names]
        movers = {ledger.subject[entry] for entry in ledger.zone_changes}
        theirs = {subject: array("I") for subject in movers}
        for entry in entries if movers else ():
            if ledger.subject[entry] in movers:
                theirs[ledger.subject[entry]].append(entry)
        for subject, own in theirs.items():
            changes = [entry for entry in own if entry in ledger.zone_changes]
            changes.sort(key=lambda entry: clocks[subject].instant(*self._written(entry)))
            if changes and names[subject] not in known and self._is_first(changes[0], own):
                clocks[subject] = _WallClock(ledger.zone_changes[changes.pop(0)])
            for entry in changes:
                moment = clocks[subject].instant(*self._written(entry))
                clocks[subject].change(moment, ledger.zone_changes[entry])
        return clocks

    def _is_first(self, change: int, own: Sequence[int]) -> bool:
        """Whether nothing of the subject's comes before a change, on the clock that it sets."""
        flags = self._ledger.flags
        if flags[change] & TIMELESS:
            return all(flags[entry] & TIMELESS for entry in own if entry < change)
        clock = _WallClock(self._ledger.zone_changes[change])
        moment = clock.instant(*self._written(change))
        return all(clock.instant(*self._written(entry)) >= moment for entry in own)
