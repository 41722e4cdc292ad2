"""Doubt about the whole undertaking: show the person's own evidence, and leave the choice theirs."""

from collections import Counter
from collections.abc import Collection

from msgspec import Struct, field

from handrail.fsm.api import Edge, Timer, guard, say
from handrail.fsm.calendar import DAY, HOUR, iso_date
from handrail.fsm.effects import Protocol
from handrail.handlers.daily import days
from handrail.handlers.daily.plans import store_plan
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    EVENTS,
    FailureMode,
    mood_drop,
    note,
    open_episode,
    resolve,
    start_afresh,
    untold,
    write_notes,
)
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.model import occasions as on
from handrail.handlers.model.effects import EpisodeChange, Section
from handrail.handlers.model.limits import NamedRule
from handrail.handlers.model.person import Episode, Pending, Person, PlanDay
from handrail.handlers.model.signals import (
    CheckIn,
    DeletionRequested,
    DialChanged,
    Journal,
)
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.speaking.lines import PLAIN, QUOTED, Content, Line

NAME = "identity_crisis"
OPEN = INVITED, WRITING, LINGERING = "invited", "writing", "lingering"
TRIGGERS = (Journal, CheckIn, DialChanged, DeletionRequested)
ASKS_NOTHING = NamedRule(name="G3", mode="caretaker", forbid=("task", "gating"))
TRIGGERS_KEPT = 20
_WRITING = (CheckIn, Journal)
POST_CRISIS = (PlanDay(cap=0, note="The kit, an invitation to write, and no tasks."),)

Report = tuple[float, str]  # of a trigger: when, and what


class Doubt(Struct, omit_defaults=True):
    signal: int = 0  # the number of the one that opened the episode
    triggered_on: int = 0
    protocol: str = ""  # its row, until it is completed
    last: Episode | None = None  # the one that passed last, in case the doubt comes back
    resumed: bool = False
    offer_kit: int = 0  # the day on which a familiar trigger was reported
    crisis_triggers: dict[str, int] = field(default_factory=dict)  # episodes that each came before
    reported: list[Report] = []  # the latest of those


Turn = CoachTurn[Doubt]


def _dial_drop(turn: Turn) -> int:
    person, hours = turn.person, turn.profile.identity_crisis.dial_hours
    since = [each for each in person.earlier_dials if each[0] > person.dial_explained_at]
    recent = [level for left_at, level in since if turn.now - left_at <= hours * HOUR]
    turned_down = bool(recent) and recent[-1] > person.dial
    return max(recent) - person.dial if turned_down else 0


def _old_self_returns(turn: Turn) -> bool:
    person, rules = turn.person, turn.profile.identity_crisis
    if person.day.old_self < rules.old_self_terms:
        return False
    usual = sum(day.old_self for day in person.days) / max(1, len(person.days))
    return person.day.old_self >= 2 * usual and mood_drop(person) >= rules.mood_drop


def _mood_of_the_doubt(turn: Turn) -> float | None:
    """Today's latest mood, or 0 with none. On a good day, "who am I kidding" is about biscuits."""
    if not (turn.judgement.doubt and isinstance(turn.signal, Journal)):
        return None
    at, mood = turn.person.moods[-1] if turn.person.moods else (0.0, 0.0)
    if at < turn.person.day.started_at:
        return 0.0
    return mood if mood < turn.profile.identity_crisis.good_mood else None


def _doubts_in_earnest(turn: Turn) -> bool:
    if (mood := _mood_of_the_doubt(turn)) is None:
        return False
    rules, (at, number) = turn.profile.identity_crisis, turn.person.doubted
    again = number != turn.person.signals and turn.at - at <= rules.same_episode_days * DAY
    return again or mood < rules.fair_mood


def _signs(turn: Turn) -> dict[str, object]:
    signal, rules = turn.signal, turn.profile.identity_crisis
    if isinstance(signal, DialChanged):
        drop = 0 if signal.reason else _dial_drop(turn)
        return {"dial_drop": drop >= rules.dial_drop and drop}
    if isinstance(signal, DeletionRequested):
        what = "all" if signal.evidence_ids is None else len(set(signal.evidence_ids))
        return {"deletion_requested": deletion.sweeping(turn, signal) and what}
    return {
        "doubt_language": _doubts_in_earnest(turn),
        "old_self_terms_and_mood_drop": _old_self_returns(turn),
    }


def _timing(turn: Turn) -> dict[str, object]:
    day = turn.data.triggered_on
    return {"last_trigger": day and iso_date(day), "today": iso_date(turn.person.day.day)}


def _entries(turn: Turn) -> dict[str, object]:
    return {"signals_since_it_opened": turn.person.signals - turn.data.signal}


def _known_triggers(turn: Turn) -> dict[str, object]:
    return {"known_triggers": len(_commonest(turn))}


def _trigger(turn: Turn) -> str | None:
    signal = turn.signal
    return signal.trigger if isinstance(signal, _WRITING) else None


def _commonest(turn: Turn) -> list[str]:
    counts = turn.data.crisis_triggers
    ranked = sorted(counts, key=lambda trigger: -counts[trigger])
    return ranked[: turn.profile.identity_crisis.commonest_triggers]


@guard(
    "doubt in the journal; or the dial down {p.identity_crisis.dial_drop} in "
    "{p.identity_crisis.dial_hours:g} hours; or deleting all or {p.identity_crisis.deleted_items} "
    "items; or mood down {p.identity_crisis.mood_drop:g} with old-self terms",
    _signs,
)
def is_in_doubt(turn: Turn) -> bool:
    if turn.trigger == "check_in":  # by far the commonest, and it has only one sign
        return _old_self_returns(turn)
    return any(_signs(turn).values())


@guard(
    "the same signs come within {p.identity_crisis.same_episode_days} days of the last ones",
    _timing,
)
def is_the_same_doubt(turn: Turn) -> bool:
    since = turn.person.day.day - turn.data.triggered_on
    recent = turn.data.last is not None and since <= turn.profile.identity_crisis.same_episode_days
    return recent and (turn.trigger == on.IDENTITY_CRITICAL.key or is_in_doubt.holds(turn))


@guard("it is briefing time on the day after the last trigger", _timing)
def is_next_morning(turn: Turn) -> bool:
    # Doubt that has come back once is given a whole quiet day before it is taken to have passed.
    days_ahead = turn.data.triggered_on + 1 + turn.data.resumed - turn.person.day.day
    return turn.now >= turn.time_today(turn.person.preferences.briefing_at, days_ahead)


@guard(
    "it is a first entry with doubt, at a mood of {p.identity_crisis.fair_mood:g} or more", _signs
)
def doubts_in_passing(turn: Turn) -> bool:
    return not turn.late and _mood_of_the_doubt(turn) is not None and not is_in_doubt.holds(turn)


@guard("this is not the entry that opened it", _entries)
def has_written(turn: Turn) -> bool:
    return turn.person.signals > turn.data.signal


@guard(
    "one of the person's {p.identity_crisis.commonest_triggers} commonest triggers is reported",
    _known_triggers,
)
def is_familiar(turn: Turn) -> bool:
    trigger = _trigger(turn)
    return trigger is not None and not turn.late and trigger.casefold() in _commonest(turn)


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    turn.data.signal = person.signals
    turn.data.offer_kit, turn.data.resumed = 0, False
    open_episode(
        turn,
        "crisis_kit",
        "Items from the kit, an invitation to write, and no tasks.",
        identity_critical=turn.move.trigger == "lose_coherence",
        unresolved_crash="post_release_crash" in person.episodes,
    )


def resume_the_episode(turn: Turn) -> None:
    """It is the same doubt, so it gets the same row, and the kit is not shown again."""
    assert turn.data.last is not None
    episode = turn.person.episodes[NAME] = turn.data.last
    turn.data.last, turn.data.resumed = None, True
    turn.add(EpisodeChange, failure_mode=NAME, phase="resumed", level=episode.level)
    turn.record(
        EVENTS, episode.id, resolved_at=None, resolution_signal=None, effectiveness_score=None
    )


def remember_the_episode(turn: Turn) -> None:
    turn.data.last = turn.episode


def note_the_signs(turn: Turn) -> None:
    turn.data.triggered_on = turn.person.day.day
    note(turn, **_signs(turn))
    note_the_trigger(turn)
    note_the_doubt(turn)


def note_the_doubt(turn: Turn) -> None:
    if _mood_of_the_doubt(turn) is not None:
        turn.person.doubted = turn.at, turn.person.signals


def note_the_trigger(turn: Turn) -> None:
    person = turn.person
    reported_at, trigger = person.last_trigger or (0.0, "")
    if "trigger" in turn.episode.signals or turn.now - reported_at > 24 * HOUR or not trigger:
        return
    note(turn, trigger=trigger)
    counts = turn.data.crisis_triggers
    if len(counts) >= TRIGGERS_KEPT and trigger.casefold() not in counts:
        del counts[min(counts, key=counts.__getitem__)]
    counts[trigger.casefold()] = counts.get(trigger.casefold(), 0) + 1
    turn.data.reported = [*turn.data.reported, (reported_at, trigger)][-2 * TRIGGERS_KEPT :]


def _doubt_of(person: Person) -> Doubt:
    started = person.machines.get(NAME)
    return FAILURE_MODE.data_of(started) if started else Doubt()


def forget_the_trigger(person: Person, at: float) -> None:
    """That of a signal which is taken back, however old it is."""
    data = _doubt_of(person)
    for report in [each for each in data.reported if each[0] == at]:
        data.reported.remove(report)
        if (times := data.crisis_triggers.pop(report[1].casefold(), 0)) > 1:
            data.crisis_triggers[report[1].casefold()] = times - 1
        for episode in filter(None, (person.episodes.get(NAME), data.last)):
            if episode.signals.get("trigger") == report[1]:
                del episode.signals["trigger"]
    if person.last_trigger and person.last_trigger[0] == at:
        person.last_trigger = None


def keep_only_triggers(person: Person, standing: Collection[Report], counted: list[Report]) -> None:
    """For an upgrade. Takes those that were not retracted, and those of them that crises noted."""
    data = _doubt_of(person)
    data.reported = [each for each in counted if each[0] <= person.clock]
    times = Counter(trigger.casefold() for _, trigger in data.reported)
    data.crisis_triggers = dict(Counter(data.crisis_triggers) & times)
    for episode in filter(None, (person.episodes.get(NAME), data.last)):
        if episode.signals.get("trigger", "").casefold() not in times:
            episode.signals.pop("trigger", None)
    if person.last_trigger not in standing:
        person.last_trigger = None


def activate_protocol(turn: Turn) -> None:
    row = turn.data.protocol = store_plan(turn, "post_crisis", POST_CRISIS)
    turn.record("recovery_protocols", row, activated_at=turn.now)
    turn.add(Protocol, protocol="post_crisis", phase="activated", day=1)


def complete_protocol(turn: Turn) -> None:
    person, episode = turn.person, turn.episode
    if row := turn.data.protocol:
        turn.record("recovery_protocols", row, completed_at=turn.now, completion_rate=1.0)
        day = person.day.day - episode.opened_day + 1
        turn.add(Protocol, protocol="post_crisis", phase="completed", day=day)
    turn.data.protocol = ""
    write_notes(turn, wrote=turn.move.source == WRITING, messages=list(episode.told))


def plan_to_offer_the_kit(turn: Turn) -> None:
    turn.data.offer_kit = turn.person.day.day


def _kit(turn: Turn) -> Content | None:
    if not untold(turn, NAME, "crisis.kit"):
        return None
    return kit.compose_selection(turn) or Content(case="empty")


def _while_invited(turn: Turn) -> Content | None:
    return PLAIN if turn.person.state_in(NAME) == INVITED else None


def _reflect(turn: Turn) -> Content | None:
    person = turn.person
    if NAME not in person.episodes:
        return None
    own = [item for item in person.keepsakes.kit if item.type in kit.OWN_WORDS and item.text]
    capsule = capsules.next_capsule(person, "identity_crisis")
    if capsule and capsule.source is None and (capsule.type == NAME or not own):
        return capsules.content_of(capsule)
    if not own:
        return Content(case="empty")
    item = min(own, key=lambda item: item.last_shown_at)
    return kit.content_of([item], turn.profile)._replace(values={"words": QUOTED})


def _reflected(turn: Turn, section: Section, _variant: int) -> None:
    capsules.mark_delivered(turn, section)
    kit.mark_shown(turn, section)


def _offer(turn: Turn) -> Content | None:
    person = turn.person
    if person.day.day - turn.data_of(NAME, Doubt).offer_kit > 1:
        return None
    plain, empty = ("doubt", "doubt_empty") if turn.replying else (None, "empty")
    return Content(case=plain if kit.fit_to_show(person) else empty)


def _offered(turn: Turn, _section: Section, _variant: int) -> None:
    person = turn.person
    turn.data_of(NAME, Doubt).offer_kit = 0
    person.keepsakes.kit_offered_at = turn.now
    person.pending["kit.items"] = Pending("app", turn.now + 24 * HOUR)


def _until_no_deadline(turn: Turn) -> float | None:
    """After words about self-harm, nothing is said about deadlines."""
    return (
        None
        if turn.judgement.risk or turn.judgement.distress
        else turn.profile.identity_crisis.no_deadline_hours * HOUR
    )


NO_DEADLINE = Timer(
    "no_deadline",
    wait=_until_no_deadline,
    label="the {p.identity_crisis.no_deadline_hours:g}-hour timer",
)
OPENED = (
    open_the_episode,
    note_the_signs,
    activate_protocol,
    say("crisis.kit"),
    say("crisis.journal"),
)
NEXT_MORNING = (on.BRIEFING, on.DAY_CLOSED, on.WOKE)
PASSED = (
    resolve("next_morning", well=lambda turn: turn.episode.engaged_at is not None),
    complete_protocol,
    remember_the_episode,
)


@guard("it speaks of doubt, or takes identity to Critical")
def was_in_doubt(turn: Turn) -> bool:
    return turn.late and (turn.judgement.doubt or turn.trigger == on.IDENTITY_CRITICAL.key)


def shelter_those_days(turn: Turn) -> None:
    day = days.day_of_signal(turn.person, turn.at)
    days.shelter_late(turn, day, 2, turn.at)  # to the next morning, or the one after if it resumed
    days.add_up_again(turn, day)


# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge(CLOSED,  (*TRIGGERS, on.IDENTITY_CRITICAL), LINGERING, is_the_same_doubt, (resume_the_episode, note_the_signs), "return"),
    Edge(CLOSED,  TRIGGERS,             INVITED, is_in_doubt,     OPENED, "doubt"),
    Edge(CLOSED,  on.IDENTITY_CRITICAL, INVITED, None,            OPENED, "lose_coherence"),
    Edge(CLOSED,  (on.LATE_SIGNAL, on.IDENTITY_CRITICAL), None, was_in_doubt, shelter_those_days, "look_back"),
    Edge(OPEN,    TRIGGERS,             None,    is_in_doubt,     note_the_signs, "doubt"),
    Edge(OPEN,    on.IDENTITY_CRITICAL, None,    None,            note_the_signs, "lose_coherence"),
    Edge(OPEN,    (CheckIn, Journal),   None,    None,            note_the_trigger, "report"),
    Edge(CLOSED,  (CheckIn, Journal),   None,    is_familiar,     plan_to_offer_the_kit, "recognise"),
    Edge(CLOSED,  Journal,              None,    doubts_in_passing, (note_the_doubt, plan_to_offer_the_kit, say("kit.offer")), "wonder"),
    Edge(INVITED, Journal,              WRITING, has_written,     say("crisis.reflect"), "write"),
    Edge(INVITED, NO_DEADLINE,          None,    None,            say("crisis.no_deadline"), "stay_quiet"),
    Edge(OPEN,    NEXT_MORNING,         CLOSED,  is_next_morning, PASSED, "pass"),
    start_afresh(OPEN, complete_protocol),
], data=Doubt, restricts=ASKS_NOTHING, timers=[NO_DEADLINE], lines=[
    Line("crisis.kit", _kit, kit.mark_shown, retry=True, with_next_signal=True, lasts_hours=48),
    Line("crisis.journal", _while_invited, retry=True, with_next_signal=True, lasts_hours=48),
    Line("crisis.reflect", _reflect, _reflected),
    Line("crisis.no_deadline", _while_invited, retry=True, lasts_hours=48),
    Line("kit.offer", _offer, _offered, in_briefing=True),
])
# fmt: on
