"""The coach's choices that steer reading, as typed and as checked."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from handrail.fsm.errors import InputError, brief, nearest
from handrail.fsm.signals import Signal
from handrail.handlers.model.signals import SIGNAL_TYPES, CheckIn
from handrail.reading import options as general
from handrail.reading.cells import column_key, name_key, number, tidy
from handrail.reading.declared import spelled
from handrail.reading.options import ReadOptions as ReadOptions

SCORES = ("mood", "energy", "anxiety", "identity_score")
TABLE_FIELDS = (
    *(n for n in CheckIn.model_fields if n not in ("type", "activities")),
    "date",
    "time",
)


class Choices(general.Choices):
    formats = (*general.Choices.formats, "daylio", "loop")
    built_in = SIGNAL_TYPES
    times = ("at", "received_at", "until")
    keywords = frozenset(
        {"type", "exec_function", "odometer", "context", "triggered_by", "activity", "reward"}
        | {"capsule_type", "item_type", "protocol", "tone", "rest_days"}
    )
    quantities = ("minutes", "amount")
    numbers = frozenset({*SCORES, *quantities, "level", "coherence", "synchrony", "entropy"})
    verbatim_types = ("goal_set", "agent_step")  # spacing tells one action from another

    def __init__(self, options: ReadOptions, signals: Mapping[str, type[Signal]]) -> None:
        super().__init__(options, signals)
        # The fields that machines add to a check-in, which a table can hold too.
        self.added = {
            name: field
            for name, field in self.declared.get("check_in", {}).items()
            if name not in TABLE_FIELDS
        }
        self.table_fields = (*TABLE_FIELDS, *self.added)
        self.watch = tuple(dict.fromkeys(map(tidy, options.watch)))
        general.check_field(
            "--watch", SIGNAL_TYPES["settings"], "settings", watched_domains=self.watch
        )
        self.columns = _by_field("--column", options.columns, "mood=Q6", self.table_fields)
        numbers = [name for name, field in self.added.items() if field.kind == "number"]
        scales = _by_field("--scale", options.scales, "mood=5:1", (*SCORES, *numbers))
        self.scales = {field: _scale(field, ends) for field, ends in scales.items()}
        self.moods = dict(_mood_scores(options.moods))


def _by_field(
    flag: str, pairs: Sequence[str], example: str, fields: Collection[str]
) -> dict[str, str]:
    values: dict[str, str] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        key = column_key(name)
        field = spelled(name, fields) or ("at" if key == "timestamp" else key)
        if not equals:
            raise InputError(f"{flag}: {brief(pair)} has no '='; write it like {example}")
        if field not in fields:
            raise InputError(f"{flag}: unknown field {brief(name)}; {nearest(field, fields)}")
        if values.setdefault(field, tidy(value)) != tidy(value):
            raise InputError(f"{flag}: {field} is given twice")
    return values


def _scale(field: str, ends: str) -> tuple[float, float]:
    first, _, second = ends.partition(":")
    low, high = number(first), number(second)
    if low is None or high is None or low == high:
        raise InputError(
            f"--scale: {field} needs two different numbers, the one that scores 1 and then "
            f"the one that scores 10, such as {field}=1:5"
        )
    return low, high


def _mood_scores(pairs: Sequence[str]) -> Iterator[tuple[str, float]]:
    for pair in pairs:
        name, _, value = pair.rpartition("=")  # a mood's name may hold a '=' too
        score = number(value)
        if not name_key(name) or score is None or not 1 <= score <= 10:
            raise InputError(
                f"--mood: {brief(pair)} should be a name and a score from 1 to 10, such as tired=4"
            )
        yield name_key(name), score
