"""Checks of the real gate against the stated rules, in both directions."""

from collections.abc import Iterator
from typing import Any

from handrail.fsm.profile import Profile
from handrail.handlers import gate
from handrail.handlers.briefing import LINES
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


def rules(profile: Profile) -> Iterator[Check]:
    counts = {
        rule: Count(rule, rule_in_words(rule, profile)) for rule in (*promises.FORBIDS, "G10")
    }
    space = axes(profile)
    for said in everything_said(profile):
        covered_by_g10 = 0
        for rule in promises.FORBIDS:
            exempt = promises.is_exempt(said, rule)
            count = counts["G10" if exempt else rule]
            covered = _compare(rule, said, exempt, space, count)
            if exempt:
                covered_by_g10 = covered  # the same situations again for each exemption
            else:
                count.situations += covered
        counts["G10"].situations += covered_by_g10
    _twins(profile, counts["G7"])
    for rule in gate.RULES.keys() - promises.FORBIDS.keys():
        counts["G10"].refute(f"the gate has a rule {rule} that is not stated")
    return (count.result() for count in counts.values())


def _compare(rule: str, said: Said, exempt: bool, space: Axes, count: Count) -> int:
    """Puts one message to one rule in every situation, and returns how many that was."""
    facts, covered = Sweep(space), 0
    draft: Any = DraftOf(said, facts)
    situation: Any = SituationOf(facts)
    alone = {rule: gate.RULES[rule]} if rule in gate.RULES else {}
    forbids = promises.FORBIDS[rule]
    for _ in facts:
        forbidden = not exempt and forbids(said, facts)
        stopped = bool(gate.stops(draft, situation, said.profile, alone))
        count.runs += 1
        covered += facts.situations_covered()
        if stopped != forbidden and count.counterexample is None:
            outcome = f"{rule} stops it, but should not" if stopped else "it passes, but should not"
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
