import pickle
from datetime import datetime

import pytest

from handrail import SignalError, signals
from handrail.fsm.calendar import instant_of, utc
from handrail.handlers.model.signals import SIGNAL_TYPES, parse_signal

PRIVATE = "something private"


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        ([], "signal: expected a JSON object, not list"),
        ({}, "type: is required"),
        ({"type": "checkin"}, "type: unknown type 'checkin'; did you mean 'check_in'?"),
        ({"type": "check_in", "mod": 3}, "mod: unknown field; did you mean 'mood'?"),
        ({"type": "journal", "txt": PRIVATE}, "txt: unknown field; did you mean 'text'?"),
        ({"type": "tick", **{f"x{n}": n for n in range(50_000)}}, "x0: unknown field"),
        ({"type": "check_in", "mood": 0}, "mood: should be greater than or equal to 1"),
        ({"type": "check_in", "mood": True}, "mood: expected a number"),
        ({"type": "check_in", "mood": PRIVATE}, "mood: should be a valid number"),
        ({"type": "check_in", "mood": 10**400}, "mood: should be a"),
        ({"type": "check_in", "odometer": "ok"}, "odometer: should be 'survival', 'caution'"),
        ({"type": "check_in", "at": "1969-12-31"}, "at: the year 1969 is outside 1970 to 2100"),
        ({"type": "check_in", "at": 1736150400}, "at: expected an ISO 8601 time"),
        ({"type": "tick", "subject": "x" * 257}, "subject: string should have at most 256"),
        ({"type": "journal", "text": "x" * 100_001}, "text: string should have at most 100000"),
        ({"type": "journal", "text": PRIVATE + "\0"}, "text: holds a NUL character"),
        ({"type": "journal", "text": PRIVATE + "\ud800"}, "text: is not valid Unicode"),
        ({"type": "task_completed"}, "task: is required"),
        ({"type": "settings", "timezone": "Europe/Berln"}, "did you mean 'Europe/Berlin'?"),
        ({"type": "settings", "timezone": "../../etc/passwd"}, "timezone: unknown time zone"),
        (
            {"type": "settings", "quiet_hours": ["22:00"]},
            "quiet_hours: expected a start and an end",
        ),
        ({"type": "settings", "day_start": "24:00"}, "day_start: expected a time of day"),
        (
            {"type": "identity_reading", "purpose": [1.0] * 8193},
            "purpose: list should have at most",
        ),
        ({"type": "identity_reading", "coherence": 1, "anchor": True}, "anchor: goes with purpose"),
        (
            {"type": "deletion_requested", "evidence_ids": ["😀" * 256] * 2000},
            "signal: is over 1 MB",
        ),
        (
            {"type": "recovery_planned", "protocol": "post_binge", "day_plans": [{"task": ["a"]}]},
            "day_plans.task: unknown field; did you mean 'tasks'?",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_refusal_names_the_field_and_the_cause_but_not_the_words(signal, message):
    with pytest.raises(SignalError) as refusal:
        parse_signal(signal)
    assert message in str(refusal.value)
    assert PRIVATE not in str(refusal.value)
    assert str(pickle.loads(pickle.dumps(refusal.value))) == str(refusal.value)


@pytest.mark.parametrize(
    ("written", "in_utc"),
    [
        ("2024-06-01", "2024-06-01T10:00"),
        ("2024-06-01T08:00Z", "2024-06-01T08:00"),
        ("2024-10-27T02:30", "2024-10-27T00:30"),  # the first of a repeated hour
        ("2024-03-31T02:30", "2024-03-31T01:30"),  # a skipped hour moves forward, to 03:30
    ],
)
def test_times_on_a_berlin_wall_clock(written, in_utc):
    at = parse_signal({"type": "tick", "at": written}).at
    assert utc(instant_of(at, "Europe/Berlin")) == datetime.fromisoformat(in_utc + "Z")


def test_every_signal_has_a_public_class():
    assert {getattr(signals, model.__name__) for model in SIGNAL_TYPES.values()} == set(
        SIGNAL_TYPES.values()
    )
