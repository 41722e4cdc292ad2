from typing import Annotated, Any

from rich.table import Column
from typer import Option

from handrail.cli import options as o
from handrail.cli.describe import one_line
from handrail.cli.terminal import console, listing, print_json, warn, write_output
from handrail.engine import runtime_of
from handrail.fsm.calendar import HOUR, utc
from handrail.fsm.errors import InputError, brief
from handrail.fsm.fields import check_name
from handrail.handlers.controller import Controller
from handrail.handlers.live.flags import Flag
from handrail.handlers.storage.flags import closed_flag, open_flag
from handrail.persistence.store import Transaction
from handrail.persistence.timers import earliest_timer

PANEL = "Live use"
_MOST_SHOWN = 200


def command(
    db: o.Db = o.DEFAULT_DB,
    subject: Annotated[
        str | None, Option("--subject", "-s", metavar="NAME", help="One subject. Default: all.")
    ] = None,
    take: Annotated[
        str | None, Option("--take", metavar="FLAG", help="Say that you are looking into it.")
    ] = None,
    close: Annotated[
        str | None, Option("--close", metavar="FLAG", help="Close it. Needs --outcome.")
    ] = None,
    note: Annotated[
        str | None, Option(metavar="FLAG", help="Add --outcome as a note, even if it is closed.")
    ] = None,
    by: Annotated[str | None, Option("--by", metavar="NAME", help="Your name.")] = None,
    times: Annotated[
        int | None, Option(metavar="N", help="For --close: how often it has come up. Default: 1.")
    ] = None,
    instead_of: Annotated[
        str | None, Option(metavar="NAME", help="Take it over from this colleague.")
    ] = None,
    outcome: Annotated[
        str | None, Option("--outcome", metavar="TEXT", help="What came of it.")
    ] = None,
    machines: o.MachineFiles = None,
    as_json: o.Json = False,
) -> None:
    """List the open flags, which ask a human to look at someone; or take or close one.

    Example: handrail flags --db coach.db
    """
    asked = {"taken": take, "closed": close, "noted": note}
    done, *others = [name for name, flag in asked.items() if flag is not None] or [""]
    flag = asked.get(done)
    if others:
        raise InputError("give only one of --take, --close and --note")
    if (done in ("closed", "noted")) != (outcome is not None):
        raise InputError("--close or --note and --outcome go together: say what came of the flag")
    if (flag is None) != (by is None):
        raise InputError("--take, --close and --note need --by NAME, and --by needs one of them")
    if (times is not None and done != "closed") or (instead_of is not None and done != "taken"):
        raise InputError("--times goes with --close, and --instead-of with --take")
    database = o.existing(db, None, machines)
    if flag is None or by is None:
        shown, due = database.look(lambda c: _look(c, subject))
        _print(shown, as_json)
        if due is not None:
            warn(
                f"warning: timers have been due since {utc(due):%Y-%m-%d %H:%M} UTC, so flags may "
                "be missing; `handrail serve` or `handrail deliver` fires them"
            )
        return
    given = {"note" if note else "outcome": outcome, "times": times, "instead_of": instead_of}
    signal = {"flag": flag, "by": by} | {k: v for k, v in given.items() if v is not None}
    database.run(lambda controller: _send(controller, done, subject, signal, as_json))


async def _look(controller: Controller, subject: str | None) -> tuple[list[Flag], float | None]:
    """The flags, and since when timers have been waiting if nothing seems to fire them."""
    runtime = runtime_of(controller)
    flags, due = await controller.flags(subject), await runtime.read(earliest_timer)
    return flags, due if due is not None and due < runtime.now() - HOUR else None


def _owner(tx: Transaction, flag: str, even_if_closed: bool) -> str:
    if row := open_flag(tx, flag) or closed_flag(tx, flag):
        if row["closed_at"] is None or even_if_closed:
            return str(row["subject"])
        closing = f"{brief(row['closed_by'])} on {utc(row['closed_at']):%Y-%m-%d}"
        raise InputError(f"the flag {flag} was closed by {closing}; --note can still add to it")
    raise InputError(f"no flag has the id {brief(flag)}; `handrail flags` lists the open ones")


async def _send(
    controller: Controller, done: str, subject: str | None, signal: dict[str, Any], as_json: bool
) -> None:
    check_name("flag", flag := signal["flag"])
    if subject is None:
        subject = await runtime_of(controller).read(lambda tx: _owner(tx, flag, done == "noted"))
    step = await controller.send({"type": f"flag_{done}", "subject": subject, **signal})
    if as_json:
        print_json([*step.effects, step.status])
    else:
        by = brief(signal["by"].strip())
        print(one_line(f"The flag {flag} of {brief(subject)} is {done} by {by}."))


def _print(flags: list[Flag], as_json: bool) -> None:
    if as_json:
        write_output("".join(flag.model_dump_json() + "\n" for flag in flags), None)
        return
    if not flags:
        print("No flag is open.")
        return
    whole = Column("flag", no_wrap=True)  # so that it can be copied
    table = listing(
        "urgency", "subject", "reason", "last seen (UTC)", "taken by", whole, header="bold"
    )
    for flag in flags[:_MOST_SHOWN]:
        reason = flag.reason if flag.times == 1 else f"{flag.reason} ×{flag.times:,}"
        taken = flag.taken_by or ("nobody: overdue" if flag.overdue_at else "nobody")
        cells = flag.urgency, flag.subject, reason, f"{flag.raised_at:%Y-%m-%d %H:%M}", taken
        table.add_row(
            *map(one_line, cells), flag.flag, style="red" if flag.urgency == "now" else None
        )
    console().print(table)
    if len(flags) > _MOST_SHOWN:
        warn(f"showing {_MOST_SHOWN} of {len(flags):,}; --json gives them all")
    warn(
        "Take one with --take FLAG --by NAME; close it with --close FLAG --by NAME --outcome TEXT."
    )
