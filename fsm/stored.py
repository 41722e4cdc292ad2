"""The machines that a database keeps were checked when they came, and are built when needed."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from threading import RLock
from typing import Any, SupportsIndex, TypeVar

from handrail.fsm import values
from handrail.fsm.errors import MachineError, Mistakes, StoreError
from handrail.fsm.files import Definition
from handrail.fsm.machine import Machine
from handrail.fsm.parts import several
from handrail.fsm.tables import Layout
from handrail.fsm.triggers import Occasion

X = TypeVar("X")

_BUILDING = RLock()  # a store's reader and its writer may need one at once


class OnDemand(dict[str, X]):
    """Works each value out when `[]` first asks for it, so that no machine is built in vain."""

    def __init__(self, work_out: Callable[[str], X]) -> None:
        self._work_out = work_out

    def __missing__(self, key: str) -> X:
        return self.setdefault(key, self._work_out(key))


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
        layout = Layout(table)
        states, self.state_labels = layout.states, tuple(layout.resting)
        self.endings = self._endings((("", work) for work in layout.works), found)
        self.restricts = any("coach" in state for state in states)
        timed = (each for state in states if "after" in state for each in several(state["after"]))
        self.minds_silence = any("silence" in each for each in timed)
        # Only its compiled expressions can say which machines an `always` edge watches.
        if not (any("always" in state for state in states) and "machines" in json.dumps(table)):
            keys = (occasions[n].key if n in occasions else n for n in layout.awaited)
            self.heard = frozenset((*keys, *self.signals, *self.endings))

    @property
    def nesting(self) -> Mapping[str, Sequence[str]]:
        layout = Layout(self.definition or {})
        found = zip(layout.paths, layout.states, strict=True)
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
