"""How a message is declared: its key, what fills its wording, and what happens if it is stopped."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from handrail.handlers.model.effects import Section
from handrail.handlers.model.turn import Turn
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


PLAIN = Content()
Sent = Callable[[Turn, Section, int], None]  # also given the number of the variant


@dataclass(frozen=True)
class Line:
    key: str
    # Called after the machines have settled, and again at each retry. None: it no longer applies.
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


def listed(parts: Iterable[str]) -> str:
    return "; ".join(parts)


def title(turn: Turn, task: str) -> str:
    """A habit's is the person's own words, so a message only refers to it."""
    habit = turn.person.habits.get(task)
    if habit is None:
        return plain(turn.profile.title(task))
    words = habit.now.title
    return f"{TITLE_OPENS}{words}{TITLE_CLOSES}" if words else plain(task.replace("_", " "))


def offering(tasks: Iterable[str], turn: Turn, **values: object) -> Content:
    """Content that names tasks, as `{tasks}` or as `{task}`."""
    names = tuple(tasks)
    titles = listed(title(turn, name) for name in names)
    return Content({"tasks": titles, "task": titles, **values}, names)


def resources(turn: Turn) -> Content:
    """The help lines of the person's country, as `{resources}`. A reply adds their own plan."""
    person, profile = turn.person, turn.profile
    lines = [f"• {line}" for line in profile.resources_in(person.preferences.country)]
    quotes: tuple[tuple[int, int], ...] = ()
    if turn.replying and person.safety_plan and person.safety_plan.text:
        lines.append(f"{profile.risk.plan_label}: {QUOTED}")
        quotes = ((person.safety_plan.text, 0),)
    watching = profile.risk.when_staffed if profile.staffed else profile.risk.when_unstaffed
    return Content({"resources": "\n".join(lines), "watching": watching}, quotes=quotes)


def counted(number: float, unit: str, plural: str | None = None) -> str:
    whole = round(number)
    return f"{whole} {unit if whole == 1 else plural or unit + 's'}"
