from collections import Counter

import pytest

from handrail.fsm.errors import InputError


def test_columns_map_by_their_names(read, told, samples):
    history = read(samples["table"])
    assert told(history, "subject", "mood", "energy", "exec_function", "note") == [
        ("2025-03-01 08:30", "zoë", 6.5, 4, "low", 'Café, then "work"'),
        ("2025-03-14 21:05", "zoë", 3, 2.5, None, None),
        ("2025-03-14 21:05", "zoë", 4, 2.5, None, None),
        ("2025-03-14 21:05", "bob", 8, None, "high", "fine; really"),
        ("2025-03-16 12:00", "bob", 1, 1, "depleted", None),
    ]
    assert history.reports[0].skipped == {"unanswered": 1}
    assert history.reports[0].warnings == []


def test_a_number_is_read_by_its_marks_and_a_lone_comma_is_never_guessed_at(read, told):
    done = {"type": "task_completed", "task": "walk", "at": "2025-03-01"}
    spellings = ["1234.5", "1234,5", "1,234.5", "1.234,5", "1\u202f234,5"]
    assert {row[1] for row in told(read([done | {"amount": n} for n in spellings]), "amount")} == {
        1234.5
    }
    assert told(read("date;mood\n2025-03-01;4,125"), "mood") == [("2025-03-01 12:00", 4.125)]
    with pytest.raises(InputError, match="line 1: amount: its comma could mark thousands"):
        read([done | {"amount": "10,000"}])


def test_other_columns_and_scales(read, told):
    content = "Who,When,Q6,mood\n" + "".join(f"a,2025-03-0{n},{n},x\n" for n in (1, 2, 5))
    history = read(content, columns=["subject=who", "at=When", "mood=Q6"], scales=["mood=5:1"])
    assert [row[1:] for row in told(history, "subject", "mood")] == [
        ("a", 10),
        ("a", 7.75),
        ("a", 1),
    ]


def test_small_ratings_are_not_taken_for_checkmarks(read):
    assert read("date,mood\n2025-03-01,2\n2025-03-02,1\n").reports[0].format == "table"
    with pytest.raises(InputError, match="add --column mood=NAME with one of 'date', 'Q1'"):
        read("date,Q1\n2025-03-01,2\n2025-03-02,0\n2025-03-03,3\n")


@pytest.mark.parametrize(
    "content",
    [
        "date,mood,sleep\n2025-03-01,NA,NA\n2025-03-02,2,NA\n",
        "date,subject,mood\n2025-03-01,ann,-1\n2025-03-02,bob,2\n",
    ],
)
def test_missing_values_are_not_taken_for_checkmarks(read, content):
    assert read(content, skip_bad=True).reports[0].format == "table"


def test_a_prompt_with_no_answer_is_not_a_check_in(read):
    history = read("date,mood,triggered_by\n2025-03-01,NA,scheduled\n,,user\n")
    assert (len(history), history.reports[0].skipped) == (0, {"unanswered": 2})


def test_a_note_may_span_lines(read):
    history = read('date,note\n2025-03-01,"one\n{two}" \n2025-03-02,three\n')
    assert [(a.signal.note, a.origin[-6:]) for a in history] == [
        ("one\n{two}", "line 2"),
        ("three", "line 4"),
    ]


def test_a_column_can_be_left_out(read):
    content = "date,mood,context\n2025-03-01,5,at home\n"
    with pytest.raises(InputError, match="line 2: context: should be 'post_release'"):
        read(content)
    assert len(read(content, columns=["context="])) == 1


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        ("date,mood,participant\n2025-03-01,5,a", "if 'participant' tells people apart"),
        ("date,mood,enrgy\n2025-03-01,5,5", "columns not used: 'enrgy'"),
        ("date,mood,subject\n2025-03-01,5,Al\n2025-03-02,5,al", "'Al' and 'al' look alike"),
        ("date,mood\n", "there are no rows"),
    ],
)
def test_warnings(read, content, warning):
    assert warning in " ".join(read(content).reports[0].warnings)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("date,mood\n2025-03-01,0", {}, "line 2: mood: is outside 1 to 10; .*--scale mood="),
        ("date,mood\n2025-03-01,#DIV/0!", {}, "line 2: mood: is not a number"),
        ("date,mood\n2025-03-01,6,5", {}, "line 2: row: has 3 cells but the header has 2"),
        ('date,mood\n2025-03-01,"1,500"', {"scales": ["mood=0:2000"]}, "could mark thousands"),
        ("date,mood\n,6", {}, "line 2: date: is empty"),
        ("date,time,mood\n2025-03-01,0.25,6", {}, "line 2: time: could be minutes past"),
        ("date,mood,Mood\n2025-03-01,6,5", {}, "line 1: two columns are named mood"),
        ("date,type,note\n2025-03-01,journal,a", {}, "a table holds only check-ins"),
        ("id,date,mood\na,2025-03-01,6\na,2025-03-02,6", {}, "add --column subject=id"),
        ("day,mood\n2025-03-01,6", {}, "add --column at=NAME"),
        ("date,Q6\n2025-03-01,4", {"columns": ["mood=Q66"]}, "no column 'Q66'; did you mean 'Q6'"),
        ("date,mood\n2025-03-01,4", {"scales": ["energy=1:5"]}, "--scale energy: .* no such"),
        (
            "date,Q6\n2025-03-01,9",
            {"columns": ["mood=Q6"], "scales": ["mood=5:1"]},
            r"line 2: mood \('Q6'\): is outside --scale mood=5:1",
        ),
    ],
)
def test_refusals(read, content, options, message):
    with pytest.raises(InputError, match=message):
        read(content, **options)


def test_the_fried_study(read, told, real_data):
    history = read(
        real_data / "fried2021_ema.csv",
        timezone="Europe/Amsterdam",
        columns=["subject=ID", "at=time", "mood=Q6", "energy=Q7", "anxiety=Q4"],
        scales=["mood=5:1", "energy=5:1", "anxiety=1:5"],
    )
    assert history.reports[0].summary() == (
        "fried2021_ema.csv (table): read 4,372 rows, used 3,947, skipped 425 (425 unanswered)"
    )
    rows = told(history, "subject", "mood", "energy", "anxiety")
    assert len(history.subjects) == 79
    moods = Counter(row[2] for row in rows)
    assert moods == {10: 3068, 7.75: 598, 5.5: 202, 3.25: 59, 1: 19, None: 79 + 1}
    assert [row for row in rows if row[1] == "User #25290"][1:3] == [
        ("2020-03-16 11:00", "User #25290", 10, 7.75, 1),
        ("2020-03-16 14:00", "User #25290", 10, 10, 1),
    ]
