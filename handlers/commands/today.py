from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from handrail.cli import options as o
from handrail.cli.describe import one_line
from handrail.cli.terminal import console, figures, listing, write_output
from handrail.fsm.plurals import counted
from handrail.handlers.terminal.describe import state_name, streak_in_words, terms_in_words
from handrail.handlers.today import HabitToday, Today

PANEL = "Live use"


def _standing(habit: HabitToday) -> str:
    word = "done" if habit.done else "owed" if habit.owed else "on offer" if habit.offered else "-"
    return word if habit.amount is None else f"{word} ({habit.amount:,.12g})"


def _habits(habits: list[HabitToday]) -> Table:
    table = listing("habit", "today", "streak", "kept", "this week", "schedule")
    for habit in habits:
        table.add_row(
            one_line(habit.title),
            _standing(habit),
            counted(habit.streak, habit.streak_unit.removesuffix("s")),
            "" if habit.kept is None else f"{habit.kept:.0%}",
            f"{habit.week.done:,.12g} of {habit.week.target:,.12g}" if habit.week else "",
            terms_in_words(habit.terms),
        )
    return table


def _days(today: Today) -> Table:
    table = listing("", *figures(*(str(day.date.day) for day in today.days)))
    table.add_row("mood", *("" if d.mood is None else f"{d.mood:.2g}" for d in today.days))
    table.add_row("tasks", *(str(len(day.tasks)) for day in today.days))
    if any(day.protected for day in today.days):
        table.add_row("protected", *("yes" if day.protected else "" for day in today.days))
    return table


def _screen(today: Today) -> Iterator[RenderableType]:
    status, date = today.status, today.date
    heading = Text.assemble((f"{date:%A} {date.day} {date:%B %Y}", "bold"))
    if not status.coached:
        yield heading.append("\nThis subject is not being coached; see handrail status.")
        return
    resting = " (paused)" if status.paused else " (dormant)" if status.dormant else ""
    yield Text.assemble(
        heading, "   ", state_name(status.mode), f"{resting}   streak {streak_in_words(status)}"
    )
    if today.habits:
        yield _habits(today.habits)
    habits = {habit.habit for habit in today.habits}
    for label, tasks in (("On offer", today.offers), ("Done", today.done)):
        if titles := [one_line(each.title) for each in tasks if each.task not in habits]:
            yield Text.assemble((f"{label}: ", "bold"), "; ".join(titles))
    for message in today.messages:
        buttons = "  ".join(f"[{one_line(action.label)}]" for action in message.actions)
        yield Text.assemble((message.text, "italic"), (buttons and f"\n{buttons}", "dim"))
    yield _days(today)


def command(
    subject: o.Subject = "me",
    db: o.Db = o.DEFAULT_DB,
    profile: o.ProfileFile = None,
    machines: o.MachineFiles = None,
    as_json: o.Json = False,
) -> None:
    """Show a person's day: habits, offers, messages and the last two weeks.

    Example: handrail today --subject p1 --db coach.db
    """
    today = o.existing(db, profile, machines).look(lambda coach: coach.today(subject))
    if as_json:
        write_output(today.model_dump_json() + "\n", None)
        return
    out = console()
    for number, part in enumerate(_screen(today)):
        out.print(*([""] if number else []), part, sep="\n")
