import json
import os
import sys
import traceback
from concurrent.futures import Future
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from handrail.cli import options as o
from handrail.fsm.errors import HandrailError, InputError
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.handlers.terminal.hook_payload import Payload

PANEL = "Service"
PATIENCE_SECONDS = 5.0  # the agent waits for its hook, and a store would wait longer for a lock

_DB_HELP = "A database file, or a postgresql:// URL. By default, ~/.local/state/handrail/hook.db."


def command(
    db: Annotated[
        str | None, Option("--db", envvar="HANDRAIL_DB", metavar="DB", help=_DB_HELP)
    ] = None,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
) -> None:
    """Be Claude Code's hook: remind a drifting agent of its goal, and stop a looping one.

    It reads the hook's JSON on standard input. If it fails, it warns, and the agent goes on.

    Example: handrail hook --profile ~/agent.toml < event.json
    """
    try:
        from handrail.handlers.terminal.hook_payload import read_payload

        if sys.stdin.isatty():
            raise InputError("it expects a hook's JSON on standard input; see --help")
        payload = read_payload(sys.stdin.buffer)
        answer = payload and _in_time(payload, db or _private_database(), profile, machines)
    except (Exception, SystemExit) as error:  # a machine's module may exit with any status
        # The status stays 0, because a hook's host takes Handrail's usual 2 as an order to block.
        warning = printable(f"Handrail could not watch this step: {_cause(error)}")[:1000]
        print(warning, file=sys.stderr)
        answer = {"systemMessage": warning}
    if answer:
        print(json.dumps(answer))


def _private_database() -> str:
    """A hook runs in the user's project, where prompts and tool output must not be left."""
    state = Path(os.environ.get("XDG_STATE_HOME", ""))
    folder = (state if state.is_absolute() else Path.home() / ".local" / "state") / "handrail"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{folder} cannot be created: {error.strerror}; give --db") from None
    return str(folder / "hook.db")


def _in_time(
    payload: "Payload", db: str, profile: Path | None, machines: list[str] | None
) -> dict[str, Any] | None:
    """Works on a thread that can be left behind, since a wait for a lock cannot be cancelled."""
    from handrail.handlers.terminal.hook_watch import prepare

    work = prepare(payload, db, profile, machines)
    outcome: Future[dict[str, Any] | None] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    Thread(target=run, daemon=True).start()
    return outcome.result(PATIENCE_SECONDS)


def _cause(error: BaseException) -> str:
    if isinstance(error, HandrailError):
        return str(error)
    if isinstance(error, TimeoutError):
        return f"the database is locked or slow, and gave no answer in {PATIENCE_SECONDS:g} seconds"
    # Any other error's text may hold a prompt or a tool's output.
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__} in {Path(place.filename).name}, line {place.lineno}"
