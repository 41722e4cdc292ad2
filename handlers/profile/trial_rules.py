"""A profile's trials, and the messages that none may name."""

from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from handrail.fsm import fields as f
from handrail.fsm.errors import brief, nearest
from handrail.handlers.profile.messages import Wording
from handrail.handlers.profile.thresholds import Rules

LEAST_LEARNED, MOST_LEARNED = 0.2, 0.8
MOST_WINDOW_HOURS = 14 * 24

# By any part of a key, so that they hold for the messages of users' machines too.
_KINDS = {
    "safety": "a safety message",
    "support": "a support message",
    "deletion": "a deletion message",
    "crisis": "a crisis message",
    "cap": "a cap message",
    "essential": "an essential reminder",
}
_ALSO_OF_KIND = {
    "reply.all_right": "safety",
    "reply.low": "support",
    "reply.let_go": "deletion",
    "kit.offer": "crisis",
    "kit.items": "crisis",
    "pointer.waiting": "crisis",  # it may stand in for one
    "binge.enough": "cap",
    "release.enough": "cap",
}


def _uncertain(probability: float) -> float:
    if not 0 < probability < 1:
        raise ValueError("must be above 0 and below 1, or there is nothing to compare")
    return probability


Learned = Annotated[f.Number, Field(ge=LEAST_LEARNED, le=MOST_LEARNED)]


class Trial(Rules):
    message: f.Name
    probability: Annotated[f.Number, AfterValidator(_uncertain)] = 0.5
    outcome: Literal["task_done", "checked_in", "mood"] = "task_done"
    window_hours: Annotated[f.Number, Field(gt=0, le=MOST_WINDOW_HOURS)] = 24
    vary: Literal["sending", "wording"] = "sending"
    learn: bool = False
    # (after when, probability), oldest first. The weekly update adds to the stored profile's.
    learned: tuple[tuple[f.Number, Learned], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.learn and not LEAST_LEARNED <= self.probability <= MOST_LEARNED:
            raise ValueError(
                f"with learn = true, probability must be from {LEAST_LEARNED} to {MOST_LEARNED}"
            )
        if list(self.learned) != sorted(self.learned):
            raise ValueError("learned must be in the order of time")
        return self

    def probability_at(self, instant: float) -> float:
        updates = bisect_left(self.learned, (instant, 0.0)) if self.learn else 0
        return self.learned[updates - 1][1] if updates else self.probability


def why_exempt(key: str, tags: Collection[str]) -> str | None:
    """What a message is, if that keeps it out of every trial."""
    for word in (*tags, _ALSO_OF_KIND.get(key, ""), *key.split(".")):
        if word in _KINDS:
            return _KINDS[word]
    return next((f"tagged {tag}" for tag in ("pressure", "reward") if tag in tags), None)


def mistakes_in_trials(trials: Mapping[str, Trial], messages: Mapping[str, Wording]) -> list[str]:
    mistakes, taken = [], dict[str, str]()
    for name, trial in trials.items():
        key = trial.message
        if key not in messages:
            cause = f"unknown message {brief(key)}; {nearest(key, messages)}"
        elif kind := why_exempt(key, messages[key].tags):
            cause = f"{key} is {kind}, which no trial may withhold or vary"
        elif taken.setdefault(key, name) != name:
            cause = f"{key} is already in the trial {brief(taken[key])}"
        elif trial.vary == "wording" and len(messages[key].text) < 2:
            cause = f"{key} has one wording, so there is none to compare it with"
        else:
            continue
        mistakes.append(f"trials.{name}.message: {cause}")
    return mistakes
