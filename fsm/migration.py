"""Fitting an instance to a new definition of its machine. No guard or action runs here."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import lru_cache
from typing import Any

import msgspec

from handrail.fsm import moving, passages, values
from handrail.fsm.effects import JobCancelled, Transition
from handrail.fsm.errors import InputError
from handrail.fsm.identity import Doubts
from handrail.fsm.machine import Machine
from handrail.fsm.outline import missing, shape_of, stand_in
from handrail.fsm.subject import Instance
from handrail.fsm.triggers import DELAY, Timer
from handrail.fsm.turn import Turn


def _moved(
    machine: Machine[Any], instance: Instance, by_state: Mapping[str, Any]
) -> dict[str, Any]:
    """The same values, under the names that their states now have."""
    moved = ((machine.successor_of(name, instance.version), v) for name, v in by_state.items())
    return {name: value for name, value in moved if name}


def _active(machine: Machine[Any], instance: Instance) -> list[str]:
    """Its states under this definition. A region that is new is in its initial state."""
    inner_first = dict.fromkeys(reversed([instance.state, *instance.regions]))
    return [*_entered(machine, *_moved(machine, instance, inner_first))]


@lru_cache(maxsize=256)  # most instances are in the same few states
def _entered(machine: Machine[Any], *names: str) -> tuple[str, ...]:
    targets: list[str] = []
    for name in names:
        if all(machine.can_coexist(name, other) for other in targets):
            targets.append(name)
    entered = passages.entry(machine, targets, (), {})[0] if targets else ()
    return tuple(state.name for state in entered if not state.history)


def _memory(machine: Machine[Any], instance: Instance) -> dict[str, tuple[str, ...]]:
    """A history state that is renamed or new takes over what another remembered of its parent."""
    memory = {}
    for name, (*above, state) in machine.paths.items() if instance.history else ():
        own = [instance.history[name]] if name in instance.history else []
        gone = [names for key, names in instance.history.items() if key not in machine.paths]
        for names in own + gone if state.history else ():
            paths = [machine.paths[n] for n in _moved(machine, instance, dict.fromkeys(names))]
            end = None if state.history == "deep" else len(above) + 1
            inside = [s.name for path in paths if above[-1] in path for s in path[len(above) : end]]
            if inside and name not in memory:
                memory[name] = tuple(dict.fromkeys(inside))
    return memory


def _data(
    machine: Machine[Any], instance: Instance, params: object
) -> tuple[dict[str, Any], list[str]]:
    """Its data under this definition, and the names of the values that would not be kept whole."""
    data = msgspec.to_builtins(instance.data or {})
    for version, migrate in sorted(machine.migrate_data.items()):
        if version >= instance.version:
            given = (data, params) if machine.definition else (data,)  # a file's may read params
            data = msgspec.to_builtins(dict(migrate(*given)))
    if _fits(machine.data, data):
        return data, []
    lost = [name for name, value in data.items() if not _fits(machine.data, {name: value})]
    return {name: value for name, value in data.items() if name not in lost}, lost


def _fits(data: type | None, given: Mapping[str, object]) -> bool:
    def holds(found: object, part: object) -> bool:
        if isinstance(part, dict) and (is_dataclass(found) or isinstance(found, msgspec.Struct)):
            return all(hasattr(found, k) and holds(getattr(found, k), v) for k, v in part.items())
        return True

    try:
        return data is not None and holds(msgspec.convert(given, data), given)
    except msgspec.ValidationError:
        return False


class Change:
    """From one definition to the next, which will have these `params`."""

    def __init__(self, old: Machine[Any], new: Machine[Any], params: object) -> None:
        # A Python machine's code is today's, so only its outline says what it was.
        old = stand_in(old.outline, {}) if old.outline else old
        self.old, self.new, self._doubts = old, new, Doubts(old, new)
        self._params, self._retyped = params, list(_retyped(old, new))
        # The timers of delayed signals that are still heard, but that nothing would raise.
        heard = {on.key for on in new.triggers} - {*_delays(new).values()}
        self._orphaned = {key: signal for key, signal in _delays(old).items() if signal in heard}

    def obstacle(self, instance: Instance, pending: Iterable[str]) -> str | None:
        """Why an instance would lose or repeat something, in words that follow "3 instances are".

        `pending` has the names of its subject's timers.
        """
        old, new, version = self.old, self.new, instance.version
        if old.has_finished(instance) and new.has_finished(instance):
            return None
        higher = f"give it a version above {version}, and " * (new.version <= version) or "write "
        active = _active(new, instance)
        for state, how in self._needed(instance):
            goal = new.successor_of(state, version)
            if goal is None:
                remedy = f'{higher}{state} = "..." under [migrate.{version}]'
                return f"{how} {state}, which the new definition lacks; {remedy}"
            if how == "waiting in" and goal not in active:
                remedy = f"{higher}under [migrate.{version}] where it goes"
                return f"{how} {state}, which cannot be active beside their other states; {remedy}"
        for state, work in _moved(new, instance, instance.worked).items():
            run = new.states[state].run
            if run and run.name != work and new.version == version:
                remedy = f"give it a version above {version} to have them run {run.name} as well"
                return f"in {state}, where they have started {work}; {remedy}"
        pending = {*pending, *(f"{new.name}:{name}" for name in instance.queued)}
        if new.version == version and (orphaned := sorted(pending & self._orphaned.keys())):
            remedy = f"keep a delayed raise of it, or to drop it, give it a version above {version}"
            return f"waiting for a delayed {self._orphaned[orphaned[0]]}; {remedy}"
        try:
            lost = [] if new.is_stand_in else _data(new, instance, self._params)[1] + self._retyped
        except Exception as error:  # a migration in Python can raise anything
            cause = error if isinstance(error, InputError) else f"it raised {type(error).__name__}"
            return f"holding data that migrate_data cannot take: {cause}"
        if lost:
            remedy = f"{higher}what becomes of it under [migrate_data.{version}], with set or drop"
            return f"holding {lost[0]}, which is gone or of another type; {remedy}"
        return self._doubt(instance, pending, active)

    def _needed(self, instance: Instance) -> list[tuple[str, str]]:
        old, needed = self.old, [(state, "waiting in") for state in self.old.states_of(instance)]
        is_resumed = any(state.history for state in self.new.states.values())
        for key, names in instance.history.items():
            if (
                is_resumed
                and key in old.paths
                and old.paths[key][-2].name not in old.active(instance)
            ):
                holders = {each.name for name in names for each in old.paths[name][:-1]}
                needed += [(name, "due to resume in") for name in names if name not in holders]
        return needed

    def _doubt(self, instance: Instance, pending: set[str], active: list[str]) -> str | None:
        new, paused = self.new, instance.paused
        fired = [name for name in instance.started if f"{new.name}:{name}" not in pending]
        fired += [name for name, (_, left) in paused.items() if left is None]
        resumable = [n for names in _memory(new, instance).values() for n in names if paused]
        coming = {timer.name for name in active for timer in new.states[name].timers}
        coming |= {t.name for name in resumable for t in new.timers_in(name) if t.resumes}
        if timer := self._doubts.about([*instance.started, *paused], fired, coming):
            when = timer.when.partition(" ({")[0]
            return (
                f"holding a timer of {timer.state} ({when}) that this edit leaves ambiguous; first "
                'give each of its timers a name, as in name = "fee", and change nothing else; then '
                "make the edit, keeping those names"
            )
        return None


def why_stale(change: Change, programs: Iterable[str]) -> str | None:
    """Why the new definition would undo a later one. `programs` are all that were ever stored."""
    old, new = change.old, change.new
    cure = f"use the latest one, or to go back on purpose, raise its version to {old.version + 1}"
    if new.version < old.version:
        cause = f"the database has version {old.version}, which is later than {new.version}"
        return f"{new.name}: {cause}; {cure}"
    [(key, shape)] = shape_of(new).items()
    stored = (each.get(key) for body in programs for each in json.loads(body).get("machines", ()))
    if new.version == old.version and json.dumps(shape) in map(json.dumps, stored):
        return f"{new.name}: this definition has been replaced by another; {cure}"
    return None


def _delays(machine: Machine[Any]) -> dict[str, str]:
    delays = (timer for timer in machine.root.timers if DELAY in timer.name)
    return {machine.name + timer.key: timer.name.rpartition(DELAY)[0] for timer in delays}


def _retyped(old: Machine[Any], new: Machine[Any]) -> Iterable[str]:
    """Stored values do not show these changes: a decimal is stored as a text, for instance."""
    before, after = ((each.definition or {}).get("data", {}) for each in (old, new))
    steps = (each for version, each in new.migrate_data.items() if version >= old.version)
    said = {name for step in steps for name in getattr(step, "names", ())}
    for name in before.keys() & after.keys() - said:
        was, now = values.type_of_value(before[name]), values.type_of_value(after[name])
        if (was and now and was != now and (was.kind, now.kind) != ("integer", "number")) or (
            was and was.kind == "list" and values.like(before[name], after[name]) is None
        ):
            yield name


def refit(machine: Machine[Any], turn: Turn[Any]) -> None:
    """Moves the instance as `migrate` says, and gives it the timers and work that it now has."""
    instance = turn.subject.machines[machine.name]
    if machine.has_finished(instance):
        return
    if machine.is_stand_in and any(old >= instance.version for old in machine.migrate_data):
        raise missing(machine.name)
    if not (active := _active(machine, instance)):
        return
    source, since = instance.state, instance.since
    known = _moved(machine, instance, (instance.above or {}) | {source: since} | instance.regions)
    # What takes the place of a state counts as entered when that was. A new region starts now.
    times = {name: _entered_at(machine, name, known, turn.now) for name in active}
    before = machine.states_of(instance)
    instance.regions, instance.history = {}, _memory(machine, instance)
    jobs, worked = instance.jobs, instance.worked
    if not machine.is_stand_in:
        kept = _data(machine, instance, turn.program.params[machine.name])[0]
        instance.data = msgspec.to_builtins(machine.data()) | kept if machine.data else None
        machine.data_of(instance)
    moving.place(machine, instance, active, times)
    instance.above = {n: at for n, at in times.items() if machine.states[n].children} or None
    if machine.states_of(instance) != before:
        move = {"source": source, "target": instance.state, "trigger": "migrate"}
        turn.add(Transition, machine=machine.name, **move)
    with turn.within(machine):
        instance.jobs, instance.worked = {}, {}
        for state, work in worked.items():
            successor = machine.successor_of(state, instance.version)
            _carry_work(turn, active, successor, work, jobs.get(state))
        instance.version = machine.version
        _refit_timers(turn, times)
        _refit_paused(machine, instance)
        for name in active:
            if (run := machine.states[name].run) and name not in instance.worked:
                moving.start_job(turn, name, run)


def _entered_at(machine: Machine[Any], name: str, known: Mapping[str, float], now: float) -> float:
    inner = [time for each, time in known.items() if machine.states[name] in machine.paths[each]]
    if inner or len(machine.paths[name]) == 1:
        return known.get(name, min(inner, default=now))
    parent = machine.paths[name][-2]
    return now if parent.parallel else _entered_at(machine, parent.name, known, now)


def _carry_work(
    turn: Turn[Any], active: list[str], state: str | None, work: str, job: str | None
) -> None:
    """Work that has been started is not started again, even if another active state now has it."""
    instance, states = turn.instance, turn.machine.states
    running = [n for n in active if (run := states[n].run) and run.name == work]
    free = [name for name in running if name not in instance.worked]
    if owner := state if state in free else next(iter(free), None):
        instance.worked[owner] = work
        instance.jobs |= {owner: job} if job else {}
    elif job:
        turn.add(JobCancelled, job=job)


def _refit_timers(turn: Turn[Any], entered: Mapping[str, float]) -> None:
    machine, instance = turn.machine, turn.instance
    started, pending = instance.started, stop_timers(machine, turn)
    instance.started = {}
    # Delayed raises are numbered by their place in the file, so they are known by their signal.
    for timer in (each for each in machine.root.timers if DELAY in each.name):
        stem = timer.name.rpartition(DELAY)[0] + DELAY
        names = [name for name in pending if name.startswith(stem)]
        turn.queue_timer(timer, [due for name in names for due in pending.pop(name)])
    for state in (machine.root, *(machine.states[name] for name in entered)):
        for timer in (each for each in state.timers if DELAY not in each.name):
            if state is machine.root and timer.name not in started:
                continue  # only an action starts it
            alike = (t.name for t in state.timers if t.wait and t.resumes == timer.resumes)
            entry = next((started[n] for n in alike if n in started), entered.get(state.name))
            # Nothing says when the latest signal was, so a new silence counts from now.
            began = started.get(timer.name, entry if entry and not timer.silence else turn.now)
            due = min(pending.get(timer.name, ()), default=None)
            if timer.name not in started or (due is not None and timer.is_fixed):
                _start_late(turn, timer, began)
            elif due is not None:
                turn.start_timer(timer, due)
            if timer.name in started or timer.name in instance.started:
                instance.started[timer.name] = began


def _refit_paused(machine: Machine[Any], instance: Instance) -> None:
    """A new timer that resumes has run for as long as the others of its state."""
    before, instance.paused = instance.paused, {}
    for state in machine.states.values() if before else ():
        timers = [timer for timer in state.timers if timer.resumes]
        spent = [before[timer.name][0] for timer in timers if timer.name in before]
        for timer in timers:
            if timer.name in before or (spent and timer.is_fixed):
                instance.paused[timer.name] = before.get(timer.name, (max(spent), 0))


def _start_late(turn: Turn[Any], timer: Timer, began: float) -> None:
    if timer.at:
        turn.start_timer(timer)
    elif (seconds := turn.seconds_of(timer)) is not None:
        turn.start_timer(timer, max(turn.now, began + seconds))


def stop_timers(machine: Machine[Any], turn: Turn[Any]) -> dict[str, tuple[float, ...]]:
    """Takes out a machine's pending timers, and gives the times at which each is due."""
    timers, instance = turn.subject.timers, turn.subject.machines[machine.name]
    pending, instance.queued = instance.queued, {}
    for key in [key for key in timers if key.startswith(f"{machine.name}:")]:
        name = key.partition(":")[2]
        pending[name] = (timers.pop(key), *pending.get(name, ()))
    return pending
