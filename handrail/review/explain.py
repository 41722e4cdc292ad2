"""Why a subject is where it is, now or at a past moment. Nothing is changed."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from handrail.fsm.calendar import DAY, utc, wall_time
from handrail.fsm.clock import instant_from
from handrail.fsm.effects import Transition
from handrail.fsm.errors import InputError
from handrail.handlers.failure_modes.episodes import CLOSED
from handrail.handlers.failure_modes.priority import BY_PRIORITY
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.effects import Withheld
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.table import Definition
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking.speaker import APP, QUIET_END, RETRY
from handrail.handlers.vocabulary import CARETAKER, RECOVERY_RAMP, WEEKEND, WORK_STRESS
from handrail.persistence.store import Transaction
from handrail.review.explanation import Explanation, HeldBack, Standing, Taken
from handrail.review.outlook import condition_of, next_guards, would_change
from handrail.review.past import Past, Sightings, move_of, replay
from handrail.review.wording import HELP_COMES_ALONE, rule_in_words
from handrail.runtime.programs import Programs

__all__ = ["Explanation", "explain"]

WITHHELD_DAYS = 7
# Explaining the present never decides a longer journal than this again.
MOST_SIGNALS_REPLAYED = 500

_WAITS = {
    APP: "the app to be opened",
    QUIET_END: "the end of quiet hours",
    RETRY: "the next briefing or evening round",
}


def explain(
    tx: Transaction, programs: Programs, state: Person, now: float, at: datetime | str | None = None
) -> Explanation:
    """`state` is the subject's present one, with its due timers fired."""
    profile, moment = programs.current(tx), max(now, state.clock)
    if at is not None:
        moment = _past_moment(at, state, moment)
    past = Past(tx, state, moment)
    first_seen = utc(past.first_seen())
    saw: Sightings = {}
    if at is not None or (state.episodes and state.signals <= MOST_SIGNALS_REPLAYED):
        replayed = replay(tx, programs, state.subject, moment)
        if replayed is None:
            first = wall_time(first_seen, state.preferences.timezone)
            raise InputError(f"at: is before the subject's first signal, on {first}")
        saw = replayed.saw
        if at is not None:
            state, profile = replayed.state, replayed.profile
    mode = _mode(state, profile, past, first_seen)
    timezone = state.preferences.timezone
    rest = " Coaching is paused." * state.paused + " The subject is dormant." * state.dormant
    return Explanation(
        subject=state.subject,
        at=utc(moment),
        timezone=timezone,
        summary=f"In {state.mode} since {wall_time(mode.since, timezone)}. {mode.reason}{rest}",
        mode=state.mode,
        identity_status=state.identity_status,
        paused=state.paused,
        dormant=state.dormant,
        machines=[
            mode,
            _identity(state, profile, past, first_seen),
            *(_episode(name, state, profile, past, saw) for name in state.open_failure_modes()),
        ],
        guards=next_guards(state, profile, moment),
        withheld=_withheld(state, profile, past, moment),
        would_change=would_change(state, profile, moment),
    )


def _past_moment(at: datetime | str, state: Person, now: float) -> float:
    timezone = state.preferences.timezone
    moment = instant_from(at, "at", timezone)
    if moment > now:
        raise InputError(
            f"at: is in the future; it is {wall_time(utc(now), timezone)} ({timezone})"
        )
    return moment


def _taken(
    machine: Definition[Any], move: Transition, profile: Profile, saw: Mapping[str, Any] | None
) -> Taken:
    # A newer version may have renamed the edge since.
    edges = (e for e in machine.edges if e.trigger == move.trigger and move.source in e.sources)
    edge = next(edges, None)
    return Taken(
        **move_of(move)._asdict(),
        at=move.at,
        guard=condition_of(edge, profile) if edge else move.trigger,
        values={} if edge and edge.guard is None else None if saw is None else dict(saw),
    )


def _why_this_mode(state: Person) -> str:
    if not state.coached:
        return "Coaching has not begun: nothing has come from the person."
    if state.mode == CARETAKER:
        causes = [n for n in ("identity_crisis", "depression_collapse") if n in state.episodes]
        verb = "are" if len(causes) > 1 else "is"
        return f"{' and '.join(causes)} {verb} open, and care comes before everything else."
    if state.mode == WORK_STRESS:
        return "A work_stress episode is open, and nothing calls for care."
    if state.mode == RECOVERY_RAMP and (ramp := state.ramp):
        return f"The {ramp.name} ramp is running, on day {ramp.day} of {len(ramp.days)}."
    if state.mode == WEEKEND:
        return "The weekend window is open, with no need for care, no work stress and no ramp."
    return "Nothing calls for care, and there is no work stress, ramp or weekend."


def _mode(state: Person, profile: Profile, past: Past, first_seen: datetime) -> Standing:
    move = past.last_move(MODE.name) if state.coached else None
    return Standing(
        machine=MODE.name,
        state=state.mode,
        since=move.at if move else first_seen,
        reason=_why_this_mode(state),
        taken=[_taken(MODE, move, profile, past.circumstances_at(move))] if move else [],
    )


def _identity(state: Person, profile: Profile, past: Past, first_seen: datetime) -> Standing:
    status, coherence = state.identity_status, state.identity.coherence
    if coherence is None:
        move, reason = None, f"There has been no reading, and every subject starts {status}."
    else:
        move = past.last_move(IDENTITY.name)
        band = condition_of(next(e for e in IDENTITY.edges if e.target == status), profile)
        reason = f"The latest reading was {coherence:.9g}, and {status} means {band}."
    return Standing(
        machine=IDENTITY.name,
        state=status,
        since=move.at if move else first_seen,
        reason=reason,
        taken=[_taken(IDENTITY, move, profile, past.reading_at(move))] if move else [],
    )


def _stored_signs(episode: Episode) -> dict[str, Any]:
    # A reported trigger is free text, so it may be the person's own words.
    return {name: value for name, value in episode.signals.items() if name != "trigger"}


def _episode(name: str, state: Person, profile: Profile, past: Past, saw: Sightings) -> Standing:
    episode = state.episodes[name]
    machine = next(mode.machine for mode in BY_PRIORITY if mode.name == name)
    taken: list[Taken] = []
    for move in past.since(episode.opened_at, "transition"):
        if isinstance(move, Transition) and move.machine == name:
            values = saw.get((move_of(move), move.at))
            if move.source == CLOSED:
                taken, values = [], values or _stored_signs(episode)
            taken.append(_taken(machine, move, profile, values))
    primary = state.open_failure_modes()[0]
    return Standing(
        machine=name,
        state=episode.phase,
        since=utc(episode.opened_at),
        reason="It is the primary episode, so it may speak."
        if name == primary
        else f"It is open and recorded, but {primary} outranks it.",
        taken=taken,
    )


def _withheld(state: Person, profile: Profile, past: Past, moment: float) -> list[HeldBack]:
    """Latest first."""
    times: Counter[tuple[str, str]] = Counter()
    last_at: dict[tuple[str, str], datetime] = {}
    for effect in reversed(past.since(moment - WITHHELD_DAYS * DAY, "withheld")):
        if isinstance(effect, Withheld):
            for key in effect.keys:
                times[key, effect.rule] += 1
                last_at.setdefault((key, effect.rule), effect.at)
    waiting = {
        k: _WAITS[each.waits_for] for k, each in state.pending.items() if each.until >= moment
    }
    return [
        HeldBack(
            key=key,
            rule=rule,
            reason=HELP_COMES_ALONE if rule == "G10" else rule_in_words(rule, profile),
            times=count,
            last_at=last_at[key, rule],
            waits_for=waiting.pop(key, None),
        )
        for (key, rule), count in times.items()
    ]
