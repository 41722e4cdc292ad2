"""The coach as a program for the engine. `handlers/assembly.py` builds one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

from handrail.fsm.errors import Mistakes
from handrail.fsm.protocol import Runnable
from handrail.handlers.model import occasions
from handrail.handlers.model.limits import Coach, Limits
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile
from handrail.handlers.vocabulary import (
    CARETAKER,
    DIRECTOR,
    EVENTS,
    RECOVERY_RAMP,
    WEEKEND,
    WORK_STRESS,
)

if TYPE_CHECKING:
    from handrail.handlers.model.turn import Turn
    from handrail.handlers.speaking.lines import Line

# Puts a trigger's key and its detail to one machine, and says whether it took an edge.
Ear = Callable[["Turn", str, Any], bool]


class CoachProgram(Runnable[Person]):
    review = "handrail.handlers.review"
    profile: Profile
    rank: Mapping[str, int]  # the order of who may speak, first to last
    tables: Mapping[str, Mapping[str, tuple[Coach, ...]]]  # by machine and innermost state
    lines: Mapping[str, "Line"]  # in the order of a briefing's sections
    ear: Mapping[str, Ear]  # by machine
    # By trigger, given whether the step is late or in a rest, and the open episodes.
    ears_while: Callable[..., Mapping[str, Sequence[Ear]]]

    def triggers_named(self) -> Collection[str]:
        return [*self.signals, *occasions.PUBLIC]

    def check_event(self, name: str, fields: Collection[str], place: str, found: Mistakes) -> None:
        super().check_event(name, fields, place, found)
        if name in EVENTS:
            found.add(place, f"the event {name!r} is Handrail's own; choose another name")

    @cached_property
    def briefing(self) -> Sequence["Line"]:
        """The lines that are considered each morning."""
        lines = self.lines.values()
        return [line for line in lines if line.in_briefing and line.owner not in self.turned_off]

    @cached_property
    def line_order(self) -> Mapping[str, int]:
        return {key: position for position, key in enumerate(self.lines)}

    def open_failure_modes(self, person: Person) -> list[str]:
        """Highest priority first."""
        episodes = person.episodes
        if len(episodes) < 2:
            return list(episodes)
        return sorted(episodes, key=lambda name: (episodes[name].yielded, self.rank[name]))

    def limits_of(self, person: Person) -> Limits:
        machines = person.machines
        active: tuple[str, ...] = (machines["mode"].state if "mode" in machines else DIRECTOR,)
        if "risk" in machines:
            active += ("risk", machines["risk"].state)
        for name in person.episodes:
            active += (name, machines[name].state)
        return self._limits(*active)

    @cached_property
    def _limits(self) -> Callable[..., Limits]:
        @lru_cache(maxsize=4096)
        def limits(mode: str, *others: str) -> Limits:
            active = (("mode", mode), *zip(others[::2], others[1::2], strict=True))
            tables = [(name, each) for name, state in active for each in self.tables[name][state]]
            # A user's machine can only restrict, so its call for care leaves working hours spared.
            if mode == CARETAKER and any(each.mode == WORK_STRESS for _, each in tables):
                carers = {name for name, each in tables if each.mode == CARETAKER}
                if carers <= self.own.keys():
                    tables += [("mode", each) for each in self.tables["mode"][WORK_STRESS]]
            return Limits.of([each for _, each in tables])

        return limits


def mode_called_for(person: Person, limits: Limits) -> str:
    """The mode of highest priority that the circumstances ask for."""
    return limits.mode or (
        RECOVERY_RAMP if person.ramp else WEEKEND if person.weekend else DIRECTOR
    )
