"""A replay as a story: day by day for a few subjects, and as a strip for each of many."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from datetime import date
from statistics import fmean

from rich.console import Console, RenderableType
from rich.table import Table
from rich.text import Text

from handrail.cli.describe import one_line
from handrail.cli.story import ReplayStory
from handrail.cli.terminal import listing
from handrail.fsm.calendar import utc, zone
from handrail.fsm.signals import Signal
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import CheckIn
from handrail.handlers.terminal.describe import (
    Entry,
    Told,
    describe_signal,
    identity_in_words,
)
from handrail.handlers.terminal.mode_strips import strips, time_in_modes
from handrail.handlers.terminal.run_stories import RunStories
from handrail.handlers.terminal.view import VIEW
from handrail.runtime.replay import Replayed

MOST_MOODS = 20_000


class Timeline(ReplayStory):
    def __init__(
        self, detailed: Iterable[str], program: CoachProgram, caveats: Mapping[str, str]
    ) -> None:
        super().__init__(detailed, program, VIEW)
        self._caveats = caveats
        self._moods: dict[str, deque[tuple[float, float]]] = {
            subject: deque(maxlen=MOST_MOODS) for subject in self._stories
        }
        self._runs = RunStories(self._stories.keys())

    def add_step(self, state: Person, effects: list[Effect]) -> None:
        self._runs.add_step(state, effects)
        super().add_step(state, effects)

    def add_signal(self, signal: Signal, at: float) -> None:
        self._runs.add_signal(signal)
        if signal.subject in self._stories and (told := describe_signal(signal)):
            self._stories[signal.subject].append(Told(utc(at), *told))
        if (
            isinstance(signal, CheckIn)
            and signal.mood is not None
            and signal.subject in self._moods
        ):
            self._moods[signal.subject].append((at, signal.mood))

    def _period(self, replayed: Replayed) -> str:
        is_timeless = all(map(self._runs.tells_of, replayed.statuses))  # as transcripts are
        return "" if is_timeless else super()._period(replayed)

    def _summary(self, replayed: Replayed) -> Iterator[RenderableType]:
        statuses, ended = replayed.statuses, replayed.ended
        if coached := [status for status in statuses if status.coached]:
            spans = {subject: each.spans("mode", ended) for subject, each in self._tallies.items()}
            yield strips(coached, spans, min(replayed.began.values()), ended)
            yield time_in_modes(span for each in spans.values() for span in each)
        if episodes := Counter(name for t in self._tallies.values() for _, name in t.episodes):
            counts = ", ".join(f"{name} {n}" for name, n in episodes.most_common())
            yield Text.assemble(("Episodes: ", "bold"), counts)
        for subject, caveat in self._caveats.items():
            yield Text(f"Warning for {one_line(subject)}: {caveat}.", "yellow")
        if runs := list(filter(self._runs.tells_of, statuses)):
            yield self._runs.summary(runs)
        others = (each for each in statuses if not each.coached and not self._runs.tells_of(each))
        if agents := [each for each in others if each.coherence is not None]:
            yield _identities(agents)
        yield from super()._summary(replayed)

    def _print_story(self, out: Console, status: Status) -> None:
        tell = self._runs.print_story if self._runs.tells_of(status) else super()._print_story
        tell(out, status)

    def _print_days(self, out: Console, status: Status) -> None:
        story, tz = self._stories[status.subject], zone(status.timezone)
        by_day: dict[date, list[float]] = {}
        for at, mood in self._moods[status.subject]:
            by_day.setdefault(utc(at).astimezone(tz).date(), []).append(mood)
        moods = {day: f"mood {fmean(each):.3g}" for day, each in by_day.items()}
        told: list[Entry] = []
        caveat = self._caveats.get(status.subject)
        for entry in sorted(story, key=lambda entry: (entry.at, not isinstance(entry, Told))):
            told.append(entry)
            if caveat and entry.kind == "episode" and entry.phase == "opened":
                told.append(Told(entry.at, "warning", Text(caveat, "yellow")))
        VIEW.print_effects(out, told, status.timezone, moods)


def _identities(statuses: list[Status]) -> Table:
    table = listing("subject", "identity")
    for status in statuses:
        table.add_row(Text(one_line(status.subject)), identity_in_words(status))
    return table
