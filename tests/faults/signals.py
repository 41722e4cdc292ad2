"""Random signals that only the simulator can send: for its machines, and naming earlier ones."""


def other_signal(rng, earlier):
    pick = rng.choice
    options = [
        {"type": "habit_set", "habit": "tablets", "remind_at": ["18:00"], "essential": True},
        {"type": "check_in", "mood": 6, "sleep_hours": pick([4, 5, 8])},
        {"type": pick(["posted", "loaded", "collected"])},
        {"type": "help_requested"},
        {"type": "knocked", "outcome": "nobody_home"},
    ]
    if earlier:
        slip = pick(earlier)
        options.append({"type": "retracted", "signal": slip["id"], "subject": slip["subject"]})
    return pick(options)
