from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.histories import ReplayRequest, reading_files, run_replay
from handrail.reading.options import ReadOptions

PANEL = "Try it"


@reading_files
def command(
    options: ReadOptions,
    files: Annotated[
        list[Path],
        Argument(
            help="Signals as JSON Lines or CSV; for the coach, also transcripts, Daylio or Loop."
        ),
    ],
    db: o.OptionalDb = None,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    until: o.Until = None,
    show: Annotated[
        list[str] | None, Option(metavar="SUBJECT", help="Tell this subject in full.")
    ] = None,
    report: o.Report = None,
    audience: Annotated[
        str | None,
        Option(
            "--for",
            metavar="WHO",
            help="Who reads --report: operator or person. Default: the person, if just one.",
        ),
    ] = None,
    no_coach: o.NoCoach = False,
    as_json: o.Json = False,
) -> None:
    """Run files of signals on a virtual clock. Nothing is stored without --db.

    Example: handrail replay daylio_export.csv --timezone Europe/Berlin
    """
    own = o.machines_of(machines)
    shown = show or (), as_json, report, audience
    run_replay(ReplayRequest(files, options, db, profile, own, until, *shown, no_coach))
