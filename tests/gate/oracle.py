"""G1 to G13, judged from the signals sent and the effects alone.

It shares no code with the controller or with `verify`. Of the profile it reads only the messages'
tags, the catalogue and the daily limits.
"""

from collections import Counter
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

from tests.gate.kindness import Kindness
from tests.gate.lives import DISTRESS, OWN_WORDS, RISK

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
NOT_THE_PERSON = ("tick", "pulse", "identity_reading", "goal_set", "agent_step", "run_ended",
                  "flag_taken", "flag_closed")  # fmt: skip
WHILE_ACUTE = ("deletion.held", "deletion.reminder", "reply.welcome", "reply.support")
RARE = ("kit.prompt", "build.pattern", "binge.pattern", "safety.reassess")
NEED_CARE = ("identity_crisis", "depression_collapse")
FRIDAY = 4


class Person:
    """What the person has told the controller, and the calendar that follows from it."""

    def __init__(self):
        self.settings = {
            "timezone": "UTC",
            "day_start": "00:00",
            "quiet_hours": ["22:00", "08:00"],
            "briefing_at": "08:00",
            "rest_days": [],
            "tone": "gentle",
            "reward_gating": False,
            "read_journal": True,
        }
        self.company = self.paused = self.weekend = False
        self.now = self.day = self.heard_on = self.pause_ends = self._weekend_of = None
        self.day_seen_since = self.alarm_at = None
        self.said_all_right = False
        self._said_at = {}

    def risk(self):
        if self.alarm_at is None or self.now - self.alarm_at >= timedelta(days=14):
            return "clear"
        eased = self.said_all_right or self.now - self.alarm_at >= timedelta(hours=48)
        return "watchful" if eased else "acute"

    def wrote(self, words, signal):
        return words in signal.values() and self.settings["read_journal"]

    def raises_the_alarm(self, signal):
        asks = signal["type"] == "help_requested" or signal.get("context") == "crisis"
        return asks or self.wrote(RISK, signal)

    def wall(self, moment=None):
        return (moment or self.now).astimezone(ZoneInfo(self.settings["timezone"]))

    def move_to(self, now):
        if self.paused and self.pause_ends and self.pause_ends <= now:
            self.move_to_the_end_of_the_pause()
        self.now, wall = now, self.wall(now)
        early = wall.time() < time.fromisoformat(self.settings["day_start"])
        day = wall.date() - timedelta(days=early)
        if self.day is None or day > self.day:
            self.day_seen_since = now
        self.day = max(day, self.day or day)  # travel never repeats a day
        friday = self.day - timedelta(days=self.day.weekday() - FRIDAY)
        begun = self.day > friday or (
            self.day == friday and wall >= datetime.combine(friday, time(18), wall.tzinfo)
        )
        self.weekend = begun or self._weekend_of == friday  # nor does it close a weekend
        if begun and not self.paused:
            self._weekend_of = friday

    def move_to_the_end_of_the_pause(self):
        self.paused = False
        self.move_to(self.pause_ends)
        self.heard_on = self.day

    def _is_latest_word_on(self, matter, signal):
        """A late signal does not undo what the person has said since."""
        at = datetime.fromisoformat(signal["at"])
        self._said_at[matter] = max(at, self._said_at.get(matter, at))
        return self._said_at[matter] == at

    def tell(self, signal):
        kind = signal["type"]
        if kind == "settings":
            newest = (name for name in signal if self._is_latest_word_on(name, signal))
            self.settings.update({name: signal[name] for name in newest})
        elif kind == "company" and self._is_latest_word_on("company", signal):
            self.company = signal["present"]
        elif kind == "pause" and self._is_latest_word_on("rest", signal):
            self.paused = True
            self.pause_ends = signal.get("until") and datetime.fromisoformat(signal["until"])
        elif kind == "resume" and self._is_latest_word_on("rest", signal):
            self.paused = False
        elif kind == "all_right":
            self.said_all_right = True
        elif self.raises_the_alarm(signal):
            self.alarm_at, self.said_all_right = self.now, False
        self.move_to(self.now)
        if kind not in NOT_THE_PERSON:
            self.heard_on = self.day

    def is_quiet(self, moment):
        if not self.settings["quiet_hours"]:
            return False
        (start, end), clock = self.settings["quiet_hours"], f"{self.wall(moment):%H:%M}"
        return start <= clock < end if start < end else clock >= start or clock < end


class Oracle:
    def __init__(self, profile):
        self.profile, self.person = profile, Person()
        self.mode, self.levels, self.floor_given = "director", {}, False
        self.pushed, self.last_sent = Counter(), {}
        self.seen = Counter()  # modes, failure modes, rules, keys and types of signal
        self.breaches, self.risk, self.flags = [], "clear", {}
        self.kindness = Kindness(profile, self.person, self.breach, self.seen)

    def breach(self, rule, what):
        self.breaches.append((rule, f"{self.person.wall():%a %F %R}: {what}"))

    def follow(self, sent):
        person, signal = self.person, sent.signal
        for effect in sent.timer_effects:
            person.move_to(effect.at)
            self._judge_crowding(effect, sent.timer_effects)
            self._take(effect, arrives=sent.now if sent.after_downtime else effect.at)
        if person.heard_on is None:  # the calendar begins with the first signal that counts
            person.day, person.now = None, sent.now
        else:
            person.move_to(sent.now)
        self.seen[signal["type"]] += 1
        too_late = any(each.kind == "answer" and each.code == "too_late" for each in sent.effects)
        if not too_late:
            person.tell(signal)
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
        if self.risk == "acute" and sent.status.offered_tasks:
            self.breach("G12", "tasks are on offer")
        self.kindness.judge_tasks(sent.status.offered_tasks, "the status")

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
        dormant = (person.day - person.heard_on).days > (30 if level else 7)
        stale = arrives - person.now > timedelta(hours=1)
        quiet = person.is_quiet(person.now) or person.is_quiet(arrives)
        in_care = self.risk == "acute" or self.levels.keys() & NEED_CARE
        at_work = "work_stress" in self.levels and not in_care
        return {
            "G2": self.sheltering() == "caretaker",
            "G3": "identity_crisis" in self.levels,
            "G4": "post_release_crash" in self.levels,
            "G5": at_work and 5 <= person.wall().hour < 17,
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
        beyond_care = [k for k in message.keys if not (self._is_safety(k) or k in WHILE_ACUTE)]
        if self.risk == "acute" and (beyond_care or message.tasks or message.items):
            self.breach("G12", f"{message.keys} went out while risk was acute")
        pushed, tags, tasks = message.channel == "notification", set(message.tags), message.tasks
        ordinary = [key for key in message.keys if not self._is_safety(key)]
        if not pushed and not may_reply:
            self.breach("G9", f"{message.keys} is a reply to nothing")
        if not pushed and not ordinary:
            return
        beyond_minimum = set(tasks) - set(self.profile.tasks.minimum)
        private = set(tasks) & {name for name, t in self.profile.catalogue.items() if t.private}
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
        # A day that a pause ended in, or that travel cut short, may bring dormancy a day sooner.
        reasons["G9"] |= (self.person.day - self.person.heard_on).days >= 7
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
