"""What every failure mode shares: how it is declared, and how its episodes are recorded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from handrail.fsm.api import Action, Edge, Machine, State, Timer
from handrail.fsm.calendar import HOUR
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import EpisodeChange
from handrail.handlers.model.limits import Coach
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.gate import outranked
from handrail.handlers.speaking.lines import Line

CLOSED = "closed"
EVENTS = "failure_mode_events"
RECENT_DAYS = 7

Callback = Callable[[Turn], object]


class FailureMode(Machine[Turn]):
    """A built-in failure mode: `closed`, or in one of the `phases` of an open episode.

    `restricts` and `timers` last as long as the episode.
    """

    def __init__(
        self,
        name: str,
        phases: Sequence[str],
        edges: Sequence[Edge[Turn]],
        *,
        data: type,
        lines: Sequence[Line],
        restricts: Coach | None = None,
        timers: Sequence[Timer] = (),
        opens_late: bool = False,
    ) -> None:
        self.opens_late = opens_late  # on a signal for a day that has closed
        self.lines = tuple(replace(line, owner=name) for line in lines)
        outer, inner = ("open", phases) if len(phases) > 1 else (phases[0], ())
        episode = State(outer, states=inner, exit=end_episode, restricts=restricts, timers=timers)
        states = [State(CLOSED, exit=begin_episode), episode]
        super().__init__(name, states, edges, data=data, settles=True)


def begin_episode(turn: Turn, name: str | None = None) -> None:
    person, name = turn.person, name or turn.machine.name
    turn.episode = person.episodes[name] = Episode(name, turn.new_id(), turn.now, person.day.day)
    if turn.replying and name not in turn.program.own:
        turn.episode.rests_on, turn.episode.rests_on_type = turn.at, turn.signal.type


def end_episode(turn: Turn) -> None:
    """The actions of the edge that ends it still find it in `turn.episode`."""
    turn.episode = turn.person.episodes.pop(turn.machine.name)


def open_episode(turn: Turn, intervention: str, content: str, **signals: Any) -> None:
    """Writes the episode's row. Of `signals`, those that are None or False are left out."""
    person, episode = turn.person, turn.episode
    turn.add(EpisodeChange, failure_mode=episode.name, phase="opened", level=episode.level)
    yielded = {name for name, each in person.episodes.items() if each.yielded}
    silenced = outranked(episode.name, person.episodes.keys(), yielded, turn.program.rank)
    episode.intervention = intervention
    turn.record(
        EVENTS,
        episode.id,
        failure_mode=episode.name,
        detected_at=turn.now,
        intervention_type="withheld" if silenced else intervention,
        intervention_content=content,
        handler_mode_at_detection=person.mode,
        state_snapshot_at_detection=turn.summary(),
        level=episode.level,
    )
    note(turn, **signals)
    person.last_opened[episode.name] = person.day.day


def recent_episodes(person: Person, day: int) -> list[str]:
    """The failure modes that opened in the week up to `day`."""
    return [name for name, when in person.last_opened.items() if day - when <= RECENT_DAYS]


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
        turn.add(EpisodeChange, failure_mode=turn.machine.name, phase="escalated", level=level)
        turn.record(EVENTS, turn.episode.id, level=level)

    return Action(callback, f"escalate to level {level}")


def resolve(resolution: str, *, well: bool | Callable[[Turn], bool] | None) -> Callback:
    """`well`: whether this is the ending hoped for. None leaves the episode unscored."""

    def callback(turn: Turn) -> None:
        record_ending(turn, resolution, well(turn) if callable(well) else well)

    return Action(callback, f"resolve as {resolution}")


def record_ending(turn: Turn, resolution: str, went_well: bool | None) -> None:
    episode = turn.episode
    turn.add(
        EpisodeChange,
        failure_mode=episode.name,
        phase="resolved",
        level=episode.level,
        resolution=resolution,
    )
    turn.record(
        EVENTS,
        episode.id,
        resolved_at=turn.now,
        resolution_signal=resolution,
        effectiveness_score=None if went_well is None else _effectiveness(turn, went_well),
        engaged_at=episode.engaged_at,
    )


def _effectiveness(turn: Turn, went_well: bool) -> int:
    """1, plus 1 if the person came back, 2 if it ended well, and 1 more if it did so quickly."""
    episode = turn.episode
    quick_hours: float = getattr(turn.profile, turn.machine.name).quick_hours
    quickly = went_well and turn.now - episode.opened_at <= quick_hours * HOUR
    return 1 + (episode.engaged_at is not None) + 2 * went_well + quickly


def write_notes(turn: Turn, **notes: Any) -> None:
    turn.record(EVENTS, turn.episode.id, notes=notes)


def _give_up(turn: Turn) -> None:
    if turn.trigger == on.TURNED_OFF.key:
        record_ending(turn, "turned_off", None)
    elif turn.trigger == on.UNFOUNDED.key:
        record_ending(turn, "corrected", None)
        turn.person.pending = {
            key: each
            for key, each in turn.person.pending.items()
            if turn.program.lines[key].owner != turn.machine.name
        }
    else:
        record_ending(turn, "timeout", False)


def start_afresh(phases: tuple[str, ...], *also: Callback) -> Edge[Turn]:
    """The edge that ends an episode after a very long rest, when a profile turns it off, or when
    the signal that it rests on is taken back."""
    do: tuple[Callback, ...] = (
        Action(_give_up, "resolve as timeout, turned_off or corrected"),
        *also,
    )
    triggers = (on.FRESH_START, on.TURNED_OFF, on.UNFOUNDED)
    return Edge(phases, triggers, CLOSED, None, do, "start_afresh")


def mark_engaged(person: Person, now: float) -> None:
    for episode in person.episodes.values():
        if episode.engaged_at is None:
            episode.engaged_at = now
            episode.engaged_after = person.last_message


def untold(turn: Turn, name: str, key: str, phase: str | None = None) -> Episode | None:
    """The open episode, if it is in this phase and has yet to send this message."""
    episode = turn.person.episodes.get(name)
    if episode is None or key in episode.told or phase not in (None, turn.person.state_in(name)):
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
