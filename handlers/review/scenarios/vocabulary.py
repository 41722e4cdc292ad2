"""What can be expected of the coach: its effects, its tables, habits, and the names in them."""

from collections.abc import Collection, Mapping
from typing import get_args

from handrail.checks.scenarios.conditions import FLAG, NUMBER, TEXT, TIME, FieldTest, Shape
from handrail.checks.scenarios.lines import Tokens, Value, Word
from handrail.checks.scenarios.steps import Pattern
from handrail.checks.scenarios.vocabulary import Fields, Vocabulary, fields_of, record
from handrail.fsm.actions import words_of
from handrail.fsm.errors import InputError
from handrail.handlers.model.crisis import IdentityCrisisEvent
from handrail.handlers.model.effects import Effect, Status
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.signals import Activity, CheckIn
from handrail.handlers.storage.schema import RECORDS, USER_STATE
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
from handrail.persistence.schema import Kind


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

_MARKS = ("private", "discreet", "shared", "restorative", "anchor")
_KEPT_BY_AS = {"event": ("flag",), "message": ("items", "1")}
_OF_KIND = {"int": NUMBER, "real": NUMBER, "bool": FLAG, "time": TIME, "json": Shape("json")}
_EVENT_FIGURES = (
    *("episodes", "episodes_before", "mean_days", "mean_days_before"),
    *("baseline", "average", "limit", "count"),
)


class CoachVocabulary(Vocabulary):
    status, effects = Status, get_args(Effect)
    program: CoachProgram

    def __init__(self, program: CoachProgram) -> None:
        super().__init__(program)
        # These grow as the story is read.
        self.tasks = set(program.profile.catalogue)
        self.evidence, self.habits = set[str](), set[str]()

    def variables(self) -> dict[str, Value]:
        profile = self.program.profile
        lists = {
            m: [n for n, task in profile.catalogue.items() if getattr(task, m)] for m in _MARKS
        }
        lists["minimum"] = list(profile.tasks.minimum)
        return {name: [Word(task) for task in tasks] for name, tasks in lists.items()}

    def _things(self) -> dict[str, str]:
        plurals = {"replies": "reply", "notifications": "notification", "rows": "row"}
        return super()._things() | plurals | {name: name for name in ("habit", *plurals.values())}

    def _pattern(self, thing: str, words: Tokens) -> Pattern:
        if thing == "row":
            words.skip("in")
            return Pattern("row", words.one_of(COLUMNS, "table"), [], keeps=("id",))
        if thing == "habit":
            if not self.habits:
                raise InputError("no habit has been set; send `habit_set` first")
            name = words.one_of(self.habits, "habit")
            return Pattern("named", thing, [], name, "is not a habit of theirs")
        conditions = []
        if thing in ("reply", "notification"):
            thing, conditions = "message", [FieldTest(("channel",), "=", thing, False)]
        if thing in _KEPT_BY_AS:
            return Pattern("effect", thing, conditions, keeps=_KEPT_BY_AS[thing])
        return super()._pattern(thing, words)

    def _names(self) -> dict[str, Collection[str]]:
        program = self.program
        edges = [edge for machine in program.machines.values() for edge in machine.edges]
        callbacks = {words_of(each).partition("resolve as ") for edge in edges for each in edge.do}
        joined = [name for name in program.own if any(program.tables[name].values())]
        endings = {state for name in joined for state in program.own[name].leaves}
        return super()._names() | {
            "mode handler_mode handler_mode_at_detection": MODES,
            "identity_status": [status.value for status in IdentityStatus],
            "failure_mode open_failure_modes current_failure_mode": [*FAILURE_MODES, *joined],
            "protocol protocol_type": [*sorted(program.protocols), "post_crisis"],
            "resolution resolution_signal": endings | {how for _, ends, how in callbacks if ends},
            "rule": [f"G{number}" for number in range(1, 14)],
            "urgency": set(URGENCY.values()),
            "keys intervention_key": program.messages,
            "tasks offered_tasks": self.tasks,
            "items evidence_ids": self.evidence,
            "habit": self.habits,
            "capsule_type": get_args(CapsuleType),
            "item_type": get_args(ItemType),
            "activity_type": get_args(Activity.model_fields["activity"].annotation),
            "authored_during": ("peak", "high_momentum", "session", "manual"),
            "generated_by": ("handler", "manual"),
            "curated_by": ("handler", "user", "both"),
        }

    def _fields(self) -> dict[str, Fields]:
        found = super()._fields()
        for table, columns in COLUMNS.items():
            found[table] = {name: _OF_KIND.get(kind, TEXT) for name, kind in columns.items()}
        found["mood_checkins"] |= {name: fields_of(CheckIn)[name] for name in _CHOICES}
        for name in found["weekend_plans"]:
            if name.startswith(("planned_", "completed_")):
                found["weekend_plans"][name] = Shape("text", many=True, names=self.tasks)
        found["event"] |= fields_of(IdentityCrisisEvent) | dict.fromkeys(_EVENT_FIGURES, NUMBER)
        found["event"] |= dict.fromkeys(("machine", "cause", "flag", "urgency"), TEXT)
        found["event"]["evidence_ids"] = Shape("text", many=True)
        found["event"]["source"] = Shape("text", names=("journal", "check_in"))
        found["flags"]["reason"] = Shape("text", names=URGENCY)
        signal = record({"type": Shape("text", names=self.program.signals)}, is_open=True)
        found["message"]["actions"] = record({"label": TEXT, "signal": signal})._replace(many=True)
        found["habit"] = fields_of(HabitToday) | {"terms": Shape("json"), "subject": TEXT}
        return found

    def _built_in_events(self, fields: Fields) -> dict[str, Fields]:
        of_flags = fields | {"reason": Shape("text", names=URGENCY)}  # the others' are sentences
        flags = dict.fromkeys(("flag_opened", "flag_overdue"), of_flags)
        return dict.fromkeys(EVENTS, fields) | flags
