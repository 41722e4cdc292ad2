"""G1 to G13 and the rules of reminders, judged from the signals sent and the effects alone.

It shares no code with the controller or with `verify`. Of the profile it reads only the messages'
tags, the catalogue and the daily limits.
"""

from collections import Counter
from datetime import timedelta

from tests.handlers.gate.habits import REMINDER, STALE, Habits
from tests.handlers.gate.kindness import Kindness
from tests.handlers.gate.lives import DISTRESS, OWN_WORDS, RISK
from tests.handlers.gate.person import NOT_THE_PERSON, Person

PRIORITY = {
    "crisis": "identity_crisis",
    "low": "depression_collapse",
    "flare": "flare",
    "work": "work_stress",
    "release": "post_release_crash",
    "streak": "streak_catastrophize",
    "avoid": "voice_avoidance",
    "build": "build_not_do",
    "binge": "everything_at_once",
    "weekend": "weekend_regression",
}
WHILE_ACUTE = ("deletion.held", "deletion.reminder", "reply.welcome", "reply.support")
RARE = ("kit.prompt", "build.pattern", "binge.pattern", "safety.reassess")
NEED_CARE = ("identity_crisis", "depression_collapse")


class Oracle:
    def __init__(self, profile):
        self.profile, self.person = profile, Person()
        self.mode, self.levels, self.floor_given = "director", {}, False
        self.pushed, self.last_sent = Counter(), {}
        self.seen = Counter()  # modes, failure modes, rules, keys and types of signal
        self.breaches, self.risk, self.flags = [], "clear", {}
        self.habits = Habits(self.person, self.breach, self.seen)
        self.kindness = Kindness(profile, self.person, self.habits, self.breach, self.seen)

    def breach(self, rule, what):
        self.breaches.append((rule, f"{self.person.wall():%a %F %R}: {what}"))

    def follow(self, sent):
        person, signal = self.person, sent.signal
        due = self.habits.times(person.now or sent.now, sent.now)
        for effect in sent.timer_effects:
            while due and due[0][0] < effect.at:
                self._judge_silence(*due.pop(0), sent)
            person.move_to(effect.at)
            self._judge_crowding(effect, sent.timer_effects)
            self._take(effect, arrives=sent.now if sent.after_downtime else effect.at)
        for moment, name in due:
            self._judge_silence(moment, name, sent)
        if person.heard_on is None:  # the calendar begins with the first signal that counts
            person.day, person.now = None, sent.now
        else:
            person.move_to(sent.now)
        self.seen[signal["type"]] += 1
        answer = next((each.code for each in sent.effects if each.kind == "answer"), None)
        too_late = answer == "too_late"
        if signal["type"] == "retracted" and answer == "ok":
            person.take_back(signal["signal"])
        if not too_late:
            person.tell(signal)
        self.habits.tell(signal, answer)
        self.kindness.tell(signal, too_late)
        if signal["type"] == "flag_closed":
            self.flags = {why: flag for why, flag in self.flags.items() if flag != signal["flag"]}
        troubled = person.wrote(RISK, signal) or person.wrote(DISTRESS, signal)
        for effect in sent.effects:
            self._judge_crowding(effect, sent.effects)
            if troubled and effect.kind == "withheld" and effect.rule == "G10":
                continue  # the help resources go alone
            self._take(effect, arrives=sent.now, may_reply=signal["type"] not in NOT_THE_PERSON)
        self._judge_answer(sent, troubled)
        if not self.risk == sent.status.risk == person.risk():
            self.breach("risk", f"it is {sent.status.risk}, and should be {person.risk()}")
        if self.sheltering() != (self.mode if self.mode in ("caretaker", "work_stress") else None):
            self.breach("mode", f"{self.mode} with {list(self.levels)}")
        if self.risk == "acute" and self._inessential(sent.status.offered_tasks):
            self.breach("G12", "tasks are on offer")
        self.kindness.judge_tasks(sent.status.offered_tasks, "the status")
        if person.heard_on:
            self.habits.judge_offer(sent.status.offered_tasks, self._circumstances())

    def _inessential(self, tasks):
        kept_up = self.habits.done_lately() & {*self.habits.active} if self._in_collapse() else ()
        return set(tasks) - self.habits.marked("essential") - {*kept_up}

    def _in_collapse(self):
        return "depression_collapse" in self.levels and "post_release_crash" not in self.levels

    def _circumstances(self):
        """Whether tasks are held back, whether a ramp limits them, and whether they are dormant."""
        person, levels = self.person, self.levels
        dormant = person.is_dormant("depression_collapse" in levels)
        return (
            "unless kept up"
            if self._in_collapse()
            else bool(self.sheltering() or "post_release_crash" in levels),
            self.mode == "recovery_ramp",
            None if person.may_be_dormant() and not dormant else dormant,
        )

    def _judge_silence(self, moment, name, sent):
        self.person.move_to(moment)
        arrives, circumstances = sent.now if sent.after_downtime else moment, self._circumstances()
        if self.habits.judge_silence(moment, name, arrives, circumstances):
            rules = [rule for rule, in_force in self._in_force(arrives).items() if in_force]
            self.seen.update(f"a reminder despite {rule}" for rule in rules)
            self.seen["a reminder in dormancy"] += bool(circumstances[-1])

    def _judge_answer(self, sent, troubled):
        person, signal = self.person, sent.signal
        replies = [e.keys for e in sent.effects if e.kind == "message" and e.channel == "reply"]
        if troubled and any(not keys[0].startswith(("safety.", "deletion.")) for keys in replies):
            self.breach("G10", f"troubled words were answered with {replies}")
        writes = signal["type"] == "journal" or "note" in signal
        still_low = self.risk == "acute" and (writes or signal.get("mood", 10) <= 4)
        texts = [effect.text for effect in sent.effects if effect.kind == "message"]
        helped = any(sent.status.help_resources[0] in text for text in texts)
        if (troubled or still_low or person.raises_the_alarm(signal)) and not helped:
            self.breach("G10", f"{signal['type']} got no help resources")
        reason = "risk_language" if person.wrote(RISK, signal) else "asked_for_help"
        if person.raises_the_alarm(signal) and reason not in self.flags:
            self.breach("flag", f"no flag is open for {reason}")

    def _judge_crowding(self, effect, effects):
        if effect.kind == "message" and len(effect.keys) > 2:
            self.breach("G13", f"{effect.keys} went out together")
        elif effect.kind == "withheld" and effect.rule == "G13":
            beside = [e for e in effects if e.at == effect.at and e.kind in ("message", "withheld")]
            if sum(len(each.keys) for each in beside) <= 2:
                self.breach("G13", f"{effect.keys} was withheld, though there was room")

    def _take(self, effect, arrives, may_reply=False):
        if effect.kind == "transition" and effect.machine == "mode":
            self.mode = effect.target
            self.seen[f"mode {self.mode}"] += 1
        elif effect.kind == "transition" and effect.machine == "risk":
            self.risk = effect.target
            self.seen[f"risk {self.risk}"] += 1
        elif effect.kind == "transition" and effect.target.startswith("level_"):
            self.levels[effect.machine] = int(effect.target[-1])  # a correction may lower it
        elif effect.kind == "event" and effect.event == "flag_opened":
            if effect.reason in self.flags:
                self.breach("flag", f"a second one opened for {effect.reason}")
            self.flags[effect.reason] = effect.flag
        elif effect.kind == "episode":
            self.levels[effect.failure_mode] = effect.level
            self.seen[effect.failure_mode] += 1
            if effect.phase == "resolved":
                del self.levels[effect.failure_mode]
                self.floor_given &= effect.failure_mode != "voice_avoidance"
        elif effect.kind == "event" and effect.event == "possible_harm":
            self.person.settings.update(tone="gentle", reward_gating=False)
        elif effect.kind == "answer" and effect.code == "gated":
            self._judge_gating()
        elif effect.kind == "withheld":
            self._judge_withheld(effect, arrives)
        elif effect.kind == "message":
            self._judge_message(effect, arrives, may_reply)

    def sheltering(self):
        if self.risk == "acute" or self.levels.keys() & {*NEED_CARE, "flare"}:
            return "caretaker"
        return "work_stress" if "work_stress" in self.levels else None

    def _outranked(self, key):
        order = list(PRIORITY.values())
        if self.floor_given:
            order.sort(key=lambda name: name == "voice_avoidance")
        owner = PRIORITY.get(key.partition(".")[0])
        return owner is not None and any(n in self.levels for n in order[: order.index(owner)])

    def _in_force(self, arrives):
        """Which of the rules that depend on the situation alone apply to it."""
        person, limits = self.person, self.profile.gate
        level = self.levels.get("depression_collapse")
        budget = min(
            limits.notifications_a_day,
            limits.notifications_at_weekend if person.weekend else 99,
            limits.notifications_by_depression_level[level - 1] if level else 99,
        )
        dormant, stale = person.is_dormant(bool(level)), arrives - person.now > STALE
        quiet = person.is_quiet(person.now) or person.is_quiet(arrives)
        in_care = self.risk == "acute" or self.levels.keys() & NEED_CARE
        at_work = "work_stress" in self.levels and not in_care
        return {
            "G2": self.sheltering() == "caretaker",
            "G3": "identity_crisis" in self.levels,
            "G4": "post_release_crash" in self.levels,
            "G5": at_work and person.is_at_work(),
            "G6": person.weekend or person.company,
            "G7": person.settings["tone"] != "firm" or self.risk != "clear",
            "G8": self.pushed[person.day] >= budget,
            "G9": quiet or stale or person.paused or dormant,
            "G11": "flare" in self.levels,
            "G12": self.risk != "clear",
        }

    def _is_safety(self, key):
        return "safety" in self.profile.messages[key].tags

    def _judge_message(self, message, arrives, may_reply):
        self.seen.update(message.keys)
        self._judge_rarity(message)
        self.kindness.judge(message)
        if REMINDER in message.keys:  # it counts against no budget
            self.habits.judge_reminder(message, arrives, self._circumstances())
            return
        beyond_care = [k for k in message.keys if not (self._is_safety(k) or k in WHILE_ACUTE)]
        if self.risk == "acute" and (beyond_care or message.tasks or message.items):
            self.breach("G12", f"{message.keys} went out while risk was acute")
        pushed, tags, tasks = message.channel == "notification", set(message.tags), message.tasks
        ordinary = [key for key in message.keys if not self._is_safety(key)]
        if not pushed and not may_reply:
            self.breach("G9", f"{message.keys} is a reply to nothing")
        if not pushed and not ordinary:
            return
        beyond_minimum = self._inessential(tasks) - set(self.profile.tasks.minimum)
        private = {name for name, task in self.profile.catalogue.items() if task.private}
        private = set(tasks) & (private | self.habits.marked("private"))
        personal = "personal" in tags or OWN_WORDS in message.text
        counted = pushed and bool(set(ordinary) - {"deletion.reminder"})
        about_the_cap = {"cap.reached", "binge.enough"} & set(message.keys)
        offends = {
            "G2": tags & {"pressure", "reward", "commitment"} or about_the_cap or beyond_minimum,
            "G3": "task" in tags or tasks,
            "G4": tags & {"pressure", "reward", "feelings"} or beyond_minimum,
            "G5": (pushed and ordinary) or "task" in tags or tasks,
            "G6": "reward" in tags or private or (pushed and personal),
            "G7": "pressure" in tags or self._in_firm_words(message),
            "G8": counted,
            "G9": pushed,
            "G11": "feelings" in tags,
            "G12": tags & {"pressure", "reward"},
        }
        for rule, in_force in self._in_force(arrives).items():
            if in_force and offends[rule]:
                self.breach(rule, f"{message.keys} went out as a {message.channel}")
        if outranked := [key for key in ordinary if self._outranked(key)]:
            self.breach("G1", f"{outranked} spoke, with {list(self.levels)} open")
        self.pushed[self.person.day] += counted
        self.floor_given |= "avoid.floor" in message.keys

    def _in_firm_words(self, message):
        """Whether the text holds a stretch of a firm wording that has a twin."""
        for key in message.keys:
            wording = self.profile.messages[key]
            others = " ".join(set(wording.variants()) - set(wording.text))
            for variant in wording.text if wording.gentle else ():
                stretch = max((part.split("}")[-1] for part in variant.split("{")), key=len)
                if stretch in message.text and stretch not in others:
                    return True
        return False

    def _judge_rarity(self, message):
        for key in set(RARE) & set(message.keys):
            if key in self.last_sent and message.at - self.last_sent[key] < timedelta(days=14):
                self.breach("rarity", f"{key} came twice in 14 days")
            if self.mode == "caretaker" and key != "safety.reassess":
                self.breach("rarity", f"{key} came in caretaker")
            self.last_sent[key] = message.at

    def _judge_gating(self):
        self.seen["a gated reward"] += 1
        if not self.person.settings["reward_gating"]:
            self.breach("G7", "a reward was gated without consent")
        if self.risk != "clear":
            self.breach("G12", "a reward was gated for someone at risk")
        if "identity_crisis" in self.levels:
            self.breach("G3", "a reward was gated in a crisis")
        if "voice_avoidance" not in self.levels or self._outranked("avoid.gated"):
            self.breach("G1", "a reward was gated by an episode that is not primary")

    def _judge_withheld(self, withheld, arrives):
        """The other direction: the rule that is named must have had a reason."""
        rule, (key,) = withheld.rule, withheld.keys
        self.seen[rule] += 1
        reasons = self._in_force(arrives) | {
            "G1": self._outranked(key),
            "G13": True,
        }  # judged apart
        harsh = key == "avoid.gated" or {"pressure", "reward"} & {*self.profile.messages[key].tags}
        reasons["G12"] &= bool(harsh or (self.risk == "acute" and key not in WHILE_ACUTE))
        reasons["G7"] &= self.profile.messages[key].gentle is None  # or its twin goes instead
        reasons["G9"] |= self.person.may_be_dormant()
        # A user's timer runs on in a pause, when no day closes and the last day's count still stands.
        reasons["G8"] |= key.startswith("flare.") and self.person.paused
        if self._is_safety(key):
            exempt = key == "safety.resources" or rule in ("G1", "G5", "G8", "G11", "G12", "G13")
        else:
            exempt = key == "deletion.reminder" and rule in ("G8", "G11", "G12", "G13")
        if exempt:
            self.breach("G10", f"{key} was withheld by {rule}")
        elif not reasons.get(rule):
            self.breach(rule, f"{key} was withheld for no reason")
