"""Checks of the real gate against the stated rules, in both directions."""

from handrail.checks.verifying.checks import Check, Refuted
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.profile.profile import Profile
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.doubles import RuleTables, case_in_words, cases_of
from handrail.handlers.review.verifying.promises import Said
from handrail.handlers.review.verifying.situations import EITHER, Axes, axes, in_parts
from handrail.handlers.speaking import gate


def everything_said(program: CoachProgram) -> list[Said]:
    profile, order = program.profile, promises.Order(program.own)
    keys = [key for key in profile.messages if key in program.lines]
    return [Said(key, way, profile, order) for key in keys for way in ("reply", "notification")]


def messages(program: CoachProgram, check: Check) -> None:
    lines, worded = program.lines, program.profile.messages
    for key in dict.fromkeys((*lines, *worded)):
        check.ran()
        if key not in lines or key not in worded:
            raise Refuted(f"{key} has no wording" if key in lines else f"nothing sends {key}")


def rule(program: CoachProgram, check: Check) -> None:
    """One rule that stops messages, for every message that is not exempt from it."""
    name, space, tables = check.name, axes(program), RuleTables(program)
    for said in everything_said(program):
        if not promises.is_exempt(said, name):
            check.situations += _compare(name, said, space, tables, check)
    if name == "G7":
        _twins(program.profile, check)


def exemptions(program: CoachProgram, check: Check) -> None:
    space, tables = axes(program), RuleTables(program)
    for said in everything_said(program):
        waived = [name for name in promises.FORBIDS if promises.is_exempt(said, name)]
        # Each exemption goes through the same situations, so they count once.
        covered = [_compare(name, said, space, tables, check) for name in waived]
        check.situations += min(covered, default=0)
    for name in gate.RULES.keys() - promises.FORBIDS.keys():
        raise Refuted(f"the gate has a rule {name} that is not stated")


def _compare(name: str, said: Said, space: Axes, tables: RuleTables, check: Check) -> int:
    """Puts one message to one rule in every situation, and returns how many that was."""
    alone = {name: gate.RULES[name]} if name in gate.RULES else {}
    covered, spaces = 0, in_parts(space) if name == "G1" else [space]
    for facts, draft, situation in cases_of(said, spaces, tables):
        forbidden = promises.is_stopped(name, said, facts)
        stopped = bool(gate.stops(draft, situation, said.profile, alone))
        check.runs += 1
        covered += facts.situations_covered()
        if stopped != forbidden:
            outcome = f"{name} stops it" if stopped else "it passes"
            raise Refuted(f"{case_in_words(said, facts)}: {outcome}, but should not")
    return covered


def _twins(profile: Profile, check: Check) -> None:
    for key, wording in profile.messages.items():
        if key in promises.HAVE_TWINS and not (wording.gentle and "pressure" in wording.tags):
            raise Refuted(f"{key} must be tagged pressure and have a gentle twin")
        for firm in EITHER:
            check.runs += 1
            twin = wording.gentle is not None and not firm
            tags, variants = gate.in_tone(wording, firm)
            wanted_tags = set(wording.tags) - ({"pressure"} if twin else set())
            if (set(tags), variants) != (wanted_tags, wording.gentle if twin else wording.text):
                tone = "firm" if firm else "gentle"
                wanted = "its gentle twin" if twin else "written"
                raise Refuted(f"{key}, with a {tone} tone: it should go out as {wanted}")
