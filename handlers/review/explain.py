"""Why a subject is where it is, now or at a past moment. Nothing is changed."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from datetime import datetime

from handrail.fsm.calendar import utc, wall_time
from handrail.fsm.clock import instant_from
from handrail.fsm.errors import InputError, MachineFailedError
from handrail.fsm.outline import missing
from handrail.fsm.subject import Instance
from handrail.handlers.machines.agent_watches import LOOPING, SILENT
from handrail.handlers.machines.identity import IDENTITY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.person import Episode, Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.concern import concern_in_words, low_days, open_flags
from handrail.handlers.review.explanation import Explanation, Standing
from handrail.handlers.review.habits import habits_of
from handrail.handlers.review.held_back import held_back
from handrail.handlers.review.outlook import Outlook
from handrail.handlers.review.past import Past, Sightings, replay
from handrail.handlers.review.standings import Standings
from handrail.handlers.vocabulary import WATCHFUL
from handrail.persistence.store import Transaction
from handrail.runtime.programs import Programs

__all__ = ["Explanation", "explain"]

# Explaining the present never decides a longer journal than this again.
MOST_SIGNALS_REPLAYED = 500
MOST_STEPS_REPLAYED = 10_000  # or effects: a timer can go round and round with no signal


def explain(
    tx: Transaction, programs: Programs, state: Person, now: float, at: datetime | str | None = None
) -> Explanation:
    """`state` is the subject's present one, with its due timers fired."""
    moment = max(now, state.clock)
    if at is not None:
        moment = _past_moment(at, state, moment)
    past = Past(tx, state, moment)
    if at is None:
        program = programs.current(tx)
        saw = _sightings(tx, programs, program, state, past, moment)
        absent = program.absent.intersection(state.machines) - program.turned_off
    else:
        replayed = replay(tx, programs, state.subject, moment)
        if replayed is None:
            first = wall_time(utc(past.first_seen()), state.preferences.timezone)
            raise InputError(f"at: is before the subject's first signal, on {first}")
        absent = replayed.left_out.intersection(state.machines)
        state, program = replayed.state, replayed.program
        saw = {name: each for name, each in replayed.saw.items() if name not in absent}
        if absent:
            _fill_in(state, program, past, absent)
    standings, outlook = Standings(state, program, past, saw), Outlook(state, program, moment)
    machines, background = standings.machines(), standings.background()
    flags, lows = open_flags(state), low_days(state, program.profile)
    summary = [*_summary(state, machines, background)]
    summary += (*concern_in_words(flags, lows, program.profile), *_caveats(absent, at is not None))
    return Explanation(
        subject=state.subject,
        at=utc(moment),
        timezone=state.preferences.timezone,
        summary=" ".join(summary),
        mode=state.mode,
        identity_status=state.identity_status,
        paused=state.paused,
        dormant=state.dormant,
        machines=machines,
        guards=[
            each.model_copy(update={"values": None}) if each.machine in absent else each
            for each in outlook.guards()
        ],
        withheld=held_back(state, program, past, moment),
        would_change=outlook.would_change(),
        coached=state.coached,
        background=background,
        missing=sorted(absent),
        risk=state.risk,
        flags=flags,
        low_days=lows,
        habits=habits_of(state, program, moment),
    )


def _past_moment(at: datetime | str, state: Person, now: float) -> float:
    timezone = state.preferences.timezone
    moment = instant_from(at, "at", timezone)
    if moment > now:
        raise InputError(
            f"at: is in the future; it is {wall_time(utc(now), timezone)} ({timezone})"
        )
    return moment


def _sightings(
    tx: Transaction,
    programs: Programs,
    program: CoachProgram,
    state: Person,
    past: Past,
    now: float,
) -> Sightings:
    """What the guards saw on the way to the present, where that can be had quickly and truly."""
    wanted = state.episodes or any(name in state.machines for name in program.own)
    if not wanted or state.signals > MOST_SIGNALS_REPLAYED:
        return {}
    if max(state.ids, past.steps()) > MOST_STEPS_REPLAYED:
        return {}
    # A Python machine's code may have changed since, and then fail or go another way.
    with suppress(MachineFailedError):
        again = replay(tx, programs, state.subject, now)
        if again and _places(again.state, program.own) == _places(state, program.own):
            return again.saw
    return {}


def _places(state: Person, machines: Collection[str]) -> dict[str, tuple[str, float]]:
    return {name: (it.state, it.since) for name, it in state.machines.items() if name in machines}


def _fill_in(state: Person, program: CoachProgram, past: Past, left_out: Collection[str]) -> None:
    """Stored moves say where a machine stood that could not be run, and what the mode was."""
    state.timers = {k: at for k, at in state.timers.items() if k.partition(":")[0] not in left_out}
    for name in (*left_out, MODE.name):
        if (move := past.last_move(name)) is None:
            continue
        since = move.at.timestamp()
        state.machines[name] = Instance(move.target, since)
        restricting = name in program.own and program.tables[name].get(move.target)
        if restricting and state.coached and name not in program.turned_off:
            state.episodes.setdefault(name, Episode(name, opened_at=since))


def _summary(state: Person, machines: list[Standing], background: list[Standing]) -> Iterator[str]:
    timezone = state.preferences.timezone
    if state.coached:
        yield f"In {state.mode} since {wall_time(machines[0].since, timezone)}."
        yield machines[0].reason
    else:
        for each in machines:
            is_in = "Identity is" if each.machine == IDENTITY.name else f"{each.machine} is in"
            yield f"{is_in} {each.state} since {wall_time(each.since, timezone)}."
            if each.machine == IDENTITY.name and each.state != IDENTITY.initial:
                yield each.reason
        if not machines and not background:
            yield "No machine has started."
    for each in background:
        if each.state in (LOOPING, SILENT):
            yield f"The run has been {each.state} since {wall_time(each.since, timezone)}."
    if state.risk == WATCHFUL:
        yield "Risk is watchful, so there is no pressure."
    if state.paused:
        yield "Coaching is paused." if state.coached else "The subject is paused."
    if state.dormant:
        yield "The subject is dormant."


def _caveats(absent: Collection[str], replayed: bool) -> Iterator[str]:
    for name in sorted(absent):
        yield f"{name} {missing(name).cause}."
    if absent and replayed:
        yield (
            "This moment was worked out without that code, so apart from the stored moves, "
            "whatever it caused is left out."
        )
