"""Writes a failing run as a scenario, and a stored machine as the TOML file that it plays."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from handrail.checks.scenarios.lines import as_word
from handrail.checks.verifying.checks import ReportedRun
from handrail.checks.verifying.world import Move, Wait
from handrail.fsm import calendar
from handrail.fsm.own import OwnProgram
from handrail.fsm.protocol import Runnable
from handrail.fsm.setup import turning_off

LONGEST_ROUND = 16  # lines under a `repeat`
_BARE = re.compile(r"[A-Za-z0-9_-]+")
_UNITS = {"hour": calendar.HOUR, "minute": calendar.MINUTE, "second": 1}


def lines_of(moves: Iterable[Move], start: float) -> list[str]:
    lines, now = [], start
    for move in moves:
        if isinstance(move, Wait):
            now += move.seconds
            lines.append(_wait(move.seconds, now))
        else:
            fields = [f"{k}={_value(v)}" for k, v in move.fields.items() if k != "type"]
            lines.append(" ".join(["send", move.fields["type"], *fields]))
    return lines


def _wait(seconds: float, until: float) -> str:
    """Never in days, which a scenario counts on the wall clock."""
    for unit, length in _UNITS.items():
        number, rest = divmod(seconds, length)
        if not rest and number < 10_000_000:
            return f"wait {number:.0f} {unit}{'s' * (number != 1)}"
    return f"wait until {calendar.utc(until).isoformat()}"


def _value(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str):
        return as_word(value)
    return json.dumps(value).removesuffix(".0")


def folded(lines: Sequence[str]) -> Iterator[str]:
    """Rounds that come three times or more go under a `repeat`."""
    at = 0
    while at < len(lines):
        size, rounds = 1, 1
        for length in range(1, LONGEST_ROUND + 1):
            found, first = 1, lines[at : at + length]
            while lines[at + found * length : at + (found + 1) * length] == first:
                found += 1
            if found >= 3 and found * length > size * rounds:
                size, rounds = length, found
        if rounds > 1:
            yield f"repeat {rounds} times"
        yield from ("  " * (rounds > 1) + line for line in lines[at : at + size])
        at += size * rounds


def scenario_of(
    machine: str, run: ReportedRun, program: Runnable, sources: Mapping[str, str]
) -> str:
    """`sources` has what follows `machine` for each of those that the scenario needs."""
    changes = turning_off(program, program.own.keys() - {*run.machines})
    for other in (each for name, each in program.own.items() if name not in sources):
        changes.pop(other.name, None)
        for part, keys in (("messages", other.messages), ("ramps", other.protocols)):
            changes[part] = {k: v for k, v in changes.get(part, {}).items() if k not in keys}
    kept = run.check == "promises"
    title = "keeps its promises" if kept else "takes every step"
    lines = [
        *(f"# {line}" for line in f"Found by handrail verify: {run.fault}.".splitlines()),
        f"scenario {machine}.{run.check}: {machine} {title}",
        *["no coach"] * (type(program) is OwnProgram),
        *[f"subject {as_word(run.subject)}"] * (run.subject != "me"),
        *(f"machine {source}" for source in sources.values()),
        *(f"profile {line}" for line in _assignments(changes, levels=2)),
        "",
        *folded(run.steps),
        "expect promises kept" if kept else "expect no event event=machine_failed",
    ]
    return "\n".join(lines) + "\n"


def toml_of(definition: Mapping[str, Any]) -> str:
    return "\n".join(_tables(definition, "")) + "\n"


def _tables(table: Mapping[str, Any], place: str) -> Iterator[str]:
    """Each state gets a heading, as in a file that a person wrote."""
    yield from _assignments({k: v for k, v in table.items() if k != "states"}, levels=2, keep=True)
    for name, state in table.get("states", {}).items():
        yield f"\n[{place}states.{_key(name)}]"
        yield from _tables(state, f"{place}states.{_key(name)}.")


def _assignments(table: Mapping[str, Any], levels: int, keep: bool = False) -> Iterator[str]:
    """An empty table changes nothing in a profile, but in a machine it is one to `keep`."""
    for key, value in table.items():
        if isinstance(value, Mapping) and levels > 1 and (value or not keep):
            yield from (f"{_key(key)}.{line}" for line in _assignments(value, levels - 1, keep))
        elif value is not None:
            yield f"{_key(key)} = {_toml(value)}"


def _key(key: object) -> str:
    return str(key) if _BARE.fullmatch(str(key)) else _toml(str(key))


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"{{ {', '.join(_assignments(value, levels=1))} }}" if value else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_toml, value))}]"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
