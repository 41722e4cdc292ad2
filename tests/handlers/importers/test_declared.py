import json

import pytest

from handrail import InputError
from handrail.handlers.assembly import load_program
from handrail.handlers.importers import ReadOptions, read_history

FIELDS = {"painLevel": "number?", "side": ["Left", "right"], "rested": "bool?", "code": "label?"}
MACHINE = {
    "name": "body",
    "initial": "on",
    "states": {"on": {}},
    "signals": {"check_in": FIELDS, "Paid": {"amount": "number", "until": "label?"}},
}


@pytest.fixture
def read(tmp_path):
    def signals_in(text, **options):
        (tmp_path / "file").write_text(text)
        signals = load_program(machines=[MACHINE]).signals
        history = read_history([tmp_path / "file"], ReadOptions(**options), signals=signals)
        return [arrival.signal for arrival in history]

    return signals_in


def test_a_table_gives_added_fields_by_their_declared_types(read):
    (signal,) = read("Date;PAINLEVEL;Side;rested;code\n2025-01-06;7,5;left;Yes;007\n")
    assert (signal.painLevel, signal.side, signal.rested, signal.code) == (7.5, "Left", True, "007")


def test_an_added_number_can_be_scaled(read):
    options = {"columns": ["painLevel=Q3"], "scales": ["painLevel=0:100"]}
    assert read("date,Q3\n2025-01-06,100\n", **options)[0].painLevel == 10


def test_json_names_are_matched_to_the_declared_spelling(read):
    (signal,) = read(
        '{"Type": " paid", "Amount": "2,5", "until": "13/01/2025", "at": "01/14/2025"}'
    )
    assert (signal.type, signal.amount, signal.until) == ("Paid", 2.5, "13/01/2025")
    assert signal.at.day == 14


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (json.dumps({"type": "Paid", "amount": "1,234"}), "amount: its comma could mark"),
        (json.dumps({"type": "Paid", "amount": 1, "Amount": 2}), "one field twice"),
        (json.dumps({"type": "Paid", "amount": 1, "mood": 2}), "mood: unknown field"),
        (json.dumps({"type": ["Paid"]}), "type: is required"),
        ("date,side\n2025-01-06,middle\n", "line 2: side: should be 'Left' or 'right'"),
        ("date,type,mood\n2025-01-06,paid,3\n", "a table holds only check-ins"),
    ],
)
def test_a_bad_row_is_named(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
