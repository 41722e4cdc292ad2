"""What is owed to a person's own habits: which are on offer, and when each is reminded.

Where late signals leave it open which day a tick belongs to, it asks neither for a reminder nor
for silence. Nor does it once a dose has been touched: `habits/test_doses_at_random.py` judges those.
"""

from datetime import datetime, time, timedelta

from tests.handlers.gate.lives import HABITS, TITLE, WEEKDAYS
from tests.handlers.gate.person import DAY

REMINDER = "habit.reminder"
STALE, DOSE_STALE = timedelta(hours=1), timedelta(hours=4)


class Habits:
    def __init__(self, person, breach, seen):
        self.person, self.breach, self.seen = person, breach, seen
        self.active, self._snoozed, self._reminded = {}, {}, set()
        self._unjudged = {}  # until when
        self._touched = {}

    def tell(self, signal, answer):
        person = self.person
        for name in HABITS:
            if signal["type"] in ("retracted", "settings") or name in signal.values():
                self._touched[name] = person.now
        if signal["type"] == "habit_archived" and answer == "not_found":
            person.take_back(signal["id"])
        elif signal["type"] == "snoozed" and not answer and not person.paused:
            until = datetime.fromisoformat(signal["at"]) + timedelta(minutes=signal["minutes"])
            if until > person.now:
                self._snoozed[signal["task"]] = until
        elif signal["type"] in ("task_completed", "task_skipped") and answer != "too_late":
            snoozed = self._snoozed.pop(signal["task"], None)
            if snoozed and datetime.fromisoformat(signal["at"]) < person.day_seen_since:
                self._unjudged[signal["task"]] = snoozed  # it ends a snooze only if it is today's
        if signal["type"].startswith(("habit_", "retracted")):
            changes = sorted(person.told("habit_set", "habit_archived"), key=_in_order)
            latest = {each.signal["habit"]: each for each in changes}
            self.active = {n: e for n, e in latest.items() if e.signal["type"] == "habit_set"}

    def marked(self, mark):
        return {name for name, habit in self.active.items() if habit.signal[mark]}

    def dosed(self):
        return self.marked("essential") & self.marked("remind_at")

    def done_lately(self):
        """Those that a collapse may leave on offer. `care/test_proportion.py` says exactly when."""
        ticks = self.person.told("task_completed")
        return {each.signal["task"] for each in ticks if self.person.now - each.at < 16 * DAY}

    def _was_touched(self, name):
        return name in self.dosed() and self.person.now - self._touched[name] < 2 * DAY

    def times(self, after, until):
        """Each moment in that span at which a habit is to be reminded of, with the habit."""
        wall, found = self.person.wall(after), set()
        dates = [wall.date() + n * DAY for n in range((until - after).days + 3)]
        for name, habit in self.active.items():
            clocks = list(map(time.fromisoformat, habit.signal["remind_at"]))
            snoozed = self._snoozed.get(name, after)
            chosen = (datetime.combine(d, clock, wall.tzinfo) for d in dates for clock in clocks)
            moments = (snoozed, *(each for each in chosen if each > snoozed))
            found |= {(each.astimezone(after.tzinfo), name) for each in moments}
        return sorted(each for each in found if after < each[0] <= until)

    def _is_open(self, name):
        """Whether it is due today, and neither done nor skipped. None if that cannot be known."""
        person, (habit, _, set_on) = self.person, self.active[name]
        today, week = person.day, WEEKDAYS.index(person.settings["week_starts"])
        told = [
            e for e in person.told("task_completed", "task_skipped") if e.signal["task"] == name
        ]
        if self._was_touched(name):
            return None
        if WEEKDAYS[today.weekday()] not in habit.get("days", WEEKDAYS):
            return False
        if any(each.day == today for each in told):
            return False
        unsure = any(not each.day and person.now - each.at < 2 * DAY for each in told)
        if wanted := habit.get("per_week"):
            began = today - (today.weekday() - week) % 7 * DAY
            ticks = [each for each in told if each.signal["type"] == "task_completed"]
            days = {e.day for e in ticks if e.day and set_on and e.day >= max(began, set_on)}
            if len(days) >= wanted:
                self.seen["a week that is met"] += 1
                return False
            unsure |= sum((e.day or e.at.date() + DAY) >= began for e in ticks) >= wanted
        return None if unsure else True

    def is_on_offer(self, name, held_back, ramp, dormant):
        """True, False, or None where either would do. `dormant` may be None in the same way."""
        person = self.person
        if name not in self.active or person.paused:
            return False
        habit, is_open = self.active[name].signal, self._is_open(name)
        if habit["essential"] or is_open is False:
            return is_open
        discreet = habit["private"] and (person.weekend or person.company)
        if held_back is True or dormant or discreet or person.is_day_off():
            return False
        if held_back:
            return None if name in self.done_lately() else False
        may_not_fit = ramp or habit["intensity"] > 1 or person.is_day_off(perhaps=True)
        return None if may_not_fit or dormant is None else is_open

    def _is_unjudged(self, name, moment):
        return self._was_touched(name) or (
            name in self._unjudged and moment <= self._unjudged[name]
        )

    def judge_offer(self, tasks, circumstances):
        for name in self.active:
            if self.is_on_offer(name, *circumstances) == (name not in tasks):
                self.breach("offer", f"{name} is {'' if name in tasks else 'not '}on offer")

    def judge_reminder(self, message, arrives, circumstances):
        person = self.person
        due = {name for _, name in self.times(message.at - timedelta(seconds=1), message.at)}
        patience = DOSE_STALE if self.marked("essential") >= {*message.tasks} else STALE
        if message.keys != [REMINDER] or arrives - message.at > patience:
            self.breach("reminder", f"{message.keys} went out together, or long after its time")
        for name in message.tasks:
            untimely = name not in due and not self._is_unjudged(name, message.at)
            if untimely or self.is_on_offer(name, *circumstances) is False:
                self.breach("reminder", f"{name} was reminded of")
            if (message.at, name) in self._reminded:
                self.breach("reminder", f"{name} was reminded of twice")
            self._reminded.add((message.at, name))
        shown = " ".join((message.text, *(action.label for action in message.actions)))
        if (person.weekend or person.company) and self.marked("private") & {*message.tasks}:
            self.seen["a private reminder"] += 1
            if TITLE in shown:
                self.breach("G6", f"a reminder names {message.tasks}")

    def judge_silence(self, moment, name, arrives, circumstances):
        """The other direction. Says whether a reminder was owed."""
        owed = arrives - moment <= STALE and self.is_on_offer(name, *circumstances)
        if owed and not self._is_unjudged(name, moment) and (moment, name) not in self._reminded:
            kind = "essential" if name in self.marked("essential") else "ordinary"
            self.breach(f"{kind} reminder", f"{name} was not reminded of")
        return owed


def _in_order(told):
    return told.at, int(told.signal["id"].removeprefix("signal-"))
