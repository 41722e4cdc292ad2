"""A message on its way to the person: filling in their words, and checking that it still fits."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain
from typing import Any

from handrail.fsm.calendar import HOUR
from handrail.handlers.model.effects import Message, MessageAction, Section, id_number
from handrail.handlers.model.person import Day, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.words import spanish_and
from handrail.handlers.speaking import gate
from handrail.handlers.vocabulary import (
    DELETED,
    HELP_LINE,
    MOOD_LOG,
    QUOTE,
    REMINDED,
    REMINDER,
    TITLE_CLOSES,
    TITLE_OPENS,
)

_MARK = re.compile(f"{QUOTE}|{TITLE_OPENS}([0-9]{{1,15}}){TITLE_CLOSES}")
_Y_BEFORE_A_TITLE = re.compile(f" y (?={TITLE_OPENS}([0-9]{{1,15}}))")
_NO_TITLE = "[…]"  # for one that was taken back; it reads the same in every language
_OFFERS_OF_HELP = ("safety.resources", "safety.follow_up", "safety.distress", HELP_LINE)

# Priority and the budget were settled when the message was decided.
_RULES_AT_DELIVERY = ("G2", "G3", "G4", "G5", "G6", "G7", "G11", "G12")


def _button(label: str, signal: dict[str, Any]) -> MessageAction:
    return MessageAction.unchecked({"label": label, "signal": dict(signal)})


def joined(sections: Sequence[Section]) -> dict[str, Any]:
    """The fields of a message made of these sections."""
    keys, _, tags, wordings, tasks, items, _, actions, _ = zip(*sections, strict=True)
    return {
        "keys": list(keys),
        "tags": sorted(set(chain(*tags))),
        "text": "\n\n".join(wordings),
        "tasks": list(dict.fromkeys(chain(*tasks))),
        "items": list(dict.fromkeys(chain(*items))),
        "actions": [_button(*action) for action in chain(*actions)],
        "sections": tuple(sections),
    }


def texts_wanted(message: Message) -> list[int]:
    quoted = [text for section in message.sections for text, _ in section.quotes]
    if not message.tasks:
        return quoted
    places = " ".join([message.text, *[action.label for action in message.actions]])
    return quoted + [int(found) for found in _MARK.findall(places) if found]


def without_marks(wording: str) -> str:
    return _MARK.sub("…", wording)


def with_words(message: Message, texts: Mapping[int, str]) -> Message:
    """The message with the person's own words in place of the references to them."""
    if not (message.sections and texts_wanted(message)) and QUOTE not in message.text:
        return message

    def filled(wording: str, quotes: Sequence[tuple[int, int]] = ()) -> str:
        if TITLE_OPENS not in wording and QUOTE not in wording:
            return wording
        words = (_excerpt(texts.get(text, DELETED), most) for text, most in quotes)
        wording = _Y_BEFORE_A_TITLE.sub(lambda y: spanish_and(texts.get(int(y[1]), "")), wording)
        return _MARK.sub(
            lambda mark: texts.get(int(mark[1]), _NO_TITLE) if mark[1] else next(words, ""), wording
        )

    text = "\n\n".join(filled(section.wording, section.quotes) for section in message.sections)
    actions = [_button(filled(a.label), a.signal) for a in message.actions]
    return message.model_copy(update={"text": text, "actions": actions})


def _excerpt(words: str, most: int) -> str:
    return words[:most].rstrip() + "…" if 0 < most < len(words) else words


def _is_settled(person: Person, task: str, day: Day) -> bool:
    terms = person.habit(task)
    if terms and (doses := person.habits[task].doses_on(day.day, person.preferences.day_start)):
        return not any(dose.is_open for dose in doses)
    wanted = 0 if terms is None or terms.summed_weekly else terms.at_least or 0
    return task in day.skipped or (task in day.tasks and day.amounts.get(task, wanted) >= wanted)


def _awaits(person: Person, task: str, section: Section, sent_at: float) -> bool:
    """Whether a reminder of a habit is still to be answered."""
    terms = person.habit(task)
    if terms is None or person.habits[task].snoozed_until > sent_at:
        return False
    habit, day = person.habits[task], person.day
    if named := [s["dose"] for _, s in section.actions if "dose" in s and s["task"] == task]:
        doses = filter(None, map(habit.dose_named, named))
        return any(d.state == REMINDED and 0 < d.reminded_at < sent_at + 0.001 for d in doses)
    if terms.has_doses and task in day.tasks and person.last_task_at >= sent_at:
        return False  # it was sent before the habit had doses
    return person.dormant or not (
        _is_settled(person, task, day) or (day.excused and not terms.essential)
    )


def _is_answered(person: Person, section: Section, sent_at: float) -> bool:
    """Whether the person has dealt with all that it asks."""
    if section.key == "kit.ask":
        return any(item.id in section.items for item in person.keepsakes.kit)
    if section.key == REMINDER:
        return not any(_awaits(person, task, section, sent_at) for task in section.tasks)
    if section.key != "briefing.plan" or not section.tasks:
        return False
    return person.day.excused or all(_is_settled(person, t, person.day) for t in section.tasks)


def _without_old_plan(section: Section, texts: Mapping[int, str]) -> Section:
    """Help still applies after the safety plan that came with it has been replaced."""
    if "safety" not in section.tags or all(text in texts for text, _ in section.quotes):
        return section
    return section._replace(wording=re.sub(f"\n.*{QUOTE}.*", "", section.wording), quotes=())


def _discreet(section: Section, person: Person) -> Section:
    """Company or the weekend may have come since a reminder named a private medicine."""
    habits = [task for task in section.tasks if section.key == REMINDER and task in person.habits]
    if not (private := [task for task in habits if gate.is_private_now(task, person)]):
        return section
    ids = (rf"(?<!\w){re.escape(task.replace('_', ' '))}(?!\w)" for task in private)
    hidden = partial(re.compile("|".join([_MARK.pattern, *ids])).sub, _NO_TITLE)
    actions = tuple((hidden(label), signal) for label, signal in section.actions)
    return section._replace(wording=hidden(section.wording), actions=actions)


def deliverable(
    message: Message, person: Person, program: CoachProgram, now: float, texts: Mapping[int, str]
) -> Message | None:
    """What is left of a stored message, once expiry and later events have had their say."""
    if now >= message.expires_at.timestamp():
        return None
    number = id_number(message.id)
    profile, situation = program.profile, gate.situation_of(person, program, now)
    is_corrected = number <= person.corrected_at_id
    is_low = person.depression_level or (person.last_mood or 10) <= profile.replies.low_mood
    rules = {name: gate.RULES[name] for name in _RULES_AT_DELIVERY}
    # An ordinary section does not get the longer life of a safety section beside it.
    outlived = now - message.at.timestamp() >= profile.gate.message_lifetime_hours * HOUR or (
        situation.quiet_hours and message.channel == "notification"
    )

    def still_fits(section: Section) -> bool:
        if section.key in _OFFERS_OF_HELP and number <= person.safe_at_id:
            return False
        if section.key in (HELP_LINE, "reply.low") and is_corrected and not is_low:
            return False
        if "safety" in section.tags and message.channel == "reply":
            return section.key != "safety.paused" or person.wants_no_reminders
        if section.key == gate.DELETION_REMINDER:
            unpaused = not person.paused or message.channel == "reply"
            return unpaused and any(hold.ripe for hold in person.holds)
        if "safety" in section.tags:
            return not person.paused
        about_the_break = section.owner == "streak_catastrophize" or section.key == "briefing.plan"
        draft = gate.Draft(section.key, section.owner, message.channel, section.tags, section.tasks)
        goes_on = person.keeps_essential and gate.is_essential_reminder(draft, situation)
        if (number <= person.paused_at_id and not goes_on) or (about_the_break and is_corrected):
            return False
        if section.items and number <= person.keepsakes.withdrawn_at_id:
            return False
        if _is_answered(person, section, message.at.timestamp()):
            return False
        if section.key != REMINDER:
            if not person.uses_catalogue and set(section.tasks) - {MOOD_LOG, *person.habits}:
                return False  # they have set habits of their own since
            if outlived or any(text not in texts for text, _ in section.quotes):
                return False
        return not gate.stops(draft, situation, profile, rules)

    fitting = [
        _discreet(_without_old_plan(each, texts), person)
        for each in filter(still_fits, message.sections)
    ]
    if fitting == list(message.sections):
        return message
    return message.model_copy(update=joined(fitting)) if fitting else None
