"""The report on one screen of a terminal."""

from collections import Counter

from rich.console import Console

from handrail.cli.describe import one_line
from handrail.cli.terminal import figures, listing
from handrail.fsm.plurals import counted
from handrail.handlers.reports.attention import is_pressing
from handrail.handlers.reports.build import Report
from handrail.handlers.reports.flags import UNANSWERED
from handrail.handlers.reports.targets import MET, NOT_MET, TOO_LITTLE
from handrail.handlers.reports.wording import (
    amount,
    duration,
    findings,
    long_date,
    month_name,
    mood_of,
    why_no_score,
)

MOST_LISTED = 8


def print_summary(console: Console, report: Report) -> None:
    if not report["subjects"] or not report["since"]:
        console.print("Too little data: nobody has a coached day in this range.")
        if report["not_coached"]:
            console.print(
                f"Left out: {counted(report['not_coached'], 'subject')} with no coaching."
            )
        if report["red_flags"] or report["flags"]:
            _print_flags(console, report)
        return
    who = report["subject"] or counted(len(report["subjects"]), "subject")
    span = f"{long_date(report['since'])} to {long_date(report['until'])}"
    console.print(f"{one_line(who)}, {span}\n", style="bold")
    _print_flags(console, report)
    _print_unscored(console, report)
    _print_episodes(console, report)
    _print_metrics(console, report)
    if found := [each for each in findings(report["analysis"]) if each[0] != "Went best after"]:
        console.print(f"\n{month_name(report['analysis']['month'])}", style="bold")
        for heading, text in found:
            console.print(f"{heading}: {text}")


def _flag_rows(report: Report) -> list[tuple[bool, tuple[str, ...]]]:
    """Stored flags and red flags, each told once, with whether it still needs attention."""
    red = {(flag["subject"], flag["flag"]): flag for flag in report["red_flags"]}
    rows: list[tuple[bool, tuple[str, ...]]] = []
    for flag in report["flags"]:
        key = flag["subject"], flag["reason"]
        # A closed flag does not answer for what has been seen since.
        is_same = key in red and (flag["open"] or red[key]["closed_by"] == flag["closed_by"])
        detail = red.pop(key)["detail"] if is_same else ""
        state = f"taken by {flag['taken_by']}" if flag["taken_by"] else "open"
        state = state if flag["open"] else f"closed by {flag['closed_by']}"
        rows.append((flag["open"], (flag["title"], flag["subject"], flag["latest"], state, detail)))
    for flag in red.values():
        cells = flag["title"], flag["subject"], flag["date"], "", flag["detail"]
        rows.append((is_pressing(flag), cells))
    return sorted(rows, key=lambda row: not row[0])


def _print_flags(console: Console, report: Report) -> None:
    flags = _flag_rows(report)
    if not flags:
        console.print("No red flag was raised, which does not mean that all is well.")
    else:
        table = listing("Red flag", "Subject", "Latest", "State", "Seen", header="bold")
        for pressing, cells in flags[:MOST_LISTED]:
            table.add_row(*map(one_line, cells), style="red" if pressing else None)
        console.print(table)
    if more := len(flags[MOST_LISTED:]):
        console.print(f"and {more:,} more")
    if any(flag["replayed"] for flag in report["red_flags"] if flag["flag"] == "risk_language"):
        console.print(UNANSWERED)
    people = report["subjects"]
    low = [f"{p['subject']} ({mood_of(p)})" for p in people if p["low_mood"]]
    _print_some(console, "Words of distress", [p["subject"] for p in people if p["distressed"]])
    _print_some(console, "Low or falling mood", low)
    _print_some(console, "In caretaker", [p["subject"] for p in people if p["mode"] == "caretaker"])


def _print_some(console: Console, heading: str, names: list[str]) -> None:
    if names:
        rest = f" and {more:,} more" if (more := len(names[MOST_LISTED:])) else ""
        console.print(f"{heading}: {', '.join(map(one_line, names[:MOST_LISTED]))}{rest}")


def _print_unscored(console: Console, report: Report) -> None:
    for person in [each for each in report["subjects"] if each["warning"]][:MOST_LISTED]:
        console.print(f"Warning for {one_line(person['subject'])}: {person['warning']}.")
    if unscored := sum(person["unscored_moods"] for person in report["subjects"]):
        console.print(f"Left out of the moods: {counted(unscored, 'check-in')} with no score.")


def _print_episodes(console: Console, report: Report) -> None:
    overview = report["overview"]
    score = TOO_LITTLE if overview["health"] is None else amount(overview["health"], "share")
    clear = f"{overview['clear_days']:,} of {counted(overview['days'], 'day')} had no episode"
    flagged = sum(bool(person["open_flags"]) for person in report["subjects"])
    if report["subject"] is not None and (why := why_no_score(report["subjects"][0])):
        score = f"none {why}"
    elif flagged:
        clear += (
            f", but {counted(flagged, 'subject')} {'has' if flagged == 1 else 'have'} a flag open"
        )
    console.print(f"\nHealth score: {score} ({clear})\n")
    numbers = figures("Episodes", "To resolve", "How it went", "Re-engaged")
    table = listing("Failure mode", *numbers, "Trend", header="bold")
    for mode in report["failure_modes"]:
        if mode["episodes"]:
            table.add_row(
                mode["failure_mode"],
                f"{mode['episodes']:,}",
                duration(mode["mean_hours_to_resolve"]),
                amount(mode["mean_effectiveness"], "level"),
                amount(mode["re_engaged"], "share"),
                mode["trend"],
            )
    console.print(table if table.rows else "No episodes.")


def _print_metrics(console: Console, report: Report) -> None:
    verdicts = Counter(metric["verdict"] for metric in report["metrics"])
    counts = f"{verdicts[MET]} met, {verdicts[NOT_MET]} not met, {verdicts[TOO_LITTLE]} with"
    console.print(f"\nTargets: {counts} {TOO_LITTLE}")
    table = listing("Not met", "Value", "Target", *figures("Cases"), header="bold")
    for metric in report["metrics"]:
        if metric["verdict"] == NOT_MET:
            value = amount(metric["value"], metric["unit"])
            if metric["against"] is not None:
                value += f" against {amount(metric['against'], metric['unit'])}"
            table.add_row(metric["id"], value, metric["target"], f"{metric['cases']:,}")
    if table.rows:
        console.print(table)
