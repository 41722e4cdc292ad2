import json
import math
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import warn, write_output
from handrail.fsm.errors import InputError
from handrail.handlers.agents.calibration import as_toml, calibrate, samples_in
from handrail.handlers.assembly import load_program
from handrail.handlers.importers import ReadOptions
from handrail.handlers.terminal.view import VIEW

PANEL = "Try it"


def command(
    runs: Annotated[
        list[Path], Argument(help="Runs that went well: chat transcripts, or files of signals.")
    ],
    output: o.Output = None,
    false_alarms: Annotated[
        float, Option(metavar="SHARE", help="The share of ordinary runs that may reach Critical.")
    ] = 0.05,
    profile: Annotated[
        Path | None, Option(metavar="TOML", help="Start from this profile's agent section.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Give the result as JSON. Needs -o.")] = False,
    skip_bad: o.SkipBad = False,
) -> None:
    """Fit the drift score to an agent's ordinary runs, and write it as a profile.

    Example: handrail calibrate runs.jsonl -o agent.toml
    """
    if not 0 < false_alarms <= 0.5:
        raise InputError("--false-alarms: must be above 0 and at most 0.5, such as 0.05 for 5%")
    to_file = output is not None and str(output) != "-"
    if as_json and not to_file:
        raise InputError("--json: needs -o FILE for the profile")
    for kept in (*runs, profile):
        o.refuse_overwriting(kept, output)
    program = load_program(profile)
    history = VIEW.read_files(runs, ReadOptions(skip_bad=skip_bad), program.signals)
    samples = samples_in(arrival.signal for arrival in history)
    found = calibrate(samples, program.profile.agent, false_alarms)
    write_output(as_toml(found), output)
    if found.runs < (needed := math.ceil(1 / false_alarms)):
        warn(f"warning: {needed:,} runs are needed to measure this share, so it is only a guess")
    share = found.alarms / found.runs
    if as_json:
        result = {"runs": found.runs, "reached_critical": found.alarms, "false_alarms": share}
        print(json.dumps(result))
        return
    (print if to_file else warn)(
        f"{found.alarms:,} of {found.runs:,} runs ({share:.1%}) reached Critical, each under a "
        f"profile that was fitted without it. The aim was {false_alarms * 100:g}%."
    )
    if to_file:
        warn(f"wrote {output}; use it with --profile")
