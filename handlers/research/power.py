"""How many people a trial needs, for a constant effect and availability (Liao et al. 2016)."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from scipy import stats

from handrail.fsm.errors import InputError

FEWEST_PEOPLE = 10  # the approximation is not trusted below this
MOST_PEOPLE = 10_000_000


@dataclass(frozen=True)
class Design:
    decisions: int  # for each person
    availability: float
    probability: float
    effect: float  # in standard deviations of the outcome
    controls: int  # the intercept is one
    alpha: float = 0.05

    def __post_init__(self) -> None:
        for name, most in (("decisions", 1_000_000), ("controls", 1000)):
            if not 1 <= getattr(self, name) <= most:
                raise InputError(f"{name}: must be from 1 to {most:,}")
        if not 0 < self.availability <= 1:
            raise InputError("availability: must be above 0, and 1 at most")
        if not 0 < abs(self.effect) <= 10:
            raise InputError("effect: must not be 0, nor over 10 standard deviations")
        _check_share("probability", self.probability)
        _check_share("alpha", self.alpha)

    def power_with(self, people: int) -> float:
        df = people - self.controls - 1
        spread = self.probability * (1 - self.probability)
        shift = people * self.decisions * self.availability * spread * self.effect**2
        power = float(stats.ncf.sf(stats.f.isf(self.alpha, 1, df), 1, df, min(shift, 1e6)))
        return 1.0 if math.isnan(power) else power  # too far out in the tail to compute

    def people_for(self, power: float) -> int:
        _check_share("power", power)
        sizes = range(max(FEWEST_PEOPLE, self.controls + 2), MOST_PEOPLE + 1)
        place = bisect_left(sizes, power, key=self.power_with)
        if place == len(sizes):
            raise InputError(f"that power would take over {MOST_PEOPLE:,} people")
        return sizes[place]


def _check_share(name: str, value: float) -> None:
    if not 0 < value < 1:
        raise InputError(f"{name}: must be above 0 and below 1")
