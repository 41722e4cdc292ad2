"""A replay of agents' runs, step by step: where each went off course, and why."""

from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from handrail.cli.describe import one_line
from handrail.cli.terminal import figures, grid, listing
from handrail.fsm.signals import Signal
from handrail.handlers.machines.agent_run import run_of
from handrail.handlers.machines.identity import CRITICAL, HEALTHY
from handrail.handlers.model.agent_signals import AgentStep, GoalSet
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.person import Person
from handrail.handlers.terminal.describe import describe, is_notable, state_name
from handrail.handlers.vocabulary import STATUSES

MOST_LINES = 1500
MOST_LISTED = 4
STEPS_QUOTABLE = 50
QUOTE_WIDTH = 150


@dataclass
class _Story:
    steps: int = 0
    worst: str = HEALTHY
    drifts: list[int] = field(default_factory=list)
    loops: list[int] = field(default_factory=list)
    lines: deque[tuple[str, Text]] = field(default_factory=lambda: deque(maxlen=MOST_LINES))
    latest: dict[int, AgentStep] = field(default_factory=dict)


def _quote(words: str | None) -> Text:
    plain = " ".join(one_line((words or "")[: 4 * QUOTE_WIDTH]).split())
    return Text(plain if len(plain) <= QUOTE_WIDTH else f"{plain[:QUOTE_WIDTH]}…", "italic")


def _steps(numbers: Sequence[int]) -> str:
    more = ", …" if len(numbers) > MOST_LISTED else ""
    listed = ", ".join(map(str, numbers[:MOST_LISTED]))
    return f"step{'s' if len(numbers) > 1 else ''} {listed}{more}" if numbers else ""


class RunStories:
    """Tells of each subject that has sent a goal or a step, and is not coached."""

    def __init__(self, detailed: Collection[str]) -> None:
        self._detailed = detailed
        self._stories: dict[str, _Story] = {}
        self._last: tuple[Person, list[Effect]] | None = None

    def tells_of(self, status: Status) -> bool:
        return status.subject in self._stories and not status.coached

    def add_step(self, person: Person, effects: list[Effect]) -> None:
        """A signal's effects come just before the signal. A timer's have none to wait for."""
        self._tell_untold()
        self._last = (person, effects)

    def add_signal(self, signal: Signal) -> None:
        if self._last is None or not isinstance(signal, GoalSet | AgentStep):
            return
        (person, effects), self._last = self._last, None
        story = self._stories.setdefault(signal.subject, _Story())
        if isinstance(signal, AgentStep):
            story.steps += 1
            if signal.subject in self._detailed and not any(e.kind == "answer" for e in effects):
                story.latest[number := run_of(person).steps] = signal
                story.latest.pop(number - STEPS_QUOTABLE, None)
            self._tell(story, person, effects, f"step {run_of(person).steps}")
        else:
            story.lines.append(("goal", _quote(signal.goal)))
            self._tell(story, person, effects, "")

    def _tell_untold(self) -> None:
        if self._last and (story := self._stories.get(self._last[0].subject)):
            self._tell(story, *self._last, "then")
        self._last = None

    def _tell(self, story: _Story, person: Person, effects: list[Effect], label: str) -> None:
        lines: list[Text] = []
        for effect in filter(is_notable, effects):
            if effect.kind == "transition" and effect.machine == "identity":
                story.worst = max(story.worst, effect.target, key=STATUSES.index)
                coherence = Text(f" (coherence {person.identity.coherence:.2f})", "dim")
                lines.append(describe(effect)[1] + coherence)
                if effect.target == CRITICAL:
                    story.drifts.append(run_of(person).steps)
                    lines += _drift(story, person.identity.lowered_by)
                elif effect.source == HEALTHY and (low := person.identity.lowered_by):
                    lines[-1].append(f": unfamiliar words in {_steps([n for n, _ in low])}")
            elif effect.kind == "event" and effect.event == "agent_looping":
                story.loops.append(run_of(person).steps)
                lines += _loop(story, effect.model_dump()["reason"])
            elif (
                effect.kind != "suggestion" and getattr(effect, "event", "") != "identity_critical"
            ):
                lines.append(describe(effect)[1])
        if person.subject in self._detailed:
            story.lines.extend(("" if n else label, line) for n, line in enumerate(lines))

    def print_story(self, out: Console, status: Status) -> None:
        self._tell_untold()
        story = self._stories[status.subject]
        out.rule(Text(one_line(status.subject), "bold"), style="dim", align="left")
        if len(story.lines) == MOST_LINES:
            out.print(f"Only the last {MOST_LINES:,} lines are shown; --json has all.", style="dim")
        table = grid(Column(style="dim", no_wrap=True))
        for line in story.lines:
            table.add_row(*line)
        if story.worst == HEALTHY and not story.loops:
            table.add_row("", Text("No drift and no loop was seen.", "dim"))
        out.print(table, "", sep="\n")

    def summary(self, statuses: Sequence[Status]) -> Table:
        self._tell_untold()
        table = listing(
            "run", *figures("steps"), "at worst", "at the end", "off course at", "looping at"
        )
        table.caption_justify = "left"
        stories = [self._stories[status.subject] for status in statuses]
        for status, story in zip(statuses, stories, strict=True):
            table.add_row(
                Text(one_line(status.subject)),
                f"{story.steps:,}",
                state_name(story.worst),
                state_name(status.identity_status.value),
                _steps(story.drifts),
                _steps(story.loops),
            )
        if len(stories) > 1:
            drifted, looped = (
                sum(bool(getattr(s, k)) for s in stories) for k in ("drifts", "loops")
            )
            table.caption = (
                f"Of {len(stories):,}, {drifted:,} went off course and {looped:,} looped."
            )
        return table


def _drift(story: _Story, lowered_by: Sequence[tuple[int, float]]) -> list[Text]:
    lines = [Text("Off course: these steps share few words with the goal and the run's past.")]
    for number, share in lowered_by:
        if step := story.latest.get(number):
            words = " ".join(filter(None, (step.text, step.action))) or step.result
            lines.append(
                Text.assemble((f"step {number}, {share:.0%} shared: ", "dim"), _quote(words))
            )
    return lines if lowered_by else []


def _loop(story: _Story, reason: str) -> list[Text]:
    lines = [Text.assemble(("Looping", "bold red"), f": {reason[0].lower()}{reason[1:]}.")]
    if step := story.latest.get(story.loops[-1]):
        parts = {"action": step.action or step.text, "result": step.result}
        lines += (Text.assemble((f"{k}: ", "dim"), _quote(v)) for k, v in parts.items() if v)
    return lines
