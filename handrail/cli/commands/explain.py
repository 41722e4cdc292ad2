from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

from rich.padding import Padding
from rich.table import Table
from rich.text import Text
from typer import Option

from handrail.cli import options as o
from handrail.cli.describe import local_time
from handrail.cli.terminal import console, write_output
from handrail.fsm.calendar import wall_time
from handrail.handlers.terminal.describe import state_name
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.handlers.review.explanation import Explanation, Possible, Standing

PANEL = "Review"
WIDEST_LABEL = 24  # a machine's name may be far longer
ONLY_IF_ANY = ("Open flags", "Recent low days", "Habits")

Rows = Iterator[tuple[Text | str, Text | str]]


def _line(text: str) -> str:
    return printable(text).replace("\n", " ")


def _shown(value: object, exact: bool) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.12g}" if exact else f"{value if abs(value) < 1 else round(value, 2):.9g}"
    if isinstance(value, dict):
        return ", ".join(f"{key} {_shown(each, exact)}" for key, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(_shown(each, exact) for each in value) or "none"
    return "none" if value is None else str(value)


def _pairs(values: dict[str, Any], own: bool) -> str:
    """A user's names and numbers are shown as they are, to be read beside the expression."""
    names = (name if own else name.replace("_", " ") for name in values)
    pairs = zip(names, values.values(), strict=True)
    return _line("; ".join(f"{name}: {_shown(value, own)}" for name, value in pairs))


def _own(found: "Explanation") -> set[str]:
    return {each.machine for each in found.machines if each.own}


def _state(standing: "Standing") -> Text:
    """The parents of a built-in episode's state say only that it is open."""
    parents = f" (in {', in '.join(reversed(standing.parents))})"
    return state_name(standing.state) + Text(parents if standing.own and standing.parents else "")


def _standings(found: "Explanation") -> Rows:
    for standing in (*found.machines, *found.background):
        is_episode = standing in found.machines[2:] and not standing.own
        began = "in an episode open since" if is_episode else "since"
        lines = [f" {began} {wall_time(standing.since, found.timezone)}", _line(standing.reason)]
        if standing.data:
            lines.append(f"Data: {_pairs(standing.data, own=True)}")
        if standing.restricts:
            lines.append(f"Restrictions: {'; '.join(standing.restricts)}.")
        for due in standing.timers:
            at = wall_time(due.at, found.timezone) + (f":{due.at:%S}" if due.at.second else "")
            verb = "is due" if due.at > found.at else "could not fire, and was due"
            lines.append(f"Timer: {_line(due.timer)} {verb} on {at}")
        yield Text(standing.machine, "bold"), _state(standing) + Text("\n".join(lines))


def _flags(found: "Explanation") -> Rows:
    for flag in found.flags:
        since = wall_time(flag.since, found.timezone)
        line = f"{flag.state} since {since}; urgency: {flag.urgency}; id: {flag.flag}"
        if flag.times > 1:
            line += f"\nIt was raised {flag.times} times."
        if flag.overdue_at:
            line += (
                f"\nUnless taken, it is overdue on {wall_time(flag.overdue_at, found.timezone)}."
            )
        yield Text(flag.reason, "bold"), Text(line)


def _low_days(found: "Explanation") -> Rows:
    for label, reported in (("Reported low", True), ("Only presumed low", False)):
        if days := [f"{day.date:%a %d %b}" for day in found.low_days if day.reported == reported]:
            yield label, ", ".join(days) + ("" if reported else "\nNothing was reported on these.")


def _habits(found: "Explanation") -> Rows:
    for each in found.habits:
        line = _line(each.reason)
        if each.reminder_at:
            line += f"\nNext reminder, if on offer: {wall_time(each.reminder_at, found.timezone)}"
        yield Text(_line(each.habit), "bold"), Text(line)


def _steps(found: "Explanation") -> Rows:
    standings = (*found.background, *reversed(found.machines))
    steps = [step for standing in standings for step in standing.taken]
    for step in sorted(steps, key=lambda step: step.at):
        move = Text.assemble(f"{step.machine}: {step.source} → ", state_name(step.target))
        move.append(f"\nGuard: {_line(step.guard)}")
        if step.values:
            move.append(f"\nIt saw {_pairs(step.values, step.machine in _own(found))}", "dim")
        elif step.values is None and step.machine not in found.missing:
            move.append("\nAdd --at to work out the values that it saw.", "dim")
        yield wall_time(step.at, found.timezone), move


def _held_back(found: "Explanation") -> Rows:
    for held in found.withheld:
        times = "" if held.times == 1 else f", {held.times} times"
        more = f"\nThat was for {' and '.join(held.machines)}." if held.machines else ""
        more += f"\nIt waits for {held.waits_for}." if held.waits_for else ""
        yield (
            wall_time(held.last_at, found.timezone),
            Text.assemble((held.key, "bold"), f"{times}, by {held.rule}: {held.reason}{more}"),
        )


def _with_occasions(guard: "Possible") -> str:
    from handrail.checks.edges import OTHERWISE

    occasions = " or ".join(guard.asked_on)
    if guard.guard == OTHERWISE:
        return f"otherwise, on {occasions}"
    return f"on {occasions}" + ("" if guard.guard == occasions else f", if {guard.guard}")


def _guards(found: "Explanation") -> Rows:
    """Guards of one machine that look at the same values show them once, after the last."""
    guards, own = found.guards, _own(found)
    # The other built-in guards have words that stand alone.
    need_occasions = own | {each.machine for each in found.background}
    for before, guard, after in zip([None, *guards], guards, [*guards[1:], None], strict=False):
        words = _with_occasions(guard) if guard.machine in need_occasions else guard.guard
        line = Text("stays") if guard.stays else Text.assemble("→ ", state_name(guard.target))
        line.append(f": {_line(words)}")
        if guard.does:
            line.append(f"\n  Then {_line('; '.join(guard.does))}", "dim")
        shared = after and (after.machine, after.values) == (guard.machine, guard.values)
        if guard.values and not shared:
            line.append(f"\n  Now {_pairs(guard.values, guard.machine in own)}", "dim")
        yield "" if before and before.machine == guard.machine else guard.machine, line


def _print(found: "Explanation") -> None:
    out = console()
    when = local_time(found.at, found.timezone)
    out.print(Text.assemble((_line(found.subject), "bold"), f" on {when}"))
    out.print(Text(found.summary))
    sections: dict[str, Rows] = {
        "Where things stand": _standings(found),
        "Open flags": _flags(found),
        "Recent low days": _low_days(found),
        "Habits": _habits(found),
        "What led here": _steps(found),
        "Withheld in the last week": _held_back(found),
        "What would change things": (("•", Text(_line(each))) for each in found.would_change),
        "Guards that could fire next": _guards(found),
    }
    for title, rows in sections.items():
        table = Table.grid(padding=(0, 2))
        table.add_column(max_width=WIDEST_LABEL, overflow="fold")
        table.add_column(overflow="fold")
        for row in rows:
            table.add_row(*row)
        if table.rows or (found.coached and title not in ONLY_IF_ANY):
            out.print(Text(f"\n{title}", "bold underline"))
            out.print(Padding(table if table.rows else "Nothing.", (0, 0, 0, 2), expand=False))


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    at: Annotated[
        str | None,
        Option("--at", metavar="TIME", help="A past moment; with no offset, the subject's time."),
    ] = None,
    as_json: o.Json = False,
    machine: o.MachineFiles = None,
) -> None:
    """Say why a subject is in its state, what was withheld, and what would change things.

    Example: handrail explain --subject p1 --db coach.db --at 2025-03-04T09:00
    """
    found = o.with_controller(
        db, None, lambda controller: controller.explain(subject, at=at), machines=machine
    )
    if as_json:
        write_output(found.model_dump_json() + "\n", None)
    else:
        _print(found)
