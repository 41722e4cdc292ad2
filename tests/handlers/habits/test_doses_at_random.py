"""Presses the buttons of doses in any order: twice, late, offline, and as the clocks change."""

import random
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from handrail import Controller, VirtualClock

# The day before a change of clocks, each way.
PLACES = [
    ("Europe/London", "2025-03-29"),
    ("Europe/Madrid", "2025-10-25"),
    ("America/New_York", "2025-03-08"),
    ("Australia/Sydney", "2025-04-05"),
]
TIMES = ["00:10", "01:30", "02:45", "08:00", "08:30", "13:00", "21:00", "23:30"]
DAYS, LATE_STILL = 4, timedelta(hours=4)


class Oracle:
    """What a person would expect of their doses, told only what they pressed and were sent."""

    def __init__(self, due):
        self.due, self.awaited = due, dict(due)
        self.settled, self.reminded, self.put_off = {}, {}, set()

    def next_after(self, dose):
        return min(at for at in self.due.values() if at > self.due[dose])

    def hears(self, dose, at):
        assert dose not in self.settled, f"{dose} was {self.settled[dose]}, and is reminded"
        assert self.awaited.pop(dose) == at
        self.reminded[dose] = at
        self.put_off.discard(dose)

    def presses(self, signal, at, now):
        dose, kind = signal["dose"], signal["type"]
        if kind != "snoozed":
            taken = kind == "task_completed" or self.settled.get(dose) == "taken"
            self.settled[dose] = "taken" if taken else "skipped"
            self.awaited.pop(dose, None)
        elif dose not in (*self.settled, *self.put_off) and at >= self.reminded[dose]:
            self.put_off.add(dose)
            if (until := max(now, at + timedelta(hours=1))) < self.next_after(dose):
                self.awaited[dose] = until


@pytest.mark.parametrize("seed", range(12))
async def test_no_settled_dose_is_reminded_and_no_open_one_is_not(seed):
    draw = random.Random(seed)
    (zone, date), times = PLACES[seed % len(PLACES)], draw.sample(TIMES, draw.randint(1, 4))
    first = datetime.fromisoformat(date)
    names = [f"{first + timedelta(days=n):%F}T{time}" for n in range(DAYS + 2) for time in times]
    due = {
        n: datetime.fromisoformat(n).replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for n in names
    }
    now = first.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC)
    oracle, end, buttons, offline = Oracle(due), now + timedelta(days=DAYS), [], []
    heard = set()
    async with Controller(":memory:", clock=VirtualClock(now)) as coach:

        async def wait_until(moment):
            await coach.advance(moment)
            for effect in await coach.history(kinds=["message"], since=moment - timedelta(hours=3)):
                if effect.keys == ["habit.reminder"] and effect.id not in heard:
                    heard.add(effect.id)
                    buttons.extend(action.signal for action in effect.actions)
                    for dose in {action.signal["dose"] for action in effect.actions}:
                        oracle.hears(dose, effect.at)
            assert not [dose for dose, at in oracle.awaited.items() if at <= moment]

        async def press(signal, at):
            await coach.send({**signal, "at": at})
            oracle.presses(signal, at, now)
            await wait_until(now)

        await coach.send({"type": "settings", "timezone": zone})
        amount = draw.choice([{}, {"at_least": len(times)}, {"at_least": 500}])
        terms = {"habit": "pills", "essential": True, "remind_at": times, **amount}
        await coach.send({"type": "habit_set", **terms})
        while (now := now + timedelta(minutes=draw.choice([1, 7, 45, 170]), seconds=1)) < end:
            await wait_until(now)
            while offline and now - offline[0][1] > draw.random() * LATE_STILL / 2:
                await press(*offline.pop(0))
            chance, today = draw.random(), (await coach.today()).habits[0].doses
            if chance < 0.05:  # on the page, perhaps early
                early = {"task": "pills", "dose": draw.choice(today).dose}
                await press({"type": "task_completed", **early}, now)
            elif chance < 0.15 and buttons:
                offline.append((draw.choice(buttons[-6:]), now))
            elif chance < 0.4 and buttons:
                signal = draw.choice(buttons[-6:])
                for _ in range(draw.randint(1, 2)):
                    await press(signal, now)
            for dose in (await coach.today()).habits[0].doses:
                settled = dose.state if dose.state in ("taken", "skipped") else None
                assert settled == oracle.settled.get(dose.dose)
    assert oracle.settled
