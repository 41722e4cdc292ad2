"""The shape of a machine's file. The descriptions are what an editor shows."""

from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    SkipValidation,
    StrictBool,
    StrictInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema
from pydantic_core import core_schema

from handrail.fsm.fields import cause_of
from handrail.fsm.tables import Placed, Reader, within

X = TypeVar("X")


def _one_or_list(source: Any, handler: Any) -> core_schema.CoreSchema:
    listed = handler(source)
    return core_schema.no_info_before_validator_function(
        lambda value: value if isinstance(value, list) else [value],
        listed,
        json_schema_input_schema=core_schema.union_schema([listed["items_schema"], listed]),
    )


def _text(what: str) -> BeforeValidator:
    def checked(value: object) -> object:
        if not isinstance(value, str) or not value.strip():
            raise ValueError(f"must be {what} in quotes, and not empty")
        return value

    return BeforeValidator(checked)


def _about(description: str, **more: Any) -> Any:
    return Field(description=description, **more)


Several = Annotated[list[X], GetPydanticSchema(_one_or_list)]
Name = Annotated[str, _text("a name")]
StateName = Annotated[str, _text("a state's name")]
Condition = Annotated[str, _text("a condition")]
Duration = Annotated[str, _text('a duration, such as "10m",')]
Formula = Annotated[str, _text("an expression")]
Formulas = dict[str, Any]  # a text is an expression, and any other value stands for itself
# `values.py` checks these two, as it does for a machine written in Python.
Value = SkipValidation[
    float | bool | str | list[float] | list[str] | dict[Literal["decimal", "time"], str]
]
FieldType = SkipValidation[
    Literal["number", "integer", "decimal", "time", "bool", "label"]
    | Literal["number?", "integer?", "decimal?", "time?", "bool?", "label?"]
    | list[str]
]
_WORDS = {
    "bool_type": "must be true or false",
    "int_type": "must be a whole number",
    "dict_type": "must be a table",
    "model_type": "must be a table",
    "too_short": "needs at least one edge",
}


class Part(BaseModel):
    """What is mistaken in a part is noted and left out, so that the rest can still be checked."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    _place: str

    @model_validator(mode="wrap")
    @classmethod
    def _read(cls, raw: Any, handler: Any, info: ValidationInfo) -> Self:
        try:
            part: Self = handler(raw)
        except ValidationError as invalid:
            if not isinstance(raw, Placed) or not isinstance(info.context, list):
                raise
            faults = [(*_holder(raw, error["loc"]), error) for error in invalid.errors()]
            for table, key, _, _ in faults:
                table.pop(key, None)
            info.context.extend((cls, *fault) for fault in faults)
            part = handler(raw)
        part._place = raw.place
        return part

    def at(self, key: str = "") -> str:
        return within(self._place, key) if key else self._place


def _holder(table: Any, location: tuple[Any, ...]) -> tuple[Placed, str, Any]:
    """The innermost table on the way to a fault, its key, and what that held."""
    key, *rest = location
    if rest and isinstance(table.get(key), Placed) and rest[0] in table[key]:
        return _holder(table[key], tuple(rest))
    return table, key, table.get(key)


class Action(Part):
    emit: Name | None = _about("Gives an event of this name.", default=None)
    send: Name | None = _about("Sends this signal to the subject `to`.", default=None)
    raise_: Name | None = _about("A signal to itself.", default=None, alias="raise")
    snapshot: Name | None = _about("Records the state and the data.", default=None)
    activate: Name | None = _about("Starts one of the coach's ramps.", default=None)
    say: Name | None = _about("Sends one of the machine's messages.", default=None)
    set: Formulas = _about("New values for data.", default={})
    to: Formula | None = _about("For `send`: an expression that names a subject.", default=None)
    with_: Formulas = _about("The fields of `emit` or `send`.", default={}, alias="with")
    delay: Duration | None = _about("For `raise`: how long from now.", default=None)


class Edge(Part):
    if_: Condition | None = _about("It is taken only if this holds.", default=None, alias="if")
    to: Several[StateName] = _about("The next state, or one for each region.", default=[])
    set: Formulas = _about("New values for data.", default={})
    do: Several[Action] = []
    reenter: StrictBool = _about("Leaves the state that it is written on.", default=False)


class Timed(Edge):
    name: Name | None = _about("Keeps it the same timer through any edit.", default=None)
    wait: Duration | None = _about("A duration, or an expression in seconds.", default=None)
    silence: Duration | None = _about("Like `wait`, from the latest signal.", default=None)
    at_: Formula | None = _about("An expression that gives a time.", default=None, alias="at")
    resumes: StrictBool = _about("Keeps its time left through a history state.", default=False)


class Run(Part):
    work: Name | None = _about("The name under which a function is registered.", default=None)
    with_: Formulas = _about("The job's arguments.", default={}, alias="with")
    returns: dict[str, FieldType] = _about("The fields of the signal WORK.done.", default={})
    retries: StrictInt = _about("Attempts after the first.", default=0)
    backoff: Duration = _about("The first pause between attempts. It doubles.", default="10s")
    timeout: Duration | None = _about("How long one attempt may take.", default=None)


class Holder(Part):
    initial: Several[StateName] = _about("The state that is entered first.", default=[])
    states: dict[str, "State"] = {}
    on: dict[str, Annotated[Several[Edge], Field(min_length=1)]] = _about(
        "Edges, by the signal that takes them.", default={}
    )


class State(Holder):
    after: Several[Timed] = _about("Edges that time takes.", default=[])
    always: Several[Edge] = _about("Edges with no trigger.", default=[])
    done: Several[Edge] = _about("Edges for when its child, or each region, is final.", default=[])
    enter: Several[Action] = []
    exit: Several[Action] = []
    run: Run | None = _about("Work that runs while it is active.", default=None)
    final: StrictBool = _about("It has no edges, and makes its parent done.", default=False)
    parallel: StrictBool = _about("All its children are active at once.", default=False)
    history: Literal["shallow", "deep"] | None = _about(
        "Moving here resumes what was last active in its parent.", default=None
    )
    to: Several[StateName] = _about("For `history`: where to go the first time.", default=[])
    coach: dict[str, Any] | None = _about("What the coach does while it is active.", default=None)


class Promises(Part):
    never: Several[Condition] = _about("What must be false after every step.", default=[])


class DataMigration(Part):
    set: Formulas = _about("New values, which may read `old.NAME`.", default={})
    drop: Several[Name] = _about("Data that is given up.", default=[])


class File(Holder):
    """A Handrail machine."""

    model_config = ConfigDict(json_schema_extra={"required": ["name", "initial", "states"]})

    name: SkipValidation[str] = ""
    version: SkipValidation[int] = _about("Raise it to migrate, or to go back.", default=1)
    subjects: Several[Name] | None = _about('Whom it starts for, such as "order-*".', default=None)
    params: dict[str, Value] = _about("Constants.", default={})
    data: dict[str, Value] = _about("Each instance's own values, as they start.", default={})
    signals: dict[str, dict[str, FieldType]] = _about("New signals and their fields.", default={})
    promises: Promises | None = None
    migrate: dict[str, dict[str, StateName]] = _about(
        "By older version, what its states have become.", default={}
    )
    migrate_data: dict[str, DataMigration] = _about("Likewise its data.", default={})
    messages: dict[str, Any] = _about("What it may `say` through the coach.", default={})
    ramps: dict[str, Any] = _about("What it may `activate` in the coach.", default={})
    outranks: Annotated[str, _text("a machine's name")] | None = None
    scxml: SkipJsonSchema[StrictBool] = False


class _ForToml(GenerateJsonSchema):
    """TOML has no null, and a title that repeats its key tells nothing."""

    def nullable_schema(self, schema: Any) -> Any:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Any:
        found = super().default_schema(schema)
        return {key: part for key, part in found.items() if key != "default" or part}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    return {"$schema": _ForToml.schema_dialect} | File.model_json_schema(schema_generator=_ForToml)


def read(table: Placed, reader: Reader) -> File:
    for key in ("name", "initial", "states"):
        if key not in table:
            reader.reject(within(table.place, key), "is required")
    faults: list[Any] = []
    file = File.model_validate(table, context=faults)
    for model, holder, key, value, error in faults:
        place = within(holder.place, key)
        if error["type"] != "extra_forbidden":
            reader.add(place, _WORDS.get(error["type"]) or cause_of(error))
        elif model is Edge and isinstance(value, dict) and value.keys() & {"to", "if", "do", "set"}:
            # TOML reads `on.charge.done = {...}` as one edge that has the key `done`.
            name = f"{holder.place.rpartition('.')[2]}.{key}"
            cause = "to wait for another machine or for work, use quotes"
            reader.reject(holder.place, f'{cause}: on."{name}"')
        else:
            keys = [field.alias or name for name, field in model.model_fields.items()]
            reader.unknown(place, "key", key, [each for each in keys if each != "scxml"])
        reader.refused.add(place)
        reader.damaged.add(holder.place)
    return file
