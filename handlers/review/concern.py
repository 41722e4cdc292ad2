"""Whether someone may need a human: their risk, their open flags, and their low days."""

from collections.abc import Iterator
from copy import copy
from datetime import date
from typing import get_args

from handrail.checks.edges import running_timers
from handrail.fsm.calendar import utc
from handrail.fsm.plurals import counted
from handrail.handlers.daily.tally import add_day
from handrail.handlers.machines.flag import BY_REASON
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.explanation import LowDay, OpenFlag
from handrail.handlers.vocabulary import URGENCY, Urgency


def open_flags(state: Person) -> list[OpenFlag]:
    """Most urgent first."""
    found = []
    for reason, flag in state.flags.items():
        machine = BY_REASON[reason]
        instance = state.machines[machine.name]
        due = min(running_timers(state, machine).values(), default=None)
        found.append(
            OpenFlag(
                flag=flag,
                reason=reason,
                urgency=URGENCY[reason],
                state=instance.state,
                since=utc(instance.since),
                times=machine.data_of(instance).times,
                overdue_at=None if due is None else utc(due),
            )
        )
    return sorted(found, key=lambda each: get_args(Urgency).index(each.urgency))


def low_days(state: Person, profile: Profile) -> list[LowDay]:
    """The survival days among those that the state keeps. A silent one is only presumed low."""
    tally = copy(state.base)
    return [
        LowDay(date=date.fromordinal(day.day), reported=day.check_ins > 0)
        for day in state.days
        if add_day(tally, day, profile)
    ]


def concern_in_words(flags: list[OpenFlag], lows: list[LowDay], profile: Profile) -> Iterator[str]:
    if flags:
        are_open = f"{counted(len(flags), 'flag')} {'is' if len(flags) == 1 else 'are'} open"
        yield are_open + ("." if profile.staffed else ", and the profile says that nobody watches.")
    if presumed := sum(not day.reported for day in lows):
        reported = len(lows) - presumed
        yield (
            f"Of the latest low days, {reported} {'was' if reported == 1 else 'were'} reported "
            f"and {presumed} only presumed from silence."
        )
