"""A cohort's summary as tables that fit 80 columns."""

from io import StringIO
from typing import TYPE_CHECKING

from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from handrail.cli.terminal import figures, listing
from handrail.fsm.plurals import counted
from handrail.handlers.simulation.summary import CAVEAT, RESTING, Summary
from handrail.handlers.vocabulary import MODES

if TYPE_CHECKING:
    from handrail.handlers.simulation.cohort import Cohort


def heading(cohort: "Cohort") -> str:
    subjects = counted(cohort.summary.subjects, "simulated subject")
    return f"{subjects}, {counted(cohort.days, 'day')}, seed {cohort.seed}"


def _figures(title: str, *columns: str) -> Table:
    """A table with a column of names, then columns of numbers."""
    return listing(title, *figures(*columns), header="bold")


def _share(days: float, summary: Summary) -> str:
    return f"{days / summary.days:.1%}" if days else "-"


def tables(cohort: "Cohort") -> Group:
    total = cohort.summary
    rows = [(Text(name), summary) for name, summary in cohort.by_persona.items()]
    if len(rows) > 1:
        rows.append((Text("all", "bold"), total))
    modes = _figures("Time in each mode", *MODES)
    rests = _figures("Time in no mode", RESTING)
    identity = _figures("Time in each status", *total.days_in_status)
    load = _figures("Messages a day", "subjects", "notifications", "replies", "withheld")
    for name, each in rows:
        modes.add_row(name, *(_share(each.days_in_mode[mode], each) for mode in MODES))
        if RESTING in each.days_in_mode:
            rests.add_row(name, _share(each.days_in_mode[RESTING], each))
        counts = (each.notifications, each.replies, each.withheld)
        load.add_row(name, f"{each.subjects:,}", *(f"{n / each.days:.2f}" for n in counts))
        healthy, *others = each.days_in_status.values()
        if any(others) and each is not total:
            identity.add_row(name, *(_share(days, each) for days in (healthy, *others)))
    parts: list[RenderableType] = [
        Text(heading(cohort), "bold"),
        modes,
        rests,
        identity,
        _episodes(cohort),
        load,
        *(_states(cohort, machine, days) for machine, days in total.days_in_state.items()),
        _events(total),
        Text(CAVEAT),
    ]
    shown = [part for part in parts if not isinstance(part, Table) or part.rows]
    return Group(*[item for part in shown for item in ("", part)][1:])


def _episodes(cohort: "Cohort") -> Table:
    total, by_persona = cohort.summary, cohort.by_persona
    table = _figures("Episodes", "in all", "a subject-year", "most in")
    for name in total.episodes:
        rates = {who: each.episodes[name] / each.days for who, each in by_persona.items()}
        count = total.episodes[name]
        table.add_row(name, f"{count:,}", f"{365 * count / total.days:.1f}", _leader(rates))
    return table


def _states(cohort: "Cohort", machine: str, days: dict[str, float]) -> RenderableType:
    """A row for each state, since a machine may have many."""
    if not any(days.values()):
        return Text(f"{machine} never started: no persona sends a signal that it waits for.")
    table = _figures(f"Time in each state of {machine}", "days", "share", "most in")
    for state, spent in days.items():
        shares = {
            who: each.days_in_state[machine][state] / each.days
            for who, each in cohort.by_persona.items()
        }
        table.add_row(state, f"{spent:,.1f}", f"{spent / sum(days.values()):.1%}", _leader(shares))
    return table


def _events(total: Summary) -> Table:
    table = _figures("Events", "in all", "a subject-year")
    for name, count in sorted(total.events.items()):
        table.add_row(name, f"{count:,}", f"{365 * count / total.days:.1f}")
    return table


def _leader(rates: dict[str, float]) -> Text:
    leaders = [who for who, rate in rates.items() if rate and rate == max(rates.values())]
    return Text(leaders[0] if len(leaders) == 1 else "-")


def as_text(cohort: "Cohort") -> str:
    page = StringIO()
    Console(file=page, width=100, color_system=None, force_jupyter=False).print(tables(cohort))
    return "\n".join(line.rstrip() for line in page.getvalue().splitlines())
