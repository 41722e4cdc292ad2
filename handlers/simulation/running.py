"""Sharing a cohort out among workers. Its lives come back in order, whoever ran them."""

import multiprocessing
import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from dataclasses import InitVar, dataclass, field
from datetime import datetime
from functools import cached_property
from importlib.util import find_spec
from itertools import cycle, islice

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from handrail.fsm.errors import InputError
from handrail.fsm.outline import missing
from handrail.handlers.model.program import CoachProgram
from handrail.handlers.simulation.carrying import Parcel
from handrail.handlers.simulation.dates import Dates, dates_of
from handrail.handlers.simulation.learning import after_learning
from handrail.handlers.simulation.life import Batch, Life, live_all
from handrail.handlers.simulation.traits import AnyPersona

MOST_DAYS = 3_660
MOST_SUBJECTS = 100_000
MOST_WORKERS = 256
DAYS_IN_A_BATCH = 500
DAYS_WORTH_A_WORKER = 2_000  # fewer are over before a new process has imported Handrail
BATCHES_AHEAD = 3  # for each worker; this bounds what waits in memory for a slow reader


def _check_number(name: str, value: object, most: int) -> None:
    if isinstance(value, bool) or not isinstance(value, int) or not 1 <= value <= most:
        raise InputError(f"{name}: must be a whole number from 1 to {most:,}")


@dataclass
class Plan:
    personas: Sequence[AnyPersona]
    subjects: int
    days: int
    seed: int
    program: CoachProgram
    record: bool = False
    workers: int | None = None
    until: InitVar[datetime | str | None] = None
    dates: Dates = field(init=False)

    def __post_init__(self, until: datetime | str | None) -> None:
        _check_number("subjects", self.subjects, MOST_SUBJECTS)
        _check_number("days", self.days, MOST_DAYS)
        if self.workers is not None:
            _check_number("workers", self.workers, MOST_WORKERS)
        if isinstance(self.seed, bool) or not isinstance(self.seed, int):
            raise InputError("seed: must be a whole number")
        for name in sorted(self.program.absent - self.program.turned_off):
            raise missing(name)
        self.dates = dates_of(self.days, until, self.program.profile.defaults.timezone)

    @cached_property
    def parcel(self) -> Parcel:
        """The program, with what its trials learn from this cohort."""
        return Parcel(after_learning(self.program, self.cast(), self.dates, self.seed))

    def cast(self) -> Iterator[tuple[str, AnyPersona]]:
        """Each subject's name and persona. The personas take turns."""
        seen: Counter[str] = Counter()
        for persona in islice(cycle(self.personas), self.subjects):
            seen[persona.name] += 1
            yield f"{persona.name}-{seen[persona.name]}", persona

    def batches(self) -> Iterator[Batch]:
        cast, size = self.cast(), max(1, min(DAYS_IN_A_BATCH // self.days, self.subjects // 8))
        while subjects := list(islice(cast, size)):
            yield Batch(subjects, self.dates, self.seed, self.parcel, self.record)


def run(plan: Plan, executor: Executor | None, *, progress: bool) -> Generator[Life, None, None]:
    """The plan's lives, in order. Closing the generator stops the workers."""
    console = Console(stderr=True)
    visible = bool(find_spec("ipywidgets")) if console.is_jupyter else console.is_terminal
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (progress and visible),
    )
    # How many workers a caller's executor has is unknown, so it is given everything at once.
    lives = _on(executor, plan.batches(), plan.subjects) if executor else _on_own_workers(plan)
    with closing(lives), bar:
        task = bar.add_task("Simulating", total=plan.subjects)
        for life in lives:
            yield life
            bar.advance(task)


def _on(executor: Executor, batches: Iterable[Batch], ahead: int) -> Generator[Life, None, None]:
    waiting: deque[Future[list[Life]]] = deque()
    try:
        for batch in batches:
            waiting.append(executor.submit(live_all, batch))
            if len(waiting) >= ahead:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()


def _serve(parent: int) -> None:
    """Sets a worker up: Ctrl-C is the parent's to handle, and it must not outlive the parent."""

    def leave_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere, a process's parent id tells nothing
        threading.Thread(target=leave_with_parent, daemon=True).start()


def _on_own_workers(plan: Plan) -> Generator[Life, None, None]:
    # The standard pool either forks, which can deadlock a program with threads, or runs the
    # caller's script again in each worker. loky does neither.
    import loky

    worthwhile = min(loky.cpu_count(), plan.subjects * plan.days // DAYS_WORTH_A_WORKER)
    workers = min(plan.workers or worthwhile, plan.subjects)
    try:
        if workers > 1:
            plan.parcel.code()
    except InputError:
        if plan.workers:
            raise
        workers = 1  # nobody asked for more
    if workers <= 1 or multiprocessing.current_process().daemon:  # a daemon may have no children
        for batch in plan.batches():
            yield from live_all(batch)
        return
    with loky.ProcessPoolExecutor(workers, initializer=_serve, initargs=(os.getpid(),)) as pool:
        yield from _on(pool, plan.batches(), BATCHES_AHEAD * workers)
