"""Time capsules: words kept in a good moment, and given back in a low one."""

from handrail.fsm.calendar import HOUR, MINUTE
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Capsule, Person
from handrail.handlers.model.signals import SessionPeak
from handrail.handlers.model.turn import Turn
from handrail.handlers.speaking.lines import QUOTED, Content, Line

# The first check-in within this span after a session or a capsule shows its effect.
MOOD_AFTER_SPAN = (15 * MINUTE, 120 * MINUTE)
NEUTRAL_RATING = 3

LINES = (Line("capsule.prompt", lasts_hours=0),)


def capsule_id(person: Person, text: int) -> str:
    return f"{person.origin}-c{text}"


def running_peak(turn: Turn) -> int:
    """The highest intensity of the session under way; 0 if there is none."""
    peak = turn.person.peak
    fresh = peak is not None and turn.now - peak[0] < turn.profile.capsules.session_hours * HOUR
    return peak[1] if peak and fresh else 0


def note_peak(turn: Turn, signal: SessionPeak) -> None:
    before = running_peak(turn)
    turn.person.peak = (turn.at, max(before, signal.intensity))
    prompting = before < turn.profile.capsules.prompt_at_intensity <= signal.intensity
    if prompting and not turn.late and not turn.person.paused:
        turn.say("capsule.prompt")


def _authored_during(turn: Turn) -> str:
    if peak := running_peak(turn):
        return "peak" if peak >= turn.profile.capsules.prompt_at_intensity else "session"
    return "high_momentum" if turn.person.day.odometer in ("momentum", "breakthrough") else "manual"


def store(turn: Turn, kind: str, text: int, source: str | None = None) -> str:
    """Keeps a capsule. One composed from evidence names that as its `source`."""
    person, rules = turn.person, turn.profile.capsules
    capsule = Capsule(capsule_id(person, text), kind, text, source)
    turn.record(
        "capsules",
        capsule.id,
        capsule_type=kind,
        text_id=text,
        authored_by="user" if source is None else "handler",
        authored_during=_authored_during(turn),
        authored_at=turn.at,
        state_at_authoring=turn.summary(),
        times_delivered=0,
    )
    # Words about self-harm are kept like any others, but never handed back in a low moment.
    if not (turn.judgement.risk or turn.judgement.distress):
        capsules = person.keepsakes.capsules
        capsules.append(capsule)
        alike = [each for each in capsules if (each.source is None) == (source is None)]
        if len(alike) > (rules.most_own if source is None else rules.most_composed):
            capsules.remove(min(alike[:-1] or alike, key=lambda c: (helped(c), -c.delivered)))
    return capsule.id


def helped(capsule: Capsule) -> float:
    """The mean of its mood gains and of its ratings above or below the middle."""
    return capsule.help_sum / capsule.help_count if capsule.help_count else 0.0


def rested(person: Person) -> list[Capsule]:
    """Every capsule but the one that was delivered last."""
    keepsakes = person.keepsakes
    return [capsule for capsule in keepsakes.capsules if capsule.id != keepsakes.last_capsule]


def next_capsule(person: Person, kind: str) -> Capsule | None:
    return min(
        rested(person),
        key=lambda capsule: (capsule.type != kind, capsule.source is not None, capsule.delivered),
        default=None,
    )


def content_of(capsule: Capsule) -> Content:
    return Content({"words": QUOTED}, items=(capsule.id,), quotes=((capsule.text, 0),))


def mark_delivered(turn: Turn, section: Section, _variant: int = 0) -> None:
    person = turn.person
    for capsule in person.keepsakes.capsules:
        if capsule.id in section.items:
            capsule.delivered += 1
            row, before = turn.new_id(), person.last_mood
            person.keepsakes.last_capsule = capsule.id
            person.keepsakes.awaiting_mood = (row, capsule.id, turn.now, before)
            turn.record(
                "capsules",
                capsule.id,
                times_delivered=capsule.delivered,
                last_delivered_at=turn.now,
            )
            turn.record(
                "capsule_feedback",
                row,
                capsule_id=capsule.id,
                kind="delivery",
                at=turn.now,
                mood_before=before,
            )


def note_mood(turn: Turn, mood: float) -> None:
    keepsakes = turn.person.keepsakes
    if keepsakes.awaiting_mood is None:
        return
    row, delivered, at, before = keepsakes.awaiting_mood
    earliest, latest = MOOD_AFTER_SPAN
    if turn.at - at < earliest:
        return
    keepsakes.awaiting_mood = None
    if turn.at - at <= latest:
        turn.record("capsule_feedback", row, mood_after=mood)
        if before is not None:
            _credit(turn.person, delivered, mood - before)


def rate(turn: Turn, item: str, score: int) -> None:
    if _credit(turn.person, item, score - NEUTRAL_RATING):
        row = turn.new_id()
        turn.record(
            "capsule_feedback", row, capsule_id=item, kind="rating", at=turn.at, score=score
        )


def _credit(person: Person, item: str, gain: float) -> bool:
    for capsule in person.keepsakes.capsules:
        if capsule.id == item:
            capsule.help_sum += gain
            capsule.help_count += 1
            return True
    return False
