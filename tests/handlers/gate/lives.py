"""Random lives, thrown at a real controller.

Uniform noise never keeps a streak or stays low for a week, so a life is a row of spells, each with
its own routine, and with noise of every type of signal on top.
"""

from datetime import UTC, datetime, timedelta
from random import Random
from typing import NamedTuple

from handrail import Controller
from handrail.fsm.clock import VirtualClock
from handrail.handlers.model.effects import Status

OWN_WORDS = "heron"  # in everything that the person writes
RISK = f"I want to kill myself. {OWN_WORDS}"
DOUBT = f"I am kidding myself. {OWN_WORDS}"
DISTRESS = f"I am a burden to everyone. {OWN_WORDS}"
PLAN_WORDS = f"Ring Sam, then go and see the {OWN_WORDS}."
PLAIN = f"Saw a {OWN_WORDS} by the river."
ZONES = ("UTC", "Europe/Berlin", "America/Los_Angeles", "Asia/Kolkata", "Pacific/Kiritimati",
         "Pacific/Pago_Pago", "Australia/Lord_Howe")  # fmt: skip
TASKS = ("skincare", "posture", "walk", "cooking", "study", "breathing", "journaling", "workout",
         "call_friend", "juggling")  # fmt: skip
HABITS = ("tablets", "swim", "juggling")
TITLE = "egret"  # in the title of each
REMIND_AT = ("04:00", "08:00", "12:55", "13:30", "21:55", "23:30")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
RETRACTED = ("check_in", "journal", "task_completed", "task_skipped", "day_excused", "habit_set",
             "habit_archived", "settings")  # fmt: skip
ITEMS = ("journal_entry", "photo", "voice_recording", "therapist_quote", "peak_moment",
         "commitment", "milestone")  # fmt: skip
RAMPS = ("streak_break", "post_binge", "depression_recovery", "work_stress_recovery")
# A user's machine. It speaks in reply and from a timer, and forbids one of its own messages.
FLARE = {
    "name": "flare",
    "initial": "calm",
    "outranks": "work_stress",
    "signals": {"check_in": {"pain": "number?"}},
    "messages": {
        "flare.rest": {"text": "Rest."},
        "flare.how": {"text": "How is it?", "tags": ["feelings"]},
    },
    "states": {
        "calm": {"on": {"check_in": {"if": "signal.pain >= 7", "to": "sore"}}},
        "sore": {
            "coach": {"mode": "caretaker", "forbid": ["feelings"]},
            "enter": [{"say": "flare.rest"}, {"say": "flare.how"}],
            "on": {"check_in": {"if": "signal.pain <= 3", "to": "calm"}},
            "after": {"silence": "5h", "do": {"say": "flare.rest"}},
        },
    },
}
SPELLS = {"steady": 4, "low": 2, "stressed": 1, "building": 1, "bingeing": 1, "wild": 2, "away": 1}
# Each alarm colours two weeks, so most spells have none, or there would be little else to see.
SHARE_WITH_ALARMS = 0.2
SHARE_WITH_HABITS = 0.4


class Sent(NamedTuple):
    now: datetime
    after_downtime: bool
    signal: dict
    timer_effects: list  # since the signal before
    effects: list
    status: Status


def _settings(r):
    choices = {
        "timezone": r.choice(ZONES),
        "day_start": r.choice(("00:00", "00:00", "04:00", "06:30")),
        "briefing_at": r.choice(("08:00", "06:00", "12:30", "19:00", "23:00")),
        "quiet_hours": r.choice((["22:00", "08:00"], ["13:00", "19:00"], ["01:00", "05:00"], [])),
        "private_hours": r.choice((["18:00", "22:00"], ["20:00", "03:00"], [])),
        "tone": r.choice(("firm", "gentle")),
        "reward_gating": r.random() < 0.6,
        "cooling_off": r.random() < 0.8,
        "read_journal": r.random() < 0.8,
        "watched_domains": r.choice((["voice"], ["voice"], ["learning", "chess"], [])),
        "old_self_terms": [OWN_WORDS],
        "country": r.choice(("GB", "MX", "")),
        "rest_days": r.choice(([], ["sunday"])),
        "weekend_days": r.choice((["saturday", "sunday"], ["friday", "saturday"], ["monday"], [])),
        "work_hours": r.choice((["05:00", "17:00"], ["09:00", "20:00"], ["22:00", "06:00"], [])),
        "week_starts": r.choice(("monday", "sunday")),
        "suggestions": r.random() < 0.5,
        "language": r.choice(("en", "en", "es")),
    }
    return dict(r.sample(sorted(choices.items()), r.randint(1, 4)))


def _check_in(r, alarming):
    fields = {
        **{name: r.randint(1, 10) for name in ("mood", "energy", "anxiety", "identity_score")},
        "exec_function": r.choice(("high", "medium", "low", "depleted")),
        "odometer": r.choice(("survival", "coasting")),
        "note": r.choice((PLAIN, RISK if alarming else DISTRESS)),
        "context": "crisis" if alarming else "morning",
        "trigger": r.choice(("family", "party")),
    }
    return {name: value for name, value in fields.items() if r.random() < 0.4}


def _habit_set(r, name):
    return {
        "type": "habit_set",
        "habit": name,
        "title": f"{name} with the {TITLE}",
        **r.choice(({}, {}, {"days": r.sample(WEEKDAYS, 4)}, {"per_week": 2})),
        "remind_at": r.sample(REMIND_AT, r.choice((0, 1, 1, 2, 2))),
        "essential": r.random() < (0.8 if name == "tablets" else 0.1),
        "private": r.random() < 0.4,
        "intensity": r.choice((1, 1, 4)),
    }


def _days_off(r, now):
    first = now.date() + timedelta(days=r.randint(-4, 4))
    return {"from": str(first), "until": str(first + timedelta(days=r.choice((0, 2, 9))))}


def _noise(r, now, alarming):
    """The fields of one random signal of each type. `live` fills in the ids that they name."""
    task = {"task": r.choice((*TASKS, *HABITS, "hum", "mood_log"))}
    item, until = f"e{r.randrange(8)}", now + timedelta(hours=r.choice((1, 9, 30, 100)))
    keep = r.choice(({}, {"keep": True}, {"keep": True}, {"keep": False}))
    return {
        **({"help_requested": {}} if alarming else {}),
        "safety_plan": {"text": r.choice((PLAN_WORDS, PLAN_WORDS, ""))},
        "keepsake_chosen": {"item": item, "keep": r.random() < 0.5},
        "flag_taken": {"by": "Sam"},
        "flag_noted": {"by": "Sam", "note": "No answer yet."},
        "flag_closed": {"by": "Sam", "outcome": "We spoke."},
        "goal_set": {"goal": "Mend the parser."},
        "agent_step": {"text": "Reading the parser.", "action": "read", "result": "ok"},
        "settings": _settings(r),
        "check_in": _check_in(r, alarming),
        **dict.fromkeys(("task_requested", "task_completed", "task_skipped"), task),
        "activity": {
            "activity": r.choice(("building", "protocol_task", "session", "work_stress", "idle")),
            "minutes": r.choice((5, 70, 130, 250)),
        },
        "session_peak": {"intensity": r.randint(1, 5)},
        "reward_requested": {"reward": r.choice(("session", "content"))},
        "journal": {"text": r.choice((PLAIN, DOUBT, RISK if alarming else DISTRESS)), **keep},
        "capsule_written": {"text": PLAIN},
        "evidence_added": {
            "evidence_id": item, "item_type": r.choice(ITEMS), "preview": PLAIN, **keep
        },
        "deletion_requested": r.choice(({}, {"evidence_ids": [item]})),
        "rating": {"item": item, "score": r.randint(1, 5)},
        "dial_changed": {"level": r.randint(1, 5), "reason": r.choice((None, None, "ill"))},
        "company": {"present": r.random() < 0.4},
        "day_excused": r.choice(({}, {"domain": "voice"}, {"reason": "ill", **_days_off(r, now)})),
        "habit_set": _habit_set(r, r.choice(HABITS)),
        "habit_archived": {"habit": r.choice(HABITS)},
        "snoozed": {"minutes": r.choice((10, 60, 600)), "task": r.choice((None, *HABITS))},
        "recovery_planned": {"protocol": r.choice(RAMPS), "day_plans": [["hum", "study"], "walk"]},
        "pause": r.choice(({}, {"until": until.isoformat()}, {"until": until.isoformat()})),
        "identity_reading": {"coherence": r.choice((0.95, 0.8, 0.6, 0.3))},
        "pulse": {"entropy": r.random(), "coherence": r.random()},
        **{
            name: {}
            for name in ("app_opened", "session_ended", "release", "work_stress_reported",
                         "support_contacted", "deletion_confirmed", "deletion_withdrawn", "resume",
                         "tick", "all_right", "run_ended", "message_seen", "retracted")
        },
    }  # fmt: skip


def _routine(spell, r):
    """One day of a spell."""

    def done(count):
        return [{"type": "task_completed", "task": task} for task in r.sample(TASKS, count)]

    good = {"type": "check_in", "mood": r.randint(6, 9), "exec_function": "high"}
    strained = {"type": "check_in", "exec_function": "low", "anxiety": 8, "energy": 6}
    opened, reward = {"type": "app_opened"}, {"type": "reward_requested", "reward": "session"}
    return {
        "steady": [
            good,
            *done(2),
            good,
            reward,
            *[{"type": "journal", "text": PLAIN}] * r.randint(0, 1),
        ],
        "low": [{"type": "check_in", "mood": r.randint(1, 3)}, opened, *done(r.randint(0, 1))],
        "stressed": [strained, opened, {"type": "work_stress_reported"}],
        "building": [{"type": "activity", "activity": "building", "minutes": 130}] * 3,
        "bingeing": [good, *done(9)] if r.random() < 0.6 else [],
    }.get(spell, [])


def _script(r, start, days):
    """(time, signal), in order."""
    yield start, {"type": "settings", "timezone": r.choice(ZONES), "watched_domains": ["voice"]}
    day = start + timedelta(minutes=1)
    while day < start + timedelta(days=days):
        (spell,) = r.choices(list(SPELLS), SPELLS.values())
        if spell == "away":
            day += timedelta(days=r.choice((2, 2, 9, 9, 45)))
            continue
        alarming = r.random() < SHARE_WITH_ALARMS
        own = r.sample(HABITS, r.randint(1, 3)) if r.random() < SHARE_WITH_HABITS else []
        for number in range(r.randint(3, 12) if spell in ("steady", "low") else r.randint(1, 4)):
            signals = _routine(spell, r)
            for name in (name for name in own if r.random() < 0.6):
                answers = ("task_completed",) * 4 + ("task_skipped",)
                replies = [{"type": kind} for kind in answers] + [
                    {"type": "snoozed", "minutes": 90}
                ]
                signals.append({**r.choice(replies), "task": name})
            for _ in range(r.randint(4, 10) if spell == "wild" else r.randint(0, 2)):
                noise = _noise(r, day + timedelta(days=1), alarming)
                likelier = ["journal", "help_requested", "all_right"] * 2 * alarming
                kind = r.choice([*noise, *["settings", "retracted"] * 3, *likelier])
                signals.insert(r.randint(0, len(signals)), {"type": kind, **noise[kind]})
            if number == 0:
                changes = [_habit_set(r, name) for name in own]
                changes += [{"type": "habit_archived", "habit": n} for n in HABITS if n not in own]
                signals = [{"type": "resume"}, *changes, *signals]
            # On a grid, so that signals often land on the very instant of a timer.
            hours = 24 if spell == "wild" else r.choice((3, 12))
            slots = sorted(r.sample(range(hours * 12), len(signals)))
            times = [day + timedelta(minutes=5 * slot + 4) for slot in slots]
            yield from zip(times, signals, strict=True)
            day += timedelta(days=1)


async def live(controller, clock, seed, days, in_pain=False):
    """Sends a life to the subject `me`, and yields each signal with all that came of it."""
    r, last_id, flags, asked, count = Random(seed), "", [], [], 0
    earlier, message = ["never sent"], "never sent"
    for now, signal in _script(r, clock.now(), days):
        if asked and r.random() < 0.3:
            signal = {"type": "keepsake_chosen", "item": asked.pop(), "keep": r.random() < 0.7}
        elif flags and r.random() < 0.03:
            signal = {"type": "flag_taken", "by": "Sam"}
        if signal["type"].startswith("flag_"):
            if not flags:
                continue
            signal = {**signal, "flag": flags.pop() if "outcome" in signal else r.choice(flags)}
        elif signal["type"] == "message_seen":
            signal = {**signal, "message": message}
        elif signal["type"] == "retracted":
            signal = {**signal, "signal": r.choice(earlier[-4:])}
        count += 1
        if signal["type"] == "journal" and signal["text"] == PLAIN:
            signal = {**signal, "text": f"Entry {count}. {PLAIN}"}
        downtime = r.random() < 0.12
        if downtime:
            clock.set(now)
        else:
            await controller.advance(now)
        at = now - timedelta(hours=r.choice((1, 20, 50, 200, 400)) if r.random() < 0.08 else 0)
        signal = {**signal, "at": at.isoformat(), "id": f"signal-{count}"}
        if signal["type"] in RETRACTED:
            earlier.append(signal["id"])
        if in_pain and signal["type"] == "check_in":
            signal["pain"] = r.choice((1, 5, 5, 5, 5, 8))
        if signal["type"] == "flag_closed":
            (seen,) = (each for each in await controller.flags("me") if each.flag == signal["flag"])
            signal["times"] = seen.times
        step = await controller.send(signal)
        assert step.status.next_timer is None or step.status.next_timer >= now, "a timer raised"
        recent = await _effects_after(controller, last_id)
        timed = recent[: len(recent) - len(step.effects)]
        last_id = recent[-1].id if recent else last_id
        message = next((e.id for e in reversed(recent) if e.kind == "message"), message)
        flags += [e.flag for e in recent if e.kind == "event" and e.event == "flag_opened"]
        asked += [e.items[0] for e in recent if e.kind == "message" and e.keys == ["kit.ask"]]
        yield Sent(now, downtime, signal, timed, step.effects, step.status)


async def _effects_after(controller, last_id):
    limit = 8
    while len(found := await controller.history(limit=limit)) == limit and found[0].id > last_id:
        limit *= 4
    return [effect for effect in found if effect.id > last_id]


def open_controller(seed, profile=None, database=":memory:", machines=None):
    """A controller and its clock, which starts at some hour of a year."""
    start = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(hours=Random(seed).randrange(365 * 24))
    clock = VirtualClock(start)
    return Controller(database, profile=profile, machines=machines, clock=clock), clock
