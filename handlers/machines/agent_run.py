"""An agent's run, from its goal to its end. It keeps the numbers of signals, and never a word."""

from msgspec import Struct

from handrail.fsm.api import Edge, Machine, guard
from handrail.handlers.model.agent_signals import AgentStep, GoalSet, RunEnded
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.profile.agent_rules import AgentRules
from handrail.handlers.vocabulary import IdentityStatus

IDLE, RUNNING = "idle", "running"
FORGOTTEN_AT_ONCE = 32


class Run(Struct, dict=True):
    """Its scorer keeps the run's words in `__dict__`, which is never stored and ends with it."""

    goal: int = 0  # the number of the signal that set it, or 0
    steps: int = 0
    latest: list[int] = []  # the numbers of the signals that brought the latest steps
    past: list[int] = []  # and of those that the recent steps are compared with
    steps_critical: int = 0  # in a row

    def add(self, signal: int, rules: AgentRules) -> None:
        """Steps that are off course stay out of the past, or straying would soon look normal."""
        self.steps += 1
        self.latest.append(signal)
        held_back = 0 < self.steps_critical <= rules.new_course_after_steps
        if len(self.latest) >= rules.recent_steps and not held_back:
            leaving = self.latest[-rules.recent_steps]
            if not self.past or leaving > self.past[-1]:  # a new profile may widen the window
                self.past.append(leaving)
        del self.latest[: 1 - max(rules.recent_steps, rules.loop_within_steps)]
        if len(self.past) >= rules.remembered_steps + FORGOTTEN_AT_ONCE:
            del self.past[: -rules.remembered_steps]


Turn = CoachTurn[Run]


def run_of(person: Person) -> Run:
    """The run under way. Between runs it is an empty one."""
    found = person.machines.get(AGENT_RUN.name)
    run: Run = AGENT_RUN.data_of(found) if found else Run()
    return run


def _standing(turn: Turn) -> dict[str, object]:
    return {"status": turn.person.identity_status, "steps": turn.data.steps}


@guard("the run is not Healthy", _standing)
def troubled(turn: Turn) -> bool:
    return turn.person.identity_status != IdentityStatus.HEALTHY


def report_the_change(turn: Turn) -> None:
    person = turn.person
    status, coherence = person.identity_status, person.identity.coherence
    turn.emit("goal_changed", status=status, coherence=coherence, steps=turn.data.steps)


def begin(turn: Turn) -> None:
    turn.instance.data = Run(goal=turn.person.signals)


def count_the_step(turn: Turn) -> None:
    run = turn.data
    critical = turn.person.identity_status == IdentityStatus.CRITICAL
    run.steps_critical = run.steps_critical + 1 if critical else 0
    run.add(turn.person.signals, turn.profile.agent)


def forget(turn: Turn) -> None:
    turn.instance.data = Run()


# fmt: off
AGENT_RUN: Machine[Turn] = Machine("agent_run", [IDLE, RUNNING], [
    Edge(IDLE,    GoalSet,   RUNNING, None,     begin,                      "begin"),
    Edge(IDLE,    AgentStep, RUNNING, None,     count_the_step,             "begin_without_goal"),
    Edge(RUNNING, GoalSet,   None,    troubled, (report_the_change, begin), "change_goal"),
    Edge(RUNNING, GoalSet,   None,    None,     begin,                      "begin_again"),
    Edge(RUNNING, AgentStep, None,    None,     count_the_step,             "step"),
    Edge(RUNNING, RunEnded,  IDLE,    None,     forget,                     "end"),
], data=Run, silent=True)
# fmt: on
