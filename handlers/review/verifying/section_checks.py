"""Checks of what the real speaker does with several messages at one moment."""

from collections.abc import Iterator, Sequence
from itertools import chain, product

from handrail.checks.verifying.checks import Check, Refuted
from handrail.handlers.model.inputs import Judgement
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.model.turn import Turn
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.life import always_speaking, turn_saying
from handrail.handlers.review.verifying.situations import EITHER
from handrail.handlers.speaking import speaker

# How many of each kind of message fall due together. The speaker treats those of a kind alike.
_AT_ONCE = {
    "safety": (0, 1, 2),
    "deletion.reminder": (0, 1),
    "briefing.plan": (0, 1),
    "personal": (0, 2),
    "retried": (0, 1, 2, 5),
    "other": (0, 1, 3),
}


def _mixtures(program: CoachProgram) -> Iterator[list[str]]:
    kinds: dict[str, list[str]] = {kind: [] for kind in _AT_ONCE}
    for key, line in program.lines.items():
        tags = program.profile.messages[key].tags
        usual = "retried" if line.retry else "other"
        kinds[next((kind for kind in (key, *tags) if kind in kinds), usual)].append(key)
    for numbers in product(*_AT_ONCE.values()):
        yield [*chain(*(keys[:n] for keys, n in zip(kinds.values(), numbers, strict=True)))]
    yield [key for key in program.lines if key != speaker.POINTER]


def _fault_in_sections(turn: Turn, keys: Sequence[str]) -> str | None:
    sent = [effect.keys for effect in turn.effects if effect.kind == "message"]
    withheld = {e.keys[0]: e.rule for e in turn.effects if e.kind == "withheld"}
    safety = {key for key in keys if "safety" in turn.profile.messages[key].tags}
    if long := next((each for each in sent if len(each) > promises.MOST_SECTIONS), None):
        return f"one notification has {len(long)} sections"
    if buried := safety - {each[0] for each in sent}:
        return f"{min(buried)} does not open a notification"
    if lost := set(keys).difference(withheld, *sent):
        return f"{min(lost)} is neither sent nor withheld"
    crowded_out = [key for key, rule in withheld.items() if rule == "G13"]
    if crowded_out and len(keys) - len(crowded_out) < promises.MOST_SECTIONS:
        return f"G13 stops {crowded_out[0]}, though there is room"
    return None


def sections(program: CoachProgram, check: Check) -> None:
    eager = always_speaking(program)
    last_one = max(0, program.profile.gate.notifications_a_day - 1)
    for keys, company, so_far in product(_mixtures(program), EITHER, (0, last_one)):
        check.ran()
        turn = turn_saying(eager, keys)
        turn.person.company, turn.person.today.notifications = company, so_far
        speaker.speak(turn)
        if fault := _fault_in_sections(turn, keys):
            raise Refuted(f"with {', '.join(keys)} due at once{' in company' * company}: {fault}")


def help_comes_alone(program: CoachProgram, check: Check) -> None:
    eager = always_speaking(program)
    verdicts = {"self-harm": Judgement(risk=True), "hopelessness": Judgement(distress=True)}
    for key, (about, judgement) in product(program.lines, verdicts.items()):
        check.ran()
        turn = turn_saying(eager, [key])
        turn.replying, turn.judgement = True, judgement
        said = bool(speaker.speak(turn))
        if said and not key.startswith(("safety.", "deletion.")):
            raise Refuted(f"{key} is said in reply to words about {about}")
        if not said and key.startswith("safety."):
            raise Refuted(f"{key} is withheld in reply to words about {about}")
