"""The messages that give the help resources, and the person's own safety plan."""

import math

from handrail.handlers.daily import days, watch
from handrail.handlers.keepsakes import evidence
from handrail.handlers.machines.risk import NAME, RISK, Risk
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import Section
from handrail.handlers.model.inputs import words_id
from handrail.handlers.model.person import Day, KitItem
from handrail.handlers.model.signals import AllRight, CheckIn, HelpRequested, SafetyPlan
from handrail.handlers.model.turn import HELP, Turn
from handrail.handlers.speaking.lines import Content, Line, resources
from handrail.handlers.vocabulary import ACUTE, NOT_READ_FOR_RISK, WATCHFUL

# Those that `handlers/text` has risk phrases for. This module sits below it, and cannot import it.
CHECKED_LANGUAGES = ("en", "es")


def warn_if_unchecked(turn: Turn, language_before: str) -> None:
    language = turn.person.preferences.language
    if language != language_before and language.partition("-")[0] not in CHECKED_LANGUAGES:
        turn.say("safety.unchecked")


DISTRESS = "safety.distress"  # whoever was told this lately is worth an operator's look


def asks_for_help(turn: Turn) -> bool:
    signal = turn.signal
    return isinstance(signal, HelpRequested) or (
        isinstance(signal, CheckIn) and signal.context == "crisis"
    )


def raise_the_alarm(turn: Turn) -> None:
    """Before any other machine hears of the signal, since this outranks them all."""
    if turn.judgement.risk:
        turn.announce(on.RISK_WORDS)
    elif asks_for_help(turn):
        turn.announce(on.HELP_ASKED)
    else:
        return
    if turn.late:
        acute_days = math.ceil(turn.profile.risk.acute_hours / 24)
        days.shelter_late(turn, days.day_of_signal(turn.person, turn.at), acute_days, 0.0)


def call_for_help(turn: Turn) -> None:
    """However late the signal is, the person gets the resources and a human is asked to look."""
    if turn.judgement.risk:
        turn.emit("risk_language", source=turn.signal.type)
        turn.raise_flag("risk_language")
    if asked := asks_for_help(turn):
        turn.raise_flag("asked_for_help")
    if turn.judgement.risk or asked or _while_acute(turn):
        turn.say(HELP)
    elif turn.judgement.distress:
        turn.say(DISTRESS)
    if turn.judgement.risk or asked or turn.judgement.distress:
        turn.person.troubled_at = max(turn.person.troubled_at, turn.at)


def _while_acute(turn: Turn) -> str | None:
    """The case in which a signal that is no trigger gets the resources all the same."""
    signal = turn.signal
    if not turn.replying or turn.person.risk != ACUTE:
        return None
    if signal.type not in NOT_READ_FOR_RISK and signal.own_words:
        return "written"
    is_low = isinstance(signal, CheckIn) and signal.mood is not None
    return "low" if is_low and signal.mood <= turn.profile.risk.resources_at_mood else None


def take_all_right(turn: Turn, signal: AllRight, _day: Day) -> None:
    if turn.at >= turn.person.troubled_at:
        turn.person.safe_at_id = turn.person.ids
        turn.tell(RISK, signal.type)


def note_support(turn: Turn, *_: object) -> None:
    turn.person.support_at = max(turn.person.support_at, turn.at)
    turn.say("reply.support")


def keep_plan(turn: Turn, signal: SafetyPlan, _day: Day) -> None:
    person = turn.person
    if not person.preferences.accepts("safety_plan", turn.at):  # a later one has replaced it
        turn.dropped_texts += (words_id(person.signals),)
    else:
        if person.safety_plan and person.safety_plan.text:
            turn.dropped_texts += (person.safety_plan.text,)
        person.safety_plan = None
        if signal.text.strip():
            name = f"{evidence.OWN_IDS}safety-plan-{person.signals}"
            person.safety_plan = KitItem(name, "safety_plan", words_id(person.signals))
            evidence.register(turn, person.safety_plan, counts=False)
    turn.say("safety.plan_saved")


def _with_way_out(turn: Turn, content: Content) -> Content:
    if turn.person.risk != ACUTE:
        return content
    return content._replace(actions=((turn.profile.actions.all_right, {"type": "all_right"}),))


def _help(turn: Turn) -> Content:
    case = None
    if not turn.judgement.risk:
        case = "asked" if asks_for_help(turn) else _while_acute(turn) or "unprompted"
    return _with_way_out(turn, resources(turn)._replace(case=case))


def _follow_up(turn: Turn) -> Content | None:
    person = turn.person
    if person.risk == ACUTE:
        return _with_way_out(turn, resources(turn))
    if person.risk != WATCHFUL:
        return None
    risk = turn.data_of(NAME, Risk)
    due = person.day.day - risk.triggered_on >= turn.profile.risk.follow_up_day
    case = "supported" if watch.has_support(turn) else "later"
    return resources(turn)._replace(case=case) if due and not risk.followed_up else None


def _followed_up(turn: Turn, _section: Section, _variant: int) -> None:
    turn.data_of(NAME, Risk).followed_up = turn.person.risk == WATCHFUL


def _note_the_time(turn: Turn, section: Section, _variant: int) -> None:
    turn.person.last_said[section.key] = turn.now


def _plan_saved(turn: Turn) -> Content:
    return resources(turn)._replace(case=None if turn.person.safety_plan else "removed")


LINES = (
    Line(HELP, _help),
    Line("safety.follow_up", _follow_up, _followed_up, in_briefing=True),
    Line(DISTRESS, resources, _note_the_time),
    Line("safety.plan_saved", _plan_saved),
    Line("safety.unchecked"),
)
