"""How a message is declared: its key, what fills its wording, and what happens if it is stopped."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from handrail.handlers.model.effects import Answer, Section
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.translation import LACKING
from handrail.handlers.profile.words import Words
from handrail.handlers.vocabulary import QUOTE, TITLE_CLOSES, TITLE_OPENS

QUOTED = f"“{QUOTE}”"


Actions = tuple[tuple[str, dict[str, Any]], ...]  # a button's label, and its signal


class Content(NamedTuple):
    values: Mapping[str, object] = {}
    tasks: tuple[str, ...] = ()
    items: tuple[str, ...] = ()
    quotes: tuple[tuple[int, int], ...] = ()
    case: str | None = None  # a `when.*` list of the wording
    actions: Actions = ()  # after those for its tasks, and in place of those for its items
    ticks: Actions | None = None  # in place of the usual buttons for its tasks
    essential: str = ""  # a sentence after the wording, or all of it with `ONLY_ESSENTIAL`
    lasts_until: float = 0.0  # if that is longer than a message usually does
    translated: "Content | None" = None  # the same in the person's language; the speaker adds it


PLAIN = Content()
ONLY_ESSENTIAL = "only_essential"
Sent = Callable[[Turn, Section, int], None]  # also given the number of the variant


@dataclass(frozen=True)
class Line:
    key: str
    # Called after the machines have settled, and again at each retry. None: it no longer applies.
    # It is called again with a translation as `turn.profile`, so its words must come from there.
    compose: Callable[[Turn], Content | None] = lambda _: PLAIN
    sent: Sent | None = None
    in_briefing: bool = False  # considered at every briefing
    needs_episode: bool = False  # and only while its owner has one open
    retry: bool = False  # if stopped, tried again at each briefing and evening round
    with_next_signal: bool = False  # if stopped, also tried when the person next sends something
    rare: bool = False
    lasts_hours: float = math.inf  # a limit on how long it may wait, besides `compose`
    owner: str | None = None


def plain(name: str) -> str:
    """A name from a signal, made safe to stand in a message."""
    return name.replace(QUOTE, "").replace(TITLE_OPENS, "")


def title(turn: Turn, task: str) -> str:
    """A habit's is the person's own words, so a message only refers to it."""
    habit = turn.person.habits.get(task)
    if habit is None:
        return plain(turn.profile.title(task))
    words = habit.now.title
    return f"{TITLE_OPENS}{words}{TITLE_CLOSES}" if words else plain(task.replace("_", " "))


def done_button(turn: Turn, task: str) -> tuple[str, dict[str, Any]]:
    label = turn.profile.actions.done.format(task=title(turn, task))
    signal, person = {"type": "task_completed", "task": task}, turn.person
    if (terms := person.habit(task)) and terms.has_doses:
        for dose in person.habits[task].doses_on(person.day.day, person.preferences.day_start):
            signal["dose"] = dose.name
    return label, signal


def as_a_task(turn: Turn, task: str) -> str:
    """Someone who limits their cigarettes is asked to count them, and is not offered them."""
    terms, name = turn.person.habit(task), title(turn, task)
    is_limit = terms is not None and terms.at_most is not None
    return turn.profile.words.limit.format(habit=name) if is_limit else name


def offering(
    tasks: Iterable[str], turn: Turn, case: str | None = None, **values: object
) -> Content:
    """Content that names tasks, as `{tasks}` or as `{task}`."""
    names = tuple(tasks)
    named = as_a_task if turn.person.habits else title
    titles = turn.profile.words.tasks([named(turn, name) for name in names])
    return Content({"tasks": titles, "task": titles, **values}, names, case=case)


def suggesting(
    tasks: Iterable[str], turn: Turn, case: str | None = None, **values: object
) -> Content:
    """For wording such as "only if you like", which must never be said of somebody's medicine."""
    names, person, words = tuple(tasks), turn.person, turn.profile.words
    if not person.habits:
        return offering(names, turn, case, **values)
    essential = [name for name in names if (terms := person.habit(name)) and terms.essential]
    others = offering([name for name in names if name not in essential], turn, case, **values)
    if not essential:
        return others
    sentence = words.essential.format(habits=offering(essential, turn).values["tasks"])
    case = case if others.tasks else ONLY_ESSENTIAL
    return others._replace(tasks=names, essential=sentence, case=case)


def help_values(profile: Profile, country: str, most: int | None = None) -> dict[str, str]:
    watching = profile.risk.when_staffed if profile.staffed else profile.risk.when_unstaffed
    lines = "\n".join(f"• {line}" for line in profile.resources_in(country)[:most])
    return {"resources": lines, "watching": watching}


def resources(turn: Turn, most: int | None = None) -> Content:
    """The help lines of the person's country, as `{resources}`. A reply adds their own plan."""
    person, profile = turn.person, turn.profile
    values = help_values(profile, person.preferences.country, most)
    values["name"] = person.preferences.name
    if not (turn.replying and person.safety_plan and person.safety_plan.text):
        return Content(values)
    values["resources"] += f"\n{profile.risk.plan_label}: {QUOTED}"
    return Content(values, quotes=((person.safety_plan.text, 0),))


def ramp_note(turn: Turn, ramp: str, note: str) -> str:
    """A running ramp keeps its notes in English, so a translation is found by their words."""
    english = turn.program.profile
    if turn.profile is english:
        return note
    days = zip(english.ramps.get(ramp, ()), turn.profile.ramps.get(ramp, ()), strict=True)
    return next((day.note for original, day in days if original.note == note), LACKING)


def answer(
    turn: Turn, allowed: bool, code: str, reason: str, /, **values: object | Callable[[Words], str]
) -> None:
    """Answers a request, with one of `words.answers`. A value that has words is a function."""
    for profile in (turn.profile.in_language(turn.person.preferences.language), turn.profile):
        words = profile.words
        text = words.answers[reason]
        if values:
            text = text.format_map({k: v(words) if callable(v) else v for k, v in values.items()})
        if LACKING not in text:
            break
    turn.add(Answer, allowed=allowed, code=code, reason=text)
