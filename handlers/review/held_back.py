"""What the gate stopped in the last week, and which of the users' machines had it do so."""

from collections import Counter, defaultdict
from datetime import datetime
from operator import attrgetter

import msgspec

from handrail.checks.past import Past
from handrail.fsm.calendar import DAY
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.person import Person
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.explanation import HeldBack
from handrail.handlers.review.rules import why_stopped
from handrail.handlers.speaking.speaker import APP, QUIET_END, RETRY

WITHHELD_DAYS = 7

_WAITS = {
    APP: "the app to be opened",
    QUIET_END: "the end of quiet hours",
    RETRY: "the next briefing or evening round",
}


class _Effect(msgspec.Struct, gc=False):
    """A `withheld` or an `episode` effect. A busy week holds too many to build models of."""

    id: str
    at: datetime
    keys: tuple[str, ...] = ()
    rule: str = ""
    failure_mode: str = ""
    phase: str = ""


_decode = msgspec.json.Decoder(_Effect).decode


def _brings_in(program: CoachProgram, machine: str, rule: str, key: str) -> bool:
    """By a table of its own, by the mode that such a table asks for, or by its rank."""
    if rule == "G1":
        owner = program.lines[key].owner if key in program.lines else None
        return owner is not None and program.rank[machine] < program.rank[owner]
    tables = [table for each in program.tables[machine].values() for table in each]
    tables += [rules for t in tables if t.mode for rules in program.tables[MODE.name][t.mode]]
    return any(table.rule == rule for table in tables)


def held_back(state: Person, program: CoachProgram, past: Past, moment: float) -> list[HeldBack]:
    """Latest first."""
    start = moment - WITHHELD_DAYS * DAY
    bodies = past.bodies_since(start, "withheld")
    if bodies and state.coached and program.own:
        bodies += past.bodies_since(start, "episode")
    times: Counter[tuple[str, str]] = Counter()
    last_at: dict[tuple[str, str], datetime] = {}
    open_then, during = set(state.episodes), defaultdict[tuple[str, str], set[str]](set)
    for effect in sorted(map(_decode, bodies), key=attrgetter("id"), reverse=True):
        for key in effect.keys:
            times[key, effect.rule] += 1
            last_at.setdefault((key, effect.rule), effect.at)
            during[key, effect.rule] |= open_then
        if effect.phase == "opened":
            open_then.discard(effect.failure_mode)
        elif effect.phase:
            open_then.add(effect.failure_mode)
    waiting = {
        k: _WAITS[each.waits_for] for k, each in state.pending.items() if each.until >= moment
    }
    return [
        HeldBack(
            key=key,
            rule=rule,
            reason=why_stopped(rule, program.profile, state),
            times=count,
            last_at=last_at[key, rule],
            waits_for=waiting.pop(key, None),
            machines=[
                name
                for name in program.own
                if name in during[key, rule] and _brings_in(program, name, rule, key)
            ],
        )
        for (key, rule), count in times.items()
    ]
