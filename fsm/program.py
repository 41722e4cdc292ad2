"""Every machine, signal, message and protocol in use, checked against one another."""

import re
from collections.abc import Collection, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

from handrail.fsm import values
from handrail.fsm.actions import Action
from handrail.fsm.effects import Event
from handrail.fsm.errors import InputError, Mistakes, SignalError, brief, nearest
from handrail.fsm.machine import Machine
from handrail.fsm.signals import Signal, parse, replayable
from handrail.fsm.triggers import DURATION_RULE, Entered, Heard, Occasion, seconds_in
from handrail.fsm.values import Type


class Host(NamedTuple):
    """What the program that will run the machines offers them."""

    signals: Mapping[str, type[Signal]]  # all that no machine declares
    occasions: Mapping[str, Occasion]
    status: Mapping[str, Type]


class Params(SimpleNamespace):
    """Every subject shares them, and a change would be lost at a restart."""

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError(f"the param {name!r} cannot be changed; keep it in the data")


class Program:
    """Machines hear of a trigger in the order in which they are given.

    Args:
        signals, messages, protocols: Those that exist before any machine adds its own.
        params: By machine, what its guards see in place of the params that it declares.
        mistakes: What was found wrong so far. Everything is raised together.
    """

    own: Mapping[str, Machine[Any]] = {}  # the users' machines

    def __init__(
        self,
        machines: Sequence[Machine[Any]],
        *,
        signals: Mapping[str, type[Signal]] | None = None,
        messages: Collection[str] = (),
        protocols: Collection[str] = (),
        params: Mapping[str, object] | None = None,
        mistakes: Mistakes | None = None,
    ) -> None:
        found = mistakes or Mistakes()
        self.machines: dict[str, Machine[Any]] = {}
        shared = set()
        for machine in machines:
            if self.machines.setdefault(machine.name, machine) is not machine:
                shared.add(machine.name)
                found.add(machine.place("name"), "another machine has this name")
        declared = {name: Params(**each.params) for name, each in self.machines.items()}
        self.params: dict[str, Any] = {**declared, **(params or {})}
        self.messages = _gathered(messages, machines, "messages", found)
        self.protocols = _gathered(protocols, machines, "protocols", found)
        self.signals = _signal_types(signals or {}, machines, found)
        for machine in (each for each in machines if not each.is_checked):
            _check_sharing(machine, machines, signals or {}, found)
            if machine.name in shared:
                continue  # it would be checked against the other's params
            self._check_triggers(machine, found)
            self._check_actions(machine, found)
            self._check_words(machine, found)
        found.refuse()
        # By a trigger's key: the machines that have an edge on it, or that declare it.
        self.listeners: dict[str, list[Machine[Any]]] = {}
        for machine in machines:
            for key in machine.heard:
                self.listeners.setdefault(key, []).append(machine)

    def machine(self, name: str) -> Machine[Any]:
        if name not in self.machines:
            hint = nearest(name, self.machines)
            raise InputError(f"there is no machine named {brief(name)}; {hint}")
        return self.machines[name]

    def parse(self, raw: object) -> Signal:
        """A typed signal from a JSON object, or a `SignalError` that names the field at fault."""
        try:
            return parse(raw, self.signals)
        except SignalError:
            if (signal := self._parse_as_scxml(raw)) is None:
                raise
            return signal

    def _parse_as_scxml(self, raw: object) -> Signal | None:
        """There, "a.b" is also the event "a"."""
        name = raw.get("type") if isinstance(raw, Mapping) else None
        charts = (each for each in self.machines.values() if each.scxml)
        events = (event for chart in charts for event in chart.signals)
        matching = [event for event in events if f"{name}.".startswith(f"{event}.")]
        if not isinstance(raw, Mapping) or not matching:
            return None
        return parse({**raw, "type": max(matching, key=len)}, self.signals)

    def _check_triggers(self, machine: Machine[Any], found: Mistakes) -> None:
        heard = {*self.triggers_named(), *machine.raised()}
        for name, place in machine.watched.items():
            if name not in self.machines:
                found.unknown(place, "machine", name, self.machines)
        for key in machine.endings:
            work, _, ending = key.partition(".")
            if work in self.machines and ending in self.machines[work].paths:
                found.add(machine.name, f"{key} is also a machine's state; rename the work")
        for edge in machine.edges:
            place = machine.place_of(edge)
            for on in edge.on:
                if isinstance(on, Heard) and on.name not in heard:
                    found.unknown(place, "signal", on.name, sorted(self.triggers_named()))
                    heard.add(on.name)  # once is enough
                elif isinstance(on, Entered) and on.machine not in self.machines:
                    works = (key.partition(".")[0] for key in machine.endings)
                    if on.machine in (known := {*self.machines, *works}):
                        found.unknown(place, "ending of work", on.state, ("done", "failed"))
                    else:
                        found.unknown(place, "machine", on.machine, sorted(known))
                elif isinstance(on, Entered) and on.state not in self.machines[on.machine].paths:
                    found.unknown(place, "state", on.state, self.machines[on.machine].paths)
        params = vars(self.params[machine.name])
        for name, state in machine.states.items():
            place = f"{machine.place_of(name)}.after"
            for timer in state.timers:
                duration = params.get(timer.param) if timer.param else timer.duration
                if timer.param and timer.param not in params:
                    found.unknown(place, "param", timer.param, params)
                elif duration is not None and not callable(duration) and not seconds_in(duration):
                    found.add(place, f"{brief(duration)} is not a duration {DURATION_RULE}")

    def _check_words(self, machine: Machine[Any], found: Mistakes) -> None:
        worded = [(machine.place_of(e), e.guard.words) for e in machine.edges if e.guard]
        worded += [(machine.place("promises"), promise.words) for promise in machine.promises]
        for name, state in () if machine.is_stand_in else machine.states.items():
            worded += [(machine.place_of(name), each.label) for each in state.timers if each.label]
        for place, words in worded:
            try:
                words.format(p=self.params[machine.name])
            except (AttributeError, LookupError, ValueError) as error:
                found.add(place, f"its words name no param: {error}")

    def triggers_named(self) -> Collection[str]:
        """The signals, and whatever else the program lets a file write after `on.`."""
        return self.signals

    def _check_actions(self, machine: Machine[Any], found: Mistakes) -> None:
        for where, action in machine.actions():
            if not isinstance(action, Action):
                continue
            place = action.place or where
            if action.kind == "say" and action.target not in self.messages:
                found.unknown(place, "message", action.target, machine.messages or self.messages)
            elif action.kind == "activate" and action.target not in self.protocols:
                found.unknown(place, "protocol", action.target, self.protocols)
            elif action.kind == "emit":
                # The name of an event of SCXML may hold dots and hyphens.
                name = re.sub(r"[.-]", "_", action.target) if machine.scxml else action.target
                self.check_event(name, action.fields, place, found)
            elif action.kind == "send":
                self._check_send(action, place, found)
            elif action.kind == "raise" and not machine.scxml and not machine.is_stand_in:
                heard = [on.key for on in machine.triggers if isinstance(on, Heard)]
                if action.target not in heard:
                    found.unknown(place, "edge's signal", action.target, heard)

    def _check_send(self, action: Action[Any], place: str, found: Mistakes) -> None:
        if action.target not in self.signals:
            found.unknown(place, "signal", action.target, self.signals)
            return
        fields = self.signals[action.target].model_fields
        known = [name for name in fields if name not in Signal.model_fields]
        for name in (name for name in action.fields if name not in known):
            found.unknown(place, "signal field", name, known)
        for name in (n for n in known if fields[n].is_required() and n not in action.fields):
            found.add(place, f"{action.target} needs the field {name!r}")

    def check_event(self, name: str, fields: Collection[str], place: str, found: Mistakes) -> None:
        values.check_name(name, place, found)
        for field in fields:
            if values.check_name(field, place, found) and (
                field in Event.model_fields or hasattr(Event, field)
            ):
                found.add(place, f"every event has a use for {field!r}; choose another name")


def _check_sharing(
    machine: Machine[Any], machines: Sequence[Machine[Any]], given: Collection[str], found: Mistakes
) -> None:
    """Otherwise a signal for an order would also start a subscription for it."""
    if machine.subjects is not None or machine.lineage.is_format_2:
        return
    for other in (each for each in machines if each.name != machine.name):
        if shared := [n for n in machine.signals if n in other.signals and n not in given]:
            cure = f'say whom it is for, as in subjects = "{machine.name}-*", or "*" for everyone'
            found.add(machine.place("subjects"), f"{other.name} also declares {shared[0]}; {cure}")
            return


def _gathered(
    given: Collection[str], machines: Sequence[Machine[Any]], part: str, found: Mistakes
) -> frozenset[str]:
    names = set(given)
    for machine in machines:
        for name in getattr(machine, part):
            if name in names:
                found.add(machine.name, f"one of the {part} is already named {brief(name)}")
            names.add(name)
    return frozenset(names)


def _signal_types(
    given: Mapping[str, type[Signal]], machines: Sequence[Machine[Any]], found: Mistakes
) -> dict[str, type[Signal]]:
    """Machines may share a signal, or add optional fields to a given one, if they agree."""
    bases, declared = dict(given), dict[str, dict[str, Type]]()
    for machine in machines:
        for name, fields in (machine.signals | machine.endings).items():
            if name in machine.signal_classes and name in given:
                found.add(machine.place("signals", name), "add fields to it with a mapping")
            elif name in machine.signal_classes:
                bases.setdefault(name, replayable(machine.signal_classes[name]))
            known = declared.setdefault(name, {})
            for key, field in fields.items():
                place, earlier = machine.place("signals", name, key), known.get(key, field)
                if name in given and (key in given[name].model_fields or hasattr(given[name], key)):
                    found.add(place, f"{name} has this field already")
                elif (earlier.kind, earlier.labels) != (field.kind, field.labels):
                    found.add(place, "another machine gives this field a different type")
                else:
                    optional = name in given or (field.optional and earlier.optional)
                    known[key] = field._replace(optional=optional)
    models = {
        name: values.signal_model(name, bases.get(name, Signal), *fields.items())
        for name, fields in declared.items()
    }
    for name in models.keys() - given.keys():
        models[name].from_person = False  # so a machine's own signal never begins coaching
    return dict(given) | models
