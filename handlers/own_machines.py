"""Running the users' machines beside the coach. One with a `coach` table has episodes too."""

from typing import Any

import msgspec

from handrail.fsm import own, step
from handrail.fsm.machine import Machine
from handrail.handlers.daily import days
from handrail.handlers.failure_modes import episodes
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.words import Words
from handrail.handlers.speaking.lines import Content, Line, plain

# A message that quiet hours stopped waits for the morning, unless its machine moves on.
WAITS_HOURS = 12


def hear(machine: Machine[Any], turn: Turn, trigger: str, detail: Any) -> bool:
    """It runs during a rest too, but says nothing in a pause."""
    person, name = turn.person, machine.name
    if name in turn.left_out:
        return False
    before, said = person.state_in(name), len(turn.to_say)
    taken = own.hear(machine, turn, trigger, detail)
    if person.paused and turn.replying:
        del turn.to_say[said:]
    if person.state_in(name) != before:
        for key in machine.messages if person.pending else ():
            person.pending.pop(key, None)
        _follow_episode(turn, machine)
        _shelter_days_since(turn, name)
    return taken


def _shelter_days_since(turn: Turn, name: str) -> None:
    """A late signal has moved the machine now, which on time it would have done then."""
    person = turn.person
    if name not in person.episodes or turn.at >= person.day.started_at:
        return
    tables = turn.program.tables[name][person.machines[name].state]
    if any(each.mode or each.protect_streak for each in tables):
        first = days.day_of_signal(person, turn.at)
        days.shelter_late(turn, first, person.day.day - first.day, 0.0)
        days.add_up_again(turn, first)


def break_silence(turn: Turn) -> None:
    for machine in turn.program.minding_silence:
        if machine.name not in turn.left_out:
            own.break_silence(machine, turn)


def follow_episodes(turn: Turn) -> None:
    for machine in turn.program.own.values():
        _follow_episode(turn, machine)


def _follow_episode(turn: Turn, machine: Machine[Any]) -> None:
    """An episode is open for as long as some active state has a `coach` table."""
    person, program, name = turn.person, turn.program, machine.name
    state, is_off = person.state_in(name) or "", name in program.turned_off
    restricting = person.coached and not is_off and bool(program.tables[name].get(state))
    if restricting and name not in person.episodes:
        episodes.begin_episode(turn, name)
        episodes.open_episode(turn, "own_machine", "Asks less of the person.", state=state)
    elif name in person.episodes and not restricting:
        turn.episode = person.episodes.pop(name)
        episodes.record_ending(turn, "turned_off" if is_off else state, None)


def line_of(machine: Machine[Any], key: str, owner: str | None) -> Line:
    """Its wording may quote the machine's data and params."""

    def compose(turn: Turn) -> Content | None:
        if machine.name in turn.program.turned_off:
            return None
        instance = turn.person.machines.get(machine.name) or step.new_instance(machine, turn.now)
        known = {
            **vars(turn.program.params[machine.name]),
            **msgspec.to_builtins(instance.data or {}),
        }
        return Content({name: _in_words(each, turn.profile.words) for name, each in known.items()})

    return Line(key, compose, lasts_hours=WAITS_HOURS, owner=owner)


def _in_words(value: object, words: Words) -> str:
    if isinstance(value, list | tuple):
        return words.items(_in_words(each, words) for each in value)
    return words.number(value) if isinstance(value, float) else plain(str(value))
