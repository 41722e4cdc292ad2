"""A file's `migrate_data.N`, as a function from one version's data to the next one's."""

from collections.abc import Mapping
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

    def __init__(
        self, part: schema.DataMigration, file: schema.File, scope: Scope, reader: Reader
    ) -> None:
        self._part, self._file, self._scope = part, file, scope
        self.names = {*part.set, *part.drop}
        self._compiled: dict[object, WrittenAction | None] = {}
        self._params = SimpleNamespace(**{k: values.native(v) for k, v in file.params.items()})
        for name in part.set:
            self._compile(name, None, reader)

    def _compile(
        self, name: str, old: Mapping[str, Any] | None, reader: Reader
    ) -> WrittenAction | None:
        """A name that the file lacks may be one that a later migration reads."""
        known = {
            key: each for key, each in self._scope.variables.items() if key in self._file.params
        }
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

    @property
    def _version(self) -> int:
        return next(int(n) for n, part in self._file.migrate_data.items() if part is self._part)

    def __call__(self, old: dict[str, Any]) -> dict[str, Any]:
        new = SimpleNamespace(**{k: v for k, v in old.items() if k not in self._part.drop})
        for name in self._part.set:
            try:
                self._set(name, old, new)
            except MachineError:  # decimals and times are stored as texts
                self._set(name, {key: values.unspelt(value) for key, value in old.items()}, new)
        return vars(new)

    def _set(self, name: str, old: Mapping[str, Any], new: SimpleNamespace) -> None:
        key = name, *zip(old, map(type, old.values()), strict=True)
        if key not in self._compiled:
            found = Mistakes()
            action = self._compile(name, old, Reader(found))
            found.refuse()
            self._compiled[key] = action
        if action := self._compiled[key]:
            action(SimpleNamespace(old=old, data=new, params=self._params, failure=self._failure))

    def _failure(self, cause: str) -> MachineFailedError:
        return MachineFailedError(self._part.at(), cause)


def _old(name: str) -> Read:
    return lambda turn: turn.old[name]
