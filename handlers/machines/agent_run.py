"""An agent's run, from its goal to its end. It keeps the numbers of signals, and never a word."""

from msgspec import Struct, convert

from handrail.fsm.api import Edge, Machine, guard
from handrail.handlers.model.agent_signals import AgentStep, GoalSet, RunEnded
from handrail.handlers.model.person import Person
from handrail.handlers.model.turn import CoachTurn
from handrail.handlers.vocabulary import IdentityStatus

IDLE, RUNNING = "idle", "running"
FORGOTTEN_AT_ONCE = 32


class Run(Struct, gc=False):
    goal: int = 0  # the number of the signal that set it, or 0
    steps: int = 0
    signals: list[int] = []  # the numbers of those that brought the latest steps
    left_at: int = 0  # while the run is Critical, the first of the steps that made it so


Turn = CoachTurn[Run]


def run_of(person: Person) -> Run:
    """The run under way. Between runs it is an empty one."""
    found = person.machines.get(AGENT_RUN.name)
    if found is None:
        return Run()
    return found.data if isinstance(found.data, Run) else convert(found.data, Run)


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
    run.steps += 1
    run.signals.append(turn.person.signals)
    if len(run.signals) >= turn.profile.agent.remembered_steps + FORGOTTEN_AT_ONCE:
        del run.signals[: -turn.profile.agent.remembered_steps]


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
