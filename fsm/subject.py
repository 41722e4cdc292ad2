"""What the engine keeps for one subject between steps."""

from typing import Any

from msgspec import Struct, msgpack, to_builtins


def plain_data(data: Any) -> Any:
    """A copy that is the same whether the data has just been set or has been read back."""
    return msgpack.decode(msgpack.encode(to_builtins(data or {})))


class Instance(Struct, array_like=True, omit_defaults=True, gc=False):
    """One machine, as it stands for one subject."""

    state: str  # the innermost that holds all the active ones
    since: float
    data: Any = None  # plain values at rest; the machine's own type once it runs
    version: int = 1
    started: dict[str, float] = {}  # when each timer of the active states began to count
    regions: dict[str, float] = {}  # the active states below `state`, and when each was entered
    history: dict[str, tuple[str, ...]] = {}  # by history state, the states that it would resume
    paused: dict[str, tuple[float, float | None]] = {}  # by timer, the seconds spent and left
    jobs: dict[str, str] = {}  # by state, the id of the job that it waits for
    worked: dict[str, str] = {}  # by active state, the work that it started, ended or not
    # By timer, the times that are not in `Subject.timers`: a delay's later ones, and all of them
    # while the machine is turned off. `DONE.key` marks a migration that moved it meanwhile.
    queued: dict[str, tuple[float, ...]] = {}
    above: dict[str, float] | None = None  # when each state that holds `state` was entered


class Subject(Struct, omit_defaults=True, gc=False):
    """Stored by name, so a program's subclass may add fields that have defaults."""

    subject: str
    origin: str  # starts every id of this subject; differs after an erasure
    clock: float
    ids: int = 0
    signals: int = 0
    machines: dict[str, Instance] = {}  # those that have started
    timers: dict[str, float] = {}  # when each is due; a machine's is named "machine:timer"

    def machine_awaiting(self, job: object) -> str | None:
        return next((name for name, it in self.machines.items() if job in it.jobs.values()), None)
