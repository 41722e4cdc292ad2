"""A habit app with no database of its own: Handrail keeps the habits, and each screen is one call.

python examples/habit_app.py                     plays a made-up week
python examples/habit_app.py add gym "Go to the gym" --per-week 3 --remind-at 18:00
python examples/habit_app.py tick gym            also: untick, archive, press, undo, show
"""

import argparse
import asyncio
import shlex
from typing import Any

from handrail import Controller, HandrailError, VirtualClock

A_WEEK = [
    ("03T07:00", "add tablets 'Take my tablets' --remind-at 09:00 --essential"),
    ("03T07:01", "add gym 'Go to the gym' --per-week 2"),
    ("03T07:02", "add run Run --km-a-week 10"),
    ("03T08:30", "tick tablets"),
    ("03T18:00", "tick gym"),
    ("04T09:05", "show"),
    ("04T09:06", "press 1"),
    ("04T19:00", "tick run --amount 60"),
    ("04T19:01", "undo"),
    ("04T19:02", "tick run --amount 6"),
    ("05T08:30", "tick tablets"),
    ("05T18:00", "tick gym"),
    ("05T18:01", "show"),
]


def commands() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description="A small habit app.")
    parser.add_argument("--db", default="habits.db", help="where Handrail keeps everything")
    verbs = parser.add_subparsers(dest="verb")
    add, tick, untick, archive = map(verbs.add_parser, ("add", "tick", "untick", "archive"))
    for each in (add, tick, untick, archive):
        each.add_argument("habit")
    add.add_argument("title")
    add.add_argument("--per-week", type=int)
    add.add_argument("--km-a-week", type=float)
    add.add_argument("--remind-at", action="append")
    add.add_argument("--essential", action="store_true")
    tick.add_argument("--amount", type=float)
    verbs.add_parser("press").add_argument("button", type=int)
    verbs.add_parser("undo")
    verbs.add_parser("show")
    return parser


async def signal_for(coach: Controller, given: argparse.Namespace) -> dict[str, Any]:
    match given.verb:
        case "add":
            fields = ("habit", "title", "per_week", "remind_at", "essential")
            signal = {"type": "habit_set"} | {name: getattr(given, name) for name in fields}
            weekly = {"at_least": given.km_a_week, "unit": "km", "per": "week"}
            return signal | weekly if given.km_a_week else signal
        case "tick":
            return {"type": "task_completed", "task": given.habit, "amount": given.amount}
        case "untick":
            return {"type": "retracted", "task": given.habit}
        case "archive":
            return {"type": "habit_archived", "habit": given.habit}
        case "undo":
            return {"type": "retracted", "latest": True}
    # A message's buttons come with their signals ready to send.
    messages = (await coach.today()).messages
    buttons = messages[-1].actions if messages else []
    if not 1 <= given.button <= len(buttons):
        raise SystemExit(f"There is no button {given.button}.")
    return dict(buttons[given.button - 1].signal)


async def show(coach: Controller) -> None:
    today = await coach.today()
    print(f"{today.date:%A}, day {today.status.streak_days} of your streak")
    for habit in today.habits:
        box = "[x]" if habit.done else "[ ]" if habit.offered else " - "
        progress = f"streak {habit.streak}"
        if habit.week:
            progress = f"{habit.week.done:g} of {habit.week.target:g} this week"
        print(f"  {box} {habit.title}: {progress}")
    for message in today.messages[-1:]:
        print(f"  {message.text}")
        for number, action in enumerate(message.actions, 1):
            print(f"    ({number}) {action.label}")


async def obey(coach: Controller, given: argparse.Namespace) -> None:
    if given.verb == "show":
        await show(coach)
        return
    step = await coach.send(await signal_for(coach, given))
    for effect in step.effects:
        if effect.kind == "answer":
            print(f"  {effect.reason}")
        elif effect.kind == "message" and effect.channel == "reply":
            print(f"  {effect.text}")


async def main(given: argparse.Namespace) -> None:
    if given.verb:
        async with Controller(given.db) as coach:
            await obey(coach, given)
        return
    async with Controller(":memory:", clock=VirtualClock("2025-03-03T07:00:00Z")) as coach:
        for moment, line in A_WEEK:
            await coach.advance(f"2025-03-{moment}:00Z")
            print(f"> {line}")
            await obey(coach, commands().parse_args(shlex.split(line)))


if __name__ == "__main__":
    try:
        asyncio.run(main(commands().parse_args()))
    except HandrailError as error:
        raise SystemExit(str(error)) from None
