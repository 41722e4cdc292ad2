"""Learning from a `depression_collapse`: what reached the person, and whether this is harming."""

from statistics import fmean

from handrail.fsm.calendar import MINUTE, season
from handrail.fsm.effects import Event
from handrail.handlers.failure_modes.episodes import write_notes
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Episode
from handrail.handlers.model.turn import Turn

NAME = "depression_collapse"
# The variant answered fastest leads, and then returns this often, so the rest still get a turn.
PREFERRED_EVERY_DAYS = 3
EARLIER_COMPARED = 5


def await_a_response(turn: Turn, section: Section, variant: int) -> None:
    facts = turn.person.episodes[NAME].facts
    awaited = facts.get("awaited")
    if awaited and awaited["at"] == turn.now:
        return  # a later section of the same briefing
    if awaited:
        ignored = facts.setdefault("ignored", {})
        ignored[awaited["key"]] = ignored.get(awaited["key"], 0) + 1
    facts["awaited"] = {"key": section.key, "variant": variant, "at": turn.now}


def note_the_response(turn: Turn) -> None:
    facts = turn.episode.facts
    if awaited := facts.pop("awaited", None):
        key, minutes = awaited["key"], round((turn.now - awaited["at"]) / MINUTE, 1)
        facts.setdefault("first_response", {"key": key, "minutes": minutes})
        fastest = facts.setdefault("fastest", {})
        fastest[key] = min(fastest.get(key, [minutes, 1e9]), [minutes, awaited["variant"]])


def preferred_variant(turn: Turn, episode: Episode, key: str) -> int | None:
    fastest = turn.person.memory.get("fastest_variants", {}).get(key)
    its_turn = (turn.person.day.day - episode.opened_day) % PREFERRED_EVERY_DAYS == 0
    return int(fastest[1]) if fastest and its_turn else None


def _length(turn: Turn) -> int:
    return turn.person.day.day - turn.episode.opened_day + 1


def review(turn: Turn) -> None:
    person, episode = turn.person, turn.episode
    facts, earlier = episode.facts, person.memory.get("collapses", [])
    ignored = dict(facts.get("ignored", {}))
    if awaited := facts.get("awaited"):
        ignored[awaited["key"]] = ignored.get(awaited["key"], 0) + 1
    write_notes(
        turn,
        days=_length(turn),
        earlier_episodes_days=[days for _, days, _ in earlier[-EARLIER_COMPARED:]],
        episodes_in_the_week_before=facts["episodes_before"],
        season=season(episode.opened_day, person.preferences.timezone),
        first_response=facts.get("first_response"),
        ignored=ignored,
    )
    this = [episode.opened_day, _length(turn), episode.level]
    oldest_checked = person.day.day - 2 * turn.profile.depression_collapse.self_check_days
    older = [each for each in earlier[:-EARLIER_COMPARED] if each[0] > oldest_checked]
    person.memory["collapses"] = [*older, *earlier[-EARLIER_COMPARED:], this]
    known = person.memory.setdefault("fastest_variants", {})
    for key, answer in facts.get("fastest", {}).items():
        known[key] = min(known.get(key, answer), answer)


def check_for_harm(turn: Turn) -> None:
    """Are the deep episodes both more frequent and longer than they were a quarter ago?"""
    person, episode = turn.person, turn.episode
    quarter = turn.profile.depression_collapse.self_check_days
    this = [episode.opened_day, _length(turn), episode.level]
    quarters: dict[int, list[int]] = {0: [], 1: []}
    for opened, days, level in [*person.memory.get("collapses", []), this]:
        if level >= 2:
            quarters.setdefault((person.day.day - opened) // quarter, []).append(days)
    recent, before = quarters[0], quarters[1]
    if before and len(recent) > len(before) and fmean(recent) > fmean(before):
        person.preferences.firm = person.preferences.reward_gating = False
        person.preferences.chosen_at.update(tone=turn.now, reward_gating=turn.now)
        turn.emit(
            Event,
            event="possible_harm",
            episodes=len(recent),
            episodes_before=len(before),
            mean_days=round(fmean(recent), 1),
            mean_days_before=round(fmean(before), 1),
        )
        turn.say("safety.reassess")
