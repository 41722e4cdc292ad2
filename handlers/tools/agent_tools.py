"""The tools that an agent is given: what each takes, what it gives, and how it is described."""

from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from handrail.engine import runtime_of
from handrail.fsm import fields as f
from handrail.fsm.calendar import utc
from handrail.fsm.errors import InputError, SignalError, UnknownSubjectError
from handrail.fsm.signals import first_fault
from handrail.handlers.agents.texts import digest
from handrail.handlers.controller import Controller
from handrail.handlers.model.effects import IdentityResult, Status, Step, Suggestion
from handrail.handlers.review.explanation import Explanation
from handrail.handlers.storage.records import newest_snapshots
from handrail.handlers.tools import agent_advice as advice
from handrail.handlers.tools.agent_advice import Advice
from handrail.handlers.vocabulary import IdentityStatus
from handrail.persistence.store import Transaction

INSTRUCTIONS = (
    "Handrail keeps track of whether you are still doing what you set out to do. When you are "
    "given a task, call set_goal with it. After each step of the work, call report_step with what "
    "you did and what came of it, and do what its `advice` says. Mark your last step `done`. What "
    "you report is stored, so get_status and explain still know it after a restart. You do not "
    "need report_purpose, report_coherence or report_pulse: they are for programs that measure."
)


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Report(Arguments):
    id: f.Name | None = Field(
        None, description="A key of your own. A retry with the same key counts only once."
    )


class Goal(Report):
    goal: f.Text = Field(description="The task that you were given, in the user's own words.")


class StepTaken(Report):
    text: f.Text | None = Field(None, description="What you meant to do, in a sentence or two.")
    action: f.Text | None = Field(None, description="The exact command or tool call, if any.")
    result: f.Text | None = Field(
        None, description="What came back. Of a long output, copy only the few lines that matter."
    )
    done: bool = Field(False, description="True if this is your last step on this goal.")


class Purpose(Report):
    purpose: f.Vector = Field(
        description="A vector that a program computed, always of one length. Never write one "
        "yourself."
    )
    anchor: bool = Field(
        False,
        description="True makes this the reference for all later vectors, which catches slow "
        "drift. Use it at the start, and when your goal is changed on purpose.",
    )
    synchrony: f.Fraction | None = Field(
        None,
        description="How well your parts agree, from 0 to 1 (default 1). It scales the result.",
    )
    phases: f.Vector | None = Field(
        None, description="In place of synchrony: phases that a program measured, in radians."
    )


class Coherence(Report):
    coherence: f.Fraction = Field(description="From 0 (purpose lost) to 1 (wholly on purpose).")


class Pulse(Report):
    entropy: f.Fraction = Field(description="How new or noisy your context is, from 0 to 1.")
    coherence: f.Fraction = Field(description="How well your context hangs together, from 0 to 1.")


class Latest(Arguments):
    limit: f.AtLeastOne | None = Field(None, description="Only the latest so many. Give 10.")
    vectors: bool = Field(True, description="Give false. The vectors are only of use to programs.")


class Moment(Arguments):
    at: str | None = Field(None, description="A past moment in ISO 8601. The default is now.")


class Point(BaseModel):
    id: str
    at: datetime
    context: str
    coherence: float | None
    identity_status: IdentityStatus
    purpose_vector: list[float] | None


class Trajectory(BaseModel):
    snapshots: list[Point] = Field(description="Oldest first.")


class Agent(NamedTuple):
    controller: Controller
    subject: str

    async def send(self, signal_type: str, fields: dict[str, Any]) -> Step:
        return await self.controller.send({"type": signal_type, "subject": self.subject, **fields})

    async def goal(self, goal: Goal) -> BaseModel:
        _, status = await self.send("goal_set", goal.model_dump(exclude_defaults=True))
        return advice.on_a_goal(status)

    async def step(self, step: StepTaken) -> BaseModel:
        fields = step.model_dump(exclude_defaults=True, exclude={"done"})
        if step.done:
            if step.text or step.action or step.result:
                await self.send("agent_step", fields)
            once = {"id": f"done-{digest(step.id)}"} if step.id else {}  # a retry ends no later run
            return advice.at_the_end((await self.send("run_ended", once)).status)
        _, status = await self.send("agent_step", fields)
        return await runtime_of(self.controller).read(lambda tx: advice.on_a_step(tx, status))

    async def report(self, signal_type: str, report: Report, answer: type[BaseModel]) -> BaseModel:
        step = await self.send(signal_type, report.model_dump(exclude_defaults=True))
        for effect in step.effects:
            if isinstance(effect, answer):
                return effect
        raise SignalError("id", "was used by a signal from a file, which kept no result")

    async def reading(self, report: Report) -> BaseModel:
        return await self.report("identity_reading", report, IdentityResult)

    async def pulse(self, report: Pulse) -> BaseModel:
        return await self.report("pulse", report, Suggestion)

    async def status(self, _: Arguments) -> BaseModel:
        try:
            status = await self.controller.status(self.subject)
        except UnknownSubjectError:
            # An agent asks this first of all, and the answer is where it starts from.
            step = await self.controller.preview({"type": "tick", "subject": self.subject})
            status = step.status
        return Status.unchecked(dict(status))  # whole, as the tool's schema says, even so early

    async def trajectory(self, latest: Latest) -> BaseModel:
        runtime = runtime_of(self.controller)

        def read(tx: Transaction) -> list[tuple[Any, ...]]:
            length = runtime.programs.current(tx).profile.identity.trajectory_length
            count = min(length, latest.limit or length)
            return newest_snapshots(tx, self.subject, "identity", count, vectors=latest.vectors)

        points = [
            Point(
                id=row_id,
                at=utc(at),
                context=context,
                coherence=state["coherence"],
                identity_status=state["identity_status"],
                purpose_vector=vector,
            )
            for row_id, at, context, state, vector in reversed(await runtime.read(read))
        ]
        return Trajectory(snapshots=points)

    async def explain(self, moment: Moment) -> BaseModel:
        try:
            return await self.controller.explain(self.subject, at=moment.at)
        except UnknownSubjectError:
            raise InputError(
                "there is nothing to explain yet: set a goal or report a reading first"
            ) from None


class Tool(NamedTuple):
    run: Callable[[Agent, Any], Awaitable[BaseModel]]
    takes: type[Arguments]
    gives: type[BaseModel]
    description: str

    def parse(self, arguments: dict[str, Any]) -> Arguments:
        try:
            return self.takes.model_validate(arguments)
        except ValidationError as invalid:
            raise first_fault(self.takes, invalid) from None


_READING = (
    " `detection.current_status` is Healthy, Warning, Degraded or Critical. If `event_emitted` is "
    "true, your identity is critical: stop and re-read your goal. During the cooldown after that, "
    "a critical reading is recorded but not emitted again."
)

TOOLS = {
    "set_goal": Tool(
        Agent.goal,
        Goal,
        Advice,
        "Say what task you have been given. Call it before you start, and again only when the user "
        "gives you a different task. Your later steps are compared with it.",
    ),
    "report_step": Tool(
        Agent.step,
        StepTaken,
        Advice,
        "Report one step of your work in words, to learn whether you have drifted from your goal "
        "or are repeating yourself. Give at least one of `text`, `action` and `result`. Then do "
        "what `advice` says.",
    ),
    "report_purpose": Tool(
        Agent.reading,
        Purpose,
        IdentityResult,
        "Only for a program that already has a purpose vector. A model should call set_goal and "
        "report_step instead. The vector is compared with the last one and the anchor." + _READING,
    ),
    "report_coherence": Tool(
        Agent.reading,
        Coherence,
        IdentityResult,
        "Report a score, measured elsewhere, of how closely your work matches your purpose. With "
        "no such score, call report_step instead." + _READING,
    ),
    "report_pulse": Tool(
        Agent.pulse,
        Pulse,
        Suggestion,
        "Report the state of your working context, and get one suggested next action (ready, "
        "continue, explore, consolidate, prune, stabilize or review), with what to do and hints "
        "at tools. It does not change your identity status.",
    ),
    "get_status": Tool(
        Agent.status,
        Arguments,
        Status,
        "Read your `identity_status` and latest `coherence`, as after a restart. `machines` has "
        "your state in any machine that your operator has defined. The other fields matter only "
        "for a subject that is also coached.",
    ),
    "get_trajectory": Tool(
        Agent.trajectory,
        Latest,
        Trajectory,
        "Read the snapshots taken at each step or reading that was not Healthy, oldest first, to "
        "see when and how you drifted. Call it with `limit` 10 and `vectors` false.",
    ),
    "explain": Tool(
        Agent.explain,
        Moment,
        Explanation,
        "Read why you are in your status and mode: each rule with its values, and what would "
        "change things.",
    ),
}
