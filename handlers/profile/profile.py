"""The profile: thresholds, catalogue, ramps and wording, laid over the shipped default."""

import json
import os
import tomllib
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, Field, ValidationError, model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import InputError, ProfileError, brief, nearest
from handrail.fsm.files import read_toml
from handrail.handlers.profile import thresholds as t
from handrail.handlers.profile.agent_rules import AgentSections
from handrail.handlers.profile.trial_rules import Trial, mistakes_in_trials
from handrail.handlers.profile.wording import Wording, check_wording
from handrail.handlers.vocabulary import FAILURE_MODES, MOOD_LOG

SHIPPED_FILES = (
    "profile/default_profile.toml",
    "profile/default_agents.toml",
    "profile/default_wording.toml",
    "care/care.toml",
    "habits/habits.toml",
    "trials/trials.toml",
    *(f"failure_modes/{name}.toml" for name in FAILURE_MODES),
)


def _country(code: str) -> str:
    if not (len(code) == 2 and code.isascii() and code.isalpha() and code.isupper()):
        raise ValueError('a country is two capital letters, such as "GB"')
    return code


class Task(t.Rules):
    title: f.Name
    domain: f.Name
    intensity: f.OneToFive = 1
    minutes: f.Minutes | None = None
    private: bool = False
    discreet: bool = False
    restorative: bool = False
    shared: bool = False
    anchor: bool = False


class RampDay(t.Rules):
    cap: f.AtLeastOne
    tasks: tuple[f.Name, ...] = ()
    extra: f.Count = 0
    intensity: f.OneToFive = 5
    note: f.Text = ""


Country = Annotated[str, AfterValidator(_country)]
RampDays = Annotated[tuple[RampDay, ...], Field(min_length=1, max_length=31)]


class Profile(AgentSections):
    """A whole, valid profile. `Profile.load` makes one."""

    text_reader: Literal["phrases", "model"]
    text_model_path: f.Text
    help_resources: Annotated[tuple[f.Text, ...], Field(min_length=1)]
    help_by_country: dict[Country, Annotated[tuple[f.Text, ...], Field(min_length=1)]]
    staffed: bool
    risk: t.RiskRules
    flags: t.FlagRules
    replies: t.ReplyRules
    away: t.AwayRules
    actions: t.ActionLabels
    habits: t.HabitRules
    defaults: t.Defaults
    calendar: t.CalendarRules
    tasks: t.TaskRules
    gate: t.GateRules
    baseline: t.BaselineRules
    kit: t.KitRules
    capsules: t.CapsuleRules
    post_release_crash: t.CrashRules
    build_not_do: t.BuildRules
    depression_collapse: t.CollapseRules
    voice_avoidance: t.AvoidanceRules
    everything_at_once: t.BingeRules
    weekend_regression: t.WeekendRules
    streak_catastrophize: t.StreakRules
    work_stress: t.WorkRules
    identity_crisis: t.CrisisRules
    ramps: dict[f.Name, RampDays]
    catalogue: Annotated[dict[f.Name, Task], Field(max_length=500)]
    messages: dict[str, Wording]
    trials: Annotated[dict[f.Name, Trial], Field(max_length=20)]

    @classmethod
    def load(cls, source: "ProfileSource | None" = None) -> "Profile":
        """The default profile, with a TOML file or a mapping of the same shape laid over it."""
        return default_profile() if source is None else resolve(read_changes(source), shipped())

    @model_validator(mode="after")
    def _check(self) -> Self:
        needed = {MOOD_LOG: "the check-in"} | dict.fromkeys(self.tasks.minimum, "tasks.minimum")
        for name, days in self.ramps.items():
            needed |= {task: f"ramps.{name}" for day in days for task in day.tasks}
        for task in needed.keys() - self.catalogue.keys():
            raise ValueError(f"{needed[task]} needs {brief(task)}, which the catalogue lacks")
        if mistakes := mistakes_in_trials(self.trials, self.messages):
            raise ValueError("; ".join(mistakes))
        return self

    @cached_property
    def days_kept(self) -> int:
        """How many closed days a state holds."""
        return max(self.calendar.backfill_days, self.flags.of_days)

    @cached_property
    def tasks_by_domain(self) -> dict[str, tuple[tuple[str, Task], ...]]:
        """What can be offered, gentlest first within each domain."""
        domains: dict[str, list[tuple[str, Task]]] = {}
        for name, task in self.catalogue.items():
            if not task.anchor and name != MOOD_LOG:
                domains.setdefault(task.domain, []).append((name, task))
        return {
            domain: tuple(sorted(tasks, key=lambda entry: entry[1].intensity))
            for domain, tasks in domains.items()
        }

    @cached_property
    def pools(self) -> dict[tuple[int, bool], dict[str, tuple[str, ...]]]:
        """(highest intensity, whether private tasks are left out) -> domain -> tasks."""

        def pool(limit: int, discreet: bool) -> dict[str, tuple[str, ...]]:
            fitting = {
                domain: tuple(
                    name
                    for name, task in tasks
                    if task.intensity <= limit and not (discreet and task.private)
                )
                for domain, tasks in self.tasks_by_domain.items()
            }
            return {domain: names for domain, names in fitting.items() if names}

        return {(n, d): pool(n, d) for n in range(1, 6) for d in (False, True)}

    @cached_property
    def _by_mark(self) -> dict[str, list[str]]:
        marks = ("discreet", "restorative", "shared", "anchor")
        return {m: [n for n, task in self.catalogue.items() if getattr(task, m)] for m in marks}

    def tasks_marked(self, mark: str) -> list[str]:
        return list(self._by_mark[mark])

    def resources_in(self, country: str) -> tuple[str, ...]:
        return self.help_by_country.get(country, self.help_resources)

    def is_harder(self, task: str, intensity: int) -> bool:
        """Whether a task is above an intensity. The minimum never is."""
        known = self.catalogue.get(task)
        return known is not None and known.intensity > intensity and task not in self.tasks.minimum

    def title(self, task: str) -> str:
        known = self.catalogue.get(task)
        return known.title if known else task.replace("_", " ")


ProfileSource = Mapping[str, Any] | str | os.PathLike[str]


class Changes(NamedTuple):
    """What a host lays over the default profile. Only this is stored."""

    origin: str
    table: Mapping[str, Any]


NO_CHANGES = Changes("profile", {})


def read_changes(source: ProfileSource) -> Changes:
    if isinstance(source, Mapping):
        return Changes("profile", source)
    try:
        return Changes(str(source), read_toml(Path(source)))
    except InputError as error:
        raise ProfileError(str(error)) from None


def shipped_text() -> str:
    """The default profile as one commented TOML document."""
    folder = files("handrail.handlers")
    return "\n".join(folder.joinpath(name).read_text("utf-8") for name in SHIPPED_FILES)


@cache
def shipped() -> dict[str, Any]:
    return tomllib.loads(shipped_text())


@cache
def default_profile() -> Profile:
    return Profile.model_validate(shipped())


def changes_in_format_1(whole: Mapping[str, Any]) -> dict[str, Any]:
    """Format 1 stored whole profiles. What the host had chosen is what differs from its default."""
    default = json.loads(files(__package__).joinpath("format_1.json").read_text("utf-8"))
    changes = _differences(default, whole)
    if removed := [task for task in default["catalogue"] if task not in whole["catalogue"]]:
        changes["catalogue"] = changes.get("catalogue", {}) | dict.fromkeys(removed, False)
    return changes


def _differences(base: Mapping[str, Any], whole: Mapping[str, Any]) -> dict[str, Any]:
    return {
        key: _differences(base[key], value) if isinstance(base.get(key), Mapping) else value
        for key, value in whole.items()
        if key not in base or value != base[key]
    }


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _overlay(base[key], value) if both_tables else value
    return merged


def _refuse_unknown(changes: Mapping[str, Any], known: Mapping[str, Any], path: str = "") -> None:
    for key, value in changes.items():
        if key not in known:
            raise ValueError(f"{path}{str(key)[:60]}: unknown name; {nearest(key, known)}")
        own_names = key in ("catalogue", "help_by_country", "trials") or path == "messages."
        if isinstance(value, Mapping) and isinstance(known[key], Mapping) and not own_names:
            _refuse_unknown(value, known[key], f"{path}{key}.")


def resolve(given: Changes, base: Mapping[str, Any], also_known: Iterable[str] = ()) -> Profile:
    """`base` is the shipped profile, with the messages and ramps that machines bring."""
    name, changes = given
    try:
        _refuse_unknown(changes, {**dict.fromkeys(also_known), **base})
        merged = _overlay(base, changes)
        if isinstance(merged["catalogue"], Mapping):
            tasks = merged["catalogue"].items()
            merged["catalogue"] = {key: task for key, task in tasks if task is not False}
        profile = Profile.model_validate(merged)
    except ValidationError as invalid:
        error = invalid.errors(include_input=False)[0]
        where = "".join(f"{str(part)[:60]}." for part in error["loc"]).removesuffix(".")
        cause = "unknown name" if error["type"] == "extra_forbidden" else f.cause_of(error)
        raise ProfileError(": ".join(filter(None, (name, where, cause)))) from None
    except ValueError as error:
        raise ProfileError(f"{name}: {error}") from None
    for key in changes.get("messages", ()):
        try:
            check_wording(profile.messages[key], base["messages"][key])
        except ValueError as error:
            raise ProfileError(f'{name}: messages."{key}": {error}') from None
    return profile
