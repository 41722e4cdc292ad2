"""Signs that no single episode shows: a long low, and silence after a bad day."""

from handrail.fsm.calendar import DAY
from handrail.handlers.model.turn import Turn
from handrail.handlers.vocabulary import CLEAR

CONCERN = "low.concern"


def is_long_low(turn: Turn) -> bool:
    """Only moods that were reported count, whatever episodes opened or closed meanwhile."""
    person, rules = turn.person, turn.profile.flags
    first, limit = person.day.day - rules.of_days, rules.low_mood + 1e-9
    low = [d for d in person.days if d.moods and d.mood_sum <= limit * d.moods and d.day >= first]
    return len(low) >= rules.low_days


def has_support(turn: Turn) -> bool:
    """Someone who has just seen a professional is not told to."""
    days = turn.profile.depression_collapse.after_support_days
    return turn.now - turn.person.support_at < days * DAY


def concern_is_due(turn: Turn) -> bool:
    """A morning early, since the last one went out at briefing time and this is asked at night."""
    since = turn.now - turn.person.last_said.get(CONCERN, 0.0)
    return since > turn.profile.flags.concern_every_days * DAY - DAY / 2 and is_long_low(turn)


def look_back(turn: Turn) -> None:
    """After a day has closed, or a late signal has changed one."""
    if flag_a_long_low(turn):
        turn.say(CONCERN)


def flag_a_long_low(turn: Turn) -> bool:
    """Says whether there is one."""
    person, rules = turn.person, turn.profile.flags
    if not is_long_low(turn):
        return False
    # A human who has closed the flag is not asked again the very next day.
    since = person.day.day - person.long_low_on
    if since >= (1 if "long_low" in person.flags else rules.concern_every_days):
        person.long_low_on = person.day.day
        turn.raise_flag("long_low")
    return True


def mind_the_silence(turn: Turn) -> None:
    person = turn.person
    if person.silent_days == turn.profile.flags.silent_days:
        after_a_low = person.tally.run > person.silent_days  # silent days lengthen a run
        if after_a_low or person.risk != CLEAR:
            turn.raise_flag("went_silent")
