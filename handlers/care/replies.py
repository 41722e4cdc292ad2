"""Short answers to what the person does, so that nothing they offer is met with silence."""

from collections.abc import Sequence

from handrail.fsm.calendar import DAY
from handrail.handlers.daily import days
from handrail.handlers.model.signals import CheckIn, EvidenceAdded, Journal
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import PLAIN, Content, Line, resources
from handrail.handlers.vocabulary import CARETAKER, HELP_LINE

# Messages that already answer a person's words, or a low mood.
_ANSWERS = ("safety.", "crisis.", "low.thanks", "low.concern", "kit.offer")
_WITH_HELP = ("safety.resources", "safety.distress", "low.concern")


def note_the_visit(turn: Turn) -> None:
    person = turn.person
    away = turn.at - (person.last_seen_at or turn.at)
    if away >= turn.profile.replies.welcome_after_days * DAY and not turn.late:
        person.today.welcomed = True
        turn.say("reply.welcome")
    person.last_seen_at = max(person.last_seen_at, turn.at)


def is_low(turn: Turn) -> bool:
    signal = turn.signal
    mood = signal.mood if isinstance(signal, CheckIn) else None
    return mood is not None and mood <= turn.profile.replies.low_mood


def answer_what_is_left(turn: Turn, said: Sequence[str]) -> None:
    """Once it is known what the machines have said, and what the gate let through."""
    today, signal = turn.person.today, turn.signal
    low = is_low(turn)
    if turn.late or not (low or (signal.own_words and isinstance(signal, CheckIn | Journal))):
        return
    if not any(key.startswith(_ANSWERS) for key in said):
        if low and not today.comforted:
            turn.say("reply.low")
        elif signal.own_words:
            turn.say("reply.written")
    today.comforted = today.comforted or low


def _is_a_low_day(turn: Turn) -> bool:
    person, day = turn.person, days.day_of_signal(turn.person, turn.at)
    latest = [mood for at, mood in person.moods[-1:] if at >= day.started_at]
    lowest = min([day.mood or 10, *latest])
    return bool(person.depression_level) or lowest <= turn.profile.replies.low_mood


def offer_a_help_line(turn: Turn, said: Sequence[str]) -> None:
    """No reader catches every disclosure, so a very low mood, or writing on a low day, gets one.

    Each has its own wait, so that the morning's mood does not use up the evening entry's line.
    """
    person, signal, rules = turn.person, turn.signal, turn.profile.replies
    if turn.now - turn.at >= DAY:
        return
    causes = []
    if isinstance(signal, CheckIn) and (signal.mood or 10) <= rules.help_at_mood:
        causes.append(f"{HELP_LINE}/mood")
    if signal.own_words and _is_a_low_day(turn):
        causes.append(f"{HELP_LINE}/writing")
    for key in causes:
        if turn.now - person.last_said.get(key, 0.0) >= rules.help_every_days * DAY:
            person.last_said[key] = turn.now
            if not any(each in said for each in _WITH_HELP):
                turn.say(HELP_LINE)


def _milestone(turn: Turn) -> Content | None:
    if isinstance(turn.signal, EvidenceAdded):
        return Content(case="own")
    # A count of days is no comfort to someone who is very low.
    if turn.person.mode == CARETAKER or is_low(turn):
        return None
    streak = turn.person.keepsakes.longest_marked_streak
    return Content({"days": turn.profile.words.counted(streak, "day")})


def _welcome(turn: Turn) -> Content | None:
    return None if turn.judgement.risk or turn.judgement.distress else PLAIN


WELCOME = Line("reply.welcome", _welcome, lasts_hours=0)
LINES = (
    *(
        Line(f"reply.{to}", lasts_hours=0)
        for to in ("all_right", "low", "written", "support", "capsule", "kept", "let_go")
    ),
    Line(HELP_LINE, lambda turn: resources(turn, most=1), lasts_hours=0),
    Line("reply.milestone", _milestone, lasts_hours=0),
    Line(
        "baseline.gentle",
        lambda turn: None if turn.person.mode == CARETAKER else PLAIN,
        retry=True,
        lasts_hours=72,
    ),
)
