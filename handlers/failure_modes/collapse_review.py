"""Learning from a `depression_collapse`: what reached the person, and whether this is harming."""

from statistics import fmean

from msgspec.structs import asdict

from handrail.fsm.calendar import MINUTE, season
from handrail.handlers.failure_modes.collapse_data import Current, Response, Sent, kept
from handrail.handlers.failure_modes.episodes import write_notes
from handrail.handlers.model.effects import Section
from handrail.handlers.model.turn import Turn

EARLIER_COMPARED = 5


def _give_up_waiting(current: Current) -> None:
    if awaited := current.awaited:
        current.ignored[awaited.key] = current.ignored.get(awaited.key, 0) + 1


def await_a_response(turn: Turn, section: Section, _variant: int) -> None:
    current = kept(turn).current
    if current.awaited and current.awaited.at == turn.now:
        return  # a later section of the same briefing
    _give_up_waiting(current)
    current.awaited = Sent(section.key, turn.now)


def note_the_response(turn: Turn) -> None:
    current = kept(turn).current
    if awaited := current.awaited:
        minutes = round((turn.now - awaited.at) / MINUTE, 1)
        current.awaited = None
        current.first_response = current.first_response or Response(awaited.key, minutes)


def _length(turn: Turn) -> int:
    return turn.person.day.day - turn.episode.opened_day + 1


def review(turn: Turn) -> None:
    person, episode = turn.person, turn.episode
    data = kept(turn)
    current, earlier = data.current, data.collapses
    _give_up_waiting(current)
    write_notes(
        turn,
        days=_length(turn),
        earlier_episodes_days=[days for _, days, _ in earlier[-EARLIER_COMPARED:]],
        episodes_in_the_week_before=current.episodes_before,
        season=season(episode.opened_day, person.preferences.timezone),
        first_response=current.first_response and asdict(current.first_response),
        ignored=current.ignored,
    )
    this = (episode.opened_day, _length(turn), episode.level)
    oldest_checked = person.day.day - 2 * turn.profile.depression_collapse.self_check_days
    older = [each for each in earlier[:-EARLIER_COMPARED] if each[0] > oldest_checked]
    data.collapses = [*older, *earlier[-EARLIER_COMPARED:], this]
    data.current = Current()


def check_for_harm(turn: Turn) -> None:
    """Are the deep episodes both more frequent and longer than they were a quarter ago?"""
    person, episode = turn.person, turn.episode
    quarter = turn.profile.depression_collapse.self_check_days
    this = (episode.opened_day, _length(turn), episode.level)
    quarters: dict[int, list[int]] = {0: [], 1: []}
    for opened, days, level in [*kept(turn).collapses, this]:
        if level >= 2:
            quarters.setdefault((person.day.day - opened) // quarter, []).append(days)
    recent, before = quarters[0], quarters[1]
    if before and len(recent) > len(before) and fmean(recent) > fmean(before):
        person.preferences.firm = person.preferences.reward_gating = False
        person.preferences.chosen_at.update(tone=turn.now, reward_gating=turn.now)
        turn.emit(
            "possible_harm",
            episodes=len(recent),
            episodes_before=len(before),
            mean_days=round(fmean(recent), 1),
            mean_days_before=round(fmean(before), 1),
        )
        turn.raise_flag("possible_harm")
        turn.say("safety.reassess")
