"""Stands in for a transaction that has yet to begin, for work that may need only memory."""

from collections.abc import Collection
from typing import Any

from handrail.fsm.errors import StoreError
from handrail.persistence.schema import Schema
from handrail.persistence.store import Row, Transaction


class TooEarlyError(StoreError):
    """The work needed the store after all, or the store has changed. Nothing of it was stored."""


class EarlyTransaction:
    """It assumes that the store's `write_mark` will be `mark`, and that `finds` will not."""

    writable = True

    def __init__(self, schema: Schema, mark: object) -> None:
        self.schema, self._mark = schema, mark
        self._real: Transaction | None = None
        self._was_asked = False  # work may swallow the refusal
        self._taken_for_empty: list[tuple[str, Row]] = []

    def write_mark(self) -> object:
        return self._real.write_mark() if self._real else self._mark

    def lock_subjects(self, subjects: Collection[str]) -> None:
        """The mark will show whether anybody else has changed them."""

    def finds(self, sql: str, parameters: Row) -> bool:
        if self._real:
            return self._real.finds(sql, parameters)
        self._taken_for_empty.append((sql, parameters))
        return False

    def become(self, real: Transaction) -> None:
        if self._was_asked or real.write_mark() != self._mark:
            raise TooEarlyError
        if any(real.finds(*query) for query in self._taken_for_empty):
            raise TooEarlyError
        self._real = real

    def __getattr__(self, name: str) -> Any:
        if self._real is None:
            self._was_asked = True
            raise TooEarlyError
        return getattr(self._real, name)
