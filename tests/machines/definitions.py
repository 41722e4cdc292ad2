"""Machines that several tests share."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from handrail.machines import Edge, Machine, Signal, State, Timer, emit

EXAMPLES = Path(__file__).parents[2] / "examples" / "machines"
APPROVAL, PAIN_FLARE = EXAMPLES / "approval.toml", EXAMPLES / "pain_flare.toml"


def toml(text):
    return tomllib.loads(text)


def table_of(path, **changes):
    return tomllib.loads(path.read_text("utf-8")) | changes


def told(effects):
    """Each effect in a few words."""
    words = {
        "transition": lambda e: f"{e.machine}: {e.source} -> {e.target}",
        "event": lambda e: f"event {e.event}",
        "snapshot": lambda e: f"snapshot of {e.machine}",
        "answer": lambda e: f"answer {e.code}",
        "message": lambda e: f"{e.channel} {' '.join(e.keys)}",
        "withheld": lambda e: f"withheld {' '.join(e.keys)} by {e.rule}",
        "episode": lambda e: f"{e.failure_mode} {e.phase}",
        "protocol": lambda e: f"{e.protocol} {e.phase}",
    }
    return [words.get(effect.kind, lambda e: e.kind)(effect) for effect in effects]


class Knocked(Signal):
    type: Literal["knocked"] = "knocked"
    times: int


@dataclass
class Knocks:
    total: int = 0


def is_loud(turn):
    """Over {the} limit."""
    return turn.data.total + turn.signal.times > turn.params.limit


def count(turn):
    turn.data.total += turn.signal.times


def door(version=1, when=is_loud, do=count, on=Knocked):
    closes = Timer("closes", wait="1h")
    return Machine(
        "door",
        [
            State("shut"),
            State("ajar", timers=closes, enter=emit("opened", total=lambda t: t.data.total)),
        ],
        [Edge("shut", on, "ajar", when, do), Edge("shut", on, do=do), Edge("ajar", closes, "shut")],
        version=version,
        data=Knocks,
        params={"limit": 2},
        signals=[Knocked],
    )
