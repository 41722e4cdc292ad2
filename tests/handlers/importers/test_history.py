"""Order, ids, zones and options: what holds for every format."""

import io
import json
import time
import tracemalloc
from pathlib import Path

import pytest

from handrail.fsm.errors import InputError
from handrail.handlers.importers import ReadOptions, read_history


def signal(kind="app_opened", at=None, **fields):
    return {"type": kind, **({"at": at} if at else {}), **fields}


def ids(history):
    return [arrival.signal.id for arrival in history]


def test_signals_come_in_order_of_arrival(read):
    late = signal("check_in", "2025-03-01T08:00Z", received_at="2025-03-03T08:00Z")
    history = read([late, signal(at="2025-03-02T08:00Z", subject="ann")])
    first, second = history
    assert (first.signal.subject, first.at, first.received_at) == ("ann", 1740902400, 1740902400)
    assert (second.at, second.received_at) == (1740816000, 1740988800)
    assert second.signal.received_at is None
    assert second.origin.endswith("file.txt, line 1")
    assert history.subjects == ["ann", "me"]
    assert list(history) == [first, second]


def test_arriving_before_it_happened_is_bad(read):
    rows = [signal(at="2025-03-01T08:00Z", received_at="2025-03-01T08:30")]
    assert len(read(rows)) == 1
    with pytest.raises(InputError, match="line 1: received_at: is earlier than at"):
        read(rows, timezone="Europe/Paris")


def test_json_keeps_its_order_within_an_instant_but_first_settings_lead(read, told):
    one, two = "2025-03-01T08:00Z", "2025-03-02T08:00Z"
    kinds = ["resume", "pause", "settings"]
    history = read([signal(kind, at) for at in (two, one) for kind in kinds])
    assert [kind for _, kind in told(history, "type")] == ["settings", "resume", "pause", *kinds]


def test_a_signal_with_no_time_takes_its_neighbours(read, told):
    rows = [
        signal("resume"),
        signal("check_in", "2025-03-01T08:00Z", received_at="2025-03-05T08:00Z"),
        signal("release"),
        signal("pause", "2025-03-02T08:00Z"),
    ]
    assert told(read(rows), "type") == [
        ("2025-03-02 08:00", "pause"),
        ("2025-03-05 08:00", "resume"),
        ("2025-03-01 08:00", "check_in"),
        ("2025-03-05 08:00", "release"),
    ]


def test_a_file_with_no_times_happens_now_and_keeps_its_ids(read):
    before = time.time()
    history = read([signal(), signal()])
    assert all(before <= arrival.at <= time.time() for arrival in history)
    assert len(set(ids(history))) == 2
    assert ids(read([signal(), signal()])) == ids(history)


def test_timeless_signals_of_different_days_differ(read):
    days = [ids(read([signal("tick", at), signal()])) for at in ("2025-03-01", "2025-03-02")]
    assert set(days[0]).isdisjoint(days[1])


@pytest.mark.parametrize(
    ("choices", "hour"),
    [
        ({}, "12"),
        ({"default_timezone": "Europe/Paris"}, "11"),
        ({"default_timezone": "Europe/Paris", "timezone": "asia/tokyo"}, "03"),
        ({"timezone": "Asia/Tokyo", "known_zones": {"me": "America/New_York"}}, "17"),
    ],
)
def test_whose_wall_clock(read, told, choices, hour):
    assert told(read([signal(at="2025-03-01")], **choices))[-1] == (f"2025-03-01 {hour}:00",)


def test_daylight_saving(read, told):
    rows = [signal(at="2025-03-30T02:30"), signal(at="2025-10-26T02:30")]
    history = read(rows, default_timezone="Europe/Paris")
    assert told(history) == [("2025-03-30 01:30",), ("2025-10-26 00:30",)]


@pytest.mark.parametrize("step", [1, -1])
def test_the_wall_clock_follows_the_subject(read, told, step):
    rows = [
        signal("settings", "2025-03-01T08:00", timezone="Asia/Tokyo"),
        signal(at="2025-03-01T10:00"),
        signal("settings", "2025-03-02T10:00", timezone="America/New_York"),
        signal(at="2025-03-02T15:00"),
        signal(at="2025-03-03T10:00", subject="stayed"),
    ]
    assert [at for (at,) in told(read(rows[::step]))] == [
        "2025-02-28 23:00",
        "2025-03-01 01:00",
        "2025-03-02 01:00",
        "2025-03-02 20:00",
        "2025-03-03 10:00",
    ]


@pytest.mark.parametrize("at", [None, "2025-03-01T08:00-05:00"])
def test_a_first_zone_holds_from_the_start(read, told, at):
    rows = [signal("settings", at, timezone="America/New_York"), signal(at="2025-03-01T09:00")]
    assert told(read(rows), "type")[1] == ("2025-03-01 14:00", "app_opened")


def test_a_zone_with_no_time_does_not_reach_back(read, told):
    move = signal("settings", timezone="America/New_York")
    rows = [signal(at="2025-03-01T09:00"), move, signal(at="2025-03-02T09:00")]
    assert told(read(rows), "type") == [
        ("2025-03-01 09:00", "app_opened"),
        ("2025-03-01 09:00", "settings"),
        ("2025-03-02 14:00", "app_opened"),
    ]


def test_a_skipped_row_sets_no_zone(read, told):
    bad = signal("settings", "2025-03-01", timezone="Asia/Tokyo", received_at="2025-02-01")
    assert told(read([bad, signal(at="2025-03-02")], skip_bad=True)) == [("2025-03-02 12:00",)]


def test_options_become_settings_only_for_people(read, told):
    rows = [
        signal("tick", "2025-03-01T08:00Z", subject="ann"),
        signal("identity_reading", "2025-03-01T09:00Z", subject="agent", coherence=1),
        signal(at="2025-03-01T10:00Z", subject="ann"),
        signal(at="2025-03-01T11:00Z", subject="ann"),
    ]
    history = read(rows, timezone="Europe/Paris", watch=["voice"])
    assert told(history, "subject", "timezone", "watched_domains") == [
        ("2025-03-01 08:00", "ann", None, None),
        ("2025-03-01 09:00", "agent", None, None),
        ("2025-03-01 10:00", "ann", "Europe/Paris", None),
        ("2025-03-01 10:00", "ann", None, ("voice",)),
        ("2025-03-01 10:00", "ann", None, None),
        ("2025-03-01 11:00", "ann", None, None),
    ]
    assert history.reports[0].used == 4


@pytest.mark.parametrize("kind", ["table", "daylio", "loop", "jsonl"])
def test_a_second_import_brings_no_new_id_even_after_a_move(read, samples, kind):
    options = {"timezone": "Europe/Paris", "watch": ["Run"]}
    first = read(samples[kind], **options)
    again = read(samples[kind], dict.fromkeys(first.subjects, "Asia/Tokyo"), **options)
    stored = {arrival.signal.id: arrival.signal for arrival in first}
    assert len(stored) == len(first) == len(again) + len(first.subjects)
    assert all(stored[arrival.signal.id] == arrival.signal for arrival in again)


def test_derived_ids_never_change(read):
    """If they did, importing an old file again would store all of it twice."""
    content = "full_date,time,mood\n2017-09-07,12:10,good\n"
    assert ids(read(content)) == ["daylio-d9865e842bfc7178ec8684d0-1"]
    assert ids(read("at,mood\n2017-09-07 12:10,8\n")) == ["row-d9865e842bfc7178ec8684d0-1"]


def test_one_instant_has_one_id(read):
    one, other = (read([signal(at=at)]) for at in ("2025-03-01T08:00Z", "2025-03-01 13:30+0530"))
    assert [a.signal.model_dump_json() for a in one] == [a.signal.model_dump_json() for a in other]


def test_identical_rows_both_count_and_a_longer_export_adds_only_its_news(write, read):
    old = "date,mood\n2025-03-01,5\n2025-03-01,5\n"
    new = "date,mood\n2025-03-02,5\n2025-03-01,5\n2025-03-01,5.0\n"
    both = read_history([write(old, "old.csv"), write(new, "new.csv")])
    assert ids(both) == ids(read(new))
    assert ids(both)[:2] == ids(read(old))
    assert len(set(ids(both))) == 3
    assert both.reports[1].summary() == (
        "new.csv (table): read 3 rows, used 1, skipped 2 (2 repeated)"
    )


def test_an_explicit_id_is_one_signal(read):
    row = signal("check_in", "2025-03-01T08:00Z", id="a", mood=3)
    same, other = row | {"at": "2025-03-01T09:00+01:00"}, row | {"mood": 4}
    assert ids(read([row, same, other | {"subject": "ann"}])) == ["a", "a"]
    with pytest.raises(InputError, match=r"line 2: id: was used for other content at .*line 1"):
        read([row, other])
    assert [a.signal.mood for a in read([row, other], skip_bad=True)] == [3]


def test_a_signal_with_an_id_keeps_its_exact_words(read):
    (arrival,) = read([signal("journal", id="a", subject=" ann", text="e\u0301 \n")])
    assert (arrival.signal.subject, arrival.signal.text) == (" ann", "e\u0301 \n")


def test_bad_rows_are_listed_without_their_words(read):
    rows = [signal(), signal("check_in", mood=11, note="secret"), signal("chekin"), ["secret"]]
    content = "\n".join(map(json.dumps, rows)) + '\n{"type": "journal", "text": "secret'
    with pytest.raises(InputError) as refusal:
        read(content)
    lines = [line.partition("file.txt, ")[2] for line in str(refusal.value).splitlines()]
    assert lines[:4] == [
        "line 2: mood: should be less than or equal to 10",
        "line 3: type: unknown type 'chekin'; did you mean 'check_in'?",
        "line 4: signal: expected a JSON object, not list",
        "line 5: signal: is not valid JSON (Unterminated string starting at column 29)",
    ]
    assert "secret" not in str(refusal.value)
    report = read(content, skip_bad=True).reports[0]
    assert report.summary() == "file.txt (JSON): read 5 rows, used 1, skipped 4 (4 bad)"
    assert len(report.warnings) == 4


def test_only_the_first_bad_rows_are_listed(read):
    with pytest.raises(InputError, match=r"line 10: .*\n\.\.\.and more\.\n.*--skip-bad"):
        read([signal("x")] * 50)


def test_an_array_may_be_one_long_line(read):
    rows = [signal("journal", "2025-03-01", text="é" * 15_000) for _ in range(30)]
    assert [a.signal.text for a in read(json.dumps(rows))] == ["é" * 15_000] * 30
    with pytest.raises(InputError, match="line 1, item 31: text: is required"):
        read(json.dumps([*rows, signal("journal")]))


REFUSALS = {
    "is empty": " \n\n",
    "line 1: text: ": '{"type": "journal", "text": "' + "x" * 1_000_000 + '"}',
    "line 2: is over 1 MB": "date,mood\n" + "5," * 600_000,
    "line 2, item 1: text: ": '[\n{"type": "journal", "text": "' + "x" * 3_000_000 + '"}]',
    "line 1: signal: is nested too deeply": '{"a":' * 100_000,
    "line 1: is nested too deeply": "[" * 100_000,
    "number that is too long": '{"type": "check_in", "mood": ' + "1" * 9_000 + "}",
    "mood: should be a finite number": '{"type": "check_in", "mood": NaN}',
    "line 2: the array is never closed": '[{"type": "tick"},\n{"type": "tick"}',
    "line 3: is not valid JSON": '[\n{"type":\n tick}]',
    "line 1: signal: is not valid JSON": 'od": 3}\n{"type": "tick"}',
    "line 2: a quote opens here": 'date,note\n2025-03-01,"a\n2025-03-02,b\n',
    "line 3: a quote opens here": 'date,note\n\n2025-03-01,"a\n2025-03-02,"b"\n2025-03-03,c',
    "cut short, as utf-16": "date,mood\n".encode("utf-16")[:-1],
    "is not a text file": bytes(range(256)) * 4,
    "compressed with gzip": b"\x1f\x8b\x08\x00",
    "found no header": "Dear diary,\nnothing today.\n",
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_refusals(read, cause):
    with pytest.raises(InputError, match=cause):
        read(REFUSALS[cause])


def test_a_missing_file(read, tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: no such file"):
        read(tmp_path / "gone.csv")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "xml"}, "--format: 'xml' is not one of jsonl, table"),
        ({"timezone": "Europe/Pari"}, "--timezone: .*did you mean 'Europe/Paris'"),
        ({"subject": ""}, "--subject: "),
        ({"date_order": "us"}, "--date-order: "),
        ({"columns": ["mood"]}, "--column: 'mood' has no '='"),
        ({"columns": ["mod=Q6"]}, "--column: unknown field 'mod'; did you mean 'mood'"),
        ({"columns": ["mood=a", "mood=b"]}, "--column: mood is given twice"),
        ({"scales": ["mood=3:3"]}, "--scale: mood needs two different numbers"),
        ({"scales": ["mood=1:nan"]}, "--scale: mood needs two different numbers"),
        ({"moods": ["sad=0"]}, "--mood: 'sad=0' should be"),
        ({"watch": [" "]}, "--watch: "),
    ],
)
def test_a_bad_option_is_named(read, options, message):
    with pytest.raises(InputError, match=message):
        read([signal()], **options)


def test_standard_input(monkeypatch, samples):
    piped = io.TextIOWrapper(io.BytesIO(samples["daylio"].encode("utf-16")))
    monkeypatch.setattr("sys.stdin", piped)
    history = read_history([Path("-")], ReadOptions(subject="ann"))
    assert history.subjects == ["ann"]
    assert next(iter(history)).origin == "standard input, line 5"


def test_order_holds_across_the_runs_of_a_long_sort(monkeypatch, read):
    monkeypatch.setattr("handrail.reading.history._RUN", 4)
    days = [3, 1, 2] * 5
    rows = [signal(at=f"2025-03-0{day}", id=str(n)) for n, day in enumerate(days)]
    expected = sorted(range(len(days)), key=days.__getitem__)
    assert ids(read([*rows, rows[0]])) == [str(n) for n in expected]


def test_a_long_file_reports_progress_and_is_kept_compactly(write, read):
    read([signal("check_in")])  # so that loading the model is not counted
    count, seen = 5_000, []
    rows = [signal("check_in", f"2025-03-01T08:00:00.{n:06}", mood=5) for n in range(count)]
    path = write(rows)
    tracemalloc.start()
    try:
        history = read_history([path], progress=seen.append)
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (len(history), seen) == (count, [2_000, 4_000])
    assert held / count < 250
