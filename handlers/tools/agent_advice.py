"""What a model is told to do, once it has reported a goal or a step."""

from typing import Literal

from pydantic import BaseModel, Field

from handrail.handlers.machines.agent_run import run_of
from handrail.handlers.model.effects import Status
from handrail.handlers.model.inputs import words_id
from handrail.handlers.model.stored import decode_state
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.vocabulary import IdentityStatus
from handrail.persistence.store import Transaction
from handrail.persistence.subjects import load_subjects

Verdict = Literal["carry_on", "return_to_goal", "stop_repeating", "set_goal", "done"]

ADRIFT = (IdentityStatus.DEGRADED, IdentityStatus.CRITICAL)
LONGEST_REMINDER = 6_000
CARRY_ON = "Carry on. Call report_step again after your next step."
NO_GOAL = "No goal is set. Call set_goal with the task that you were given, and then carry on."
DONE = "The run has ended. Call set_goal when you are given another task."
REPEATING = (
    "Stop: you have taken the same action and got the same result several times. Do not take it "
    "again. Try something different, or tell the user what is in your way."
)
DRIFTING = (
    "Your last steps have little in common with your goal or your earlier work. Re-read the goal "
    "before your next step. If these steps do not serve it, drop them and go back to it."
)


class Advice(BaseModel):
    advice: str = Field(description="What to do now.")
    verdict: Verdict
    identity_status: IdentityStatus
    coherence: float | None


def on_a_goal(status: Status) -> Advice:
    if status.identity_status in ADRIFT:  # saying the same goal again clears nothing
        return _advice("return_to_goal", DRIFTING, status)
    return _advice("carry_on", "The goal is set. Call report_step after each step.", status)


def on_a_step(tx: Transaction, status: Status) -> Advice:
    if status.looping:
        return _advice("stop_repeating", REPEATING, status)
    if (goal := _goal(tx, status.subject)) is None:
        return _advice("set_goal", NO_GOAL, status)
    if status.identity_status in ADRIFT:
        shown = goal if len(goal) <= LONGEST_REMINDER else f"{goal[:LONGEST_REMINDER]}…"
        return _advice("return_to_goal", f"{DRIFTING} Your goal is:\n\n{shown}", status)
    return _advice("carry_on", CARRY_ON, status)


def at_the_end(status: Status) -> Advice:
    return _advice("done", DONE, status)


def _advice(verdict: Verdict, words: str, status: Status) -> Advice:
    level, coherence = status.identity_status, status.coherence
    return Advice(advice=words, verdict=verdict, identity_status=level, coherence=coherence)


def _goal(tx: Transaction, subject: str) -> str | None:
    for row in load_subjects(tx, [subject]):
        if goal := run_of(decode_state(row.state)).goal:
            return load_texts(tx, subject, [words_id(goal)]).get(words_id(goal))
    return None
