"""The dashboard: one HTML page with no script, which loads nothing else."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.diagrams.svg import machine_svg
from handrail.fsm.errors import InputError
from handrail.handlers.machines.mode import MODE
from handrail.handlers.model.program import CoachProgram
from handrail.persistence.store import Transaction
from handrail.reports import charts, trials, wording
from handrail.reports.attention import is_pressing
from handrail.reports.build import Report, build
from handrail.reports.files import replacing
from handrail.reports.flags import FLAGS
from handrail.reports.metrics import METRICS
from handrail.runtime.flags import TITLES
from handrail.runtime.imported import diary_caveats
from handrail.runtime.monthly import setbacks_in
from handrail.runtime.programs import Programs

if TYPE_CHECKING:
    from jinja2 import Template


@cache
def template() -> "Template":
    try:
        import jinja2
    except ImportError:
        raise InputError('the dashboard needs an extra: pip install ".[report]"') from None
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: (files("handrail.reports") / name).read_text("utf-8")
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        amount=wording.amount,
        counted=wording.counted,
        date=wording.long_date,
        described=wording.description,
        duration=wording.duration,
        month=wording.month_name,
        named=wording.title,
        number=wording.number,
        mood_line=charts.line,
    )
    environment.tests.update(pressing=is_pressing)
    environment.globals.update(
        TITLES=TITLES,
        FLAGS=FLAGS,
        DEFINITIONS={metric.id: metric.definition for metric in METRICS},
        findings=wording.findings,
        interval=trials.interval,
    )
    return environment.get_template("dashboard.html")


def render(report: Report, program: CoachProgram, caveats: Mapping[str, str] | None = None) -> str:
    page, alone = template(), report["subject"] is not None
    flagged = [day for flag in report["red_flags"] for day in flag["dates"]] if alone else []
    traffic = {(move["source"], move["target"]): move["count"] for move in report["traffic"]}
    current = report["subjects"][0]["mode"] if alone and report["subjects"] else None
    names = [each["failure_mode"] for each in report["failure_modes"]]
    flags_by_subject = defaultdict(list)
    for flag in report["red_flags"]:
        flags_by_subject[flag["subject"]].append(flag)
    return page.render(
        flags_by_subject=flags_by_subject,
        r=report,
        caveats=caveats or {},
        alone=alone,
        verdicts=Counter(metric["verdict"] for metric in report["metrics"]),
        timeline=charts.timeline(report["timeline"], flagged, names)
        if report["timeline"]
        else None,
        setbacks=setbacks_in(program.rank),
        turned_off=program.turned_off,
        # A user's machine could have the name of a section or a metric.
        anchors={name: f"machine-{name}" if name in program.own else name for name in names},
        follows={(pair["first"], pair["then"]): pair for pair in report["follows"]},
        diagram=report["subjects"] and machine_svg(MODE, program, current=current, traffic=traffic),
    )


def dashboard_html(tx: Transaction, *, now: float, subject: str | None = None) -> str:
    template()  # a missing extra is reported before the work, not after it
    report = build(tx, now=now, subject=subject)
    return render(report, Programs().current(tx), diary_caveats(tx, subject))


def write_dashboard(tx: Transaction, path: Path, *, now: float) -> None:
    with replacing(path) as file:
        file.write(dashboard_html(tx, now=now))
