from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.histories import ReplayRequest, run_replay
from handrail.reading.options import ReadOptions

PANEL = "Try it"


def command(
    files: Annotated[
        list[Path],
        Argument(
            help="Signals as JSON Lines or CSV; for the coach, also transcripts, Daylio or Loop."
        ),
    ],
    db: o.OptionalDb = None,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    until: Annotated[
        str | None, Option(metavar="TIME", help="Run through this time, not the last signal's.")
    ] = None,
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
    file_format: o.Format = None,
    subject: o.RowSubject = None,
    timezone: o.Timezone = None,
    columns: o.Columns = None,
    scales: o.Scales = None,
    moods: o.Moods = None,
    watch: o.Watch = None,
    date_order: o.DateOrder = None,
    skip_bad: o.SkipBad = False,
) -> None:
    """Run files of signals on a virtual clock. Nothing is stored without --db.

    Example: handrail replay daylio_export.csv --timezone Europe/Berlin
    """
    options = ReadOptions(
        format=file_format,
        subject=subject,
        timezone=timezone,
        columns=columns or (),
        scales=scales or (),
        moods=moods or (),
        watch=watch or (),
        date_order=date_order,
        skip_bad=skip_bad,
    )
    own = o.machines_of(machines)
    run_replay(
        ReplayRequest(
            files, options, db, profile, own, until, show or (), as_json, report, audience, no_coach
        )
    )
