"""Plays a `.life` file, and writes down both sides of the conversation.

A line is `DAY[-DAY]: step; step`. Day 1 is a Monday. A step is a time, then `did` for the first task
on offer, `press LABEL` for a button of the latest message that has it, or a signal with its fields.
"""

import json
import re
import shlex
import textwrap
from datetime import UTC, datetime, time, timedelta

from handrail import Controller, VirtualClock

FIRST_DAY = datetime(2025, 3, 3, tzinfo=UTC)
WIDTH = 100


def _steps(life):
    for line in life.splitlines():
        if days := re.match(r"(\d+)(?:-(\d+))?: (.*)", line):
            for day in range(int(days[1]), int(days[2] or days[1]) + 1):
                for step in days[3].split("; "):
                    clock, *words = shlex.split(step)
                    date = FIRST_DAY + timedelta(days=day - 1)
                    yield datetime.combine(date, time.fromisoformat(clock), UTC), words


def _value(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


async def _signal(coach, words):
    if words[0] == "did":
        offered = [task for task in (await coach.status()).offered_tasks if task != "mood_log"]
        return {"type": "task_completed", "task": offered[0]} if offered else None
    if words[0] == "press":
        messages = reversed(await coach.history(kinds=["message"], limit=20))
        return next(a.signal for m in messages for a in m.actions if a.label.startswith(words[1]))
    fields = (word.partition("=") for word in words[1:])
    return {"type": words[0], **{name: _value(value) for name, _, value in fields}}


def _line(at, who, text):
    paragraphs = [textwrap.fill(part, WIDTH - 14) for part in text.splitlines() if part]
    return at, textwrap.indent("\n".join(paragraphs), " " * 14).replace(
        " " * 14, f"{at:%H:%M} {who:8}", 1
    )


def _heard(effect):
    if effect.kind == "message":
        buttons = [a.label for a in effect.actions if a.signal["type"] != "task_completed"]
        text = effect.text + "".join(f"\n[{label}]" for label in buttons)
        yield _line(effect.at, "reply" if effect.channel == "reply" else "push", text)
    elif effect.kind == "transition" and effect.machine in ("mode", "risk"):
        if {effect.source, effect.target} != {"director", "weekend"}:
            yield _line(effect.at, "", f"({effect.machine}: {effect.target})")
    elif effect.kind == "event" and effect.event == "flag_opened":
        yield _line(effect.at, "", f"(flag: {effect.reason})")


async def transcript_of(life):
    lines, seen, since = [], set(), FIRST_DAY
    async with Controller(":memory:", clock=VirtualClock(FIRST_DAY)) as coach:
        for at, words in sorted(_steps(life), key=lambda step: step[0]):
            await coach.advance(at)
            earlier = await coach.history(since=since) if await coach.subjects() else []
            lines += [line for e in earlier if e.id not in seen for line in _heard(e)]
            seen, since = {effect.id for effect in earlier}, at
            if signal := await _signal(coach, words):
                effects = (await coach.send(signal)).effects
                fields = [str(v) if k in ("text", "note", "task") else f"{k}={v}" for k, v in signal.items()
                          if k not in ("type", "subject")]  # fmt: skip
                lines.append(_line(at, "me", " ".join([signal["type"], *fields])))
                lines += [line for effect in effects for line in _heard(effect)]
                seen |= {effect.id for effect in effects}
    heading = [line for line in life.splitlines() if line.startswith("#")]
    out, today = heading[:1], None
    for at, text in lines:
        if at.date() != today:
            today = at.date()
            out.append(f"\nDay {(at - FIRST_DAY).days + 1}, {at:%A}")
        out.append(text)
    return "\n".join(out) + "\n"
