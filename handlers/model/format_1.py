"""Converts a state of format 1, which was one array with flags and untyped tables in it.

The names here are those of the stored data, so they stay as they are when the code's names change.
"""

import zlib
from typing import Any

FIRST_BYTE = b"\xdc"  # MessagePack's mark for an array of 16 items or more

_FIELDS = """
    version subject origin clock preferences ids signals mode identity timers day today closed base
    base_through tally weekend silent_days paused dormant resting_since older_days_without episodes
    memory ramp plans pending last_said last_message paused_at_id corrected_at_id keepsakes holds
    dial earlier_dials company moods last_heard_at last_task_at last_practised skips last_offer
    last_trigger last_building stretch peak aftermath abstaining_since last_abstinence
    baseline_shifts_told
"""
_TIMERS = {
    "pause_end": "rest:pause_ends",
    "deletion": "deletion_hold:cooled",
    "crisis.no_deadline": "identity_crisis:no_deadline",
    **{
        f"release.{t}": f"post_release_crash:{t}" for t in ("settled", "silence", "over", "timeout")
    },
}
# The keys of `memory` that one machine owns. The others became fields of the person.
_OWNERS = {
    "morning_after": "post_release_crash",
    "collapses": "depression_collapse",
    "fastest_variants": "depression_collapse",
    "broke_after_binge": "everything_at_once",
    "binge_cycles": "everything_at_once",
    "offer_kit": "identity_crisis",
    "crisis_triggers": "identity_crisis",
    "last_break": "streak_catastrophize",
    "last_weekend": "weekend_regression",
    "stress_weekdays": "work_stress",
}


def converted(values: list[Any]) -> dict[str, Any]:
    """The same state, in the shape of format 2."""
    person = dict(zip(_FIELDS.split(), values, strict=True))
    clock, mode = person["clock"], person.pop("mode")
    paused, dormant = person.pop("paused"), person.pop("dormant")
    states = {
        "mode": mode,
        "identity": person["identity"].pop(0),
        "rest": "paused" if paused else "dormant" if dormant else "awake",
    }
    if ramp := person["ramp"]:
        running = "under_way" if mode == "recovery_ramp" else "standing_still"
        states["ramp"] = running if ramp.pop() else "ready"
    if holds := person["holds"]:
        states["deletion_hold"] = "ripe" if any(hold[3] for hold in holds) else "cooling"
    machines: dict[str, list[Any]] = {name: [state, clock] for name, state in states.items()}
    for name, episode in person["episodes"].items():
        row, phase, opened_at, opened_day, level, signs, facts, *rest = episode
        intervention = facts.pop("intervention")
        episode[:] = [name, row, opened_at, opened_day, level, signs, intervention, *rest]
        data = {"current": facts} if name == "depression_collapse" else facts
        machines[name] = [phase, opened_at, data]
    for key, value in person.pop("memory").items():
        if key in _OWNERS:
            machines.setdefault(_OWNERS[key], ["closed", clock, {}])[2][key] = value
        else:
            person[key] = value
    _set_aside_unasked(person["keepsakes"])
    person["last_seen_at"] = person["last_heard_at"]
    timers = {_TIMERS.get(name, name): due for name, due in person["timers"].items()}
    closed = zlib.compress(person["closed"])
    return {**person, "version": 2, "closed": closed, "machines": machines, "timers": timers}


def _set_aside_unasked(keepsakes: list[Any]) -> None:
    """Format 1 kept journal entries without asking. They now wait for the person to agree."""
    kit, capsules, highlights = keepsakes[0], keepsakes[1], keepsakes[7]

    def is_unasked(item: list[Any]) -> bool:
        return bool(item[1] == "journal_entry" and item[4] == "handler")

    unasked = [item[:5] for item in kit if is_unasked(item)]
    agreed = {item[0] for item in kit if not is_unasked(item)}
    kit[:] = [item for item in kit if not is_unasked(item)]
    # A composed capsule does not say what kind of item it came from, so its item must be known.
    capsules[:] = [capsule for capsule in capsules if capsule[3] is None or capsule[3] in agreed]
    keepsakes[7] = {name: item for name, item in highlights.items() if not is_unasked(item)}
    keepsakes.append(unasked)
