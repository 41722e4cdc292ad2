"""Fitting an instance to a new definition of its machine. No guard or action runs."""

from typing import Any

import msgspec

from handrail.fsm.effects import Transition
from handrail.fsm.machine import Machine
from handrail.fsm.subject import Instance
from handrail.fsm.turn import Turn


def destination(machine: Machine[Any], instance: Instance) -> str | None:
    """The state that an instance has under this definition. None if it would have none."""
    state = machine.migrate.get(instance.version, {}).get(instance.state, instance.state)
    for version in sorted(machine.migrate):
        if version > instance.version and state not in machine.paths:
            state = machine.migrate[version].get(state, state)
    return machine.innermost(state) if state in machine.paths else None


def _fitting_data(machine: Machine[Any], instance: Instance) -> tuple[dict[str, Any], list[str]]:
    """The values that the definition can take, and the names of those whose type has changed."""
    kept, changed = {}, []
    for name, value in msgspec.to_builtins(instance.data or {}).items() if machine.data else ():
        try:
            msgspec.convert({name: value}, machine.data)
            kept[name] = value
        except msgspec.ValidationError:
            changed.append(name)
    return kept, changed


def obstacle(old: Machine[Any], new: Machine[Any], instance: Instance) -> str | None:
    """Why an instance cannot go on under a new definition, to follow "3 instances"."""
    state, version = instance.state, instance.version
    if state not in old.paths or old.paths[state][-1].final:
        return None
    if new.version < version:
        return f"waiting in {state} at version {version}, which is later than {new.version}"
    if destination(new, instance) is None:
        remedy = f'give it a version above {version}, and {state} = "..." under [migrate.{version}]'
        return f"waiting in {state}, which the new definition lacks; {remedy}"
    if new.version == version and (changed := _fitting_data(new, instance)[1]):
        remedy = "give it a higher version, and that value starts again"
        return f"waiting in {state} with {changed[0]} of another type; {remedy}"
    return None


def refit(machine: Machine[Any], turn: Turn[Any]) -> None:
    """Moves the instance as `migrate` says, and gives it the timers that its state now has."""
    instance = turn.subject.machines[machine.name]
    state = destination(machine, instance)
    started, pending = instance.started, stop_timers(machine, turn)
    if state is None:
        return  # it had finished, in a state that is gone
    if state != instance.state:
        move = {"source": instance.state, "target": state, "trigger": "migrate"}
        turn.add(Transition, machine=machine.name, **move)
    if machine.data:
        instance.data = _fitting_data(machine, instance)[0]
        machine.data_of(instance)
    instance.state, instance.version = state, machine.version
    with turn.within(machine):
        for timer in machine.timers_in(state):
            key, began = machine.name + timer.key, started.get(timer.name, instance.since)
            if timer.name in started and key not in pending:
                instance.started[timer.name] = began  # it has fired
            elif timer.duration is not None and not callable(timer.duration):
                turn.start_timer(timer, max(turn.now, began + (turn.seconds_of(timer) or 0)))
                instance.started[timer.name] = began
            elif key in pending:
                turn.start_timer(timer, pending[key])


def stop_timers(machine: Machine[Any], turn: Turn[Any]) -> dict[str, float]:
    """Ends all of a machine's timers, and returns when each was due."""
    timers, prefix = turn.subject.timers, f"{machine.name}:"
    turn.subject.machines[machine.name].started = {}
    return {key: timers.pop(key) for key in list(timers) if key.startswith(prefix)}
