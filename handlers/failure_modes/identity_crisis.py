"""Doubt about the whole undertaking: show the person's own evidence, and leave the choice theirs."""

from handrail.fsm.calendar import HOUR, iso_date
from handrail.fsm.effects import Protocol
from handrail.handlers.failure_modes.episodes import (
    CLOSED,
    FailureMode,
    mood_drop,
    note,
    open_episode,
    resolve,
    say,
    start_afresh,
    untold,
    write_notes,
)
from handrail.handlers.keepsakes import capsules, kit
from handrail.handlers.machines import deletion_hold as deletion
from handrail.handlers.machines import ramp as ramps
from handrail.handlers.model.effects import Section
from handrail.handlers.model.person import Pending, PlanDay
from handrail.handlers.model.signals import CheckIn, DeletionRequested, DialChanged, Journal
from handrail.handlers.model.table import Edge, guard
from handrail.handlers.model.turn import Turn, emit_transition
from handrail.handlers.speaking.lines import PLAIN, QUOTED, Content, Line

NAME = "identity_crisis"
OPEN = INVITED, WRITING = "invited", "writing"
TRIGGERS = ("journal", "check_in", "dial_changed", "deletion_requested")
NO_DEADLINE = "crisis.no_deadline"
TRIGGERS_KEPT = 20
POST_CRISIS = (PlanDay(cap=0, note="The kit, an invitation to write, and no tasks."),)


def _dial_drop(turn: Turn) -> int:
    person, hours = turn.person, turn.profile.identity_crisis.dial_hours
    recent = [
        level for left_at, level in person.earlier_dials if turn.now - left_at <= hours * HOUR
    ]
    turned_down = bool(recent) and recent[-1] > person.dial
    return max(recent) - person.dial if turned_down else 0


def _old_self_returns(turn: Turn) -> bool:
    person, rules = turn.person, turn.profile.identity_crisis
    if person.day.old_self < rules.old_self_terms:
        return False
    usual = sum(day.old_self for day in person.days) / max(1, len(person.days))
    return person.day.old_self >= 2 * usual and mood_drop(person) >= rules.mood_drop


def _signs(turn: Turn) -> dict[str, object]:
    signal, rules = turn.signal, turn.profile.identity_crisis
    if isinstance(signal, DialChanged):
        drop = _dial_drop(turn)
        return {"dial_drop": drop >= rules.dial_drop and drop}
    if isinstance(signal, DeletionRequested):
        what = "all" if signal.evidence_ids is None else len(set(signal.evidence_ids))
        return {"deletion_requested": deletion.sweeping(turn, signal) and what}
    return {
        "doubt_language": turn.judgement.doubt and isinstance(signal, Journal),
        "old_self_terms_and_mood_drop": _old_self_returns(turn),
    }


def _timing(turn: Turn) -> dict[str, object]:
    day = turn.episode.facts.get("triggered_on")
    return {"last_trigger": day and iso_date(day), "today": iso_date(turn.person.day.day)}


def _entries(turn: Turn) -> dict[str, object]:
    return {"signals_since_it_opened": turn.person.signals - turn.episode.facts.get("signal", 0)}


def _known_triggers(turn: Turn) -> dict[str, object]:
    return {"known_triggers": len(_commonest(turn))}


def _trigger(turn: Turn) -> str | None:
    signal = turn.signal
    return signal.trigger if isinstance(signal, CheckIn | Journal) else None


def _commonest(turn: Turn) -> list[str]:
    counts: dict[str, int] = turn.person.memory.get("crisis_triggers", {})
    ranked = sorted(counts, key=lambda trigger: -counts[trigger])
    return ranked[: turn.profile.identity_crisis.commonest_triggers]


@guard(
    "doubt in the journal; or the dial down {p.identity_crisis.dial_drop} in "
    "{p.identity_crisis.dial_hours:g} hours; or deleting all or {p.identity_crisis.deleted_items} "
    "items; or mood down {p.identity_crisis.mood_drop:g} with old-self terms",
    _signs,
)
def is_in_doubt(turn: Turn) -> bool:
    return any(_signs(turn).values())


@guard("it is briefing time on the day after the last trigger", _timing)
def is_next_morning(turn: Turn) -> bool:
    days_ahead = turn.episode.facts["triggered_on"] + 1 - turn.person.day.day
    return turn.now >= turn.time_today(turn.person.preferences.briefing_at, days_ahead)


@guard("this is not the entry that opened it", _entries)
def has_written(turn: Turn) -> bool:
    return bool(turn.person.signals > turn.episode.facts["signal"])


@guard(
    "one of the person's {p.identity_crisis.commonest_triggers} commonest triggers is reported",
    _known_triggers,
)
def is_familiar(turn: Turn) -> bool:
    trigger = _trigger(turn)
    return trigger is not None and not turn.late and trigger.casefold() in _commonest(turn)


def open_the_episode(turn: Turn) -> None:
    person = turn.person
    turn.episode.facts["signal"] = person.signals
    person.memory.pop("offer_kit", None)
    open_episode(
        turn,
        "crisis_kit",
        "Items from the kit, an invitation to write, and no tasks.",
        identity_critical=turn.move.trigger == "lose_coherence",
        unresolved_crash="post_release_crash" in person.episodes,
    )
    if not turn.judgement.risk:
        person.timers[NO_DEADLINE] = (
            turn.now + turn.profile.identity_crisis.no_deadline_hours * HOUR
        )


def note_the_signs(turn: Turn) -> None:
    turn.episode.facts["triggered_on"] = turn.person.day.day
    note(turn, **_signs(turn))
    note_the_trigger(turn)


def note_the_trigger(turn: Turn) -> None:
    person = turn.person
    reported_at, trigger = person.last_trigger or (0.0, "")
    if "trigger" in turn.episode.signals or turn.now - reported_at > 24 * HOUR or not trigger:
        return
    note(turn, trigger=trigger)
    counts = person.memory.setdefault("crisis_triggers", {})
    if len(counts) >= TRIGGERS_KEPT and trigger.casefold() not in counts:
        del counts[min(counts, key=counts.get)]
    counts[trigger.casefold()] = counts.get(trigger.casefold(), 0) + 1


def activate_protocol(turn: Turn) -> None:
    row = turn.episode.facts["protocol"] = ramps.store_plan(turn, "post_crisis", POST_CRISIS)
    turn.record("recovery_protocols", row, activated_at=turn.now)
    turn.emit(Protocol, protocol="post_crisis", phase="activated", day=1)


def complete_protocol(turn: Turn) -> None:
    person, episode = turn.person, turn.episode
    person.timers.pop(NO_DEADLINE, None)
    turn.record(
        "recovery_protocols", episode.facts["protocol"], completed_at=turn.now, completion_rate=1.0
    )
    day = person.day.day - episode.opened_day + 1
    turn.emit(Protocol, protocol="post_crisis", phase="completed", day=day)
    write_notes(turn, wrote=turn.move.source == WRITING, messages=list(episode.told))


def plan_to_offer_the_kit(turn: Turn) -> None:
    turn.person.memory["offer_kit"] = turn.person.day.day


def _kit(turn: Turn) -> Content | None:
    if not untold(turn, NAME, "crisis.kit"):
        return None
    return kit.compose_selection(turn) or Content(case="empty")


def _while_invited(turn: Turn) -> Content | None:
    episode = turn.person.episodes.get(NAME)
    return PLAIN if episode and episode.phase == INVITED else None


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
    if person.day.day - person.memory.get("offer_kit", 0) > 1:
        return None
    return PLAIN if person.keepsakes.kit else Content(case="empty")


def _offered(turn: Turn, _section: Section, _variant: int) -> None:
    person = turn.person
    del person.memory["offer_kit"]
    person.keepsakes.kit_offered_at = turn.now
    person.pending["kit.items"] = Pending("app", turn.now + 24 * HOUR)


OPENED = (
    open_the_episode,
    note_the_signs,
    activate_protocol,
    say("crisis.kit"),
    say("crisis.journal"),
)
NEXT_MORNING = ("briefing", "day_closed", "woke")
PASSED = (
    resolve("next_morning", well=lambda turn: turn.episode.engaged_at is not None),
    complete_protocol,
)

# fmt: off
FAILURE_MODE = FailureMode(NAME, OPEN, [
    Edge("doubt",          (CLOSED,),  INVITED, TRIGGERS,                is_in_doubt,     OPENED),
    Edge("lose_coherence", (CLOSED,),  INVITED, ("identity_critical",),  None,            OPENED),
    Edge("doubt",          OPEN,       None,    TRIGGERS,                is_in_doubt,     (note_the_signs,)),
    Edge("lose_coherence", OPEN,       None,    ("identity_critical",),  None,            (note_the_signs,)),
    Edge("report",         OPEN,       None,    ("check_in", "journal"), None,            (note_the_trigger,)),
    Edge("recognise",      (CLOSED,),  None,    ("check_in", "journal"), is_familiar,     (plan_to_offer_the_kit,)),
    Edge("write",          (INVITED,), WRITING, ("journal",),            has_written,     (emit_transition, say("crisis.reflect"))),
    Edge("stay_quiet",     (INVITED,), None,    (NO_DEADLINE,),          None,            (say("crisis.no_deadline"),)),
    Edge("pass",           OPEN,       CLOSED,  NEXT_MORNING,            is_next_morning, PASSED),
    start_afresh(OPEN, complete_protocol),
], lines=[
    Line("crisis.kit", _kit, kit.mark_shown, retry=True, with_next_signal=True, lasts_hours=48),
    Line("crisis.journal", _while_invited, retry=True, with_next_signal=True, lasts_hours=48),
    Line("crisis.reflect", _reflect, _reflected),
    Line("crisis.no_deadline", _while_invited, retry=True, lasts_hours=48),
    Line("kit.offer", _offer, _offered, in_briefing=True),
])
# fmt: on
