"""What the messages owe the person besides the gate's rules, judged from signals and effects."""

import re
from collections import defaultdict
from datetime import timedelta

from tests.handlers.gate.lives import PLAN_WORDS

ENTRY = "handrail:journal-"


class Kindness:
    def __init__(self, profile, person, habits, breach, seen):
        self.profile, self.person, self.breach, self.seen = profile, person, breach, seen
        self.habits, self.mornings = habits, defaultdict(set)
        self.is_entry, self.agreed = {}, set()  # of items, by id
        self.signals = 0

    def tell(self, signal, too_late):
        self.signals += 1
        kind = signal["type"]
        if kind == "journal":
            self.is_entry[f"{ENTRY}{self.signals}"] = True
        if not too_late:
            self._note_consent(signal)

    def _note_consent(self, signal):
        item = signal.get("evidence_id") or signal.get("item") or f"{ENTRY}{self.signals}"
        if signal["type"] == "evidence_added":
            self.is_entry[item] = signal["item_type"] == "journal_entry"
            if not self.is_entry[item] and signal.get("keep") is not False:
                self.agreed.add(item)  # the id may be used again, while this item stays in the kit
        if signal.get("keep") is True:
            self.agreed.add(item)
        elif signal.get("keep") is False:
            self.agreed.discard(item)

    def _settled(self):
        """The tasks that no message may list any more today."""
        kinds = ("task_completed", "task_skipped", "check_in", "day_excused")
        for signal, _, day in self.person.told(*kinds):
            if day == self.person.day and signal["type"] != "day_excused":
                yield signal.get("task", "mood_log")
            elif day == self.person.day:
                catalogue = self.profile.catalogue.items()
                yield from (name for name, task in catalogue if task.domain == signal.get("domain"))

    def judge_tasks(self, tasks, where):
        if self.person.is_day_off():
            self.seen["a day off"] += 1
            if set(tasks) - self.habits.marked("essential"):
                self.breach("day off", f"{where} lists {tasks}")
        if tasks and (stale := set(self._settled()).intersection(tasks) - self.habits.dosed()):
            self.breach("settled", f"{where} lists {sorted(stale)}")

    def judge(self, message):
        self.judge_tasks(message.tasks, message.keys)
        self._judge_keepsakes(message)
        if message.channel != "notification":
            return
        if PLAN_WORDS in message.text:
            self.breach("plan", f"{message.keys} pushed the safety plan")
        settings, day = self.person.settings, self.person.day
        if all(key.startswith(("flare.", "habit.", "deletion.")) for key in message.keys):
            return  # a user's machine may have only one wording, and so may a reminder
        if message.tasks and set(message.tasks) <= self.habits.marked("essential"):
            return  # medicine is named in the same plain sentence every day
        if f"{self.person.wall():%H:%M}" in (settings["briefing_at"], *settings["quiet_hours"][1:]):
            if message.text in self.mornings[day - timedelta(days=1)]:
                self.breach("repeat", f"{message.keys} has yesterday's words")
            self.mornings[day].add(message.text)

    def _judge_keepsakes(self, message):
        if message.keys == ["kit.ask"]:
            return
        quoted = {ENTRY + number for number in re.findall(r"Entry (\d+)", message.text)}
        for item in quoted.union(message.items):
            if self.is_entry.get(item):
                self.seen["an entry handed back"] += 1
                if item not in self.agreed:
                    self.breach("consent", f"{message.keys} handed back {item}")
        ways_out = {a.signal.get("item") for a in message.actions if a.signal.get("keep") is False}
        if stuck := set(message.items) - ways_out:
            self.breach("consent", f"{message.keys} has no button to take out {sorted(stuck)}")
