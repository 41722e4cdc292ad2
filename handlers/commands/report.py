import json
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from handrail.cli import options as o
from handrail.cli.terminal import console, warn, write_output
from handrail.fsm.errors import InputError
from handrail.handlers.reports.audience import Audience
from handrail.handlers.reports.build import build
from handrail.handlers.reports.files import replacing
from handrail.handlers.reports.reading import read
from handrail.handlers.reports.summary import print_summary
from handrail.handlers.reports.tables import tables_in
from handrail.persistence.store import Transaction

PANEL = "Review"


def command(
    db: o.Db = o.DEFAULT_DB,
    subject: Annotated[
        str | None, Option("--subject", "-s", metavar="NAME", help="One subject. Default: all.")
    ] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="The first date.")] = None,
    until: Annotated[
        str | None, Option(metavar="DATE", help="The last. Default: the latest stored step's.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE", help="Write the dashboard, or --json, here."),
    ] = None,
    audience: Annotated[
        Audience, Option("--for", help="Who will read the page.")
    ] = Audience.OPERATOR,
    as_json: o.Json = False,
    csv: Annotated[
        Path | None, Option(metavar="FOLDER", help="Write tidy tables for R or pandas here.")
    ] = None,
) -> None:
    """Show who needs attention and how things are going: red flags, metrics and trends.

    Example: handrail report --db coach.db -o report.html
    """
    o.require_database(db)
    o.refuse_overwriting(db, output)
    suffix = output.suffix.lower() if output else ""
    if suffix == ".csv":
        raise InputError("-o writes HTML or JSON; for tables, use --csv FOLDER")
    to_file = output is not None and str(output) != "-"
    as_page = output is not None and suffix != ".json" and (not as_json or suffix == ".html")
    if audience == Audience.PERSON and not as_page:
        raise InputError("--for person is for the page; add -o report.html")
    if as_page:
        from handrail.handlers.reports import dashboard

    def as_text(report: dict[str, Any]) -> str:
        return json.dumps(report, ensure_ascii=False) + "\n"

    def work(tx: Transaction) -> tuple[dict[str, Any], str]:
        with ExitStack() as stack:
            file = stack.enter_context(replacing(output)) if output and to_file else None
            tables = stack.enter_context(tables_in(csv)) if csv else None
            report = build(
                tx,
                now=time.time(),
                subject=subject,
                since=since,
                until=until,
                on_subject=tables.add_subject if tables else None,
            )
            if tables:
                tables.add_report(report)
            page = dashboard.render(tx, report, audience, db=db) if as_page else ""
            if file:
                file.write(page or as_text(report))
            return report, page

    report, page = read(db, work)
    if as_page and not to_file:
        write_output(page, None)
    elif as_json and (as_page or not to_file):
        write_output(as_text(report), None)
    elif not (output or csv):
        print_summary(console(), report)
        warn("For the dashboard, add -o report.html.")
    for path in filter(None, (to_file and output, csv)):
        warn(f"wrote {path}")
