"""A file's `migrate_data.N`, as a function from one version's data to the next one's."""

from collections.abc import Mapping
from functools import partial
from types import SimpleNamespace
from typing import Any

from handrail.fsm import schema, values
from handrail.fsm.errors import MachineError, MachineFailedError, Mistakes
from handrail.fsm.operations import Read
from handrail.fsm.scope import MISTAKEN, Scope, term_like
from handrail.fsm.tables import Reader, within
from handrail.fsm.written import Writing, WrittenAction


class WrittenMigration:
    """The file does not declare the old data, so its types are learnt from each instance."""

    def __init__(self, version: int, file: schema.File, scope: Scope, reader: Reader) -> None:
        self._version, self._file, self._scope = version, file, scope
        self._part = part = file.migrate_data[str(version)]
        self.names = {*part.set, *part.drop}
        self._compiled: dict[object, WrittenAction | None] = {}
        for name in part.set:
            self._compile(name, None, reader)

    def _compile(
        self, name: str, old: Mapping[str, Any] | None, reader: Reader
    ) -> WrittenAction | None:
        """A name that the file lacks may be one that a later migration reads."""
        known = {key: self._scope.variables[key] for key in self._file.params}
        terms = {key: term_like(_old(key), value) for key, value in (old or {}).items()}
        scope = Scope(known, {}, old=terms, old_unknown=old is None)
        writing, place = Writing(reader, {name: None}), self._part.at("set")
        writing.value(self._part.set[name], scope, within(place, name))
        is_last = not any(int(n) > self._version for n in self._file.migrate_data if n.isdecimal())
        if self._version + 1 == self._file.version and name not in self._file.data:
            reader.unknown(within(place, name), "data", name, self._file.data)
        datum = self._scope.variables.get(name, MISTAKEN) if is_last else MISTAKEN
        scope = scope._replace(variables=known | {name: datum})
        return writing.setting({name: self._part.set[name]}, scope, place)

    def __call__(self, old: dict[str, Any], params: object) -> dict[str, Any]:
        new = SimpleNamespace(**{k: v for k, v in old.items() if k not in self._part.drop})
        turn = partial(SimpleNamespace, data=new, params=params, failure=self._failure)
        for name in self._part.set:
            try:
                self._set(name, turn(old=old))
            except MachineError:  # decimals and times are stored as texts
                self._set(name, turn(old={k: values.unspelt(v) for k, v in old.items()}))
        return vars(new)

    def _set(self, name: str, turn: SimpleNamespace) -> None:
        key = name, *((datum, type(value)) for datum, value in turn.old.items())
        if key not in self._compiled:
            action = self._compile(name, turn.old, Reader(found := Mistakes()))
            found.refuse()
            self._compiled[key] = action
        if action := self._compiled[key]:
            action(turn)

    def _failure(self, cause: str) -> MachineFailedError:
        return MachineFailedError(self._part.at(), cause)


def _old(name: str) -> Read:
    return lambda turn: turn.old[name]
