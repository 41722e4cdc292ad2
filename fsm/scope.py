"""The names that an expression may use, and what is known of each before it runs."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from handrail.fsm import operations, values
from handrail.fsm.calendar import utc
from handrail.fsm.errors import is_near, nearest
from handrail.fsm.fields import in_utc
from handrail.fsm.operations import Read
from handrail.fsm.values import Kind, Type

RESERVED = ("state", "signal", "status", "min", "max", "abs", "true", "false")

_KIND_WORDS: dict[Kind | None, str] = {
    "number": "a number",
    "integer": "a whole number",
    "decimal": "a decimal",
    "time": "a time",
    "bool": "true or false",
    "label": "a label",
    "list": "a list",
}


class Term(NamedTuple):
    """An expression or a part of one: how to read it, and its type."""

    read: Read
    kind: Kind | None  # None after a mistake. It then suits every use, so no other one follows.
    labels: tuple[str, ...] | None = None  # all that a label, or a list's items, can be
    items: Kind | None = None  # of a list, where that is known
    fixed: bool = False  # `read` needs no turn
    constants: tuple[Any, ...] = ()  # those written in it

    @property
    def words(self) -> str:
        return f"a list of {self.items}s" if self.items else _KIND_WORDS.get(self.kind, "a value")

    @property
    def family(self) -> Kind | None:
        """Terms of one family can be compared."""
        return "number" if self.kind in ("integer", "decimal") else self.kind


MISTAKEN = Term(operations.constant(None), None)

# By signal. A field whose declaration is mistaken has None, as has a signal that is unknown.
SignalFields = Mapping[str, Mapping[str, Type | None] | None]


class Scope(NamedTuple):
    """What can be named in one place."""

    variables: Mapping[str, Term]  # data, params and `state`
    status: Mapping[str, Term]
    parents: Collection[str] = ()  # the states that `state` never is
    signal: Mapping[str, Term] | None = None  # None where there is no signal
    signal_unknown: bool = False  # so nobody can say which fields it has
    disputed: Collection[str] = ()  # fields to which the possible signals give different types
    machines: Mapping[str, Sequence[str]] | None = None  # their states, where those are known
    old: Mapping[str, Term] | None = None  # in a migration, the earlier version's data
    old_unknown: bool = False

    def hint_for(self, unknown: str) -> str:
        if self.old is not None:
            return "a migration reads params, and the old data as old.NAME"
        for owner, fields in (("signal", self.signal or {}), ("status", self.status)):
            if unknown in fields:
                return f"did you mean '{owner}.{unknown}'?"
        names = [*self.variables, "true", "false"]
        quoting = """if it is a label, put it in quotes of its own, as in "'label'\""""
        return nearest(unknown, names) if is_near(unknown, names) else quoting


def term_of_type(read: Read, found: Type | None) -> Term:
    if found is None:
        return MISTAKEN
    if found.kind == "time":  # a Python class may have let one through with no offset
        read = operations.applied(in_utc, read)
    of_labels = found.kind == "list" and found.labels is not None
    return Term(read, found.kind, found.labels, "label" if of_labels else None)


def term_like(read: Read, value: object) -> Term:
    """A term that has the type of `value`."""
    term = term_of_type(read, values.type_of_value(value))
    if term.kind and isinstance(value, list | tuple) and value:
        return term._replace(items="label" if isinstance(value[0], str) else "number")
    return term


def fixed_term(value: object) -> Term:
    """It has no kind unless `value` is one that a machine can keep."""
    listed = tuple(value) if isinstance(value, list | tuple) else (value,)
    kept = listed if isinstance(value, list) else value
    term = term_like(operations.constant(kept), value)
    if term.kind is None:
        return term
    labels = listed if "label" in (term.kind, term.items) else None
    return term._replace(labels=labels, fixed=True, constants=listed)


def machine_scope(
    data: Mapping[str, object],
    params: Mapping[str, object],
    innermost: Collection[str],
    parents: Collection[str],
    status: Mapping[str, Type],
) -> Scope:
    """What every expression of one machine sees. It has no signal."""
    variables = {"state": Term(attrgetter("state"), "label", tuple(innermost) or None)}
    for part, declared in (("data", data), ("params", params)):
        for name, value in declared.items():
            taken = name in variables or name in RESERVED
            variables[name] = MISTAKEN if taken else term_like(attrgetter(f"{part}.{name}"), value)
    # These came later than the reserved words, so a machine's own names hide them.
    variables.setdefault("subject", Term(attrgetter("subject.subject"), "label"))
    active = Term(_active, "list", (*innermost, *parents) or None, "label")
    variables.setdefault("states", active)
    variables.setdefault("now", Term(lambda turn: utc(turn.now), "time"))
    fields = {key: term_of_type(attrgetter(f"status.{key}"), each) for key, each in status.items()}
    return Scope(variables, fields, parents)


def _active(turn: Any) -> tuple[str, ...]:
    return tuple(turn.machine.active(turn.instance))


def merged_signals(declarations: Iterable[SignalFields]) -> SignalFields:
    """Where two disagree about a field, it is mistaken. `Program` is what says so."""
    signals: dict[str, dict[str, Type | None] | None] = {}
    for declared in declarations:
        for name, fields in declared.items():
            known = signals.setdefault(name, {})
            if known is None or fields is None:
                signals[name] = None
                continue
            for key, found in fields.items():
                optional = found and found._replace(optional=True)
                known[key] = optional if known.get(key, optional) == optional else None
    return signals


def with_signal(scope: Scope, fields: Mapping[str, Type | None] | None) -> Scope:
    """For an edge on one signal."""
    terms = {
        key: term_of_type(operations.signal_field(key), found)
        for key, found in (fields or {}).items()
    }
    return scope._replace(signal=terms, signal_unknown=fields is None)


def with_any_signal(scope: Scope, signals: SignalFields) -> Scope:
    """For what may run on any of these signals, or on none."""
    offers: dict[str, dict[str, Type | None]] = {}
    for name, fields in signals.items():
        for key, found in (fields or {}).items():
            offers.setdefault(key, {})[name] = found
    terms, disputed = {}, set()
    for key, offered in offers.items():
        read = operations.signal_field(key, only_of=frozenset(offered))
        each = [term_of_type(read, found) for found in offered.values()]
        if len({term.family for term in each} - {None}) > 1:
            disputed.add(key)
        terms[key] = _widest(each)
    return scope._replace(signal=terms, signal_unknown=None in signals.values(), disputed=disputed)


def _widest(terms: list[Term]) -> Term:
    if len({term.family for term in terms}) > 1:
        return MISTAKEN
    first = terms[0]
    kinds = {term.kind for term in terms}
    kind = first.kind if len(kinds) == 1 else "decimal" if "decimal" in kinds else first.family
    labels = tuple(dict.fromkeys(label for term in terms for label in term.labels or ()))
    if kind == "decimal":
        first = first._replace(read=operations.applied(values.exactly, first.read))
    return first._replace(kind=kind, labels=labels if all(t.labels for t in terms) else None)
