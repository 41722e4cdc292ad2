"""The two watches over an agent's run: for a loop, and for silence. Each reports a spell once."""

from handrail.fsm.api import Edge, Machine, State, Timer, guard
from handrail.handlers.machines.agent_run import run_of
from handrail.handlers.model.agent_signals import AgentStep, GoalSet, RunEnded
from handrail.handlers.model.turn import Turn

VARIED, LOOPING = "varied", "looping"
OFF, LISTENING, SILENT = "off", "listening", "silent"


def _alike(turn: Turn) -> tuple[int, ...]:
    score = turn.judgement.step
    return score.alike if score else ()


def _repeats(turn: Turn) -> dict[str, object]:
    return {"steps_alike": list(_alike(turn))} if turn.judgement.step else {}


@guard(
    "the same action with the same result, {p.agent.loop_repeats} times in "
    "{p.agent.loop_within_steps} steps",
    _repeats,
)
def going_round(turn: Turn) -> bool:
    return len(_alike(turn)) >= turn.profile.agent.loop_repeats


@guard("the step repeats none of the last {p.agent.loop_within_steps}", _repeats)
def something_new(turn: Turn) -> bool:
    return len(_alike(turn)) <= 1


def report_the_loop(turn: Turn) -> None:
    steps = list(_alike(turn))
    listed = f"{', '.join(map(str, steps[:-1]))} and {steps[-1]}"
    reason = f"Steps {listed} took the same action and got the same result"
    turn.snapshot(reason)
    turn.emit("agent_looping", step=steps[-1], steps=steps, repeats=len(steps), reason=reason)


def _patience(turn: Turn) -> float | None:
    return turn.profile.agent.silent_after_seconds or None


QUIET = Timer(
    "quiet", wait=_patience, label="{p.agent.silent_after_seconds:g} seconds with no step"
)


def wait_again(turn: Turn) -> None:
    turn.stop_timer(QUIET)
    turn.start_timer(QUIET)


def report_the_silence(turn: Turn) -> None:
    seconds = round(turn.now - turn.person.identity.read_at, 3)
    reason = f"The run has not ended, and has had no step for {seconds:.0f} seconds"
    turn.emit("agent_silent", step=run_of(turn.person).steps, seconds=seconds, reason=reason)


# fmt: off
LOOP_WATCH: Machine[Turn] = Machine("agent_loop", [VARIED, LOOPING], [
    Edge(VARIED,  AgentStep,           LOOPING, going_round,   report_the_loop, "loop"),
    Edge(LOOPING, AgentStep,           VARIED,  something_new, (),              "move_on"),
    Edge(LOOPING, (GoalSet, RunEnded), VARIED,  None,          (),              "start_afresh"),
], silent=True)

SILENCE_WATCH: Machine[Turn] = Machine("agent_silence", [OFF, State(LISTENING, timers=QUIET), SILENT], [
    Edge((OFF, SILENT),       (GoalSet, AgentStep), LISTENING, None, (),                 "listen"),
    Edge(LISTENING,           (GoalSet, AgentStep), None,      None, wait_again,         "hear"),
    Edge(LISTENING,           QUIET,                SILENT,    None, report_the_silence, "fall_silent"),
    Edge((LISTENING, SILENT), RunEnded,             OFF,       None, (),                 "end"),
], silent=True)
# fmt: on
