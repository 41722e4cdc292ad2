"""The peers, each doing the least it can for one check-in: store the mood, and pick a mode."""

import sqlite3
import uuid
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple, TypedDict

CheckIn = tuple[str, int]  # subject, mood


class Peer(NamedTuple):
    name: str
    settings: str
    writes: str
    run: Callable[[list[CheckIn]], object]
    steps: int  # in a round, to take about a second
    thread_safe: bool = False


def mode_for(mood: int) -> str:
    return "caretaker" if mood <= 3 else "director"


def settings_of(execute: Callable[[str], object]) -> str:
    """Read from the peer's own connection, not assumed."""
    journal = execute("PRAGMA journal_mode")
    synchronous = ("OFF", "NORMAL", "FULL", "EXTRA")[execute("PRAGMA synchronous")]
    return f"journal_mode={journal}, synchronous={synchronous}"


def _asking(connection) -> Callable[[str], object]:
    return lambda pragma: connection.execute(pragma).fetchone()[0]


def _one_by_one(step: Callable[[str, int], object]) -> Callable[[list[CheckIn]], object]:
    return lambda check_ins: [step(*check_in) for check_in in check_ins]


def eventsourcing(folder: Path, subjects: list[str], _: ExitStack) -> Peer:
    from eventsourcing.application import Application
    from eventsourcing.domain import Aggregate, event

    global Person  # its events are found again by their import path

    class Person(Aggregate):
        __qualname__ = "Person"

        def __init__(self) -> None:
            self.mode = "director"

        @event("CheckedIn")
        def check_in(self, mood: int) -> None:
            self.mode = mode_for(mood)

    database = {"SQLITE_DBNAME": str(folder / "eventsourcing.db")}
    app = Application(env={"PERSISTENCE_MODULE": "eventsourcing.sqlite", **database})
    people = {subject: Person() for subject in subjects}  # kept in memory: nothing is re-read
    app.save(*people.values())

    def step(subject: str, mood: int) -> None:
        people[subject].check_in(mood)
        app.save(people[subject])

    with app.recorder.datastore.get_connection(commit=False) as connection:
        settings = settings_of(_asking(connection._sqlite_conn))
    return Peer("eventsourcing", settings, "one event row", _one_by_one(step), 2000, True)


def burr(folder: Path, subjects: list[str], stack: ExitStack) -> Peer:
    from burr.core import ApplicationBuilder, State, action
    from burr.core.persistence import SQLitePersister

    @action(reads=[], writes=["mode", "mood"])
    def check_in(state: State, mood: int) -> State:
        return state.update(mood=mood, mode=mode_for(mood))

    persister = stack.enter_context(SQLitePersister(str(folder / "burr.db")))
    persister.initialize()
    persister.connection.execute("PRAGMA journal_mode = WAL")
    apps = {
        subject: ApplicationBuilder()
        .with_actions(check_in)
        .with_transitions(("check_in", "check_in"))
        .with_entrypoint("check_in")
        .with_state(mode="director", mood=5)
        .with_identifiers(app_id=subject)
        .with_state_persister(persister)
        .build()
        for subject in subjects
    }
    run = _one_by_one(lambda subject, mood: apps[subject].step(inputs={"mood": mood}))
    return Peer("Burr", settings_of(_asking(persister.connection)), "one state row", run, 1000)


def dbos(folder: Path, _subjects: list[str], stack: ExitStack) -> Peer:
    from dbos import DBOS, SetWorkflowID

    with closing(sqlite3.connect(folder / "dbos.db")) as connection:
        connection.execute("PRAGMA journal_mode = WAL")  # faster than its default
    url = f"sqlite:///{folder / 'dbos.db'}"
    instance = DBOS(config={"name": "bench", "system_database_url": url, "log_level": "ERROR"})

    @DBOS.step()
    def decide(mood: int) -> str:
        return mode_for(mood)

    @DBOS.workflow()
    def check_in(_subject: str, mood: int) -> str:
        return decide(mood)

    def step(subject: str, mood: int) -> None:
        with SetWorkflowID(uuid.uuid4().hex):
            check_in(subject, mood)

    DBOS.launch()
    stack.callback(DBOS.destroy)
    with instance._sys_db.engine.connect() as connection:
        settings = settings_of(lambda pragma: connection.exec_driver_sql(pragma).scalar())
    writes = "a workflow's start, one step's result, and its end"
    return Peer("DBOS", settings, writes, _one_by_one(step), 200, True)


def langgraph(folder: Path, _subjects: list[str], stack: ExitStack) -> Peer:
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import START, StateGraph

    class Coached(TypedDict):
        mood: int
        mode: str

    connection = sqlite3.connect(folder / "langgraph.db", check_same_thread=False)
    saver = SqliteSaver(stack.enter_context(closing(connection)))
    saver.setup()
    builder = StateGraph(Coached).add_node("decide", lambda s: {"mode": mode_for(s["mood"])})
    graph = builder.add_edge(START, "decide").compile(checkpointer=saver)

    def step(subject: str, mood: int) -> None:
        graph.invoke({"mood": mood}, {"configurable": {"thread_id": subject}}, durability="sync")

    writes = "three checkpoints and their pending writes"
    return Peer("LangGraph", settings_of(_asking(connection)), writes, _one_by_one(step), 200, True)


DURABLE = (eventsourcing, burr, dbos, langgraph)


def bare_transitions() -> Callable[[int], None]:
    """python-statemachine moving between two states, with no guard and no callback."""
    from statemachine import State, StateMachine

    class Modes(StateMachine):
        director = State(initial=True)
        caretaker = State()
        take_care = director.to(caretaker)
        direct = caretaker.to(director)

    machine = Modes()
    events = cycle(("take_care", "direct"))

    def run(count: int) -> None:
        for name in islice(events, count):
            machine.send(name)

    return run


def same_job(subjects: list[str]) -> Callable[[list[CheckIn]], object]:
    """python-statemachine doing what modes.toml does, with a machine for each subject."""
    from statemachine import State, StateMachine

    class Modes(StateMachine):
        director = State(initial=True)
        caretaker = State()
        mood_given = (
            director.to(caretaker, cond="is_low")
            | director.to.itself(internal=True)
            | caretaker.to(director, unless="is_low")
            | caretaker.to.itself(internal=True)
        )

        def is_low(self, mood: int) -> bool:
            return mood <= 3

        def on_mood_given(self, mood: int) -> None:
            self.mood = mood

    machines = {subject: Modes() for subject in subjects}
    return _one_by_one(lambda subject, mood: machines[subject].send("mood_given", mood=mood))
