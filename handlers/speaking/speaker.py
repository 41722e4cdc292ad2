"""The only way out for a message: compose it, put it to the gate, then send it or keep it."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeVar

from handrail.fsm import calendar
from handrail.fsm.calendar import DAY, HOUR
from handrail.handlers.model.effects import Message, Section, Withheld
from handrail.handlers.model.person import Episode, Pending, Today
from handrail.handlers.model.turn import Turn
from handrail.handlers.profile.profile import Profile
from handrail.handlers.profile.translation import LACKING
from handrail.handlers.speaking import gate
from handrail.handlers.speaking.lines import (
    ONLY_ESSENTIAL,
    PLAIN,
    Actions,
    Content,
    Line,
    done_button,
)
from handrail.handlers.speaking.masking import masked
from handrail.handlers.speaking.messages import joined, without_marks
from handrail.handlers.speaking.names import filled
from handrail.handlers.trials import draws
from handrail.handlers.vocabulary import MOOD_LOG, REMINDER, Channel, Tag

QUIET_END, RETRY, APP = "quiet_end", "retry", "app"
APP_WAIT_HOURS = 72
POINTER, PLAN = "pointer.waiting", "briefing.plan"
MOST_SECTIONS = 2
UNNAMED = "unnamed"  # the case of a reminder that must give nothing away

X = TypeVar("X")


class Passed(NamedTuple):
    """A section that the gate let through."""

    key: str
    tags: tuple[Tag, ...]
    english: Section
    translated: Section | None  # unless the person's language lacks some of its words
    lasts_until: float


def recall(turn: Turn, *waits: str, for_signal: bool = False) -> None:
    """Tries again the stopped messages that were waiting for this moment."""
    for key, pending in list(turn.person.pending.items()):
        if pending.until < turn.now:
            del turn.person.pending[key]
        elif pending.waits_for in waits or (for_signal and _answers_any_signal(turn, key, pending)):
            turn.say(key)


def _answers_any_signal(turn: Turn, key: str, pending: Pending) -> bool:
    return pending.waits_for == QUIET_END and turn.program.lines[key].with_next_signal


def speak(turn: Turn) -> list[str]:
    """Sends what the step has to say, and returns the keys that went out."""
    if not turn.to_say:
        return []
    keys, turn.to_say = sorted(turn.to_say, key=turn.program.line_order.__getitem__), []
    channel: Channel = "reply" if turn.replying else "notification"
    # All are composed first, so that sending one cannot change what the next one says.
    lines = map(turn.program.lines.__getitem__, keys)
    drafts = [(line, content) for line in lines if (content := _compose(turn, line))]
    if not drafts:
        return []
    if not turn.person.coached:
        _renew_the_budget(turn)
    situation = gate.situation_of(turn.person, turn.program, turn.now, turn.delay)
    sections: list[Passed] = []
    # Beside a cry for help, a kind line about stopping or resting reads as permission.
    troubled = turn.judgement.risk or turn.judgement.distress
    crowded_out = () if turn.replying else _crowded_out(turn, drafts, situation)
    for line, content in drafts:
        if troubled and not line.key.startswith(("safety.", "deletion.")):
            turn.add(Withheld, keys=[line.key], rule="G10")
            draws.note_unavailable(turn, line.key)
        elif line.key in crowded_out:
            turn.add(Withheld, keys=[line.key], rule="G13")
            draws.note_unavailable(turn, line.key)
            _wait(turn, line, RETRY if line.retry else None)
        else:
            section = _through_gate(turn, line, content, channel, situation)
            if section and section.key not in (each.key for each in sections):
                sections.append(section)
    for group in [[each] for each in sections] if turn.replying else _buzzes(sections):
        _send(turn, _in_one_language(group), channel, max(each.lasts_until for each in group))
    return [section.key for section in sections]


def _crowded_out(
    turn: Turn, drafts: list[tuple[Line, Content]], situation: gate.Situation
) -> list[str]:
    """G13: of the ordinary sections that could go, the day's plan and the first other one do.

    One that would otherwise be tried again later may have a second buzz, if the budget allows.
    """
    if len(drafts) <= MOST_SECTIONS:
        return []
    passing = []
    for line, content in drafts:
        tags, _ = gate.in_tone(turn.profile.messages[line.key], situation.firm)
        draft = gate.Draft(line.key, line.owner, "notification", tags, content.tasks)
        stopped = gate.stops(draft, situation, turn.profile)
        # A personal section that is stopped for that alone leaves a pointer in its place.
        takes_room = not stopped or (stopped == ["G6"] and "personal" in tags)
        if takes_room and not _stands_alone(line.key, tags):
            passing.append(line.key)
    passing.sort(key=lambda key: key != PLAN)
    rest = passing[MOST_SECTIONS:]
    after_one = situation._replace(notifications_today=situation.notifications_today + 1)
    if gate.over_budget(gate.Draft(PLAN, None, "notification", ()), after_one, turn.profile):
        return rest
    second = [key for key in rest if turn.program.lines[key].retry][:MOST_SECTIONS]
    return [key for key in rest if key not in second]


def _stands_alone(key: str, tags: tuple[Tag, ...]) -> bool:
    return key == REMINDER or gate.is_protected(key, tags)


def _in_one_language(group: list[Passed]) -> list[Section]:
    translated = [each.translated for each in group if each.translated]
    return translated if len(translated) == len(group) else [each.english for each in group]


def _buzzes(sections: list[Passed]) -> list[list[Passed]]:
    """Notifications of one moment share a buzz where they fit. Help lines always open theirs."""
    protected = [each for each in sections if _stands_alone(each.key, each.tags)]
    ordinary = [each for each in sections if each not in protected]
    reminds = any(each.key == REMINDER for each in protected)
    # Help is not turned into English for the sake of the section beside it.
    mixed = any(each.translated for each in protected) and not all(e.translated for e in ordinary)
    if len(sections) <= MOST_SECTIONS and len(protected) < 2 and not (reminds or mixed):
        return [protected + ordinary] if sections else []
    pairs = [ordinary[n : n + MOST_SECTIONS] for n in range(0, len(ordinary), MOST_SECTIONS)]
    return [[each] for each in protected] + pairs


def _wait(turn: Turn, line: Line, waits_for: str | None) -> None:
    earlier = turn.person.pending.pop(line.key, None)
    if waits_for and line.lasts_hours:
        until = earlier.until if earlier else turn.now + line.lasts_hours * HOUR
        turn.person.pending[line.key] = Pending(waits_for, until)


def _renew_the_budget(turn: Turn) -> None:
    """No day closes for a subject that is not coached, yet its notifications have a budget."""
    person, preferences = turn.person, turn.person.preferences
    if turn.now >= person.today.ends_at:
        ends_at = calendar.next_instant(turn.now, preferences.day_start, preferences.timezone)
        person.today = Today(ends_at)


def _compose(turn: Turn, line: Line) -> Content | None:
    person, key = turn.person, line.key
    content = None if line.rare and _was_said_lately(turn, key) else line.compose(turn)
    if content is None and person.pending:
        person.pending.pop(key, None)
    if content and (theirs := _translation(turn)):
        return content._replace(translated=_using(theirs, turn, lambda: line.compose(turn)))
    return content


def _was_said_lately(turn: Turn, key: str) -> bool:
    rarely = turn.profile.gate.rare_message_days * DAY
    return turn.now - turn.person.last_said.get(key, -rarely) < rarely


def _translation(turn: Turn) -> Profile | None:
    theirs = turn.profile.in_language(turn.person.preferences.language)
    return None if theirs is turn.profile else theirs


def _using(profile: Profile, turn: Turn, write: Callable[[], X]) -> X:
    english, turn.profile = turn.profile, profile
    try:
        return write()
    finally:
        turn.profile = english


def _variants(profile: Profile, key: str, content: Content, firm: bool) -> tuple[str, ...]:
    wording = profile.messages[key]
    return wording.when.get(content.case or "") or gate.in_tone(wording, firm)[1]


def _section(
    turn: Turn, line: Line, tags: tuple[Tag, ...], content: Content, wording: str
) -> Section:
    def whole(values: Mapping[str, object], name: str) -> str:
        if content.essential and content.case == ONLY_ESSENTIAL:
            return content.essential
        return filled(wording, values, name) + (content.essential and f" {content.essential}")

    text = whole(content.values, turn.person.preferences.name)
    values = masked(content.values, line.key.partition(".")[0] not in turn.program.own)
    shown = text if values == content.values and "{name}" not in wording else whole(values, "")
    return Section(
        line.key,
        line.owner,
        tags,
        text,
        content.tasks,
        content.items,
        content.quotes,
        actions=_actions(turn, content),
        masked="" if shown == text else shown,
    )


def _is_whole(section: Section) -> bool:
    return not any(LACKING in text for text in (section.wording, *dict(section.actions)))


def _through_gate(
    turn: Turn, line: Line, content: Content, channel: Channel, situation: gate.Situation
) -> Passed | None:
    person, profile = turn.person, turn.profile
    tags, _ = gate.in_tone(profile.messages[line.key], situation.firm)
    draft = gate.Draft(line.key, line.owner, channel, tags, content.tasks)
    in_trials = profile.trials and person.preferences.research_since
    in_trials = in_trials and not gate.is_essential_reminder(draft, situation)
    if rules := gate.stops(draft, situation, profile):
        if in_trials:
            draws.note_unavailable(turn, line.key)
        return _withhold(turn, line, draft, rules, situation)
    variants, theirs = _variants(profile, line.key, content, situation.firm), _translation(turn)
    own = _variants(theirs, line.key, content, situation.firm) if theirs else variants
    count = len(variants if in_trials else own)
    # They take turns, so no line comes twice running. Where they begin differs from day to day.
    variant = (person.variants.get(line.key, person.day.day - 1) + 1) % count
    if in_trials:
        if (drawn := draws.draw(turn, draft, variant, count)) is None:
            person.pending.pop(line.key, None)
            return None
        variant = drawn
    if count > 1:
        person.variants[line.key] = variant
    wording = variants[variant % len(variants)]
    section, translated = _section(turn, line, tags, content, wording), None
    if theirs:
        words = content.translated or content, own[variant % len(own)]
        translated = _using(theirs, turn, lambda: _section(turn, line, tags, *words))
    person.pending.pop(line.key, None)
    person.last_message = line.key
    if line.rare:
        person.last_said[line.key] = turn.now
    if episode := person.episodes.get(line.owner or ""):
        # The operator's record is in English, and without the person's name.
        told = section
        if "{name}" in wording:
            told = section._replace(wording=filled(wording, {**content.values, "name": ""}, ""))
        _mark_told(turn, episode, told)
    if line.sent:
        line.sent(turn, section, variant % len(variants))
    whole = translated if translated and _is_whole(translated) else None
    return Passed(line.key, tags, section, whole, content.lasts_until)


def _mark_told(turn: Turn, episode: Episode, section: Section) -> None:
    if not episode.told:
        turn.record(
            "failure_mode_events",
            episode.id,
            intervention_type=episode.intervention,
            intervention_content=without_marks(section.wording),
            intervention_key=section.key,
        )
    episode.told = [*(key for key in episode.told if key != section.key), section.key]


def _withhold(
    turn: Turn, line: Line, draft: gate.Draft, rules: list[str], situation: gate.Situation
) -> Passed | None:
    """Records why, decides what the message now waits for, and returns its stand-in if any."""
    pending = turn.person.pending
    impersonal = draft._replace(tags=tuple(tag for tag in draft.tags if tag != "personal"))
    otherwise = gate.stops(impersonal, situation, turn.profile)
    only_asleep = otherwise == ["G9"] and not (situation.resting or situation.stale)
    turn.add(Withheld, keys=[line.key], rule="G9" if only_asleep else rules[0])
    if "G6" in rules and otherwise in ([], ["G8"]):
        earlier, pending[line.key] = (
            pending.get(line.key),
            Pending(APP, turn.now + APP_WAIT_HOURS * HOUR),
        )
        # One pointer is enough, however many things wait behind it.
        if not otherwise and not (earlier and earlier.waits_for == APP):
            return _through_gate(turn, turn.program.lines[POINTER], PLAIN, draft.channel, situation)
    else:
        _wait(turn, line, QUIET_END if only_asleep else RETRY if line.retry else None)
    return None


def _actions(turn: Turn, content: Content) -> Actions:
    """Its own buttons, or else one to take out each thing it hands back. Each task has one too."""
    ticks, subject = content.ticks, turn.person.subject
    if ticks is None:
        ticks = tuple([done_button(turn, t) for t in content.tasks if _takes_a_tick(turn, t)])
    own = content.actions or [
        (turn.profile.actions.take_out, {"type": "keepsake_chosen", "item": item, "keep": False})
        for item in content.items
    ]
    return tuple([(label, {**signal, "subject": subject}) for label, signal in (*ticks, *own)])


def _takes_a_tick(turn: Turn, task: str) -> bool:
    """One of several doses is ticked on its own reminder, which says which it is."""
    terms = turn.person.habit(task)
    several = terms and terms.has_doses and len(terms.remind_at) > 1
    return task != MOOD_LOG and not (several or (terms and terms.needs_an_amount))


def _send(turn: Turn, sections: list[Section], channel: Channel, lasts_until: float) -> None:
    person, rules = turn.person, turn.profile.gate
    protected = [gate.is_protected(each.key, each.tags) for each in sections]
    hours = rules.safety_lifetime_hours if any(protected) else rules.message_lifetime_hours
    expires_at = max(lasts_until, turn.now + hours * HOUR)
    person.today.messages += 1
    if channel == "notification" and sections[0].key != REMINDER:
        person.today.notifications += not all(protected)
        quiet = person.preferences.quiet_hours
        if quiet and not any(protected):
            quiet_from = calendar.next_instant(turn.now, quiet[0], person.preferences.timezone)
            expires_at = min(expires_at, quiet_from)
    turn.add(Message, channel=channel, expires_at=calendar.utc(expires_at), **joined(sections))
