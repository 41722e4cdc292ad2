"""Checks that no trial stands between a person and a message that they need."""

from copy import copy
from itertools import product

from handrail.checks.verifying.checks import Check
from handrail.fsm.subject import Instance
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.trial_rules import Trial, mistakes_in_trials
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.section_checks import always_speaking, turn_saying
from handrail.handlers.review.verifying.situations import EITHER
from handrail.handlers.speaking import speaker

# Stated here again, so that a slip in the profile's own list is found.
_TAGS = frozenset({"safety", "pressure", "reward"})
_PREFIXES = ("safety.", "deletion.", "crisis.", "cap.")
_KEYS = ("low.support", "reply.support", "binge.enough", "pointer.waiting")
NEVER = 1e-300  # a draw that is made with this probability withholds


def _is_exempt(key: str, program: CoachProgram) -> bool:
    tags = program.profile.messages[key].tags
    return key in _KEYS or key.startswith(_PREFIXES) or not _TAGS.isdisjoint(tags)


def _said(program: CoachProgram, key: str, joined: bool, mode: str, risk: str, reply: bool) -> bool:
    turn = turn_saying(program, [key])
    person, turn.replying = turn.person, reply
    person.preferences.research_since = person.day.day * joined
    person.preferences.firm = person.preferences.reward_gating = True
    person.machines["mode"] = Instance(mode, turn.now)
    if risk != "clear":
        person.machines["risk"] = Instance(risk, turn.now)
    return key in speaker.speak(turn)


def with_trials(program: CoachProgram, trials: dict[str, Trial]) -> CoachProgram:
    """Past the profile's own refusal, so that the draw must hold by itself."""
    changed = copy(program)
    changed.profile = program.profile.model_copy(update={"trials": trials})
    return changed


def trials(program: CoachProgram) -> Check:
    check = Check(
        "trials",
        "No trial withholds a safety message or another exempt one, nor anything in caretaker, at "
        "risk or without consent.",
    )
    eager = always_speaking(program)
    plain = with_trials(eager, {})
    for key in program.lines:
        exempt, trial = _is_exempt(key, program), {"any": Trial(message=key, probability=NEVER)}
        if exempt and not mistakes_in_trials(trial, program.profile.messages):
            check.refute(f"a profile may name {key} in a trial")
        tried = with_trials(eager, trial)
        for facts in product(EITHER, ("director", "caretaker"), promises.RISKS, EITHER):
            joined, mode, risk, _ = facts
            if joined and mode != "caretaker" and risk == "clear" and not exempt:
                continue
            check.ran()
            if not _said(tried, key, *facts) and _said(plain, key, *facts):
                consent = "" if joined else ", from someone who has not joined"
                check.refute(f"a trial withholds {key} in {mode} while risk is {risk}{consent}")
    return check
