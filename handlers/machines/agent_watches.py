"""The two watches over an agent's run: for a loop, and for silence.

Each reports a spell once, and starts afresh when a human has approved.
"""

from itertools import chain

from msgspec import Struct

from handrail.fsm.api import Edge, Machine, Occasion, State, Timer, guard
from handrail.handlers.machines.agent_run import run_of
from handrail.handlers.model.agent_signals import AgentStep, GoalSet, RunEnded
from handrail.handlers.model.turn import CoachTurn, Turn

VARIED, LOOPING = "varied", "looping"
OFF, LISTENING, WAITING, SILENT = "off", "listening", "waiting", "silent"
APPROVAL = Occasion("approval", "a human's approval")


class Repeats(Struct):
    """The steps since the run last did something new, grouped by their action and result."""

    groups: list[list[int]] = []


def _alike(turn: Turn) -> tuple[int, ...]:
    score = turn.judgement.step
    return score.alike if score else ()


def _counted(turn: CoachTurn[Repeats]) -> list[int]:
    """This step, after those of its group."""
    alike = _alike(turn)
    earlier = next((group for group in turn.data.groups if group[-1] in alike[:-1]), [])
    return [*earlier, *alike[-1:]][-turn.profile.agent.loop_repeats :]


def _repeats(turn: Turn) -> dict[str, object]:
    return {"steps_alike": _counted(turn)} if turn.judgement.step else {}


@guard(
    "the same action with the same result {p.agent.loop_repeats} times, and nothing new between",
    _repeats,
)
def going_round(turn: Turn) -> bool:
    return len(_counted(turn)) >= turn.profile.agent.loop_repeats


@guard("the step is not part of the loop", _repeats)
def something_else(turn: Turn) -> bool:
    return len(_counted(turn)) == 1


def count_it(turn: CoachTurn[Repeats]) -> None:
    if steps := _counted(turn):
        is_new = len(_alike(turn)) == 1
        others = [] if is_new else [each for each in turn.data.groups if each[-1] not in steps]
        turn.data.groups = [*others, steps]


def count_afresh(turn: CoachTurn[Repeats]) -> None:
    turn.data.groups = []


def report_the_loop(turn: Turn) -> None:
    steps = _counted(turn)
    listed = f"{', '.join(map(str, steps[:-1]))} and {steps[-1]}"
    reason = f"Steps {listed} took the same action and got the same result"
    turn.snapshot(reason)
    turn.emit("agent_looping", step=steps[-1], steps=steps, repeats=len(steps), reason=reason)
    count_it(turn)


def _patience(turn: Turn) -> float | None:
    return turn.profile.agent.silent_after_seconds or None


QUIET = Timer(
    "quiet", wait=_patience, label="{p.agent.silent_after_seconds:g} seconds with no step"
)


def awaited(turn: Turn) -> set[str]:
    """The signals of each of the user's machines that is in a state that takes an approval."""
    signals: set[str] = set()
    for name, machine in turn.program.own.items():
        if (found := turn.person.machines.get(name)) and name not in turn.program.turned_off:
            edges = chain(*map(machine.edges_from, (found.state, *found.regions)))
            heard = {on.key for edge in edges for on in edge.on}
            if not heard.isdisjoint(turn.profile.agent.approvals):
                signals |= heard & machine.signals.keys()
    return signals


@guard("one of your machines awaits an approval")
def awaiting_approval(turn: Turn) -> bool:
    return bool(awaited(turn))


def wait_again(turn: Turn) -> None:
    turn.stop_timer(QUIET)
    turn.start_timer(QUIET)


def report_the_silence(turn: Turn) -> None:
    seconds = round(turn.now - turn.person.identity.read_at, 3)
    reason = f"The run has not ended, and has had no step for {seconds:.0f} seconds"
    turn.emit("agent_silent", step=run_of(turn.person).steps, seconds=seconds, reason=reason)


# fmt: off
LOOP_WATCH: Machine[Turn] = Machine("agent_loop", [VARIED, LOOPING], [
    Edge(VARIED,            AgentStep,                     LOOPING, going_round,    report_the_loop, "loop"),
    Edge(LOOPING,           AgentStep,                     VARIED,  something_else, count_it,        "move_on"),
    Edge((VARIED, LOOPING), AgentStep,                     None,    None,           count_it,        "count"),
    Edge(LOOPING,           (GoalSet, RunEnded, APPROVAL), VARIED,  None,           count_afresh,    "start_afresh"),
    Edge(VARIED,            (GoalSet, RunEnded, APPROVAL), None,    None,           count_afresh,    "forget"),
], data=Repeats, silent=True)

SILENCE_WATCH: Machine[Turn] = Machine("agent_silence", [OFF, State(LISTENING, timers=QUIET), WAITING, SILENT], [
    Edge(OFF,                          (GoalSet, AgentStep),           LISTENING, None,              (),                 "listen"),
    Edge((WAITING, SILENT),            (GoalSet, AgentStep, APPROVAL), LISTENING, None,              (),                 "listen_again"),
    Edge(LISTENING,                    (GoalSet, AgentStep, APPROVAL), None,      None,              wait_again,         "hear"),
    Edge(LISTENING,                    QUIET,                          WAITING,   awaiting_approval, (),                 "wait"),
    Edge(LISTENING,                    QUIET,                          SILENT,    None,              report_the_silence, "fall_silent"),
    Edge((LISTENING, WAITING, SILENT), RunEnded,                       OFF,       None,              (),                 "end"),
], silent=True)
# fmt: on
