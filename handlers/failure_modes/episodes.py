"""What every failure mode shares: how it is declared, and how its episodes are recorded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from handrail.fsm.calendar import HOUR
from handrail.handlers.model.effects import EpisodeChange, Section
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.table import Definition, Edge
from handrail.handlers.model.turn import Turn, emit_transition
from handrail.handlers.speaking.gate import outranked
from handrail.handlers.speaking.lines import Line
from handrail.handlers.vocabulary import QUOTE

CLOSED = "closed"
EVENTS = "failure_mode_events"
RECENT_DAYS = 7

Callback = Callable[[Turn], None]


class FailureMode:
    """A failure mode's machine and messages. Its first state is `closed`."""

    def __init__(
        self,
        name: str,
        phases: Sequence[str],
        edges: Sequence[Edge[Turn]],
        *,
        lines: Sequence[Line],
        opens_late: bool = False,
    ) -> None:
        self.name = name
        self.opens_late = opens_late  # on a signal for a day that has closed
        self.lines = tuple(replace(line, owner=name) for line in lines)
        self.machine = Definition(name, (CLOSED, *phases), edges, write=self._write)

    def _write(self, turn: Turn, phase: str) -> None:
        person = turn.person
        if self.name not in person.episodes:
            opened = Episode(turn.new_id(), opened_at=turn.now, opened_day=person.day.day)
            turn.episode = person.episodes[self.name] = opened
        turn.episode.phase = phase
        if phase == CLOSED:
            del person.episodes[self.name]


def named(name: str, callback: Callback) -> Callback:
    """Gives a callback the name that diagrams show for it."""
    callback.__name__ = name
    return callback


def say(key: str) -> Callback:
    return named(f"say {key}", lambda turn: turn.say(key))


def open_episode(turn: Turn, intervention: str, content: str, **signals: Any) -> None:
    """Writes the episode's row. Of `signals`, those that are None or False are left out."""
    person, episode, name = turn.person, turn.episode, turn.move.machine
    emit_transition(turn)
    turn.emit(EpisodeChange, failure_mode=name, phase="opened", level=episode.level)
    yielded = frozenset(other for other, each in person.episodes.items() if each.yielded)
    episode.facts["intervention"] = intervention
    turn.record(
        EVENTS,
        episode.id,
        failure_mode=name,
        detected_at=turn.now,
        intervention_type=(
            "withheld" if outranked(name, frozenset(person.episodes), yielded) else intervention
        ),
        intervention_content=content,
        handler_mode_at_detection=person.mode,
        state_snapshot_at_detection=turn.summary(),
        level=episode.level,
    )
    note(turn, **signals)
    person.memory.setdefault("last_opened", {})[name] = person.day.day


def recent_episodes(person: Person, day: int) -> list[str]:
    """The failure modes that opened in the week up to `day`."""
    opened: dict[str, int] = person.memory.get("last_opened", {})
    return [name for name, when in opened.items() if day - when <= RECENT_DAYS]


def note(turn: Turn, **signals: Any) -> None:
    """Stores signals with the episode."""
    present = {name: v for name, v in signals.items() if v is not None and v is not False}
    if present:
        turn.episode.signals.update(present)
        turn.record(EVENTS, turn.episode.id, detection_signals=dict(turn.episode.signals))


def note_mood_drop(turn: Turn, drop: float, least: float) -> bool:
    """Keeps the deepest drop of at least `least`, and says whether this is one."""
    if drop >= least:
        note(turn, mood_drop=max(drop, turn.episode.signals.get("mood_drop", 0)))
    return drop >= least


def escalate(level: int) -> Callback:
    def callback(turn: Turn) -> None:
        turn.episode.level = level
        emit_transition(turn)
        turn.emit(EpisodeChange, failure_mode=turn.move.machine, phase="escalated", level=level)
        turn.record(EVENTS, turn.episode.id, level=level)

    return named(f"escalate to level {level}", callback)


def resolve(resolution: str, *, well: bool | Callable[[Turn], bool] | None) -> Callback:
    """`well`: whether this is the ending hoped for. None leaves the episode unscored."""

    def callback(turn: Turn) -> None:
        episode, name = turn.episode, turn.move.machine
        emit_transition(turn)
        turn.emit(
            EpisodeChange,
            failure_mode=name,
            phase="resolved",
            level=episode.level,
            resolution=resolution,
        )
        went_well = well(turn) if callable(well) else well
        turn.record(
            EVENTS,
            episode.id,
            resolved_at=turn.now,
            resolution_signal=resolution,
            effectiveness_score=None if went_well is None else _effectiveness(turn, went_well),
            engaged_at=episode.engaged_at,
        )

    return named(f"resolve as {resolution}", callback)


def _effectiveness(turn: Turn, went_well: bool) -> int:
    """1, plus 1 if the person came back, 2 if it ended well, and 1 more if it did so quickly."""
    episode = turn.episode
    quick_hours: float = getattr(turn.profile, turn.move.machine).quick_hours
    quickly = went_well and turn.now - episode.opened_at <= quick_hours * HOUR
    return 1 + (episode.engaged_at is not None) + 2 * went_well + quickly


def write_notes(turn: Turn, **notes: Any) -> None:
    turn.record(EVENTS, turn.episode.id, notes=notes)


def start_afresh(phases: tuple[str, ...], *also: Callback) -> Edge[Turn]:
    """The edge that ends an episode when the person returns after a very long rest."""
    do = (resolve("timeout", well=False), *also)
    return Edge("start_afresh", phases, CLOSED, ("fresh_start",), None, do)


def mark_engaged(person: Person, now: float) -> None:
    for episode in person.episodes.values():
        if episode.engaged_at is None:
            episode.engaged_at = now
            episode.engaged_after = person.last_message


def mark_told(turn: Turn, episode: Episode, section: Section) -> None:
    if not episode.told:
        turn.record(
            EVENTS,
            episode.id,
            intervention_type=episode.facts["intervention"],
            intervention_content=section.wording.replace(QUOTE, "…"),
            intervention_key=section.key,
        )
    episode.told = [*(key for key in episode.told if key != section.key), section.key]


def untold(turn: Turn, name: str, key: str, phase: str | None = None) -> Episode | None:
    """The open episode, if it is in this phase and has yet to send this message."""
    episode = turn.person.episodes.get(name)
    if episode is None or key in episode.told or phase not in (None, episode.phase):
        return None
    return episode


def mood_drop(person: Person) -> float:
    """How far today's latest mood lies below the one before it, or below the recent mean."""
    if not person.moods or person.moods[-1][0] < person.day.started_at - 24 * HOUR:
        return 0.0
    earlier = [mood for day in person.days if (mood := day.mood) is not None]
    references = [sum(earlier) / len(earlier)] if earlier else []
    references += [mood for _, mood in person.moods[-2:-1]]
    return round(max(references, default=0.0) - person.moods[-1][1], 9)
