"""Judges a goal or a step against the run so far, before it is decided."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from handrail.agents.words import weigh, words_in
from handrail.fsm.signals import Signal
from handrail.handlers.machines.agent_run import Run, run_of
from handrail.handlers.model.agent_signals import AgentStep, GoalSet
from handrail.handlers.model.inputs import UNJUDGED, Judgement, StepScore, words_id
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile

Texts = Callable[[Sequence[int]], Mapping[int, str]]


class Read(NamedTuple):
    own: dict[str, int]
    every: set[str]
    outcome: int


def judge(signal: Signal, person: Person, profile: Profile, texts: Texts) -> Judgement:
    run, rules = run_of(person), profile.agent
    goal = texts([words_id(run.goal)]).get(words_id(run.goal)) if run.goal else None
    if isinstance(signal, GoalSet):
        return Judgement(same_goal=goal == signal.goal)
    if not isinstance(signal, AgentStep):
        return UNJUDGED
    stored = texts([words_id(each) for each in run.signals])
    steps = [AgentStep(**AgentStep.fields_in(stored[words_id(n)])) for n in run.signals] + [signal]
    past = words_in(goal)
    for step in steps[: -rules.recent_steps]:
        past |= words_in(f"{step.text} {step.action} {step.result}")
    shares = []
    for step in steps[-rules.recent_steps :] if len(steps) > rules.recent_steps + 2 else ():
        own = weigh(words_in(f"{step.text} {step.action}"), rules)
        shares.append(round(sum(own[w] for w in own.keys() & past) / (sum(own.values()) or 1), 3))
    share = sum(shares) / len(shares) if shares else 1.0
    recent = list(enumerate(steps, run.steps + 2 - len(steps)))[-rules.loop_within_steps :]
    same = tuple(
        n
        for n, s in recent
        if (s.action or s.text, s.result) == (signal.action or signal.text, signal.result)
    )
    return Judgement(step=StepScore(round(min(1.0, share * 4), 4), 0.5, tuple(shares), same))
