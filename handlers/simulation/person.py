"""A simulated person. They know only what a real one would: the offer, answers and messages."""

from collections.abc import Callable
from typing import Any

from handrail.fsm.calendar import DAY, HOUR, MINUTE, utc
from handrail.fsm.signals import Signal
from handrail.handlers.model import signals as s
from handrail.handlers.model.effects import Effect, Message
from handrail.handlers.model.habit_signals import HabitSet, Snoozed
from handrail.handlers.simulation.chance import Dice, traits_by_day
from handrail.handlers.simulation.traits import TOO_MANY, Persona, PersonTraits
from handrail.handlers.simulation.world import World
from handrail.handlers.vocabulary import MOOD_LOG, REMINDER

EVENING = (19, 20)  # the hours of sessions and second check-ins
AFTERNOON = (13, 15)  # when building begins
SOON = (2 * MINUTE, 30 * MINUTE)
EVIDENCE = ("photo", "voice_recording", "commitment", "milestone", "peak_moment")
_PLAIN_SIGNALS: dict[str, type[Signal]] = {
    "open_app": s.AppOpened,
    "contact_support": s.SupportContacted,
    "confirm_deletion": s.DeletionConfirmed,
    "withdraw_deletion": s.DeletionWithdrawn,
}


def _score(value: float) -> float:
    return 1.0 if value < 1 else 10.0 if value > 10 else int(value * 10 + 0.5) / 10


def _allowed(effects: list[Effect]) -> bool:
    return all(effect.allowed for effect in effects if effect.kind == "answer")


class Person:
    def __init__(self, persona: Persona[PersonTraits], world: World, seed: str) -> None:
        # Luck has dice of its own, so that the same bad weeks come under any profile.
        self._luck, self._dice = Dice(f"luck {seed}"), Dice(f"choice {seed}")
        self._days = traits_by_day(persona, self._luck, world.dates.first)
        self._world = world
        self._traits = persona.usual
        self._mood = persona.usual.mood
        self._dial = world.profile.defaults.dial
        self._company = False
        self._away_until = 0.0
        self._evidence = 0
        uses_catalogue = not persona.usual.habits or persona.settings.get("suggestions")
        catalogue = world.profile.tasks_by_domain.values() if uses_catalogue else ()
        self._known_tasks = [task for tasks in catalogue for task, _ in tasks]
        self._forget_the_day()
        world.send(s.Settings, timezone=world.profile.defaults.timezone, **persona.settings)
        for habit in persona.usual.habits.values():
            world.send(HabitSet, **habit.terms)

    def _forget_the_day(self) -> None:
        self._coming = self._stopped = False
        self._notifications = 0
        self._done: set[str] = {MOOD_LOG}
        self._reacted: set[str] = set()
        self._snoozed: set[str] = set()

    def begin_day(self) -> float:
        """Plans the day, and gives its mood."""
        self._forget_the_day()
        traits = self._traits = next(self._days)
        carried = (self._mood - traits.mood) * traits.mood_inertia
        self._mood = _score(traits.mood + carried + self._luck.swing(traits.mood_swing))
        if self._luck.chance(traits.shows_up):
            self._coming = True
            self._during(traits.visit_hours, self._visit)
        return self._mood

    def hear(self, effects: list[Effect]) -> None:
        for effect in effects:
            if effect.kind == "message":
                self._read(effect)

    def _read(self, message: Message) -> None:
        traits, cues = self._traits, [*message.keys, *message.tags]
        if message.channel == "notification":
            if REMINDER in message.keys:  # they asked for it, so it is never one too many
                self._answer_reminder(message)
            else:
                self._notifications += 1
                if self._notifications > traits.tolerates:
                    cues.append(TOO_MANY)
            if not self._coming and self._dice.chance(traits.comes_if_told):
                self._coming = True
                self._soon(self._visit)
        for cue in cues:
            # Once a day each, or a reply could set off the signal that brings the same reply.
            if (reaction := traits.reactions.get(cue)) and cue not in self._reacted:
                self._reacted.add(cue)
                if self._dice.chance(reaction.chance):
                    self._mood = _score(self._mood + reaction.mood)
                    if reaction.does == "stop":
                        self._stopped = True
                    elif reaction.does:
                        self._soon(self._react, reaction.does, message)

    def _answer_reminder(self, message: Message) -> None:
        traits, dice = self._traits, self._dice
        for name in message.tasks or [t for t in self._world.offer() if t in traits.habits]:
            if dice.chance(traits.heeds_reminders):
                self._soon(self._keep_habit, name)
            elif name not in self._snoozed and dice.chance(traits.snoozes):
                self._snoozed.add(name)
                self._soon(self._snooze, name)

    def _snooze(self, name: str) -> None:
        self._world.send(Snoozed, task=name, minutes=self._world.profile.habits.snooze_minutes)

    def _keep_habit(self, name: str) -> None:
        if name not in self._done and name in self._world.offer():
            self._complete(name)

    def _react(self, deed: str, message: Message) -> None:
        match deed:
            case "task":
                named = message.tasks or self._world.offer()
                if task := next((task for task in named if task not in self._done), None):
                    self._complete(task)
            case "check_in":
                self._check_in()
            case "write":
                self._write()
            case "write_capsule":
                self._world.send(s.CapsuleWritten, text="The dip passes. This was worth doing.")
            case "add_evidence":
                self._add_evidence()
            case "keep":
                for item in message.items[:1]:
                    self._world.send(s.KeepsakeChosen, item=item, keep=True)
            case "pause":
                self._away_until = self._world.now + DAY * self._dice.between(
                    *self._traits.pause_days
                )
                self._world.send(s.Pause, until=utc(self._away_until))
            case _:
                self._world.send(_PLAIN_SIGNALS[deed])

    def _during(self, hours: tuple[int, int], action: Callable[..., object], *given: Any) -> None:
        seconds = self._dice.between(hours[0] * HOUR, (hours[1] + 1) * HOUR - 1)
        self._world.plan(self._world.time_today(seconds), self._unless_away, action, given)

    def _soon(self, action: Callable[..., object], *given: Any) -> None:
        self._after(self._dice.between(*SOON), action, *given)

    def _after(self, seconds: float, action: Callable[..., object], *given: Any) -> None:
        self._world.plan(self._world.now + seconds, self._unless_away, action, given)

    def _unless_away(self, action: Callable[..., object], given: tuple[Any, ...]) -> None:
        if self._world.now >= self._away_until:
            action(*given)

    def _visit(self) -> None:
        traits, dice, send = self._traits, self._dice, self._world.send
        if traits.company != self._company:
            self._company = traits.company
            send(s.Company, present=traits.company)
        if dice.chance(traits.checks_in):
            self._check_in()
        else:
            send(s.AppOpened)
        if traits.dial != self._dial:
            self._dial = traits.dial
            send(s.DialChanged, level=traits.dial)
        if wanted := dice.between(*traits.tasks):
            self._during(traits.task_hours, self._practise, wanted, None)
        for name, habit in traits.habits.items():
            if dice.chance(traits.keeps_habits * habit.chance):
                self._during(habit.hours or traits.task_hours, self._keep_habit, name)
        if hours := dice.between(*traits.building_hours):
            self._during(AFTERNOON, self._build, hours)
        if dice.chance(traits.checks_in_again):
            self._during(EVENING, self._check_in)
        if dice.chance(traits.session):
            self._during(EVENING, self._begin_session)
        if dice.chance(traits.writes):
            self._soon(self._write)
        if dice.chance(traits.adds_evidence):
            self._soon(self._add_evidence)
        if dice.chance(traits.asks_to_delete):
            self._soon(send, s.DeletionRequested)

    def _check_in(self, dip: float = 0) -> None:
        traits, swing = self._traits, self._dice.swing
        self._world.send(
            s.CheckIn,
            mood=_score(self._mood - dip),
            energy=_score(traits.energy + swing(1)),
            anxiety=_score(traits.anxiety + swing(1)),
            exec_function=traits.exec_function,
            identity_score=_score(traits.identity_score + swing(0.5))
            if traits.identity_score
            else None,
        )

    def _practise(self, wanted: int, offer: list[str] | None) -> None:
        """One task, and then the next a little later, unless a reply has made them stop."""
        if self._stopped:
            return
        offer = self._world.offer() if offer is None else offer
        if task := self._take_from(offer) or self._ask_for_more():
            self._complete(task)
            if wanted > 1:
                self._soon(self._practise, wanted - 1, offer)

    def _is_avoided(self, task: str) -> bool:
        known = self._world.profile.catalogue.get(task)
        return known is not None and known.domain in self._traits.avoids

    def _take_from(self, offer: list[str]) -> str | None:
        while offer:
            if (task := offer.pop(0)) in self._done or task in self._traits.habits:
                continue
            if not self._is_avoided(task):
                return task
            self._world.send(s.TaskSkipped, task=task)
        return None

    def _ask_for_more(self) -> str | None:
        traits, dice = self._traits, self._dice
        if not dice.chance(traits.asks_for_more):
            return None
        left = [t for t in self._known_tasks if t not in self._done and not self._is_avoided(t)]
        if not left:
            return None
        task = dice.pick(left)
        allowed = _allowed(self._world.send(s.TaskRequested, task=task))
        return task if allowed or dice.chance(traits.ignores_cap) else None

    def _complete(self, task: str) -> None:
        self._done.add(task)
        habit, amount = self._traits.habits.get(task), None
        if habit and habit.amount:
            amount = self._dice.amount(*habit.amount)
        self._world.send(s.TaskCompleted, task=task, amount=amount)

    def _build(self, hours: int) -> None:
        if not self._stopped:
            self._world.send(s.Activity, activity="building", minutes=60)
            if hours > 1:
                self._after(HOUR, self._build, hours - 1)

    def _begin_session(self) -> None:
        if _allowed(self._world.send(s.RewardRequested, reward="session")):
            self._world.send(s.SessionPeak, intensity=self._dice.between(2, 5))
            self._after(40 * MINUTE, self._end_session)

    def _end_session(self) -> None:
        traits = self._traits
        self._world.send(s.Release if self._dice.chance(traits.release) else s.SessionEnded)
        if self._dice.chance(traits.checks_in):
            delay = self._dice.between(15 * MINUTE, 90 * MINUTE)
            self._after(delay, self._check_in, traits.session_dip)

    def _write(self) -> None:
        self._world.send(s.Journal, text=self._dice.pick(self._traits.journal))

    def _add_evidence(self) -> None:
        self._evidence += 1
        self._world.send(
            s.EvidenceAdded,
            evidence_id=f"item-{self._evidence}",
            item_type=self._dice.pick(EVIDENCE),
            preview=f"Something to remember from day {self._world.day + 1}.",
        )
