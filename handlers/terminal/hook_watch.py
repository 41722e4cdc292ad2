"""Answers a coding agent's hook. Each call is a new process, so the journal is its memory."""

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from uuid import uuid4

from handrail.cli.options import machines_of
from handrail.handlers.storage.schema import SCHEMA
from handrail.handlers.storage.subagents import HOOKS, subagents_of
from handrail.handlers.storage.texts import load_texts
from handrail.handlers.terminal.hook_payload import (
    BATCH,
    BEFORE_TOOL,
    PROMPT,
    SESSION_END,
    STEPS,
    Call,
    Payload,
    cut,
)
from handrail.persistence.journal import Entry, read_entries
from handrail.persistence.locations import store_at
from handrail.persistence.store import Store, Transaction
from handrail.printable import printable

if TYPE_CHECKING:
    from handrail.handlers.controller import Controller
    from handrail.handlers.model.effects import Effect, Step

Answer = dict[str, Any] | None

# The id of the `run_ended` that stops a loop starts with this, and then has the prompt's id.
STOPPED = "loop:"
# A stop also runs out, in case the hook missed the prompt that should have lifted it.
STOP_HOLDS_SECONDS = 300
LONGEST_REMINDER = 6_000  # Claude Code moves more than 10,000 characters to a file
LOOP = "the same tool call kept giving the same result"
# Worded as facts, because Claude distrusts a hook that gives orders.
WARNING = (
    "Handrail, which the user runs to watch for loops, finds that {}. If that goes on, it will "
    "stop this turn. The user would rather have another approach, or hear what is in the way."
)
REMINDER = (
    "Handrail, which the user runs to watch for drift, finds that the last few steps have "
    "little in common with the goal or with the work before them. If they serve the goal, "
    "nothing needs to change. If they do not, the user wants the work to return to it. "
    "The goal is:\n\n"
)


class RunSoFar(NamedTuple):
    """Where a session or a subagent stands, by its journal."""

    goal: str | None = None  # the latest, even if its run has ended
    running: bool = False
    ending: Entry | None = None  # the latest end since that goal
    looped: bool = False  # it was stopped, and has done nothing since
    ids: frozenset[str] = frozenset()  # of its steps, without what makes each unique

    def stops(self, payload: Payload) -> bool:
        return (
            self.ending is not None
            and (self.ending.signal_id or "").startswith(_stop_mark(payload))
            and time.time() - self.ending.received_at < STOP_HOLDS_SECONDS
        )


def _stop_mark(payload: Payload) -> str:
    return f"{STOPPED}{cut(payload.text('prompt_id'), 100)}:"


def _standing(tx: Transaction, subject: str) -> RunSoFar:
    goal_id, running, ending, looped, ids = None, False, None, False, set()
    for entry in read_entries(tx, subject):
        if entry.type == "goal_set":
            goal_id, running, ending, looped = entry.text_id, True, None, False
        elif entry.type == "agent_step":
            running, looped = True, False
            ids.add((entry.signal_id or "").rpartition(":")[0])
        elif entry.type == "run_ended":
            running, ending = False, entry
            looped = looped or (entry.signal_id or "").startswith(STOPPED)
    goal = None if goal_id is None else load_texts(tx, subject, [goal_id]).get(goal_id)
    return RunSoFar(goal, running, ending, looped, frozenset(ids))


def prepare(
    payload: Payload, db: str, profile: Path | None, machines: list[str] | None
) -> Callable[[], Answer]:
    """Does the slow imports, and gives the work that waits on the database."""
    store, controller = store_at(db, SCHEMA), None
    if payload.event != BEFORE_TOOL:  # that one only looks, and is quicker without the machines
        from handrail.handlers.controller import Controller

        given = machines_of(machines) or None
        profile = profile and profile.expanduser()
        controller = Controller(db, profile=profile, machines=given, run_timers=False)

    async def work() -> Answer:
        await store.open()
        try:
            if controller is None:
                standing = await store.read(lambda tx: _standing(tx, payload.subject))
                return _stop(payload, LOOP) if standing.stops(payload) else None
            async with controller:
                return await Watch(payload, payload.subject, store, controller).answer()
        finally:
            await store.close()

    return lambda: asyncio.run(work())


class Watch(NamedTuple):
    payload: Payload
    subject: str
    store: Store
    controller: "Controller"

    async def answer(self) -> Answer:
        if self.payload.event == PROMPT:
            return await self._prompt()
        if self.payload.event in STEPS:
            return await self._steps()
        await self._end()
        if self.payload.event == SESSION_END:
            for name in await self.store.read(lambda tx: subagents_of(tx, self.subject)):
                await self._replace(subject=name)._end()
        return None

    async def _standing(self) -> RunSoFar:
        return await self.store.read(lambda tx: _standing(tx, self.subject))

    async def _send(self, signal_type: str, **fields: str) -> "Step":
        signal = {"type": signal_type, "subject": self.subject, "id": HOOKS + uuid4().hex}
        return await self.controller.send(signal | fields)

    async def _end(self) -> None:
        standing = await self._standing()
        if standing.running or standing.stops(self.payload):
            await self._send("run_ended")

    async def _prompt(self) -> Answer:
        payload, standing = self.payload, await self._standing()
        notes = await self._of_subagents([])
        if payload.is_notification and (standing.running or standing.stops(payload)):
            return _context(payload, notes)  # it came in mid-turn, and the run goes on as it was
        if (goal := payload.goal_after(standing.goal)) is None:
            await self._end()
        else:
            await self._send("goal_set", goal=goal)
        if standing.looped:
            notes.append(f"Handrail stopped the last turn, because {LOOP}.")
        return _context(payload, notes)

    async def _of_subagents(self, calls: list[Call]) -> list[str]:
        """Claude Code reports a subagent that was stopped as one that finished."""
        return [
            f"Handrail stopped the subagent {agent} before it had finished, because {LOOP}. "
            "Its task may not be done."
            for agent in self.payload.subagents_heard_from(calls)
            if (await self._replace(subject=self.payload.subagent(agent))._standing()).looped
        ]

    async def _steps(self) -> Answer:
        payload, standing = self.payload, await self._standing()
        if standing.stops(payload):
            return _stop(payload, LOOP)
        # A batch repeats the calls that have had an event of their own.
        is_batch = payload.event == BATCH
        calls = [
            c for c in payload.calls if not (is_batch and c.id and HOOKS + c.id in standing.ids)
        ]
        if calls and standing.goal and standing.ending and not standing.running:
            # The turn went on with no prompt. The id lets only one of several parallel hooks in.
            await self._send(
                "goal_set", goal=standing.goal, id=f"resume:{standing.ending.revision}"
            )
        warning = reminder = repeated = ""
        for call in calls:
            words, key = call.step(), "" if is_batch else call.id
            effects, status = await self._send(
                "agent_step", id=f"{HOOKS}{key}:{uuid4().hex}", **words
            )
            if launched := call.launched():
                subagent = self._replace(subject=payload.subagent(launched[0]))
                await subagent._send("goal_set", goal=launched[1])
            action = printable(" ".join(words["action"].split()))[:200]
            repeated = f"{LOOP} ({action})" if status.looping else ""
            if any(e.kind == "event" and e.event == "agent_looping" for e in effects):
                warning = WARNING.format(repeated)
            if standing.goal and any(map(_has_strayed, effects)):
                reminder = REMINDER + cut(standing.goal, LONGEST_REMINDER)
        # A parallel hook may have stopped the run meanwhile, and this step has then begun another.
        if (repeated and not warning) or (await self._standing()).stops(payload):
            await self._send("run_ended", id=_stop_mark(payload) + uuid4().hex)
            return _stop(payload, repeated or LOOP)
        return _context(payload, [warning, *await self._of_subagents(calls), reminder])


def _has_strayed(effect: "Effect") -> bool:
    if effect.kind != "identity":
        return False
    seen = effect.detection
    fell = seen.status_changed and not seen.recovering
    return effect.event_emitted or (fell and seen.current_status != "Warning")


def _context(payload: Payload, notes: list[str]) -> dict[str, Any]:
    text = "\n\n".join(filter(None, notes))
    told = {"hookEventName": payload.event, "additionalContext": text}
    return {"hookSpecificOutput": told} if text else {}


def _stop(payload: Payload, cause: str) -> Answer:
    reason = f"Handrail stopped this turn, because {cause}."
    answer = _context(payload, [reason])
    if payload.event == BEFORE_TOOL:
        answer["hookSpecificOutput"] = {
            "hookEventName": BEFORE_TOOL,
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }
    return {"continue": False, "stopReason": f"{reason} Send a prompt to go on.", **answer}
