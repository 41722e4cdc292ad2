"""Running the users' machines beside the coach. One with a `coach` table has episodes too."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import partial
from typing import Any

import msgspec

from handrail.fsm import migration, step
from handrail.fsm.errors import MachineFailedError, brief, nearest
from handrail.fsm.fields import MAX_TEXT
from handrail.fsm.machine import Machine
from handrail.fsm.outline import missing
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
    if name in turn.program.absent:
        if before is None or trigger in step.routes_of(machine, before):
            raise missing(name)
        return False
    if machine.definition is None:
        taken = _run_functions(machine, turn, lambda: step.run(machine, turn, trigger, detail))
    else:
        taken = step.run(machine, turn, trigger, detail)
    if person.paused and turn.replying:
        del turn.to_say[said:]
    if person.state_in(name) != before:
        for key in machine.messages if person.pending else ():
            person.pending.pop(key, None)
        _follow_episode(turn, machine)
    return taken


def _run_functions(machine: Machine[Any], turn: Turn, run: Callable[[], bool | None]) -> bool:
    """Python can raise anything, and can leave data that would not be read back."""
    try:
        taken = run()
        instance = turn.person.machines.get(machine.name)
        if machine.data and instance:
            _check_fields(machine, instance.data)
            stored = msgspec.msgpack.encode(instance.data)
            if len(stored) > MAX_TEXT:
                raise MachineFailedError(machine.name, f"its data is over {MAX_TEXT:,} bytes")
            instance.data = msgspec.to_builtins(instance.data)
            machine.data_of(instance)
    except MachineFailedError:
        raise
    except msgspec.ValidationError as error:
        raise MachineFailedError(machine.name, f"its data has the wrong type: {error}") from error
    except Exception as error:
        # Only the type is named: the message could quote a signal.
        cause = f"a guard or an action raised {type(error).__name__}"
        raise MachineFailedError(machine.name, cause) from error
    return bool(taken)


def _check_fields(machine: Machine[Any], data: Any) -> None:
    """A dataclass takes a value under a mistyped name, which storing would silently drop."""
    if is_dataclass(data):
        known = [field.name for field in fields(data)]
        for name in getattr(data, "__dict__", ()):
            if name not in known and not name.startswith("_") and not hasattr(type(data), name):
                cause = f"its data has no field {brief(name)}; {nearest(name, known)}"
                raise MachineFailedError(machine.name, cause)


def break_silence(turn: Turn) -> None:
    for machine in turn.program.minding_silence:
        if machine.definition is not None:
            step.break_silence(machine, turn)
        elif machine.name not in turn.left_out:
            _run_functions(machine, turn, partial(step.break_silence, machine, turn))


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


def refit(turn: Turn) -> None:
    """Takes up new definitions. A machine that is turned off keeps its state, with no timers."""
    for name, machine in turn.program.own.items():
        if name in turn.person.machines and name in turn.program.turned_off:
            migration.stop_timers(machine, turn)
        elif name in turn.person.machines:
            migration.refit(machine, turn)
    follow_episodes(turn)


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
