"""Judges a goal or a step against the run so far, before it is decided."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from handrail.fsm.signals import Signal
from handrail.handlers.agents.recollection import Recollection
from handrail.handlers.agents.words import StepWords, words_in
from handrail.handlers.machines.agent_run import Run, run_of
from handrail.handlers.model.agent_signals import AgentStep, GoalSet
from handrail.handlers.model.inputs import UNJUDGED, Judgement, StepScore, words_id
from handrail.handlers.model.person import Person
from handrail.handlers.profile.profile import Profile

Texts = Callable[[Sequence[int]], Mapping[int, str]]  # the subject's stored words, by id


def judge(signal: Signal, person: Person, profile: Profile, texts: Texts) -> Judgement:
    run = run_of(person)
    if isinstance(signal, GoalSet):
        return Judgement(same_goal=_goal_of(run, texts) == signal.goal)
    if not isinstance(signal, AgentStep):
        return UNJUDGED

    def fetch(numbers: Sequence[int]) -> dict[int, StepWords]:
        found = texts([words_id(number) for number in numbers])
        return {n: StepWords.of(**AgentStep.fields_in(found.get(words_id(n), ""))) for n in numbers}

    recollection = vars(run).get("recollection")
    if recollection is None:
        recollection = vars(run)["recollection"] = Recollection(words_in(_goal_of(run, texts)))
    before = recollection.follow(run, fetch)
    step, rules = StepWords.of(signal.text, signal.action, signal.result), profile.agent
    recollection.note(person.signals + 1, step)
    steps = [*before, step]
    familiarity, shares = recollection.familiarity(run, steps, rules)
    watched = steps[-1:] if rules.polls(signal.action) else steps[-rules.loop_within_steps :]
    numbered = enumerate(watched, run.steps + 2 - len(watched))
    alike = tuple(number for number, each in numbered if each.outcome == step.outcome)
    if len(alike) > 1 and not (signal.action or signal.text):
        alike = ()  # a result alone can show that something is new, but not that it was done again
    entropy = recollection.novelty(step, before)
    return Judgement(step=StepScore(_coherence(familiarity, profile), entropy, shares, alike))


def _goal_of(run: Run, texts: Texts) -> str | None:
    return texts([words_id(run.goal)]).get(words_id(run.goal)) if run.goal else None


def _coherence(familiarity: float, profile: Profile) -> float:
    """Stretches a familiarity so that its two thresholds meet those of the identity machine."""
    rules, bands = profile.agent, profile.identity
    marks = (
        (0.0, 0.0),
        (rules.critical_below, bands.critical_below),
        (rules.healthy_above, bands.healthy_above),
        (1.0, 1.0),
    )
    for (start, low), (end, high) in pairwise(marks):
        if familiarity < end:
            return round(low + (high - low) * (familiarity - start) / (end - start), 6)
    return 1.0
