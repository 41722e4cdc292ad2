"""Checks of the real gate against the stated rules, in both directions."""

from typing import Any

from handrail.handlers.briefing import LINES
from handrail.handlers.profile.profile import Profile
from handrail.handlers.speaking import gate
from handrail.review import promises
from handrail.review.checks import Check, Count
from handrail.review.promises import Said
from handrail.review.situations import EITHER, Axes, DraftOf, SituationOf, Sweep, axes, in_words
from handrail.review.wording import rule_in_words


def everything_said(profile: Profile) -> list[Said]:
    keys = [key for key in profile.messages if key in LINES]
    return [Said(key, channel, profile) for key in keys for channel in ("reply", "notification")]


def messages(profile: Profile) -> Check:
    count = Count("messages", "Every message has wording, and all wording belongs to a message.")
    for key in dict.fromkeys((*LINES, *profile.messages)):
        count.ran()
        if key not in LINES or key not in profile.messages:
            count.refute(f"{key} has no wording" if key in LINES else f"nothing sends {key}")
    return count.result()


def rule(name: str, profile: Profile) -> Check:
    """One of G1 to G9, for every message that is not exempt from it."""
    count, space = Count(name, rule_in_words(name, profile)), axes(profile)
    for said in everything_said(profile):
        if not promises.is_exempt(said, name):
            count.situations += _compare(name, said, space, count)
    if name == "G7":
        _twins(profile, count)
    return count.result()


def exemptions(profile: Profile) -> Check:
    count, space = Count("G10", rule_in_words("G10", profile)), axes(profile)
    for said in everything_said(profile):
        waived = [name for name in promises.FORBIDS if promises.is_exempt(said, name)]
        # Each exemption goes through the same situations, so they count once.
        count.situations += max((_compare(name, said, space, count) for name in waived), default=0)
    for name in gate.RULES.keys() - promises.FORBIDS.keys():
        count.refute(f"the gate has a rule {name} that is not stated")
    return count.result()


def _compare(name: str, said: Said, space: Axes, count: Count) -> int:
    """Puts one message to one rule in every situation, and returns how many that was."""
    facts, covered = Sweep(space), 0
    draft: Any = DraftOf(said, facts)
    situation: Any = SituationOf(facts)
    alone = {name: gate.RULES[name]} if name in gate.RULES else {}
    forbids, exempt = promises.FORBIDS[name], promises.is_exempt(said, name)
    for _ in facts:
        forbidden = not exempt and forbids(said, facts)
        stopped = bool(gate.stops(draft, situation, said.profile, alone))
        count.runs += 1
        covered += facts.situations_covered()
        if stopped != forbidden and count.counterexample is None:
            outcome = f"{name} stops it, but should not" if stopped else "it passes, but should not"
            given = in_words(facts.facts_read())
            count.refute(f"{said.key} as a {said.channel}, with {given}: {outcome}")
    return covered


def _twins(profile: Profile, count: Count) -> None:
    for key, wording in profile.messages.items():
        if key in promises.HAVE_TWINS and not (wording.gentle and "pressure" in wording.tags):
            count.refute(f"{key} must be tagged pressure and have a gentle twin")
        for firm in EITHER:
            count.runs += 1
            twin = wording.gentle is not None and not firm
            tags, variants = gate.in_tone(wording, firm)
            wanted_tags = set(wording.tags) - ({"pressure"} if twin else set())
            if (set(tags), variants) != (wanted_tags, wording.gentle if twin else wording.text):
                tone, wanted = (
                    "firm" if firm else "gentle",
                    "its gentle twin" if twin else "written",
                )
                count.refute(f"{key}, with a {tone} tone: it should go out as {wanted}")
