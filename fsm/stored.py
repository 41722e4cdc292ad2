"""The machines that a database keeps were checked when they came, and are built when needed."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from threading import RLock
from typing import Any, SupportsIndex, TypeVar

from handrail.fsm import values
from handrail.fsm.errors import MachineError, Mistakes, StoreError
from handrail.fsm.files import Definition
from handrail.fsm.machine import Machine
from handrail.fsm.parts import Work, several
from handrail.fsm.triggers import Occasion

X = TypeVar("X")

_BUILDING = RLock()  # a store's reader and its writer may need one at once


class OnDemand(dict[str, X]):
    """Works each value out when `[]` first asks for it, so that no machine is built in vain."""

    def __init__(self, work_out: Callable[[str], X]) -> None:
        self._work_out = work_out

    def __missing__(self, key: str) -> X:
        return self.setdefault(key, self._work_out(key))


def _states_in(holder: Mapping[str, Any], *above: str) -> Iterator[tuple[list[str], Any]]:
    for name, state in holder.get("states", {}).items():
        yield (path := [*above, name]), state
        if "states" in state:
            yield from _states_in(state, *path)


class StoredMachine(Machine[Any]):
    """It has what a program asks of every machine. Asked for more, it becomes a whole `Machine`."""

    def __init__(
        self,
        definition: Definition,
        occasions: Mapping[str, Occasion],
        load: Callable[[list[Definition], Mistakes], list[Machine[Any]]],
    ) -> None:
        table, found = definition.table, Mistakes()
        self._load = partial(load, [definition])
        self.definition, self.lineage = table, definition.lineage
        self.is_checked, self.is_stand_in = True, False
        self.name, self.version = table["name"], table.get("version", 1)
        self.scxml, self.outranks = table.get("scxml", False), table.get("outranks")
        self.messages, self.protocols = table.get("messages", {}), table.get("ramps", {})
        self.params = values.check_values(table.get("params", {}), "", found)
        self.signal_classes = {}
        self.signals = values.signal_fields(table.get("signals", {}), "", found, values.check_id)
        states = {path[-1]: state for path, state in _states_in(table)}
        self.state_labels = tuple(
            name
            for name, state in states.items()
            if state.get("parallel") or not (state.get("states") or state.get("history"))
        )
        runs = (state["run"] for state in states.values() if "run" in state)
        works = (("", Work(run["work"], returns=run.get("returns", {}))) for run in runs)
        self.endings = self._endings(works, found)
        self.restricts = any("coach" in state for state in states.values())
        timed = (each for state in states.values() for each in several(state.get("after")))
        self.minds_silence = any("silence" in each for each in timed)
        # Only its compiled expressions can say which machines an `always` edge watches.
        if not (any("always" in s for s in states.values()) and "machines" in json.dumps(table)):
            names = {name for each in (table, *states.values()) for name in each.get("on", ())}
            keys = (occasions[name].key if name in occasions else name for name in names)
            self.heard = frozenset((*keys, *self.signals, *self.endings))

    @property
    def nesting(self) -> Mapping[str, Sequence[str]]:
        found = _states_in(self.definition or {})
        return {path[-1]: path for path, state in found if not state.get("history")}

    def __getattr__(self, name: str) -> Any:
        _build(self)
        return getattr(self, name)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        _build(self)
        return self.__reduce_ex__(protocol)


def _build(machine: StoredMachine) -> None:
    with _BUILDING:
        if type(machine) is not StoredMachine:
            return
        try:
            (whole,) = machine._load(found := Mistakes())
            found.refuse()
        except MachineError:
            raise StoreError(f"the database is damaged: {machine.name} is unreadable") from None
        vars(machine).update(vars(whole), is_checked=True, _load=None)
        machine.__class__ = Machine  # type: ignore[assignment]
