"""A replay as a story: day by day for a few subjects, and in tables for all."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from handrail.checks import extended
from handrail.checks.tally import Tally, Totals
from handrail.cli.describe import length_in_words, local_time, one_line, values_in_words
from handrail.cli.terminal import figures, listing
from handrail.cli.view import View
from handrail.fsm.calendar import utc
from handrail.fsm.protocol import Runnable
from handrail.fsm.signals import Signal
from handrail.runtime.replay import Replayed

MOST_LINES = 1500


class ReplayStory:
    """Gathers a replay's effects. Only the subjects in `detailed` are told day by day."""

    def __init__(self, detailed: Iterable[str], program: Runnable, view: View) -> None:
        self._program, self._view = program, view
        self._tally_class = extended(Tally, program)
        self._tallies: dict[str, Any] = {}
        self._stories: dict[str, deque[Any]] = {s: deque(maxlen=MOST_LINES) for s in detailed}

    def add_effect(self, effect: Any) -> None:
        if effect.subject in self._stories and self._view.is_notable(effect):
            self._stories[effect.subject].append(effect)

    def add_step(self, state: Any, effects: list[Any]) -> None:
        if state.subject not in self._tallies:
            self._tallies[state.subject] = self._tally_class(state.clock, self._program)
        self._tallies[state.subject].add(effects, state)

    def add_signal(self, signal: Signal, at: float) -> None:
        """A machine's signal shows in the move that it made."""

    def print(self, out: Console, replayed: Replayed) -> None:
        for status in replayed.statuses:
            if status.subject in self._stories:
                self._print_story(out, status)
        out.rule(self._period(replayed), style="dim", align="left")
        for number, part in enumerate(self._summary(replayed)):
            out.print(*([""] if number else []), part, sep="\n")

    def _period(self, replayed: Replayed) -> str:
        ends = map(utc, (min(replayed.began.values()), replayed.ended))
        return " to ".join(f"{moment.day} {moment:%b %Y}" for moment in ends)

    def _print_story(self, out: Console, status: Any) -> None:
        story = self._stories[status.subject]
        title = Text(f"{one_line(status.subject)} ({self._view.zone_of(status)})", "bold")
        out.rule(title, style="dim", align="left")
        if len(story) == MOST_LINES:
            out.print(
                Text(f"Only the last {MOST_LINES:,} entries are shown; --json has all.", "dim")
            )
        elif not story:
            out.print("Nothing out of the ordinary happened.", style="dim")
        self._print_days(out, status)
        out.print("", Text("At the end", "bold"), self._view.status_table(status), "", sep="\n")

    def _print_days(self, out: Console, status: Any) -> None:
        self._view.print_effects(out, self._stories[status.subject], self._view.zone_of(status))

    def _summary(self, replayed: Replayed) -> Iterator[RenderableType]:
        statuses = replayed.statuses
        if len(self._stories) < len(statuses) and any(status.machines for status in statuses):
            yield self._where_each_ended(statuses)
        ended_in = Counter(
            (name, state)
            for status in statuses
            for name, found in status.machines.items()
            for state in found.states
        )
        own = self._program.own
        tallies = self._tallies.values() if own else ()
        totals = sum((Tally.summary(each, replayed.ended) for each in tallies), Totals())
        for machine in own:
            if not any(machine in status.machines for status in statuses):
                yield Text(f"{machine} never started: it heard nothing that it waits for.", "dim")
                continue
            numbers = figures("", "", "subjects at the end")
            table = listing(f"Time in each state of {machine}", *numbers, header="bold")
            days = totals.days_in_state.get(machine, {})
            for state, spent in days.items():
                share, ended = spent / (sum(days.values()) or 1), ended_in[machine, state]
                table.add_row(state, length_in_words(days=spent), f"{share:.0%}", f"{ended:,}")
            yield table
        if events := Counter(totals.events).most_common():
            yield Text.assemble(("Events: ", "bold"), ", ".join(f"{e} {n:,}" for e, n in events))

    def _where_each_ended(self, statuses: Sequence[Any]) -> Table:
        table = listing("subject", "machine", "state", "since", "data")
        for status in statuses:
            for name, found in status.machines.items():
                since = local_time(found.since, self._view.zone_of(status))
                cells = status.subject, name, ", ".join(found.states), since
                table.add_row(*map(one_line, cells), values_in_words(found.data))
        return table
