"""Checks that no trial stands between a person and a message that they need."""

from itertools import product

from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm.subject import Instance
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.trial_rules import Trial, mistakes_in_trials
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.life import NEVER, always_speaking, turn_saying, with_trials
from handrail.handlers.review.verifying.situations import EITHER
from handrail.handlers.speaking import speaker

# Stated here again, so that a slip in the profile's own list is found.
_TAGS = frozenset({"safety", "pressure", "reward"})
_PREFIXES = ("safety.", "deletion.", "crisis.", "cap.")
_KEYS = ("low.support", "reply.support", "binge.enough", "pointer.waiting")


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


def trials(program: CoachProgram, check: Check) -> None:
    eager = always_speaking(program)
    plain = with_trials(eager, {})
    for key in program.lines:
        exempt, trial = _is_exempt(key, program), {"any": Trial(message=key, probability=NEVER)}
        if exempt and not mistakes_in_trials(trial, program.profile.messages):
            raise Refuted(f"a profile may name {key} in a trial")
        tried = with_trials(eager, trial)
        for facts in product(EITHER, ("director", "caretaker"), promises.RISKS, EITHER):
            joined, mode, risk, _ = facts
            if joined and mode != "caretaker" and risk == "clear" and not exempt:
                continue
            check.ran()
            if not _said(tried, key, *facts) and _said(plain, key, *facts):
                consent = "" if joined else ", from someone who has not joined"
                raise Refuted(f"a trial withholds {key} in {mode} while risk is {risk}{consent}")
