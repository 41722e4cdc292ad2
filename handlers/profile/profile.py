"""The profile: thresholds, catalogue, ramps and wording, laid over the shipped default."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.resources import files
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from handrail.fsm import fields as f
from handrail.fsm.setup import Changes, overlaid, read_changes
from handrail.handlers.profile import mistakes, translation
from handrail.handlers.profile import thresholds as t
from handrail.handlers.profile.agent_rules import AgentSections
from handrail.handlers.profile.messages import Wording
from handrail.handlers.profile.trial_rules import Trial, mistakes_in_trials
from handrail.handlers.profile.words import PageWords, Words
from handrail.handlers.vocabulary import FAILURE_MODES, MOOD_LOG

SHIPPED_FILES = (
    "profile/default_profile.toml",
    "profile/default_agents.toml",
    "profile/default_wording.toml",
    "profile/default_words.toml",
    "pages/me/en.toml",
    "reports/en.toml",
    "care/care.toml",
    "habits/habits.toml",
    "trials/trials.toml",
    *(f"failure_modes/{name}.toml" for name in FAILURE_MODES),
)
LANGUAGES_KEPT = 64  # ready to use; a person can name any region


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
_NAMED_BY_HOSTS: dict[str, Any] = {
    "catalogue": Task,
    "ramps": RampDays,
    "messages": Wording,
    "help_by_country": tuple[f.Text, ...],
}


class Profile(AgentSections):
    """A whole, valid profile. `Profile.load` makes one."""

    text_reader: Literal["phrases", "model"]
    text_model_path: f.Text
    help_resources: Annotated[tuple[f.Text, ...], Field(min_length=1)]
    help_by_country: dict[Country, Annotated[tuple[f.Text, ...], Field(min_length=1)]]
    staffed: bool
    default_catalogue: StrictBool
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
    words: Words
    languages: Annotated[dict[str, dict[str, Any]], Field(max_length=100)]
    trials: Annotated[dict[f.Name, Trial], Field(max_length=20)]

    @classmethod
    def load(cls, source: "ProfileSource | None" = None) -> "Profile":
        """The default profile, with a TOML file or a mapping of the same shape laid over it."""
        return default_profile() if source is None else resolve(read_changes(source), shipped())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if wrong := mistakes_in_trials(self.trials, self.messages):
            raise ValueError("; ".join(wrong))
        return self

    @cached_property
    def _in_language(self) -> dict[str, "Profile"]:
        return {}

    def in_language(self, tag: str) -> "Profile":
        """With `translation.LACKING` in each gap. It is this profile if there is no translation."""
        if tag == "en":
            return self
        ready = self._in_language
        if (found := ready.get(tag)) is None:
            if len(ready) >= LANGUAGES_KEPT:
                ready.clear()
            given = translation.translation_of(self, default_profile(), tag)
            found = ready[tag] = translation.translated(self, given, tag) if given else self
        return found

    @property
    def tags(self) -> list[str]:
        """Of the languages that it has a translation into."""
        return list(dict.fromkeys((*translation.SHIPPED_LANGUAGES, *self.languages)))

    def page_words(self, tag: str, part: str = "page") -> PageWords:
        """In the closest language into which any of it is translated, or else in English."""
        fitting = (each for each in self.tags if f"{tag}-".startswith(f"{each}-"))
        language = max(fitting, key=len, default="en")
        words = self.in_language(language).words
        if (sections := getattr(words, part)) == getattr(self.words, part):
            return PageWords(sections, "en", "en")
        return PageWords(sections, language, words.locale)

    def page_languages(self) -> dict[str, str]:
        """Those that the person's page can be read in, each by its own name."""
        names: dict[str, str] = {}
        for tag in ("en", *self.tags):
            if (words := self.page_words(tag)).language == tag:
                name = words["language"]
                names[tag] = f"{name} ({tag})" if name in names.values() else name
        return names

    def help_for(self, language: str, country: str) -> tuple[str, ...]:
        lines = self.in_language(language).resources_in(country)
        return self.resources_in(country) if translation.LACKING in lines else lines

    def title_for(self, language: str, task: str) -> str:
        title = self.in_language(language).title(task)
        return self.title(task) if title == translation.LACKING else title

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
        # A watched domain with no task of its own stands for one.
        return known.title if known else self.words.domains.get(task) or task.replace("_", " ")


ProfileSource = Mapping[str, Any] | str | os.PathLike[str]


def shipped_text() -> str:
    """The default profile as one commented TOML document."""
    return translation.read_shipped(SHIPPED_FILES)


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


def _without_tasks(base: Mapping[str, Any]) -> dict[str, Any]:
    """The shipped tasks are left out of the catalogue, the minimum and the shipped ramps."""

    def kept(tasks: Iterable[str]) -> list[str]:
        return [task for task in tasks if task == MOOD_LOG]

    ramps = {
        name: [day | {"tasks": kept(day["tasks"])} for day in days]
        for name, days in shipped()["ramps"].items()
    }
    emptied = overlaid(base, {"tasks": {"minimum": [MOOD_LOG]}, "ramps": ramps})
    return emptied | {"catalogue": {MOOD_LOG: base["catalogue"][MOOD_LOG]}}


def _mistakes_in_words(
    changes: Mapping[str, Any], whole: Mapping[str, Any], base: Mapping[str, Any]
) -> Iterator[str]:
    if isinstance(changes.get("messages"), Mapping):
        for key in changes["messages"]:
            raw, original = whole["messages"][key], base["messages"][key]
            yield from mistakes.in_message(f'messages."{key}"', raw, original)
    labels = translation.labels_of(default_profile())
    for place, value in translation.flattened(changes):
        if place in labels and place[:2] not in translation.PAGES:
            yield from mistakes.in_label(translation.written(place), value, labels[place])
    words = dict(translation.flattened(whole["words"], ("words",)))
    for place, shipped in labels.items() if isinstance(changes.get("words"), Mapping) else ():
        if place[:2] in translation.PAGES and (value := words.get(place)) != shipped:
            yield from mistakes.on_a_page(translation.written(place), place, value, shipped)
    if whole["languages"] and isinstance(whole["languages"], Mapping):
        english, default = _english_texts(whole), translation.texts_of(default_profile())
        yield from mistakes.in_languages(whole["languages"], english, default, base["messages"])


def _english_texts(whole: Mapping[str, Any]) -> translation.Texts:
    """What there is to translate. A section with a mistake in it counts as far as it is sound."""
    sound: dict[str, Any] = {}
    for section, kind in _NAMED_BY_HOSTS.items():
        adapter, sound[section] = TypeAdapter(kind), {}
        for name, raw in whole[section].items() if isinstance(whole[section], Mapping) else ():
            with suppress(ValidationError):
                sound[section][str(name)] = adapter.validate_python(raw)
    with suppress(ValidationError):
        sound["words"] = Words.model_validate(whole["words"])
    return translation.texts_of(default_profile().model_copy(update=sound))


def resolve(
    given: Changes,
    base: Mapping[str, Any],
    also_known: Iterable[str] = (),
    found_already: Iterable[str] = (),
) -> Profile:
    """`base` is the shipped profile, with the messages and ramps that machines bring."""
    found = list(found_already)
    changes = mistakes.known_only(given.table, {**dict.fromkeys(also_known), **base}, found)
    if changes.get("default_catalogue") is False:
        base = _without_tasks(base)
    whole = overlaid(base, changes)
    if isinstance(whole["catalogue"], Mapping):
        tasks = whole["catalogue"].items()
        whole["catalogue"] = {key: task for key, task in tasks if task is not False}
    try:
        profile = Profile.model_validate(whole)
    except ValidationError as invalid:
        found += mistakes.in_values(invalid)
    found += [*mistakes.in_tasks(whole), *_mistakes_in_words(changes, whole, base)]
    if found:
        raise mistakes.refusal(given.origin, found)
    return profile
