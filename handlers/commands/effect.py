import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich.table import Column, Table
from typer import Argument, Option

from handrail.cli import options as o
from handrail.cli.terminal import console, write_output
from handrail.fsm.errors import InputError, brief, extra
from handrail.handlers.reports.reading import read
from handrail.handlers.research import decisions
from handrail.handlers.research.files import read_sample
from handrail.handlers.research.sample import ROLES, TrialSample
from handrail.persistence.journal import latest_step_at
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.handlers.research.estimators import Fit
PANEL = "Review"


def command(
    file: Annotated[
        Path | None,
        Argument(
            metavar="[CSV]", help="A file with a row for each decision. Default: the database's."
        ),
    ] = None,
    db: o.Db = o.DEFAULT_DB,
    trial: Annotated[
        str | None, Option(metavar="NAME", help="Which trial, if there are several.")
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="ROLE=COLUMN",
            help="The file's column for subject, outcome, treated, probability or available.",
        ),
    ] = None,
    control: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that predicts the outcome. It may repeat."),
    ] = None,
    moderator: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column on which the effect may depend. It may repeat."),
    ] = None,
    reference_probability: Annotated[
        float, Option(metavar="P", help="The chance of sending to which decisions are weighted.")
    ] = 0.5,
    as_json: o.Json = False,
) -> None:
    """Estimate what a message does, from a micro-randomised trial.

    Example: handrail effect --db coach.db --control recent_tasks
    """
    with extra("research", "an estimate"):
        from handrail.handlers.research.estimators import fit

    controls, moderators = control or [], moderator or []
    covariates = list(dict.fromkeys([*controls, *moderators]))
    if file:
        sample = read_sample(file, _roles(column or []), covariates, trial)
    elif column:
        raise InputError("--column is for a CSV file, and none was named")
    else:
        trial, sample = _stored(db, trial, covariates)
    found = fit(sample, controls, moderators, reference_probability)
    if not as_json:
        return _print(found, sample)
    result = {
        "trial": trial,
        **found._asdict(),
        "effects": [term._asdict() for term in found.effects],
        "reference_probability": reference_probability,
        "unavailable": sample.unavailable.total(),
        "missing": sample.missing.total() + sample.no_outcome.total(),
    }
    return write_output(json.dumps(result) + "\n", None)


def _roles(pairs: list[str]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for pair in pairs:
        role, _, name = (part.strip() for part in pair.partition("="))
        if role not in ROLES or not name:
            raise InputError(f"--column {brief(pair)}: give ROLE=COLUMN, for {', '.join(ROLES)}")
        if roles.setdefault(role, name) != name:
            raise InputError(f"--column: {role} is given twice")
    return roles


def _stored(db: str, trial: str | None, covariates: list[str]) -> tuple[str, TrialSample]:
    o.require_database(db)
    rows = read(db, lambda tx: decisions.stored_decisions(tx, latest_step_at(tx, None) or 0))
    trials = decisions.by_trial(rows)
    name = decisions.choose_trial(trial, list(trials))
    return name, decisions.sample_of(trials[name], covariates)


def _print(found: "Fit", sample: TrialSample) -> None:
    out, first = console(), found.effects[0]
    headings = ("Estimate", "Standard error", "95% interval", "df")
    table = Table("Term", *(Column(each, justify="right") for each in headings), box=None)
    for each in found.effects:
        numbers = f"{each.estimate:.6f}", f"{each.standard_error:.6f}"
        interval = f"{each.low:.6f} to {each.high:.6f}"
        table.add_row(printable(each.term), *numbers, interval, str(each.df))
    out.print(table)
    out.print()
    where = " where every moderator is 0" if found.effects[1:] else ""
    if found.method == "emee":
        ratio, low, high = (math.exp(min(x, 700)) for x in (first.estimate, first.low, first.high))
        out.print(
            f"These are log relative risks. Treated{where}, the outcome is {ratio:.3g} times "
            f"as likely ({low:.3g} to {high:.3g})."
        )
    else:
        out.print(f"Treated{where}, the outcome differs by {first.estimate:+.3g} of its own units.")
    if first.low <= 0 <= first.high:
        out.print("The interval includes no effect at all, so this trial has not shown one.")
    out.print(f"From {found.decisions:,} decisions for {found.people:,} people.")
    if notes := sample.left_out():
        out.print(printable(f"Left out: {'; '.join(notes)}."))
