from functools import partial

from handrail.cli import options as o
from handrail.cli.terminal import console, print_json
from handrail.fsm.errors import InputError
from handrail.handlers.controller import Controller
from handrail.handlers.model.effects import Answer, Step
from handrail.handlers.terminal.describe import is_notable, status_table
from handrail.handlers.terminal.view import VIEW

PANEL = "Live use"
_REFUSALS = ("not_found", "cannot_retract")


def _answer(step: Step) -> Answer:
    return [effect for effect in step.effects if effect.kind == "answer"][-1]


async def _undo(coach: Controller, subject: str) -> Step:
    """It looks first, so that a mistyped subject or a refusal stores no signal."""
    await coach.status(subject)
    signal = {"type": "retracted", "subject": subject, "latest": True}
    answer = _answer(await coach.preview(signal))
    if answer.code in _REFUSALS:
        nothing = answer.code == "not_found"
        raise InputError("there is no recent signal to take back" if nothing else answer.reason)
    return await coach.send(signal)


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    machines: o.MachineFiles = None,
    as_json: o.Json = False,
) -> None:
    """Take back a subject's latest signal. Run it again for the one before.

    Example: handrail undo --subject p1 --db coach.db
    """
    step = o.existing(db, None, machines).run(partial(_undo, subject=subject))
    if as_json:
        print_json([*step.effects, step.status])
        return
    out = console()
    out.print(_answer(step).reason)
    changes = [each for each in step.effects if each.kind != "answer" and is_notable(each)]
    VIEW.print_effects(out, changes, step.status.timezone)
    out.print("", status_table(step.status, with_help=False), sep="\n")
