"""Tells the machines what has happened."""

from handrail.handlers.failure_modes.episodes import CLOSED, FailureMode
from handrail.handlers.failure_modes.priority import BY_PRIORITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.person import Episode
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import SHELTERED_MODES

NO_EPISODE = Episode()
_STILL_HOLDS = {edge.target: edge.guard.holds for edge in MODE.edges if edge.guard}


def _listeners(*, while_closed: bool) -> dict[str, list[FailureMode]]:
    """By occasion: the failure modes with an edge on it, from `closed` or from any phase."""
    found: dict[str, list[FailureMode]] = {}
    for mode in BY_PRIORITY:
        edges = [edge for edge in mode.machine.edges if not while_closed or CLOSED in edge.sources]
        for occasion in dict.fromkeys(on for edge in edges for on in edge.on):
            found.setdefault(occasion, []).append(mode)
    return found


_LISTENERS, _WHILE_ALL_CLOSED = _listeners(while_closed=False), _listeners(while_closed=True)


def announce(turn: Turn, occasion: str) -> None:
    """Runs each failure mode that cares, highest priority first.

    During a pause an open episode still takes note of the person's signals, so that it can end
    when they resume, but it neither moves nor speaks.
    """
    person = turn.person
    listeners = (_LISTENERS if person.episodes else _WHILE_ALL_CLOSED).get(occasion)
    if listeners is None or person.dormant or (person.paused and not turn.replying):
        return
    said = len(turn.to_say)
    for mode in listeners:
        episode = person.episodes.get(mode.name, NO_EPISODE)
        if occasion in mode.machine.routes[episode.phase]:
            turn.episode = episode
            may_open = not turn.late or mode.opens_late
            may_move = not person.paused and (may_open or episode.phase != CLOSED)
            mode.machine.run(turn, episode.phase, occasion, may_move=may_move)
    if person.paused:
        del turn.to_say[said:]


def settle_mode(turn: Turn) -> None:
    person = turn.person
    # The modes' guards exclude one another, so while its own holds no edge out can be taken.
    if turn.trace is not None or not _STILL_HOLDS[person.mode](turn):
        MODE.run(turn, person.mode, "change")
    if person.mode in SHELTERED_MODES:
        person.day.sheltered = True
