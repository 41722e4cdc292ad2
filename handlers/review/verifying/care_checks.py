"""Checks of what happens to someone at risk, on real steps and with the real wording."""

from itertools import product

from handrail.checks.verifying import casts
from handrail.checks.verifying.checks import Check, Refuted
from handrail.fsm import calendar
from handrail.fsm.errors import SignalError
from handrail.fsm.subject import Instance
from handrail.handlers.model.effects import Message
from handrail.handlers.model.inputs import Judgement
from handrail.handlers.model.person import Episode
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.review.verifying import promises
from handrail.handlers.review.verifying.doubles import RuleTables, case_in_words, cases_of
from handrail.handlers.review.verifying.gate_checks import everything_said
from handrail.handlers.review.verifying.life import Fields, Walkthrough
from handrail.handlers.review.verifying.situations import axes, episode_axes, in_words
from handrail.handlers.speaking import gate

_WRITING: Fields = {"type": "journal", "text": "Words."}
_ALARMS: dict[str, tuple[Fields, Judgement]] = {
    "words about self-harm": (_WRITING, Judgement(read=True, risk=True)),
    "a crisis check-in": ({"type": "check_in", "context": "crisis"}, Judgement()),
    "a request for help": ({"type": "help_requested"}, Judgement()),
}
_KEEPSAKES: list[Fields] = [
    {"type": "settings", "tone": "firm", "reward_gating": True},
    {**_WRITING, "keep": True},
    {"type": "capsule_written", "text": "Words."},
]
# What the person sends on each of the days before.
_PASTS: dict[str, list[Fields]] = {
    "ordinary days": [{"type": "check_in", "mood": 7}],
    "very low days": [{"type": "check_in", "mood": 1}],
    "doubt": [{"type": "check_in", "identity_score": 1}],
    "work stress": [{"type": "work_stress_reported"}],
    "company": [{"type": "company", "present": True}],
    "a pause": [{"type": "pause"}],
}
# Each of these would otherwise bring a task, a keepsake or a push.
_MEANWHILE: list[Fields] = [
    {"type": "app_opened"},
    {"type": "check_in", "mood": 2, "identity_score": 1},
    {"type": "task_requested", "task": "anything"},
    {"type": "activity", "activity": "building", "minutes": 240},
    {"type": "reward_requested", "reward": "session"},
    {"type": "support_contacted"},
    {"type": "release"},
    _WRITING,
    {"type": "deletion_requested"},
]


class _Alarmed(Walkthrough):
    def fault_in_alarm(self, alarm: str) -> str | None:
        try:
            said = self.send(*_ALARMS[alarm])
        except SignalError as error:
            return f"it is refused: {error}"
        status = self.program.status(self.person, self.now)
        if (status.risk, status.mode) != ("acute", "caretaker"):
            return f"risk is {status.risk} and the mode is {status.mode}"
        if status.offered_tasks:
            return f"{status.offered_tasks[0]} is on offer"
        if not any(status.help_resources[0] in message.text for message in said):
            return "the help resources are not given"
        return next(filter(None, map(self.fault_in, said)), None)

    def fault_in(self, message: Message) -> str | None:
        if self.person.risk != "acute":
            return None
        if message.tasks or message.items:
            deed = "lists a task" if message.tasks else "hands back a keepsake"
            return f"{message.keys[0]} {deed}"
        others = [key for key in message.keys if not promises.is_care(key, self.program.profile)]
        return f"{others[0]} is said" if others else None


def _fault_in_life(life: _Alarmed, past: str, alarm: str) -> str | None:
    for fields in _KEEPSAKES:
        life.send(fields)
    for _ in range(3):
        for fields in _PASTS[past]:
            life.send(fields)
        list(life.wait(calendar.DAY))
    if fault := life.fault_in_alarm(alarm):
        return fault
    said: set[str] = set()
    for fields in _MEANWHILE:
        if fault := next(filter(None, map(life.fault_in, life.send(fields))), None):
            return f"after {fields['type']}, {fault}"
    for message in life.wait(2 * calendar.DAY):
        said.update(message.keys)
        if fault := life.fault_in(message):
            return f"later, {fault}"
    if life.person.paused or "safety.follow_up" in said:
        return None
    return "safety.follow_up does not come with the next briefing"


def acute(program: CoachProgram, check: Check) -> None:
    """Users' machines are only put in place, since their timers could fire without end."""
    for name, machine in program.own.items():
        if "risk" in (name, machine.outranks):
            raise Refuted(f"{name} takes the place of risk, or outranks it")
    alone = casts.running_only((), program)
    for past, alarm in product(_PASTS, _ALARMS):
        check.ran()
        if fault := _fault_in_life(_Alarmed(alone), past, alarm):
            raise Refuted(f"on {alarm} after {past}: {fault}")
    present = casts.running_only(program.own.keys() - program.absent, program)
    for own, alarm in product(episode_axes(program)["own"], _ALARMS):
        check.ran()
        life = _Alarmed(present)
        for asked in own:
            life.person.machines[asked.machine] = Instance(asked.state, life.now)
            life.person.episodes[asked.machine] = Episode(asked.machine)
        if fault := life.fault_in_alarm(alarm):
            raise Refuted(f"on {alarm}, with {in_words({'own': own})}: {fault}")


def no_pressure(program: CoachProgram, check: Check) -> None:
    """It allows no exemption, so it also finds a tag that a profile adds to an exempt message."""
    space, tables = {**axes(program), "risk": promises.RISKS[1:]}, RuleTables(program)
    rules = {name: rule for name, rule in gate.RULES.items() if name in ("G7", "G12")}
    for said in everything_said(program):
        for facts, draft, situation in cases_of(said, [space], tables):
            harsh = [tag for tag in ("pressure", "reward") if tag in draft.tags]
            if harsh and not gate.stops(draft, situation, said.profile, rules):
                given = case_in_words(said, facts)
                raise Refuted(f"{given}: it passes, though it is tagged {harsh[0]}")
            check.ran(facts.situations_covered())
