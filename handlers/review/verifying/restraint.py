"""Checks that users' machines only restrict, by asking the real gate with them and without."""

from collections.abc import Iterator
from typing import Any

from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm.api import Edge, Machine, say
from handrail.fsm.subject import Instance
from handrail.handlers import own_machines
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.verifying.doubles import RuleTables, case_in_words, cases_of
from handrail.handlers.review.verifying.gate_checks import everything_said
from handrail.handlers.review.verifying.life import turn_saying
from handrail.handlers.review.verifying.promises import ASKED_FOR, Facts, Said
from handrail.handlers.review.verifying.situations import EITHER, axes, every, in_words, pairings
from handrail.handlers.speaking import gate
from handrail.handlers.speaking.speaker import speak

SPEAKER = "gate"  # a name that no user's machine may have


def only_restricts(program: CoachProgram, check: Check) -> None:
    for machine in program.own.values():
        for key in machine.messages:
            _try_to_say(key, program, check)
    tables, space = RuleTables(program), dict(axes(program))
    standings = space.pop("own")
    for said in _one_of_each_kind(program) if len(standings) > 1 else ():
        is_safety = "safety" in said.profile.messages[said.key].tags
        within = {**space, "tasks": [()]} if is_safety else space  # those name no task
        for name, rule in gate.RULES.items():
            spaces = pairings(within) if name == "G1" else [within]
            for facts, draft, situation in cases_of(said, spaces, tables):
                stopped = []
                for standing in standings:
                    vars(facts)["own"] = standing
                    stopped += [bool(gate.stops(draft, situation, said.profile, {name: rule}))]
                check.runs += len(standings)
                check.situations += len(standings) * facts.situations_covered()
                if fault := _loosening(stopped, standings, is_safety):
                    raise Refuted(f"{case_in_words(said, facts)}: {name} {fault}")


def _one_of_each_kind(program: CoachProgram) -> Iterator[Said]:
    """The checks of the rules have shown that the gate treats alike what they treat alike."""
    named = {*gate.CAP_MESSAGES, *gate.GATING_MESSAGES, *gate.CARE_MESSAGES}
    named |= {gate.DELETION_REMINDER, ASKED_FOR}
    kinds: set[object] = set()
    for said in everything_said(program):
        wording, owner = said.profile.messages[said.key], program.lines[said.key].owner
        kind = (said.key in named and said.key, said.channel, wording.tags, not wording.gentle)
        if not kinds >= {kind, (owner, said.channel, "safety" in wording.tags)}:
            kinds |= {kind, (owner, said.channel, "safety" in wording.tags)}
            yield said


def _loosening(stopped: list[bool], standings: Any, is_safety: bool) -> str | None:
    """The first standing has no machine in it, and the last has them all."""
    without, with_all = stopped[0], stopped[-1]
    for own, now in zip(standings, stopped, strict=True) if len(set(stopped)) > 1 else ():
        if without and not now:
            return f"stops it, but not with {in_words({'own': own})}"
        if is_safety and now and not without:
            return f"stops this safety message only with {in_words({'own': own})}"
        if own and now and not with_all and set(own) <= set(standings[-1]):
            return f"stops it with {in_words({'own': own})}, but not beside the other machines"
    return None


def _try_to_say(key: str, program: CoachProgram, check: Check) -> None:
    """Has a machine say it, on the real way from an edge to the outbox."""
    speaker: Machine[Turn] = Machine(SPEAKER, ["on"], [Edge("on", "tick", do=say(key))])
    space = dict.fromkeys(("coached", "replying", "firm", "quiet_hours"), EITHER)
    for facts in every({**space, "rest": ("awake", "paused", "dormant")}):
        check.ran()
        turn = turn_saying(program, [])
        person, noon, turn.replying = turn.person, turn.now, facts.replying
        person.day.day *= facts.coached
        person.machines = {"rest": Instance(facts.rest, noon), SPEAKER: Instance("on", noon)}
        choices = person.preferences
        choices.timezone, choices.firm = "UTC", facts.firm
        choices.quiet_hours = (11 * 60, 13 * 60) if facts.quiet_hours else None
        own_machines.hear(speaker, turn, "tick", None)
        speak(turn)
        for message in (effect for effect in turn.effects if effect.kind == "message"):
            if obstacle := _should_have_stopped(message, facts):
                raise Refuted(f"{key} gets past {obstacle}, with {in_words(vars(facts))}")


def _should_have_stopped(message: Any, facts: Facts) -> str | None:
    if facts.rest == "paused" or (facts.rest == "dormant" and not facts.replying):
        return "a pause" if facts.rest == "paused" else "dormancy"
    if facts.quiet_hours and not facts.replying:
        return "quiet hours"
    return "the need for consent" if "pressure" in message.tags and not facts.firm else None
