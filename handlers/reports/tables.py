"""The report as tidy CSV tables: one row for each observation, and no cell that is a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from handrail.fsm.calendar import iso_date, utc
from handrail.fsm.errors import writing
from handrail.handlers.reports.build import Report
from handrail.handlers.reports.cases import BASELINE, Case
from handrail.handlers.reports.files import replacing
from handrail.handlers.reports.history import History
from handrail.handlers.reports.metrics import METRICS, Scorecard

_RESULT = "metric failure_mode name value answer unit against cases waiting target verdict note"
COLUMNS = {
    name: columns.split()
    for name, columns in {
        "metrics": _RESULT,
        "subject_metrics": f"subject {_RESULT}",
        "cases": "subject metric date group value",
        "red_flags": "subject flag title date recent detail open closed_by replayed",
        "flags": "subject flag reason urgency open opened latest taken_by closed closed_by",
        "subjects": "subject needs_attention mode last_engaged days episodes health latest_mood "
        "latest_mood_on fell_from low_mood mean_mood unscored_moods warning distressed",
        "episodes": "subject failure_mode date detected_at resolved_at level intervention "
        "resolution engaged_at effectiveness warning",
        "days": "subject date mode mood check_ins tasks task_cap streak_days survival excused "
        "sheltered away building_minutes practice_minutes protocol plan_done presumed",
        "failure_modes": "failure_mode episodes open episodes_a_month mean_hours_to_resolve "
        "mean_effectiveness re_engaged trend",
        "months": "month failure_mode episodes days health mood",
        "decisions": "subject trial decision_point at message available probability treated "
        "variant outcome window_ends_at checked_in paused recent_mood recent_tasks recent_sends "
        "notifications_today weekend days_enrolled",
        "messages": "subject message at date channel key",
        "follows": "first then count of",
        "traffic": "source target count",
    }.items()
}

# Where a spreadsheet may take a cell to begin: some locales split on ";" whatever the quoting.
_FORMULA = re.compile(r"""(^|[;\t\r\n])(?=[\s"]{0,256}[=+\-@＝＋－＠])""")


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return int(value)
    return _FORMULA.sub(r"\1'", value.replace("\0", " ")) if isinstance(value, str) else value


def _time(instant: float | None) -> str | None:
    return None if instant is None else f"{utc(instant):%Y-%m-%dT%H:%M:%SZ}"


def _results(results: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """A value that is a name goes under `answer`, so that `value` stays a numeric column."""
    for result in results:
        moved = {"value": None, "answer": result["value"]}
        yield {
            **result,
            "metric": result["id"],
            **(moved if isinstance(result["value"], str) else {}),
        }


class CsvTables:
    def __init__(self, writers: Mapping[str, Any]) -> None:
        self._writers = writers

    def _write(self, table: str, rows: Iterable[Mapping[str, Any]], **shared: Any) -> None:
        self._writers[table].writerows(
            [_cell(shared[name] if name in shared else row.get(name)) for name in COLUMNS[table]]
            for row in rows
        )

    def add_subject(self, h: History, days: range, cases: list[list[Case]]) -> None:
        own = Scorecard()
        own.add(cases, days)
        self._write("subject_metrics", _results(own.results()), subject=h.subject)
        subject = _cell(h.subject)
        self._writers["cases"].writerows(
            (subject, metric.id, iso_date(day), group and _cell(group), _cell(value))
            for metric, found in zip(METRICS, cases, strict=True)
            for day, value, group in found
            if day in days or group == BASELINE
        )
        self._writers["days"].writerows(
            (subject, iso_date(d.day), *(_cell(getattr(d, name)) for name in COLUMNS["days"][2:]))
            for d in h.days
            if d.day in days
        )
        episodes = (
            {
                "failure_mode": each.mode,
                "date": iso_date(each.day),
                "detected_at": _time(each.at),
                "resolved_at": _time(each.resolved_at),
                "level": each.level,
                "intervention": each.intervention,
                "resolution": each.resolution,
                "engaged_at": _time(each.engaged_at),
                "effectiveness": each.score,
            }
            for each in h.episodes
            if each.day in days
        )
        self._write("episodes", episodes, subject=h.subject, warning=h.warning)
        decisions = (
            row | {name: _time(row[name]) for name in ("at", "window_ends_at")}
            for row in h.decisions_in(days)
        )
        self._write("decisions", decisions)
        self._writers["messages"].writerows(
            (subject, number, _time(at), iso_date(day), message.channel, _cell(key))
            for number, (at, message) in enumerate(h.messages, 1)
            if (day := h.day_of(at)) in days
            for key in message.keys
        )

    def add_report(self, report: Report) -> None:
        self._write("metrics", _results(report["metrics"]))
        for table in ("red_flags", "flags", "subjects", "failure_modes", "follows", "traffic"):
            self._write(table, report[table])
        for month in report["months"]:
            counts = month["episodes"].items()
            self._write("months", ({**month, "failure_mode": f, "episodes": n} for f, n in counts))


@contextmanager
def tables_in(folder: Path) -> Iterator[CsvTables]:
    """The files take their names only once all of them are complete."""
    is_new = not folder.exists()
    with writing(folder, "made a folder"):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with ExitStack() as stack:
            writers = {}
            for name, columns in COLUMNS.items():
                writers[name] = csv.writer(stack.enter_context(replacing(folder / f"{name}.csv")))
                writers[name].writerow(columns)
            yield CsvTables(writers)
    finally:
        if is_new and not any(folder.iterdir()):
            folder.rmdir()
