"""What can be expected: each field, its kind, and the names that it can hold.

It is all read from the models, machines and tables that run. A misspelt name is refused against
it, because `expect no …` would otherwise hold for ever.
"""

from collections.abc import Collection, Mapping
from datetime import datetime
from enum import Enum
from functools import reduce
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from handrail.checks.scenarios import own_shapes
from handrail.checks.scenarios.conditions import Shape
from handrail.fsm.actions import words_of
from handrail.fsm.effects import Event
from handrail.fsm.machine import Machine
from handrail.handlers.model.crisis import IdentityCrisisEvent
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import Activity, CheckIn
from handrail.handlers.today import HabitToday
from handrail.handlers.vocabulary import (
    EVENTS,
    FAILURE_MODES,
    MODES,
    URGENCY,
    CapsuleType,
    IdentityStatus,
    ItemType,
)
from handrail.persistence.schema import RECORDS, USER_STATE, Kind


def _view(table: str, *without: str, **added: Kind) -> dict[str, Kind]:
    kept = {name: kind for name, kind in RECORDS[table].columns.items() if name not in without}
    return kept | added


_ROW: dict[str, Kind] = {"id": "id", "subject": "text"}
_SCORES = ("mood", "energy", "anxiety", "identity_score")
_CHOICES = ("exec_function", "odometer", "context", "triggered_by")
_PLAIN_TABLES = (
    *("snapshots", "failure_mode_events", "activity_classification", "weekend_plans"),
    *("recovery_protocols", "days", "monthly_analyses", "flags"),
)
COLUMNS: dict[str, Mapping[str, Kind]] = {
    "user_state": _ROW | USER_STATE,
    **{table: RECORDS[table].columns for table in _PLAIN_TABLES},
    "time_capsules": _view("capsules", "text_id", content="text", effectiveness_ratings="json"),
    "crisis_kit": _view("kit_items", "text_id", "label", content_preview="text"),
    "sessions": _view("aftermaths", "kind", "mood_before"),
    "mood_checkins": {
        **_ROW,
        "at": "time",
        **dict.fromkeys(_SCORES, "real"),
        **dict.fromkeys(_CHOICES, "text"),
    },
}

_TEXT, _NUMBER, _FLAG, _TIME = Shape("text"), Shape("number"), Shape("flag"), Shape("time")
_OF_TYPE: dict[object, Shape] = {int: _NUMBER, float: _NUMBER, bool: _FLAG, datetime: _TIME}
_OF_KIND = {"int": _NUMBER, "real": _NUMBER, "bool": _FLAG, "time": _TIME, "json": Shape("json")}
_EVENT_FIGURES = (
    *("episodes", "episodes_before", "mean_days", "mean_days_before"),
    *("baseline", "average", "limit", "count"),
)


def _shape_of(annotation: Any) -> Shape:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return Shape("text", names=arguments)
    if origin is list:
        return _shape_of(arguments[0])._replace(many=True)
    if arguments:  # optional
        return _shape_of(arguments[0])
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return Shape("text", names=[member.value for member in annotation])
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return Shape("record", fields=_fields_of(annotation))
    return _OF_TYPE.get(annotation, _TEXT)


def _fields_of(model: type[BaseModel]) -> dict[str, Shape]:
    shown = {name: field for name, field in model.model_fields.items() if not field.exclude}
    return {name: _shape_of(field.annotation) for name, field in shown.items()}


def _names_by_field(program: CoachProgram, tasks: Collection[str]) -> dict[str, Collection[str]]:
    machines = [machine for machine in program.machines.values() if not machine.silent]
    edges = [edge for machine in machines for edge in machine.edges]
    callbacks = {words_of(action) for edge in edges for action in edge.do}
    with_episodes = [name for name in program.own if any(program.tables[name].values())]
    endings = [state for name in with_episodes for state in program.own[name].leaves]
    groups: dict[str, Collection[str]] = {
        "mode handler_mode handler_mode_at_detection": MODES,
        "identity_status": [status.value for status in IdentityStatus],
        "failure_mode open_failure_modes current_failure_mode": [*FAILURE_MODES, *with_episodes],
        "protocol protocol_type": [*sorted(program.protocols), "post_crisis"],
        "machine": [*(machine.name for machine in machines), *program.own],
        "source target": {str(state) for machine in machines for state in machine.leaves},
        "trigger": {edge.name or on.name for edge in edges for on in edge.on},
        "resolution resolution_signal": {
            name.removeprefix("resolve as ") for name in callbacks if name.startswith("resolve as ")
        }
        | {*endings},
        "rule": [f"G{number}" for number in range(1, 14)],
        "urgency": set(URGENCY.values()),
        "keys intervention_key": program.messages,
        "tasks offered_tasks": tasks,
        "capsule_type": get_args(CapsuleType),
        "item_type": get_args(ItemType),
        "activity_type": get_args(Activity.model_fields["activity"].annotation),
        "authored_during": ("peak", "high_momentum", "session", "manual"),
        "generated_by": ("handler", "manual"),
        "curated_by": ("handler", "user", "both"),
    }
    return {field: names for group, names in groups.items() for field in group.split()}


def shapes(
    program: CoachProgram,
    tasks: Collection[str],
    evidence: Collection[str],
    subjects: Collection[str],
    habits: Collection[str],
) -> dict[str, Shape]:
    """The fields of `status`, of each kind of effect, of each table and of each user's machine.

    A key such as `event event=ask_human` has the fewer fields that are left after that condition.
    The other arguments are the names that the story knows, and may still grow.
    """
    names = _names_by_field(program, tasks)
    names |= {"items": evidence, "subject": subjects, "habit": habits}
    found = {"status": _fields_of(Status)}
    found |= {model.model_fields["kind"].default: _fields_of(model) for model in get_args(Effect)}
    for table, columns in COLUMNS.items():
        found[table] = {name: _OF_KIND.get(kind, _TEXT) for name, kind in columns.items()}
    for name in _CHOICES:
        found["mood_checkins"][name] = _shape_of(CheckIn.model_fields[name].annotation)
    for name in RECORDS["weekend_plans"].columns:
        if name.startswith(("planned_", "completed_")):
            found["weekend_plans"][name] = Shape("text", many=True, names=tasks)
    found["event"] |= _fields_of(IdentityCrisisEvent) | dict.fromkeys(_EVENT_FIGURES, _NUMBER)
    found["event"]["evidence_ids"] = Shape("text", many=True, names=evidence)
    found["event"]["source"] = Shape("text", names=("journal", "check_in"))
    found["event"] |= {"machine": _TEXT, "cause": _TEXT, "flag": _TEXT, "urgency": _TEXT}
    found["flags"]["reason"] = Shape("text", names=URGENCY)
    found["message"]["actions"] = _buttons(program)
    found["habit"] = _fields_of(HabitToday) | {"terms": Shape("json"), "subject": _TEXT}
    for fields in found.values():
        for name, shape in fields.items():
            if shape.kind == "text" and shape.names is None:
                fields[name] = shape._replace(names=names.get(name))
    own = {name: own_shapes.status_fields(machine) for name, machine in program.own.items()}
    found["status"]["machines"] = _record({name: _record(each) for name, each in own.items()})
    for name, machine in program.own.items():
        found[f"machine {name}"] = {
            **own[name]["data"].fields,
            **own[name],
            "states": Shape("text", many=True, names=machine.paths),
            "subject": found["status"]["subject"],
        }
        found[f"transition machine={name}"] = found["transition"] | _move_fields(machine)
    records = {thing: _record(fields) for thing, fields in found.items()}
    return records | _event_shapes(program, found["event"])


def _record(fields: Mapping[str, Shape], is_open: bool = False) -> Shape:
    return Shape("record", fields=fields, is_open=is_open)


def _buttons(program: CoachProgram) -> Shape:
    signal = _record({"type": Shape("text", names=program.signals)}, is_open=True)
    return _record({"label": _TEXT, "signal": signal})._replace(many=True)


def _move_fields(machine: Machine[Any]) -> dict[str, Shape]:
    triggers = {edge.name or on.name for edge in machine.edges for on in edge.on}
    states = own_shapes.innermost_state(machine)
    return {"source": states, "target": states, "trigger": Shape("text", names=triggers)}


def _event_shapes(program: CoachProgram, built_in: dict[str, Shape]) -> dict[str, Shape]:
    common = {name: built_in[name] for name in Event.model_fields}
    events: dict[str, dict[str, Shape]] = {}
    for machine in program.own.values():
        for event, fields in own_shapes.events_of(machine):
            events[event] = own_shapes.joined(events.get(event, {}), fields)
    is_open = any(map(own_shapes.has_functions, program.own.values()))
    named = {"event": Shape("text", names=[*EVENTS, *events], is_open=is_open)}
    of_any = reduce(own_shapes.joined, events.values(), built_in)
    narrowed = {f"event event={name}": common | fields for name, fields in events.items()}
    # The other events' reasons are sentences.
    of_flags = built_in | named | {"reason": Shape("text", names=URGENCY)}
    return {
        "event": _record(of_any | named, is_open),
        **{key: _record(fields | named, is_open) for key, fields in narrowed.items()},
        **{f"event event={name}": _record(built_in | named, is_open=True) for name in EVENTS},
        **{f"event event={n}": _record(of_flags, True) for n in ("flag_opened", "flag_overdue")},
    }
