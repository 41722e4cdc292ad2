from datetime import UTC, datetime

import pytest

from handrail.fsm.errors import InputError

QUALTRICS = [
    "StartDate,Status,Q1\n",
    "Start Date,Response Type,How do you feel (1-5)?\n",
    '"{""ImportId"":""startDate""}","{""ImportId"":""status""}","{""ImportId"":""QID1""}"\n',
    "2025-03-13 08:28:09,0,2\n",
]
SURVEY = {"columns": ["at=StartDate", "mood=Q1"], "scales": ["mood=1:5"]}


@pytest.mark.parametrize("kept", [(0, 1, 2, 3), (0, 1, 3), (0, 2, 3), (0, 3)])
def test_rows_of_labels_are_passed_over(read, told, kept):
    history = read("".join(QUALTRICS[n] for n in kept), **SURVEY)
    assert told(history, "mood") == [("2025-03-13 08:28", 3.25)]


def test_other_labels_are_named_as_the_cause(read):
    with pytest.raises(InputError, match=r"line 2: .*labels under the header"):
        read(QUALTRICS[0] + "Beginn,Art,Wie geht es?\n" + QUALTRICS[3], **SURVEY)


@pytest.mark.parametrize(
    ("row", "utc_time"),
    [
        ("1713564000;7200", "2024-04-19 20:00"),
        ("1713564000;-14400", "2024-04-20 02:00"),
        ("1713564000;NA", "2024-04-19 20:00"),
        ("1713564000000;7200", "2024-04-19 22:00"),
    ],
)
def test_unix_seconds_beside_an_offset_are_local(read, told, row, utc_time):
    table = f"mood;timeStampStart;timeZoneOffset\n7;{row}\n"
    history = read(table, columns=["at=timeStampStart"], timezone="Europe/Brussels")
    assert told(history, "mood")[-1] == (utc_time, 7)


def test_a_row_in_the_future_is_bad_but_todays_date_is_not(read, told):
    now = datetime(2025, 3, 4, 9, tzinfo=UTC).timestamp()
    table = "date,mood\n2025-03-04,6\n2052-03-05,7\n"
    with pytest.raises(InputError, match="line 3: at: is in the future"):
        read(table, now=now)
    assert told(read(table, now=now, skip_bad=True), "mood") == [("2025-03-04 09:00", 6)]
    loop = read("Date,A,B,\n2025-03-05,2,2,\n2025-03-04,2,-1,\n", now=now, skip_bad=True)
    assert [row[1] for row in told(loop, "type")] == ["habit_set", "task_completed"]
    assert loop.reports[0].skipped == {"bad": 1}
