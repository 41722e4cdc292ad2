"""Random signals for habits, retractions, and the users' machines that the simulator runs."""


def other_signal(rng, earlier):
    pick, habit = rng.choice, rng.choice(["read", "swim"])
    options = [
        {"type": "habit_set", "habit": habit, "remind_at": ["18:00"], "per_week": pick([None, 3])},
        {"type": "habit_set", "habit": habit, "title": "Ten quiet minutes"},
        {"type": "task_completed", "task": habit},
        {"type": "habit_archived", "habit": habit},
        pick([{"type": "retracted", "latest": True}, {"type": "retracted", "task": habit}]),
        {"type": "check_in", "mood": 6, "sleep_hours": pick([4, 5, 8])},
        {"type": pick(["posted", "loaded", "collected"])},
        {"type": "knocked", "outcome": "nobody_home"},
    ]
    if earlier:
        slip = pick(earlier)
        options.append({"type": "retracted", "signal": slip["id"], "subject": slip["subject"]})
    return pick(options)
